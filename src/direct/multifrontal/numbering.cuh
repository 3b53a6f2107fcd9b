#pragma once

// How the rows, or the columns, of the caller's matrix are permuted and scaled in the factor.
struct Numbering {
    // The caller's index at each pivot, and the pivot of each index.
    const unsigned *permutation, *inverse_permutation;
    // By the caller's index. Null for none.
    const scalar* scales;
    // Whether a vector on this side is conjugated.
    bool conjugates;

    __device__ real scale(unsigned index) const { return scales ? __ldg((const real*)(scales + index)) : 1; }
    __device__ scalar times(real scale, scalar value) const { return scale * conjugate_if(conjugates, value); }
    __device__ scalar scaled(unsigned index, scalar value) const { return times(scale(index), value); }
};
