// The same lists as in mod.rs.
enum { PREVIOUS_RZ, STEPS, LIMIT, TARGET, NORM, BREAKDOWN };
enum { NONE, PRECONDITIONER, OPERATOR, NOT_FINITE };

KERNEL turn(usize n, real* __restrict__ p, const real* __restrict__ z, const double* rz,
            const double* state) {
    const bool first = state[PREVIOUS_RZ] == 0;
    const real beta = first ? 0 : *rz / state[PREVIOUS_RZ];
    FOR_EACH(i, n) p[i] = first ? z[i] : z[i] + beta * p[i];
}

__device__ int breakdown(double rz, double pq) {
    if (!isfinite(rz) || !isfinite(pq)) return NOT_FINITE;
    return rz <= 0 ? PRECONDITIONER : pq <= 0 ? OPERATOR : NONE;
}

KERNEL advance(usize n, real* __restrict__ x, real* __restrict__ r, const real* __restrict__ p,
               const real* __restrict__ q, const double* rz, const double* pq, double* state,
               double* running, double* history, usize batch, double* partials) {
    if (const int kind = breakdown(*rz, *pq)) {
        if (blockIdx.x == 0 && threadIdx.x == 0) {
            state[BREAKDOWN] = kind;
            *running = 0;
        }
        return;
    }
    const real alpha = *rz / *pq;
    double squares = 0.0;
    FOR_EACH(i, n) {
        const real next = r[i] - alpha * q[i];
        x[i] += alpha * p[i];
        r[i] = next;
        squares += (double)next * next;
    }
    if (!grid_reduce(squares, partials, Sum())) return;

    const double norm = sqrt(squares);
    history[(usize)state[STEPS] % batch] = norm;
    state[PREVIOUS_RZ] = *rz;
    state[STEPS] += 1;
    state[NORM] = norm;
    *running = norm > state[TARGET] && state[STEPS] < state[LIMIT];
}
