// Factors diagonal tiles by Gauss-Jordan elimination with complete pivoting, or with Bunch and Parlett's.
//
// A tile A is replaced by the inverses of its factors, `left` on the first side and `right` on the second, so that
// left A rightᵀ = I. A symmetric tile has one, and left A leftᵀ is a diagonal of signs. When a row becomes the pivot
// row, its eliminated columns hold its row of `left`. tile.rs of the host's crate takes the same steps.
#pragma once
#include "pivoted.cuh"

// Bunch and Parlett's (1 + √17) / 8.
constexpr double ALPHA = 0.64;

// Orders entries by the leading bits of their magnitudes, and then prefers the earlier place. 0 is below all.
__device__ unsigned key(scalar value, unsigned row, unsigned column) {
    return 1u << 31 | (__double2hiint(magnitude(value)) & 0x7FFFFC00) | (1023 - 32 * column - row);
}

__device__ unsigned warp_largest(unsigned key) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(FULL_WARP, key);
#else
    for (int step = 16; step > 0; step /= 2) key = max(key, __shfl_xor_sync(FULL_WARP, key, step));
    return key;
#endif
}

// What a block knows of a tile. It has two, so that one barrier for each pivot is enough.
struct alignas(16) Snapshot {
    // For each warp, its largest entry and its largest on the diagonal.
    unsigned keys[2][WARPS];
    // By columns.
    scalar entries[32][33];

    // The row plus 32 times the column of the best of these keys.
    __device__ unsigned place(int kind) const {
        unsigned best = 0;
        UNROLL for (int warp = 0; warp < WARPS; ++warp) best = max(best, keys[kind][warp]);
        return 1023 - best % 1024;
    }
};

// The inverses of a tile, row after row. Their columns go by the pivots' columns and rows until they are stored.
template <bool SYMMETRIC> using Inverses = scalar[SYMMETRIC ? 1 : 2][32][33];

// A thread's part of a tile: row LANE of the four columns from 4 WARP on.
template <bool SYMMETRIC> struct DiagonalTile {
    Inverses<SYMMETRIC>& inverses;
    scalar a[4];
    // A bit for each that is not yet eliminated.
    unsigned rows, columns;

    __device__ static unsigned column(int e) { return 4 * WARP + e; }

    __device__ void publish(Snapshot& to) const {
        unsigned any = 0, diagonal = 0;
        UNROLL for (int e = 0; e < 4; ++e) {
            to.entries[column(e)][LANE] = a[e];
            const unsigned own = (rows >> LANE & columns >> column(e) & 1) ? key(a[e], LANE, column(e)) : 0;
            any = max(any, own);
            diagonal = column(e) == LANE ? own : diagonal;
        }
        to.keys[0][WARP] = warp_largest(any);
        if (SYMMETRIC) to.keys[1][WARP] = warp_largest(diagonal);
    }

    // Clears a row and a column, and counts them as eliminated.
    __device__ void retire(unsigned p, unsigned q) {
        UNROLL for (int e = 0; e < 4; ++e) a[e] = LANE == p || column(e) == q ? 0 : a[e];
        rows &= ~(1u << p);
        columns &= ~(1u << q);
    }

    // Subtracts down(i) across(j) / pivot from each entry, and makes row k of the inverses.
    template <typename Down, typename Across>
    __device__ void eliminate(unsigned k, double pivot, Down down, Across across) {
        const double root = rsqrt(fabs(pivot)), signed_root = copysign(root, pivot);
        const scalar own = down(LANE) * signed_root;
        UNROLL for (int e = 0; e < 4; ++e) a[e] -= own * (across(column(e)) * root);
        // The last warps have the least to do in a small tile.
        if (WARP == WARPS - 1) {
            inverses[0][k][LANE] = columns >> LANE & 1 ? 0 : across(LANE) * (SYMMETRIC ? root : signed_root);
        } else if (!SYMMETRIC && WARP == WARPS - 2) {
            inverses[!SYMMETRIC][k][LANE] = rows >> LANE & 1 ? 0 : down(LANE) * root;
        }
    }

    __device__ void one_by_one(const Snapshot& from, unsigned k, unsigned p, unsigned q, double pivot) {
        retire(p, q);
        const auto down = [&](unsigned i) { return i == p ? 1.0 : from.entries[q][i]; };
        eliminate(k, pivot, down, [&](unsigned j) { return j == q ? 1.0 : from.entries[j][p]; });
    }

    // A Jacobi rotation makes two pivots of the block, which are returned.
    __device__ double2 two_by_two(const Snapshot& from, unsigned k, unsigned p, unsigned q) {
        const scalar *first = from.entries[p], *second = from.entries[q];
        const double ratio = (second[q] - first[p]) / (2 * first[q]);
        const double tangent = copysign(1.0, ratio) / (fabs(ratio) + sqrt(1 + ratio * ratio));
        const double cosine = rsqrt(1 + tangent * tangent), sine = tangent * cosine;
        const double2 pivots{first[p] - tangent * first[q], second[q] + tangent * first[q]};
        retire(p, p);
        retire(q, q);
        UNROLL for (int half = 0; half < 2; ++half) {
            const scalar at_p = half ? sine : cosine, at_q = half ? cosine : -sine;
            const auto down = [&](unsigned i) {
                return i == p ? at_p : i == q ? at_q : fma(at_p, first[i], at_q * second[i]);
            };
            eliminate(k + half, half ? pivots.y : pivots.x, down, [&](unsigned j) { return conjugate(down(j)); });
        }
        return pivots;
    }
};

// Factors the tile at `start` of each front. An item is a front, and takes a block.
template <bool SYMMETRIC>
__device__ void factor_diagonal(const Fronts& in, const Pivots& pivots, const Items* table, usize items, unsigned start) {
    __shared__ Snapshot snapshots[2];
    __shared__ Inverses<SYMMETRIC> inverses;
    __shared__ double values[32];
    __shared__ unsigned char row_of[32], column_of[32];
    __shared__ unsigned short places[32];
    for (usize item = blockIdx.x; item < items; item += gridDim.x) {
        const Front front = in.fronts[table[item].front];
        const unsigned size = min(32, front.width - start), first = front.first + start;
        const usize corner = front.panel + usize(start) * front.leading + start;
        stored *lower = in.factor + corner, *upper = in.other_factor + corner;
        DiagonalTile<SYMMETRIC> tile{inverses};
        tile.rows = tile.columns = ~0u >> (32 - size);
        UNROLL for (int e = 0; e < 4; ++e) {
            const usize i = LANE, j = tile.column(e);
            tile.a[e] = max(i, j) >= size ? 0 : i >= j ? lower[j * front.leading + i] : upper[i * front.leading + j];
        }
        const bool declared = SYMMETRIC && pivots.declared;
        const unsigned negative = __ballot_sync(FULL_WARP, declared && LANE < size && pivots.declared[first + LANE]);
        const auto note = [&](unsigned k, double value, unsigned p, unsigned q) {
            if (threadIdx.x == BLOCK - 96) values[k] = value, places[k] = 32 * p + q, row_of[q] = p, column_of[p] = q;
        };
        unsigned perturbed = 0;
        for (unsigned k = 0, turn = 0; k < size; ++k, turn ^= 1) {
            Snapshot& now = snapshots[turn];
            tile.publish(now);
            __syncthreads();
            const unsigned best = now.place(0), diagonal = SYMMETRIC ? now.place(1) % 32 : 0;
            unsigned p = declared ? k : best % 32, q = declared ? k : best / 32;
            if (SYMMETRIC && p != q) {
                const double largest = magnitude(now.entries[q][p]);
                if (largest >= pivots.least && magnitude(now.entries[diagonal][diagonal]) < ALPHA * largest) {
                    const double2 halves = tile.two_by_two(now, k, p, q);
                    note(k, halves.x, p, q);
                    note(++k, halves.y, q, p);
                    continue;
                }
                p = q = diagonal;
            }
            double pivot = now.entries[q][p];
            const double sign = declared ? (negative >> k & 1 ? -1 : 1) : copysign(1.0, pivot);
            if (sign * pivot < pivots.least) pivot = sign * pivots.least, ++perturbed;
            tile.one_by_one(now, k, p, q, pivot);
            note(k, pivot, p, q);
        }
        __syncthreads();
        UNROLL for (int e = 0; e < 4; ++e) {
            const usize j = tile.column(e);
            if (LANE >= size || j >= size) continue;
            lower[(SYMMETRIC ? j : row_of[j]) * front.leading + LANE] = inverses[0][LANE][j];
            if (!SYMMETRIC) upper[usize(column_of[j]) * front.leading + LANE] = inverses[!SYMMETRIC][LANE][j];
        }
        if (WARP == 0) {
            if (LANE < size) pivots.values[first + LANE] = values[LANE], pivots.places[first + LANE] = places[LANE];
            const unsigned below_zero = __popc(__ballot_sync(FULL_WARP, LANE < size && values[LANE] < 0));
            if (LANE == 0 && SYMMETRIC && below_zero) atomicAdd(pivots.counts, below_zero);
            if (LANE == 0 && perturbed) atomicAdd(pivots.counts + 1, perturbed);
        }
        __syncthreads();
    }
}
