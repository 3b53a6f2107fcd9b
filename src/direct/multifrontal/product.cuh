// Subtracts from a tile the products of the finished tiles beside it, each as soon as its warp has published it.
//
// Factoring goes along a row of tiles from the left, and the inversion from the right. Each tile that a row passes is
// a step. A row's counter has the steps of the first in its low half, or those of the second in its high half.
#pragma once
#include "tile.cuh"

constexpr unsigned INVERSION_SHIFT = 16;

// Called by a whole warp after it has stored a tile.
__device__ void publish(unsigned* counter, unsigned value) {
    __syncwarp();
    if (LANE == 0) asm volatile("st.release.gpu.global.u32 [%0], %1;" ::"l"(counter), "r"(value) : "memory");
}

// Waits for rows of tiles, of which each lane may watch one.
struct Watch {
    const unsigned* counter = nullptr;
    // The steps that this lane's row skips, and those that all rows are known to have made.
    unsigned skipped = 0, known = 0;

    __device__ void wait_for(unsigned steps, bool inverts) {
        while (known < steps) {
            unsigned seen = NONE;
            if (counter) asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
            known = ~warp_largest(~max(inverts ? seen >> INVERSION_SHIFT : seen, skipped));
            __syncwarp();
        }
    }
};

// The left factors are on the tile's side. In factoring, the right ones are on the other side; in the inversion they
// are the mirrored tiles of its own.
struct Product {
    const Side& side;
    bool inverts;
    // For LDLᵀ, the front's pivots, whose signs come between the factors. Else null.
    const double* signs;

    // Whether the right factors are conjugated.
    __device__ bool conjugates() const { return COMPLEX && !inverts && side.in.hermitian; }
    __device__ Side right_side() const { return inverts ? side : side.other(); }

    __device__ unsigned first_column(unsigned step) const {
        return 32 * (inverts ? side.front.panel_tiles() - 1 - step : step);
    }

    // The inversion of a row in L11 starts on the diagonal.
    __device__ unsigned first_step(unsigned i) const {
        return inverts ? side.front.panel_tiles() - min(i + 1, side.front.panel_tiles()) : 0;
    }

    // For the `rows` rows of tiles from i on, and the `columns` columns from j on.
    __device__ Watch watch(unsigned i, unsigned rows, unsigned j, unsigned columns) const {
        if (LANE < rows) return {side.progress(i + LANE), first_step(i + LANE)};
        return {!inverts && LANE < rows + columns ? side.other().progress(j + LANE - rows) : nullptr};
    }
};

// This flips a bit, and leaves the units for f64 to the products.
__device__ double negated_if(bool negative, double value) {
    return __hiloint2double(__double2hiint(value) ^ unsigned(negative) << 31, __double2loint(value));
}
__device__ float negated_if(bool negative, float value) { return negative ? -value : value; }

// Negates a number if it is `negative`, and then conjugates it if it `conjugates`.
__device__ scalar flipped(bool negative, bool conjugates, scalar value) {
    return from_parts<scalar>(negated_if(negative, real_part(value)),
                              negated_if(negative != conjugates, imaginary_part(value)));
}

// Subtracts the products of four columns. With `negative`, this lane's column is added.
__device__ void subtract_strips(Tile& tile, const scalar (&left)[4], const scalar (&right)[4], bool negative,
                                bool conjugates) {
    const Strip strip(left);
    UNROLL for (int j = 0; j < 4; ++j) strip.multiply_add(tile.sums[j], -flipped(negative, conjugates, right[j]));
}

// One step by one warp, straight from the panels. Without FULL_TILES, they count as zero above the diagonal.
template <bool FULL_TILES> __device__ void subtract_step(Tile& tile, const Product& product, unsigned step) {
    const unsigned begin = product.first_column(step), end = min(begin + 32, product.side.front.width);
    const usize four = 4 * usize(product.side.front.leading);
    const stored* left = product.side.column(begin + LANE % 4) + tile.row + LANE / 4;
    const stored* right = product.right_side().column(begin + LANE % 4) + tile.column + LANE / 4;
#pragma unroll 1
    for (unsigned start = begin; start < end; start += 8, left += 2 * four, right += 2 * four) {
        scalar a[2][4], b[2][4];
        bool negative[2];
        UNROLL for (int half = 0; half < 2; ++half) {
            const unsigned k = start + 4 * half + LANE % 4;
            negative[half] = product.signs && k < end && ((const int2*)product.signs)[k].y < 0;
            UNROLL for (int i = 0; i < 4; ++i) {
                const bool is_stored = FULL_TILES || k <= tile.row + Tile::own_row(i);
                a[half][i] = k < end && Tile::own_row(i) < tile.rows && is_stored ? left[half * four + 8 * i] : 0;
                b[half][i] = k < end && Tile::own_row(i) < tile.columns ? right[half * four + 8 * i] : 0;
            }
        }
        UNROLL for (int half = 0; half < 2; ++half) {
            subtract_strips(tile, a[half], b[half], negative[half], product.conjugates());
        }
    }
}
