// Factors a diagonal tile by Gauss-Jordan elimination. Pivots are taken in order as long as they are strong, and from
// then on by complete pivoting, or by Bunch and Parlett's.
//
// A tile A is replaced by the inverses of its factors, `left` on the first side and `right` on the second, so that
// left A rightᵀ = I. A symmetric tile has one, and left A leftᵀ is a diagonal of signs. When a row becomes the pivot
// row, its eliminated columns hold its row of `left`. tile.rs of the host's crate takes the same steps.
//
// In a Hermitian tile, `right` is the conjugate of `left`. A complex symmetric one needs no signs, since every pivot
// has a square root.
#pragma once
#include "pivoted.cuh"

// Bunch and Parlett's (1 + √17) / 8.
constexpr real ALPHA = 0.64;
// A strong pivot has at least this magnitude, and at least half that of any entry in its row and its column of the tile.
constexpr real STRONG = 1.0 / 1024;

// Orders numbers as their magnitudes do. For complex ones it is the square, which needs no root.
__device__ real strength(scalar value) { return COMPLEX ? squared(value) : fabs(real_part(value)); }

// A key orders entries by the leading bits of their strengths, and then prefers the earlier place. Those of rows and
// columns that are not yet eliminated have the highest bit set.
constexpr unsigned ACTIVE = 1u << 31, MAGNITUDE = 0x7FFFFC00;
__device__ unsigned leading_bits(double value) { return __double2hiint(value); }
__device__ unsigned leading_bits(float value) { return __float_as_uint(value); }
__device__ unsigned row_of_key(unsigned key) { return ~key % 32; }
__device__ unsigned column_of_key(unsigned key) { return ~key / 32 % 32; }

__device__ real strength_of_key(unsigned key) {
    return sizeof(real) == 8 ? __hiloint2double(key & MAGNITUDE, 0) : __uint_as_float(key & MAGNITUDE);
}

// Returns an entry, and leaves zero.
__device__ scalar take(scalar& entry) {
    const scalar value = untied(entry);
    entry = 0;
    return value;
}

// Two numbers of one magnitude whose product is the reciprocal of a pivot. The second is positive, unless they must be
// `equal`.
template <typename T> struct RootsOf {
    T down, across;

    __device__ RootsOf(T pivot, bool) : across(rsqrt(fabs(pivot))) { down = copysign(across, pivot); }
};

template <typename T> struct RootsOf<Complex<T>> {
    Complex<T> down, across;

    __device__ RootsOf(Complex<T> pivot, bool equal) {
        const T square = squared(pivot), reciprocal = rsqrt(square);
        if (equal) {
            down = across = conjugate(root_of(pivot, square * reciprocal)) * reciprocal;
        } else {
            across = rsqrt(square * reciprocal);
            down = conjugate(pivot) * (reciprocal * across.re);
        }
    }
};

// A row and a column of the tile, or two columns of a symmetric one, for all lanes of a warp to read.
struct alignas(16) Cross {
    scalar down[32], across[32];
};

template <bool SYMMETRIC> struct DiagonalTile {
    Tile& tile;
    Cross& cross;
    // Where the two inverses go, and the distance between their columns.
    stored *lower, *upper;
    unsigned leading;
    // Whether it is Hermitian or real symmetric, and so has real pivots.
    bool self_adjoint;
    // A bit for each that is not yet eliminated.
    unsigned rows, columns;
    // The row that was the pivot of this lane's column, and the column that was the pivot of its row.
    unsigned row_of = LANE, column_of = LANE;

    // Joins the halves that the two sides have stored, and clears their place.
    __device__ void load() {
        UNROLL for (int i = 0; i < 4; ++i) {
            const stored* above = upper + Tile::own_row(i) * leading + Tile::own_column(0, 0);
            UNROLL for (int k = 0; k < 8; ++k) {
                const unsigned r = Tile::own_row(i), c = Tile::own_column(k / 2, k % 2);
                scalar& entry = tile.sums[k / 2][i][k % 2];
                // Both halves are rounded alike, so that a symmetric tile stays so.
                entry = k / 2 <= i && r >= c && r < tile.rows ? stored(entry) : 0;
                if (k / 2 >= i && r < c && c < tile.rows) {
                    entry = untied(conjugate_if(self_adjoint, above[k / 2 * 8 + k % 2]));
                }
            }
        }
        __syncwarp();
        for (unsigned c = 0; c < tile.rows && LANE < tile.rows; ++c) {
            lower[c * leading + LANE] = upper[c * leading + LANE] = 0;
        }
        __syncwarp();
    }

    // Rounding leaves an imaginary part on the diagonal of a Hermitian tile.
    __device__ scalar as_pivot(scalar entry) const { return self_adjoint ? real_part(entry) : entry; }

    // The key of the largest entry, and that of the largest on the diagonal.
    __device__ uint2 search() const {
        unsigned masks[4], marks[4], any = 0, diagonal = 0;
        UNROLL for (int i = 0; i < 4; ++i) {
            const bool is_active = rows >> Tile::own_row(i) & 1;
            masks[i] = is_active ? MAGNITUDE : 0;
            marks[i] = is_active ? ACTIVE | (31 - Tile::own_row(i)) : 0;
        }
        UNROLL for (int k = 0; k < 8; ++k) {
            if (k == 2 && tile.rows <= 8 || k == 4 && tile.rows <= 16) break;
            const unsigned c = Tile::own_column(k / 2, k % 2);
            unsigned keys[4];
            UNROLL for (int i = 0; i < 4; ++i) {
                const scalar entry = tile.sums[k / 2][i][k % 2];
                keys[i] = (leading_bits(COMPLEX ? strength(entry) : real_part(entry)) & masks[i]) | marks[i];
            }
            const unsigned best = max(max(keys[0], keys[1]), max(keys[2], keys[3]));
            if (columns >> c & 1) any = max(any, best | (31 - c) * 32);
            if (SYMMETRIC && c == Tile::own_row(k / 2)) diagonal = max(diagonal, keys[k / 2]);
        }
        return {warp_largest(any), SYMMETRIC ? warp_largest(diagonal) : 0};
    }

    // Copies column q, and sets it to zero.
    __device__ void take_column(unsigned q, scalar* to) {
        UNROLL for (int j = 0; j < 4; ++j) {
            // With a test for equality, the compiler would index by q and move the tile to local memory.
            if (q - 8 * j >= 8) continue;
            UNROLL for (int k = 0; k < 8; ++k) {
                if (q % 8 == Tile::own_column(0, k / 4)) to[Tile::own_row(k % 4)] = take(tile.sums[j][k % 4][k / 4]);
            }
        }
    }

    // Sets row p to zero, after a copy unless the tile is symmetric.
    __device__ void take_row(unsigned p) {
        UNROLL for (int i = 0; i < 4; ++i) {
            if (p != Tile::own_row(i)) continue;
            UNROLL for (int k = 0; k < 8; ++k) {
                const scalar entry = take(tile.sums[k / 2][i][k % 2]);
                if (!SYMMETRIC) cross.across[Tile::own_column(k / 2, k % 2)] = entry;
            }
        }
    }

    // Takes row p and column q out of the tile and into the cross, and counts them as eliminated. A symmetric tile's
    // row equals its column, which goes to `down`.
    __device__ void retire(unsigned p, unsigned q, scalar* down) {
        take_column(q, down);
        take_row(p);
        rows &= ~(1u << p);
        columns &= ~(1u << q);
        if (!SYMMETRIC) row_of = LANE == q ? p : row_of, column_of = LANE == p ? q : column_of;
    }

    // Eliminates pivot k, which is 8 J + 2 pair + E, if it is strong. All before it have gone in order, so its row and
    // its column are in known registers.
    template <int J, int E> __device__ bool eliminate_if_strong(unsigned pair, scalar& pivot) {
        const unsigned c = 2 * pair + E, k = 8 * J + c;
        const bool has_column = LANE % 4 == pair, has_row = LANE / 4 == c;
        __syncwarp();
        UNROLL for (int i = 0; i < 4; ++i) {
            if (has_column) cross.down[Tile::own_row(i)] = untied(tile.sums[J][i][E]);
            if (!SYMMETRIC && has_row) {
                *(Group<2>*)&cross.across[Tile::own_column(i, 0)] =
                    {untied(tile.sums[i][J][0]), untied(tile.sums[i][J][1])};
            }
        }
        __syncwarp();
        pivot = as_pivot(cross.down[k]);
        const scalar down = cross.down[LANE];
        const scalar across = SYMMETRIC ? conjugate_if(self_adjoint, down) : cross.across[LANE];
        const real limit = strength(2) * strength(pivot);
        const bool is_small = LANE <= k || strength(down) <= limit && strength(across) <= limit;
        if (!__all_sync(FULL_WARP, is_small && strength(pivot) >= strength(STRONG))) return false;
        UNROLL for (int i = 0; i < 4; ++i) {
            if (has_column) tile.sums[J][i][E] = 0;
            if (has_row) tile.sums[i][J][0] = tile.sums[i][J][1] = 0;
        }
        columns = rows &= ~(1u << k);
        eliminate(k, pivot, LANE == k ? 1 : down, LANE == k ? 1 : across);
        return true;
    }

    // Eliminates strong pivots from block J on. Returns their number, and gives each lane its own.
    template <int J = 0> __device__ unsigned eliminate_in_order(scalar& value) {
#pragma unroll 1
        for (unsigned pair = 0; pair < 4; ++pair) {
            const unsigned k = 8 * J + 2 * pair;
            scalar pivot;
            if (k >= tile.rows || !eliminate_if_strong<J, 0>(pair, pivot)) return k;
            if (LANE == k) value = pivot;
            if (k + 1 >= tile.rows || !eliminate_if_strong<J, 1>(pair, pivot)) return k + 1;
            if (LANE == k + 1) value = pivot;
        }
        if constexpr (J < 3) return eliminate_in_order<J + 1>(value);
        return 32;
    }

    // Subtracts down(i) across(j) / pivot from each entry, and stores row k of the inverses. Each lane gives the
    // entries of its own number.
    __device__ void eliminate(unsigned k, scalar pivot, scalar down, scalar across) {
        const RootsOf<scalar> roots(pivot, SYMMETRIC && !self_adjoint);
        if (LANE < tile.rows && !(columns >> LANE & 1)) {
            lower[row_of * leading + k] = across * (SYMMETRIC ? roots.across : roots.down);
        }
        if (!SYMMETRIC && LANE < tile.rows && !(rows >> LANE & 1)) upper[column_of * leading + k] = down * roots.across;
        __syncwarp();
        cross.down[LANE] = down * roots.down, cross.across[LANE] = across * roots.across;
        __syncwarp();
        scalar left[4];
        UNROLL for (int i = 0; i < 4; ++i) left[i] = cross.down[Tile::own_row(i)];
        UNROLL for (int j = 0; j < 4; ++j) {
            if (j == 1 && tile.rows <= 8 || j == 2 && tile.rows <= 16) break;
            const Group<2> right = *(const Group<2>*)&cross.across[Tile::own_column(j, 0)];
            UNROLL for (int i = 0; i < 4; ++i) {
                UNROLL for (int e = 0; e < 2; ++e) add_product(tile.sums[j][i][e], -left[i], right.at[e]);
            }
        }
    }
};

// The Jacobi rotation that makes two pivots of the block [first, off; off, second]. That of a complex symmetric
// block is complex, and is well-conditioned because the diagonal is small.
struct Rotation {
    scalar cosine, sine, pivots[2];

    __device__ Rotation(scalar first, scalar off, scalar second) {
        const scalar ratio = (second - first) / (real(2) * off);
        const real sign = phase(real_part(ratio));
        const scalar tangent = scalar(sign) / (sign * ratio + sqrt(real(1) + ratio * ratio));
        cosine = rsqrt(real(1) + tangent * tangent), sine = tangent * cosine;
        pivots[0] = first - tangent * off, pivots[1] = second + tangent * off;
    }
};

// The tile holds the lower half of a diagonal tile, and the other side's panel the upper.
template <bool SYMMETRIC>
__device__ void factor_with_pivots(Tile& tile, const Side& side, const Pivots& pivots, Cross& cross) {
    const unsigned size = tile.rows, first = side.front.first + tile.row, all = ~0u >> (32 - size);
    stored *lower = side.column(tile.row) + tile.row, *upper = side.other().column(tile.row) + tile.row;
    const bool self_adjoint = SYMMETRIC && (!COMPLEX || side.in.hermitian);
    DiagonalTile<SYMMETRIC> own{tile, cross, lower, upper, side.front.leading, self_adjoint, all, all};
    own.load();
    const bool declared = self_adjoint && pivots.declared;
    const unsigned negative = __ballot_sync(FULL_WARP, declared && LANE < size && pivots.declared[first + LANE]);
    const real least = pivots.least;
    // This lane's pivot.
    scalar value = 0;
    unsigned place = 33 * LANE, perturbed = 0;
    const unsigned strong = declared ? 0 : own.eliminate_in_order(value);
    // The second half of a 2 x 2 pivot, while it waits for its turn: its value, and this lane's entry of its column.
    scalar next_pivot = 0, next_down = 0;
    bool is_second = false;
    unsigned p = 0, q = 0;
#pragma unroll 1
    for (unsigned k = strong; k < size; ++k) {
        scalar pivot = next_pivot, down = next_down;
        if (is_second) {
            const unsigned former = p;
            p = q, q = former, is_second = false;
        } else {
            const uint2 keys = own.search();
            p = declared ? k : row_of_key(keys.x), q = declared ? k : column_of_key(keys.x);
            const real largest = strength_of_key(keys.x);
            is_second = SYMMETRIC && p != q && largest >= strength(least)
                        && strength_of_key(keys.y) < strength(ALPHA) * largest;
            // Complex rounding leaves a tile not quite symmetric, so the entry that was found must be the one that is
            // read.
            if (COMPLEX && is_second) p = column_of_key(keys.x), q = row_of_key(keys.x);
            if (SYMMETRIC && p != q && !is_second) p = q = row_of_key(keys.y);
            __syncwarp();
            own.retire(p, SYMMETRIC ? p : q, cross.down);
            if (is_second) own.retire(q, q, cross.across);
            __syncwarp();
            pivot = own.as_pivot(cross.down[p]), down = cross.down[LANE];
            if (is_second) {
                // This phase on the second unknown makes a Hermitian block real.
                const scalar off = cross.down[q], twist = COMPLEX && self_adjoint ? phase(off) : 1;
                const Rotation turn(pivot, own.as_pivot(off * conjugate(twist)), own.as_pivot(cross.across[q]));
                const scalar at_p = LANE == p ? 1 : LANE == q ? 0 : down;
                const scalar at_q = twist * (LANE == q ? 1 : LANE == p ? 0 : cross.across[LANE]);
                pivot = turn.pivots[0], down = turn.cosine * at_p - turn.sine * at_q;
                next_pivot = turn.pivots[1], next_down = turn.sine * at_p + turn.cosine * at_q;
            } else {
                const scalar sign = declared ? (negative >> k & 1 ? -1 : 1) : phase(pivot);
                if (real_dot(sign, pivot) < least) pivot = sign * least, ++perturbed;
                down = LANE == p ? 1 : down;
            }
        }
        own.eliminate(k, pivot, down,
                      SYMMETRIC ? conjugate_if(self_adjoint, down) : LANE == q ? 1 : cross.across[LANE]);
        if (LANE == k) value = pivot, place = 32 * p + q;
    }
    const bool is_polar = COMPLEX && !self_adjoint;
    const real shown = is_polar ? fabs(value) : real_part(value);
    if (LANE < size) pivots.values[first + LANE] = shown, pivots.places[first + LANE] = place;
    if (COMPLEX && LANE < size) {
        pivots.angles[first + LANE] = is_polar ? atan2((double)imaginary_part(value), (double)real_part(value)) : 0;
    }
    const unsigned below_zero = __popc(__ballot_sync(FULL_WARP, shown < 0));
    if (LANE == 0 && SYMMETRIC && below_zero) atomicAdd(pivots.counts, below_zero);
    if (LANE == 0 && perturbed) atomicAdd(pivots.counts + 1, perturbed);
}
