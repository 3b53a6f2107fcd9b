#include "rows.cuh"

// Each kernel finds three largest magnitudes, and then the sums of squares of a vector at three scales, one of which
// neither overflows nor underflows. residual.rs has their places.
constexpr int MEASURES = 6, SCALED_X = 2;
typedef MaximaThenSums<3> Join;

__device__ void measure(double (&all)[MEASURES], double first, double second, double third, wide entry) {
    const wide small = entry * 0x1p600, large = entry * 0x1p-600;
    const double own[] = {first, second, third, squared(entry), squared(small), squared(large)};
    UNROLL for (int k = 0; k < MEASURES; ++k) all[k] = join_number(Join(), k, all[k], own[k]);
}

// `x` holds the correction to `start`, which is null for zero.
KERNEL correct(usize n, scalar* __restrict__ x, const scalar* __restrict__ start, const scalar* __restrict__ b,
               const scalar* __restrict__ columns, double* partials, double* sizes) {
    double all[MEASURES] = {};
    FOR_EACH(i, n) {
        const scalar correction = x[i], next = correction + (start ? start[i] : 0);
        if (start) x[i] = next;
        const double size = fabs(next);
        measure(all, fabs(correction), size, size / real_part(columns[i]), start ? 0 : b[i]);
    }
    if (grid_reduce(all, partials, Join())) UNROLL for (int k = 0; k < MEASURES; ++k) sizes[k] = all[k];
}

KERNEL backward_error(usize n, unsigned team, const unsigned* offsets, const unsigned* indices, const scalar* values,
                      const scalar* x, const scalar* b, const scalar* rows, double epsilon, scalar* r, double* partials,
                      double* sizes) {
    const double floor = epsilon * sizes[SCALED_X];
    double all[MEASURES] = {};
    const auto add = [&](RowProduct& part, usize, unsigned k) { part.add(-values[k], x[indices[k]]); };
    fold_rows<RowProduct>(n, offsets, team, add, [&](usize i, RowProduct residual) {
        residual.add(b[i], 1.0);
        const wide sum = residual.sum.total();
        const double left = fabs(sum), scale = real_part(rows[i]), floored = fmax(residual.size, floor / scale);
        r[i] = sum;
        if (left == 0.0) return;
        const auto share = [&](double size) { return isfinite(size) ? left / size : size; };
        measure(all, share(b[i] == 0 ? floored : residual.size), share(floored), scale * left, scalar(sum));
    });
    if (grid_reduce(all, partials, Join())) UNROLL for (int k = 0; k < MEASURES; ++k) sizes[MEASURES + k] = all[k];
}
