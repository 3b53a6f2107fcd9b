#include "rows.cuh"

// Each kernel finds three largest magnitudes, and then the sums of squares of a vector at three scales, one of which
// neither overflows nor underflows. residual.rs has their places.
constexpr int MEASURES = 6, SCALED_X = 2;
typedef MaximaThenSums<3> Join;

__device__ void measure(double (&all)[MEASURES], double first, double second, double third, double entry) {
    const double small = entry * 0x1p600, large = entry * 0x1p-600;
    const double own[] = {fabs(first), fabs(second), fabs(third), entry * entry, small * small, large * large};
    UNROLL for (int k = 0; k < MEASURES; ++k) all[k] = join_number(Join(), k, all[k], own[k]);
}

// `x` holds the correction to `start`, which is null for zero.
KERNEL correct(usize n, real* __restrict__ x, const real* __restrict__ start, const real* __restrict__ b,
               const real* __restrict__ columns, double* partials, double* sizes) {
    double all[MEASURES] = {};
    FOR_EACH(i, n) {
        const real correction = x[i], next = correction + (start ? start[i] : 0);
        if (start) x[i] = next;
        measure(all, correction, next, (double)next / columns[i], start ? 0 : b[i]);
    }
    if (grid_reduce(all, partials, Join())) UNROLL for (int k = 0; k < MEASURES; ++k) sizes[k] = all[k];
}

KERNEL backward_error(usize n, unsigned team, const unsigned* offsets, const unsigned* indices, const real* values,
                      const real* x, const real* b, const real* rows, double epsilon, real* r, double* partials,
                      double* sizes) {
    const double floor = epsilon * sizes[SCALED_X];
    double all[MEASURES] = {};
    const auto add = [&](RowProduct& part, usize, unsigned k) { part.add(-values[k], x[indices[k]]); };
    fold_rows<RowProduct>(n, offsets, team, add, [&](usize i, RowProduct residual) {
        residual.add(b[i], 1.0);
        const double sum = residual.sum.total(), floored = fmax(residual.size, floor / rows[i]);
        r[i] = sum;
        if (sum == 0.0) return;
        const auto share = [&](double size) { return isfinite(size) ? sum / size : size; };
        measure(all, share(b[i] == 0 ? floored : residual.size), share(floored), rows[i] * sum, real(sum));
    });
    if (grid_reduce(all, partials, Join())) UNROLL for (int k = 0; k < MEASURES; ++k) sizes[MEASURES + k] = all[k];
}
