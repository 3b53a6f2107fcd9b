// An element's local solve by fast diagonalisation, as modes.rs describes it. It uses two work arrays.

#pragma once
#include "reciprocal.cuh"
#include "work.cuh"

struct Basis {
    real modes[N * N], eigenvalues[N], diagonal[N];
};

// The first EVEN modes are even and the others odd, so each needs only half of a line.
constexpr int EVEN = (N + 1) / 2;

__device__ __forceinline__ void to_modes(const real* modes, const real* from, int from_step, real* to, int to_step) {
    real parts[2][EVEN];
    UNROLL for (int i = 0; i < N / 2; ++i) {
        const real near = from[i * from_step], far = from[(N - 1 - i) * from_step];
        parts[0][i] = near + far, parts[1][i] = near - far;
    }
    if (N % 2) parts[0][N / 2] = from[N / 2 * from_step];
    UNROLL for (int m = 0; m < N; ++m) {
        const bool odd = m >= EVEN;
        real sum = modes[m * N] * parts[odd][0];
        UNROLL for (int i = 1; i < (odd ? N / 2 : EVEN); ++i) sum += modes[m * N + i] * parts[odd][i];
        to[m * to_step] = sum;
    }
}

__device__ __forceinline__ void from_modes(const real* modes, const real* from, int from_step, real* to, int to_step) {
    real given[N];
    UNROLL for (int m = 0; m < N; ++m) given[m] = from[m * from_step];
    const auto sum = [&](int i, int first, int end) {
        real total = modes[first * N + i] * given[first];
        UNROLL for (int m = first + 1; m < end; ++m) total += modes[m * N + i] * given[m];
        return total;
    };
    UNROLL for (int i = 0; i < N / 2; ++i) {
        const real even = sum(i, 0, EVEN), odd = sum(i, EVEN, N);
        to[i * to_step] = even + odd, to[(N - 1 - i) * to_step] = even - odd;
    }
    if (N % 2) to[N / 2 * to_step] = sum(N / 2, 0, EVEN);
}

struct Local : Work {
    // At the thread's a and b.
    real diagonal[2], eigenvalues[2];

    __device__ Local(real* arrays, const Weights& weights) : Work(arrays) {
        const Basis& table = *(const Basis*)weights.table;
        diagonal[0] = __ldg(table.diagonal + a), diagonal[1] = __ldg(table.diagonal + b);
        eigenvalues[0] = __ldg(table.eigenvalues + a), eigenvalues[1] = __ldg(table.eigenvalues + b);
    }

    __device__ void apply(real (&values)[1][N], unsigned element, const Weights& weights, const Basis& basis) const {
        const auto modulus = [&](usize which) { return __ldg(weights.geometry + which * weights.elements + element); };
        const real cx = modulus(0), cy = modulus(1), cz = modulus(2), cm = max(modulus(3), (real)0);
        real(&u)[N] = values[0], roots[N], across[N];
        const real column = cm + cx * diagonal[0] + cy * diagonal[1];
        UNROLL for (int k = 0; k < EVEN; ++k) roots[k] = roots[N - 1 - k] = root(column + cz * basis.diagonal[k]);
        UNROLL for (int k = 0; k < N; ++k) u[k] *= roots[k];
        to_modes(basis.modes, u, 1, x_column + ARRAY, N);
        sync_element();
        to_modes(basis.modes, line + ARRAY, X_STEP, row, 1);
        sync_element();
        to_modes(basis.modes, line, CROSS_STEP, across, 1);
        const real others = cm + cx * eigenvalues[0] + cz * eigenvalues[1];
        UNROLL for (int m = 0; m < N; ++m) across[m] *= reciprocal(others + cy * basis.eigenvalues[m]);
        from_modes(basis.modes, across, 1, line, CROSS_STEP);
        sync_element();
        from_modes(basis.modes, row, 1, line + ARRAY, X_STEP);
        sync_element();
        from_modes(basis.modes, x_column + ARRAY, N, u, 1);
        UNROLL for (int k = 0; k < N; ++k) u[k] *= roots[k];
    }
};
