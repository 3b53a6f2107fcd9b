// The division is slow, and a single column does not need it.
__device__ real repeated(const real* d, usize period, usize i) { return d[i < period ? i : i % period]; }

KERNEL update(usize n, real* y, real a, const real* __restrict__ d, usize period,
              const real* __restrict__ x, real b) {
    FOR_EACH(i, n) {
        real term = a;
        if (d) term *= repeated(d, period, i);
        if (x) term *= x[i];
        y[i] = b == 0 ? term : term + b * y[i];
    }
}

KERNEL reciprocals(usize n, real* y) { FOR_EACH(i, n) y[i] = 1 / y[i]; }

KERNEL roots(usize n, real* y) { FOR_EACH(i, n) y[i] = sqrt(y[i]); }

KERNEL probe(usize n, real* y, usize first) {
    constexpr usize GOLDEN = 0x9E3779B97F4A7C15;
    FOR_EACH(i, n) {
        const usize mixed = (first + i + 1) * GOLDEN;
        y[i] = (long long)((mixed ^ mixed >> 29) * GOLDEN) * 0x1p-63;
    }
}

KERNEL add_at(usize n, real* y, const unsigned* places, const real* x) { FOR_EACH(i, n) y[places[i]] += x[i]; }

KERNEL keep_larger(usize n, real* y, const real* __restrict__ x) { FOR_EACH(i, n) y[i] = fmax(y[i], fabs(x[i])); }

KERNEL scale_rows(usize n, real* y, const real* __restrict__ d, usize period) {
    FOR_EACH(i, n) y[i] *= repeated(d, period, i);
}

#define COPY(name, type)                                                                         \
    KERNEL name(usize n, real* y, usize to, const type* __restrict__ x, usize from,              \
                const unsigned* __restrict__ order, double scale) {                              \
        FOR_EACH(i, n) {                                                                         \
            y[to + i] = order && order[i] == ~0u ? 0 : scale * x[from + (order ? order[i] : i)]; \
        }                                                                                        \
    }

COPY(copy_floats, float)
COPY(copy_doubles, double)

#define REDUCTION(name, Join, term)                                                              \
    KERNEL name(usize n, const real* __restrict__ x, const real* __restrict__ y, double scale,   \
                double* partials, double* result) {                                              \
        double value = 0.0;                                                                      \
        _Pragma("unroll 4") FOR_EACH(i, n) value = Join()(value, (double)(term));                \
        if (grid_reduce(value, partials, Join())) *result = value;                               \
    }

REDUCTION(sum, Sum, x[i])
REDUCTION(magnitudes, Sum, fabs(x[i]))
REDUCTION(squares, Sum, (scale * x[i]) * (scale * x[i]))
REDUCTION(dot, Sum, (double)x[i] * y[i])
REDUCTION(largest, Max, fabs(x[i]))
REDUCTION(largest_reciprocal, Max, x[i] == 0 ? 0.0 : 1.0 / fabs((double)x[i]))
