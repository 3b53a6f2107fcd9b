// A form on one element, by sum factorisation. It uses two work arrays, of which the second lies ARRAY further.

#pragma once
#include "geometry.cuh"
#include "line.cuh"
#include "work.cuh"

struct Local : Work {
    __device__ Local(real* arrays, const Weights&) : Work(arrays) {}

    __device__ void to_points(real (&u)[Q], const Basis& basis) const {
        if (a < N && b < N) contract<N, Q, false>(basis.values, u, 1, x_column + ARRAY, Q);
        sync_element();
        if (a < N) contract<N, Q, false>(basis.values, line + ARRAY, X_STEP, row, 1);
        sync_element();
        contract<N, Q, false>(basis.values, line, CROSS_STEP, line + ARRAY, Y_STEP);
        sync_element();
        UNROLL for (int k = 0; k < Q; ++k) u[k] = y_column[ARRAY + k * Q];
    }

    __device__ void to_nodes(real (&v)[Q], const Basis& basis) const {
        UNROLL for (int k = 0; k < Q; ++k) y_column[ARRAY + k * Q] = v[k];
        sync_element();
        contract<Q, N, true>(basis.values, line + ARRAY, Y_STEP, line, CROSS_STEP);
        sync_element();
        if (a < N) contract<Q, N, true>(basis.values, row, 1, line + ARRAY, X_STEP);
        sync_element();
        if (a < N && b < N) contract<Q, N, true>(basis.values, x_column + ARRAY, Q, v, 1);
    }

    template <bool BACK> __device__ void differentiate(const real (&from)[Q], real (&to)[Q], const Basis& basis) const {
        sync_element();
        contract<Q, Q, BACK, -1>(basis.derivatives, line, X_STEP, line, X_STEP);
        contract<Q, Q, BACK, -1>(basis.derivatives, line + ARRAY, Y_STEP, line + ARRAY, Y_STEP);
        contract<Q, Q, BACK, -1>(basis.derivatives, from, 1, to, 1);
        sync_element();
    }

    template <typename MakeColumn>
    __device__ void stiffness(const real (&u)[Q], real (&v)[Q], const Basis& basis, MakeColumn make_column) const {
        UNROLL for (int k = 0; k < Q; ++k) x_column[k * Q] = u[k];
        if (!GAUSS) UNROLL for (int k = 0; k < Q; ++k) y_column[ARRAY + k * Q] = u[k];
        // Loads must start early, while a recomputed column would only crowd the registers.
#if METRICS
        auto column = make_column();
#endif
        differentiate<false>(u, v, basis);
#if !METRICS
        auto column = make_column();
#endif
        UNROLL for (int k = 0; k < Q; ++k) {
            const Triple flux = column.flux(k, {x_column[k * Q], y_column[ARRAY + k * Q], v[k]}, basis);
            x_column[k * Q] = flux.x, y_column[ARRAY + k * Q] = flux.y, v[k] = flux.z;
        }
        differentiate<true>(v, v, basis);
        UNROLL for (int k = 0; k < Q; ++k) v[k] += x_column[k * Q] + y_column[ARRAY + k * Q];
    }

    __device__ void apply(real (&values)[1][Q], unsigned element, const Weights& weights, const Basis& basis) const {
        const int column = threadIdx.x % PLANE;
        real(&u)[Q] = values[0], v[Q] = {};
        if (GAUSS) to_points(u, basis);
        if (STIFFNESS) stiffness(u, v, basis, [&] { return Column(weights, element, column); });
        if (MASSES) {
            const real* mass = weights.masses + (usize)element * Q * PLANE + column;
            UNROLL for (int k = 0; k < Q; ++k) v[k] += u[k] * __ldcs(mass + k * PLANE);
        } else if (!STIFFNESS) {
            const TrilinearColumn shape(weights, element, column);
            UNROLL for (int k = 0; k < Q; ++k) v[k] = u[k] * shape.volume(k, basis);
        }
        if (GAUSS) to_nodes(v, basis);
        UNROLL for (int k = 0; k < N; ++k) u[k] = v[k];
    }
};
