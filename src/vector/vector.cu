// The division is slow, and a single column does not need it.
__device__ scalar repeated(const scalar* d, usize period, usize i) { return d[i < period ? i : i % period]; }

KERNEL update(usize n, scalar* y, scalar a, const scalar* __restrict__ d, usize period,
              const scalar* __restrict__ x, scalar b) {
    FOR_EACH(i, n) {
        scalar term = a;
        if (d) term *= repeated(d, period, i);
        if (x) term *= x[i];
        y[i] = b == 0 ? term : term + b * y[i];
    }
}

KERNEL reciprocals(usize n, scalar* y) { FOR_EACH(i, n) y[i] = scalar(1) / y[i]; }

KERNEL roots(usize n, scalar* y) { FOR_EACH(i, n) y[i] = sqrt(y[i]); }

KERNEL probe(usize n, scalar* y, usize first) {
    constexpr usize GOLDEN = 0x9E3779B97F4A7C15;
    const auto mix = [](usize index) {
        const usize mixed = index * GOLDEN;
        return (long long)((mixed ^ mixed >> 29) * GOLDEN) * 0x1p-63;
    };
    FOR_EACH(i, n) y[i] = from_parts<scalar>(mix(first + i + 1), mix(~(first + i + 1)));
}

KERNEL add_at(usize n, scalar* y, const unsigned* places, const scalar* x) { FOR_EACH(i, n) y[places[i]] += x[i]; }

KERNEL keep_larger(usize n, scalar* y, const scalar* __restrict__ x) {
    FOR_EACH(i, n) y[i] = fmax(real_part(y[i]), real(fabs(x[i])));
}

KERNEL scale_rows(usize n, scalar* y, const scalar* __restrict__ d, usize period) {
    FOR_EACH(i, n) y[i] *= repeated(d, period, i);
}

// As in kernels.rs.
struct Window {
    usize to, from, len;
    const unsigned* order;
    double scale;
};

template <typename Given> __device__ void copy(scalar* y, const Given* __restrict__ x, const Window& window) {
    constexpr unsigned CONJUGATED = sizeof(Given) > sizeof(typename Kinds<Given>::Real) ? 1u << 31 : 0;
    FOR_EACH(i, window.len) {
        const unsigned order = window.order ? __ldg(window.order + i) : 0;
        const Given entry = order == NONE ? 0 : x[window.from + (window.order ? order & ~CONJUGATED : i)];
        const auto scaled = window.scale * conjugate_if(order & CONJUGATED, entry);
        y[window.to + i] = from_parts<scalar>(real_part(scaled), imaginary_part(scaled));
    }
}

KERNEL copy_floats(scalar* y, const float* x, Window window) { copy(y, x, window); }
KERNEL copy_doubles(scalar* y, const double* x, Window window) { copy(y, x, window); }
KERNEL copy_complex_floats(scalar* y, const Complex<float>* x, Window window) { copy(y, x, window); }
KERNEL copy_complex_doubles(scalar* y, const Complex<double>* x, Window window) { copy(y, x, window); }

#define REDUCTION(name, Join, Type, term)                                                          \
    KERNEL name(usize n, const scalar* __restrict__ x, const scalar* __restrict__ y, double scale, \
                double* partials, wide* result) {                                                  \
        Type value = 0.0;                                                                          \
        _Pragma("unroll 4") FOR_EACH(i, n) value = Join()(value, Type(term));                      \
        if (grid_reduce(value, partials, Join())) *result = value;                                 \
    }

REDUCTION(sum, Sum, wide, x[i])
REDUCTION(magnitudes, Sum, double, fabs(x[i]))
REDUCTION(squares, Sum, double, squared(scale * x[i]))
REDUCTION(dot, Sum, wide, conjugate(wide(x[i])) * y[i])
REDUCTION(largest, Max, double, fabs(x[i]))
REDUCTION(largest_reciprocal, Max, double, x[i] == 0 ? 0.0 : 1.0 / fabs(wide(x[i])))
