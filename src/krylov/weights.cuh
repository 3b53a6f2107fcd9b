// `Weights` of weights.rs: a row's weight is range[0] / size, with its size clamped to the range.

#pragma once

struct Weights {
    const scalar* sizes;
    const double* range;

    __device__ double operator[](usize i) const {
        return __ldg(range) / fmin(fmax(fabs(wide(__ldg(sizes + i))), __ldg(range)), __ldg(range + 1));
    }

    // Calls `pass` with whether any weight differs from 1. As that is a constant, the plain loop is compiled without
    // them.
    template <typename Pass> __device__ void choose(Pass pass) const {
        if (sizes && range[1] > range[0]) pass(true);
        else pass(false);
    }
};
