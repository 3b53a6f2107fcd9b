#include "scalars.cuh"

enum { LENGTH = OWN, REST };
enum { COSINE, SINE, SOURCE, COLUMN };
constexpr int GROUP = 8;

KERNEL extend(usize n, real* __restrict__ basis, real* __restrict__ latest, const real* __restrict__ next,
              Scalars state) {
    const double factor = 1 / state[LENGTH];
    basis += (usize)state[STEPS] * n;
    FOR_EACH(i, n) basis[i] = latest[i] = factor * next[i];
}

KERNEL project(usize n, const real* __restrict__ basis, const real* __restrict__ w, int first, double* weights,
               Scalars state, double* partials) {
    const int count = (int)state[STEPS] + 1 - first;
    if (count <= 0) return;
    basis += first * n;
    double sums[GROUP] = {};
    FOR_EACH(i, n) {
        real values[GROUP];
        UNROLL for (int k = 0; k < GROUP; ++k) values[k] = k < count ? basis[k * n + i] : 0;
        UNROLL for (int k = 0; k < GROUP; ++k) sums[k] += (double)values[k] * w[i];
    }
    if (!grid_reduce(sums, partials, Sum())) return;
    UNROLL for (int k = 0; k < GROUP; ++k) if (k < count) weights[first + k] = sums[k];
}

__device__ double multiples(usize n, const real* __restrict__ entries, const double* __restrict__ weights, int count) {
    double sum = 0;
    _Pragma("unroll 4") for (int k = 0; k < count; ++k) sum += weights[k] * entries[k * n];
    return sum;
}

// The last pass of Gram-Schmidt also brings the new column into the triangle, and counts the step.
KERNEL subtract(usize n, const real* __restrict__ basis, real* __restrict__ w, const double* __restrict__ weights,
                double* records, int restart, bool first, bool last, double epsilon, Scalars state, double* partials) {
    const int step = state[STEPS], stride = COLUMN + restart;
    double squares[1] = {};
    FOR_EACH(i, n) {
        const real left = w[i] - multiples(n, basis + i, weights, step + 1);
        w[i] = left;
        squares[0] += (double)left * left;
    }
    if (!state.total(squares, partials)) return;

    const double* __restrict__ earlier = records;
    double* __restrict__ record = records + step * stride;
    if (!last) {
        for (int k = 0; k <= step; ++k) record[COLUMN + k] = weights[k];
        return;
    }
    auto entry = [&](int k) { return weights[k] + (first ? 0 : record[COLUMN + k]); };
    const double length = sqrt(squares[0]);
    double upper = entry(0), size = fmax(length, fabs(upper));
    for (int k = 0; k < step; ++k, earlier += stride) {
        const double lower = entry(k + 1);
        record[COLUMN + k] = earlier[COSINE] * upper + earlier[SINE] * lower;
        upper = earlier[COSINE] * lower - earlier[SINE] * upper;
        size = fmax(size, fabs(lower));
    }
    const double pivot = hypot(upper, length);
    if (!isfinite(pivot) || pivot <= epsilon * size) return state.stop(isfinite(pivot) ? VANISHED : NOT_FINITE);
    record[COLUMN + step] = pivot, record[COSINE] = upper / pivot, record[SINE] = length / pivot;
    record[SOURCE] = record[COSINE] * state[REST];
    state[REST] *= -record[SINE], state[LENGTH] = length;
    state.count_step(fabs(state[REST]));
}

KERNEL combine(usize n, const real* __restrict__ basis, real* __restrict__ x, const double* __restrict__ weights,
               int steps) {
    FOR_EACH(i, n) x[i] = multiples(n, basis + i, weights, steps);
}
