#include "scalars.cuh"

enum { RHO = OWN, BETA, OMEGA };

// Before the first step, `p` and `v` hold anything.
KERNEL update_direction(usize n, real* __restrict__ p, const real* __restrict__ r, const real* __restrict__ v, Scalars state) {
    const real beta = state[BETA], omega = state[OMEGA];
    FOR_EACH(i, n) p[i] = beta == 0 ? r[i] : r[i] + beta * (p[i] - omega * v[i]);
}

KERNEL two_sums(usize n, const real* __restrict__ a, const real* __restrict__ b, double* sums, unsigned first,
                Scalars state, double* partials) {
    double both[2] = {};
    _Pragma("unroll 2") FOR_EACH(i, n) both[0] += (double)a[i] * b[i], both[1] += (double)b[i] * b[i];
    if (state.total(both, partials)) sums[first] = both[0], sums[first + 1] = both[1];
}

// As `alpha` in step.rs.
__device__ int breakdown(const Scalars& state, const double* sums, double epsilon) {
    const double least = (state[BETA] == 0 ? epsilon : epsilon * epsilon) * sqrt(sums[1]);
    return !isfinite(least) ? NOT_FINITE : fabs(sums[0]) <= least ? VANISHED : NO_BREAKDOWN;
}

KERNEL halfway(usize n, real* __restrict__ r, const real* __restrict__ v, const double* sums, double epsilon,
               Scalars state) {
    if (breakdown(state, sums, epsilon)) return;
    const real alpha = state[RHO] / sums[0];
    FOR_EACH(i, n) r[i] -= alpha * v[i];
}

KERNEL advance(usize n, real* __restrict__ x, real* __restrict__ r, const real* __restrict__ p,
               const real* __restrict__ t, const real* __restrict__ shadow, const double* sums, double epsilon,
               Scalars state, double* partials) {
    const double alpha = state[RHO] / sums[0], omega = sums[3] == 0 ? 0 : sums[2] / sums[3];
    if (const int kind = breakdown(state, sums, epsilon); kind || !isfinite(omega)) {
        if (is_first_thread()) state.stop(kind ? kind : NOT_FINITE);
        return;
    }
    double both[2] = {};
    FOR_EACH(i, n) {
        const real half = r[i], next = half - (real)omega * t[i];
        x[i] += (real)alpha * p[i] + (real)omega * half;
        r[i] = next;
        both[0] += (double)shadow[i] * next, both[1] += (double)next * next;
    }
    if (!state.total(both, partials)) return;

    const double rho = both[0], norm = sqrt(both[1]);
    state[BETA] = rho / state[RHO] * (alpha / omega), state[RHO] = rho, state[OMEGA] = omega;
    state.count_step(norm);
    if (norm > state[TARGET] && (omega == 0 || fabs(rho) <= epsilon * epsilon * norm)) state.stop(VANISHED);
}
