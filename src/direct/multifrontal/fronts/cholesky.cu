// Cholesky's tiles. They are solved by substitution, since a product with an inverted tile would lose as many digits
// as that tile is ill-conditioned, and could turn a later pivot negative.
#include "stage.cuh"

struct Cholesky {
    static constexpr int SIDES = 1;
    static constexpr bool FULL_TILES = false;
    // Whether there is room for a whole triangle, whose loads are then in flight together. Else it comes block by
    // block.
    static constexpr bool LOADS_AHEAD = sizeof(scalar) <= 8;

    // Substitution goes by blocks of eight columns, within which a lane takes a row. Products join the blocks.
    struct alignas(16) Scratch {
        // A block on its way between the two layouts. The spare numbers spread the banks.
        scalar rows[32][sizeof(scalar) > 8 ? 9 : 10];
        // The diagonal blocks of the triangle by columns, with the reciprocals of the pivots on their diagonals.
        scalar triangles[LOADS_AHEAD ? 32 : 8][8];

        __device__ void take_rows(const scalar (&block)[4][2], scalar (&row)[8]) {
            __syncwarp();
            UNROLL for (int i = 0; i < 4; ++i) {
                *(Group<2>*)&rows[Tile::own_row(i)][LANE % 4 * 2] = {untied(block[i][0]), untied(block[i][1])};
            }
            __syncwarp();
            load(rows[LANE], row);
        }

        __device__ void put_rows(const scalar (&row)[8], scalar (&block)[4][2]) {
            UNROLL for (int c = 0; c < 8; c += 2) *(Group<2>*)&rows[LANE][c] = {row[c], row[c + 1]};
            __syncwarp();
            UNROLL for (int i = 0; i < 4; ++i) {
                load(&rows[Tile::own_row(i)][LANE % 4 * 2], block[i]);
                block[i][0] = untied(block[i][0]), block[i][1] = untied(block[i][1]);
            }
        }

        template <int N> __device__ static void load(const scalar* from, scalar (&to)[N]) {
            UNROLL for (int c = 0; c < N; c += 2) {
                const Group<2> pair = *(const Group<2>*)(from + c);
                to[c] = pair.at[0], to[c + 1] = pair.at[1];
            }
        }
    };

    // Of the diagonal of L, which the inversion overwrites while other tiles still need it.
    stored* reciprocals;
    // The bitwise complement of the first column with a bad pivot, or 0.
    unsigned* status;

    __device__ const double* signs(const Front&) const { return nullptr; }

    __device__ void factor_diagonal(Tile& tile, const Step& step, Scratch& scratch) const {
        real own_reciprocal = 1;
        UNROLL for (int j = 0; j < 4; ++j) {
            if (8 * j >= tile.columns) break;
            scalar row[8];
            scratch.take_rows(tile.sums[j], row);
            UNROLL for (int c = 0; c < 8; ++c) {
                if (8 * j + c >= tile.columns) break;
                // The column is passed round unscaled, while the root is still being found.
                scalar column[8];
                UNROLL for (int d = c; d < 8; ++d) column[d] = __shfl_sync(FULL_WARP, row[c], 8 * j + d);
                const real reciprocal = rsqrt(real_part(column[c]));
                row[c] *= reciprocal;
                const scalar factor = row[c] * reciprocal;
                UNROLL for (int d = c + 1; d < 8; ++d) add_product(row[d], -factor, conjugate(column[d]));
                if (LANE == 8 * j + c) own_reciprocal = reciprocal;
            }
            scratch.put_rows(row, tile.sums[j]);
            if (8 * j + 8 >= tile.columns) break;
            UNROLL for (int e = 0; e < 2; ++e) {
                const Strip strip = tile.strip(j, e);
                UNROLL for (int m = j + 1; m < 4; ++m) strip.multiply_add(tile.sums[m], -conjugate(tile.sums[j][m][e]));
            }
        }
        const unsigned pivot = step.side.front.first + tile.column + LANE;
        if (LANE < tile.columns) reciprocals[pivot] = own_reciprocal;
        // A pivot that is not positive has left an infinity or a NaN.
        if (!isfinite(own_reciprocal)) atomicMax(status, ~pivot);
        tile.store(step.side);
    }

    __device__ void solve(Tile& tile, const Side& side, Scratch& scratch) const {
        substitute<false>(tile, side, scratch);
        tile.store(side);
    }

    __device__ void mirror(Tile& tile, const Side& side) const { tile.store_mirrored(side); }

    __device__ void invert(Tile& tile, const Side& side, Scratch& scratch) const {
        if (tile.row == tile.column) {
            tile.for_all([](scalar& sum, int i, int j, int e) {
                sum = real(Tile::own_row(i) == Tile::own_column(j, e));
            });
        }
        substitute<true>(tile, side, scratch);
        tile.store(side);
    }

    // Multiplies a tile by L⁻ᴴ or, going backward, by L⁻¹, where L is the diagonal tile of its columns. Each sweep
    // reads its own half of that tile, in which column c has what it passes on to the others.
    template <bool BACKWARD> __device__ void substitute(Tile& tile, const Side& side, Scratch& scratch) const {
        const auto comes_later = [](unsigned d, unsigned c) { return BACKWARD ? d < c : d > c; };
        const unsigned leading = side.front.leading;
        const stored* own = side.column(tile.column + Tile::own_column(0, 0)) + tile.column + Tile::own_row(0);
        // In a tile's layout.
        scalar triangle[4][4][2] = {};
        const auto load = [&](int j) {
            UNROLL for (int k = 0; k < 8; ++k) {
                const int m = k / 2, e = k % 2;
                if (comes_later(j, m)) continue;
                const unsigned r = Tile::own_row(m), c = Tile::own_column(j, e);
                const bool is_stored = (m != j || comes_later(r, c)) && (BACKWARD ? c : r) < tile.columns;
                if (is_stored) triangle[j][m][e] = conjugate_if(!BACKWARD, own[(8 * j + e) * leading + 8 * m]);
            }
        };
        UNROLL for (int j = 0; j < 4; ++j) {
            if (!LOADS_AHEAD || 8 * j >= tile.columns) break;
            load(j);
        }
        const real reciprocal = LANE < tile.columns ? real_part(reciprocals[side.front.first + tile.column + LANE]) : 0;
        const auto shared_column = [&](int j, unsigned c) { return scratch.triangles[LOADS_AHEAD ? 8 * j + c : c]; };
        // Shares the diagonal blocks from `first` to `end` among the lanes.
        const auto share = [&](int first, int end) {
            __syncwarp();
            UNROLL for (int k = 2 * first; k < 2 * end; ++k) {
                shared_column(k / 2, Tile::own_column(0, k % 2))[LANE / 4] = triangle[k / 2][k / 2][k % 2];
            }
            __syncwarp();
            if (LOADS_AHEAD || LANE / 8 == first) scratch.triangles[LANE % (8 * (end - first))][LANE % 8] = reciprocal;
        };
        if (LOADS_AHEAD) share(0, 4);
        UNROLL for (int turn = 0; turn < 4; ++turn) {
            const int j = BACKWARD ? 3 - turn : turn;
            if (8 * j >= tile.columns) continue;
            if (!LOADS_AHEAD) load(j), share(j, j + 1);
            scalar row[8];
            scratch.take_rows(tile.sums[j], row);
            UNROLL for (int step = 0; step < 8; ++step) {
                const int c = BACKWARD ? 7 - step : step;
                scalar column[8];
                Scratch::load(shared_column(j, c), column);
                row[c] *= real_part(column[c]);
                UNROLL for (int d = 0; d < 8; ++d) {
                    if (comes_later(d, c)) add_product(row[d], -row[c], column[d]);
                }
            }
            scratch.put_rows(row, tile.sums[j]);
            if (BACKWARD ? j == 0 : 8 * j + 8 >= tile.columns) continue;
            UNROLL for (int e = 0; e < 2; ++e) {
                const Strip strip = tile.strip(j, e);
                UNROLL for (int m = 0; m < 4; ++m) {
                    if (comes_later(m, j)) strip.multiply_add(tile.sums[m], -triangle[j][m][e]);
                }
            }
        }
    }
};

STAGE_KERNEL factor_stage(Fronts in, Launch launch, stored* reciprocals, unsigned* status) {
    run_stage(in, launch, Cholesky{reciprocals, status});
}

// The logarithm of the determinant, from the diagonals of the inverted panels. A warp takes a front.
KERNEL log_determinant(usize count, const Front* fronts, const stored* factor, double* partials, double* result) {
    double sum = 0.0;
    FOR_EACH(thread, 32 * count) {
        const Front& front = fronts[thread / 32];
        for (usize c = LANE; c < front.width; c += 32) {
            sum -= 2 * log((double)real_part(factor[front.panel + c * front.leading + c]));
        }
    }
    if (grid_reduce(sum, partials, Sum())) *result = sum;
}
