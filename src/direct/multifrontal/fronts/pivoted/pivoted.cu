// The tiles of LDLᵀ and LU. A factored panel has the inverses of L11's diagonal tiles in their places.
#include "diagonal.cuh"

// Stores the product of a tile with an inverted diagonal tile, or with its transpose, which is conjugated in a
// Hermitian front. `finish(c, sums)` first sees each of a lane's columns, which may lie past the size, with its rows.
// The product runs through the columns in the order in which the lanes hold them, so the tile needs no shuffles.
template <bool TRANSPOSED, typename Finish>
__device__ void store_times_inverse(const Tile& tile, const Side& side, const Side& side_of_inverse, Finish finish) {
    const unsigned leading = side.front.leading, across = TRANSPOSED ? 1 : leading, along = TRANSPOSED ? leading : 1;
    const stored* inverse = side_of_inverse.column(tile.column) + tile.column + LANE / 4 * across + LANE % 4 * 2 * along;
    stored* product = side.column(tile.column + Tile::own_column(0, 0)) + tile.row + Tile::own_row(0);
    const int inner = tile.columns - LANE % 4 * 2, rows = tile.rows - LANE / 4;
    scalar right[8];
    const auto load = [&](unsigned block) {
        const int end = Tile::own_row(block) < tile.columns ? inner : 0;
        UNROLL for (int j = 0; j < 8; ++j) {
            right[j] = j / 2 * 8 + j % 2 < end ? inverse[(j / 2 * 8 + j % 2) * along] : 0;
        }
        inverse += 8 * across;
    };
    load(0);
#pragma unroll 1
    for (unsigned block = 0; 8 * block < tile.columns; ++block, product += 8 * leading) {
        scalar out[4][2] = {};
        UNROLL for (int j = 0; j < 8; ++j) {
            if (j / 2 * 8 >= tile.columns) break;
            tile.strip(j / 2, j % 2).multiply_add(out, conjugate_if(TRANSPOSED && side.in.hermitian, right[j]));
        }
        if (8 * block + 8 < tile.columns) load(block + 1);
        UNROLL for (int e = 0; e < 2; ++e) {
            scalar sums[] = {out[0][e], out[1][e], out[2][e], out[3][e]};
            finish(Tile::own_column(block, e), sums);
            UNROLL for (int i = 0; i < 4; ++i) {
                if (int(8 * block + e) < inner && 8 * i < rows) product[e * leading + 8 * i] = untied(sums[i]);
            }
        }
    }
}

template <bool SYMMETRIC> struct Pivoted {
    static constexpr int SIDES = SYMMETRIC ? 1 : 2;
    static constexpr bool FULL_TILES = true;

    typedef Cross Scratch;

    const Pivots& pivots;

    // Those of LU are in its inverted tiles.
    __device__ const double* signs(const Front& front) const { return SYMMETRIC ? pivots.values + front.first : nullptr; }

    // The upper half comes through the panel: from the second side, or from this very tile.
    __device__ void factor_diagonal(Tile& tile, const Step& step, Scratch& cross) const {
        if (SYMMETRIC || step.side.index == 1) tile.store(step.side);
        if (step.side.index == 1) return;
        if (!SYMMETRIC) step.wait_for_diagonal(1);
        __syncwarp();
        factor_with_pivots<SYMMETRIC>(tile, step.side, pivots, cross);
    }

    // Also notes large multipliers.
    __device__ void solve(Tile& tile, const Side& side, Scratch&) const {
        const unsigned first = side.front.first + tile.column;
        const real own_pivot = LANE < tile.columns && side.index == 0 ? pivots.values[first + LANE] : 0;
        store_times_inverse<true>(tile, side, side.other(), [&](unsigned c, scalar(&sums)[4]) {
            if (side.index == 1) return;
            const real pivot = __shfl_sync(FULL_WARP, own_pivot, c);
            const real limit = real(pivots.noted * pivots.noted) * fabs(pivot);
            UNROLL for (int i = 0; i < 4; ++i) {
                // An entry of L has one root of its pivot in it.
                if (squared(sums[i]) > limit && Tile::own_row(i) < tile.rows && c < tile.columns) {
                    note(pivots.largest + first + c, sums[i], pivot, tile.row + Tile::own_row(i));
                }
                if (SYMMETRIC) sums[i] = flipped(pivot < 0, false, sums[i]);
            }
        });
    }

    __device__ static void note(usize* largest, scalar entry, real pivot, unsigned row) {
        atomicMax(largest, usize(__float_as_uint(fabs(entry) * rsqrt(fabs(pivot)))) << 32 | row);
    }

    // `solve` has kept no result in the registers.
    __device__ void mirror(Tile& tile, const Side& side) const {
        if (tile.row == tile.column) return;
        tile.load(side);
        tile.store_mirrored(side);
    }

    __device__ void invert(Tile& tile, const Side& side, Scratch&) const {
        if (tile.row != tile.column) store_times_inverse<false>(tile, side, side, [](unsigned, scalar(&)[4]) {});
    }
};

STAGE_KERNEL factor_symmetric_stage(Fronts in, Launch launch, Pivots pivots) {
    run_stage(in, launch, Pivoted<true>{pivots});
}

STAGE_KERNEL factor_unsymmetric_stage(Fronts in, Launch launch, Pivots pivots) {
    run_stage(in, launch, Pivoted<false>{pivots});
}
