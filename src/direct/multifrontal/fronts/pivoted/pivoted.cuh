// What the kernels of LDLᵀ and LU share. Pivots are sought inside each 32 x 32 tile on the diagonal of a front.
#pragma once
#include "assembly.cuh"

// The numbers that a tile is factored in. `conjugate` marks where a Hermitian tile differs.
typedef double scalar;
__device__ scalar conjugate(scalar value) { return value; }
__device__ double magnitude(scalar value) { return fabs(value); }

// By the place of a pivot in the order of elimination.
struct Pivots {
    // For a 2 x 2 pivot, its two eigenvalues.
    double* values;
    // 32 times its row in the tile, plus its column.
    unsigned short* places;
    // Its largest multiplier as a float, if that is above `noted`, and in the low half the row of that in the front.
    usize* largest;
    // The number of negative pivots, and that of perturbed ones.
    unsigned* counts;
    // For a quasi-definite matrix, whether each is negative. Else null.
    const unsigned char* declared;
    // A smaller pivot is perturbed to this magnitude.
    double least;
    double noted;

    // What a symmetric front's products take their signs from. Those of LU are in its inverted tiles.
    __device__ const double* signs(const Fronts& in, const Front& front) const {
        return in.sides == 1 ? values + front.first : nullptr;
    }
};

// A kernel over the items of many fronts, of which `blocks` share a multiprocessor.
#define PIVOTED_KERNEL(name, blocks)                            \
    extern "C" __global__ void __launch_bounds__(BLOCK, blocks) \
        name(Fronts in, Pivots pivots, const Items* table, unsigned count, usize items, unsigned start)
