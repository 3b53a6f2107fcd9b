#pragma once

// How the rows, or the columns, of the caller's matrix are permuted and scaled in the factor.
struct Numbering {
    // The caller's index at each pivot, and the pivot of each index.
    const unsigned *permutation, *inverse_permutation;
    // By the caller's index. Null for none.
    const real* scales;

    __device__ real scale(unsigned index) const { return scales ? __ldg(scales + index) : 1; }
};
