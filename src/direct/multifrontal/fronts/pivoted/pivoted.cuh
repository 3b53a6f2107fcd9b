// What the tiles of LDLᵀ and LU share. Pivots are sought inside each 32 x 32 tile on the diagonal of a front.
#pragma once
#include "stage.cuh"

// By the place of a pivot in the order of elimination.
struct Pivots {
    // For a 2 x 2 pivot, its two eigenvalues. Of one that need not be real, this is the magnitude.
    double* values;
    // The argument of such a one. Null for real numbers.
    double* angles;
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
};
