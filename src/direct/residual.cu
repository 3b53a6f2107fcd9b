// The places of `Sizes` in residual.rs.
enum { CORRECTION, X, SCALED_X, BACKWARD_ERROR, FLOORED_BACKWARD_ERROR, SCALED_RESIDUAL };

// `x` holds the correction to `start`, which is null for zero.
KERNEL correct(usize n, real* __restrict__ x, const real* __restrict__ start, const real* __restrict__ columns,
               double* partials, double* sizes) {
    double largest[3] = {};
    FOR_EACH(i, n) {
        const real correction = x[i], next = correction + (start ? start[i] : 0);
        x[i] = next;
        const double own[] = {correction, next, (double)next / columns[i]};
        UNROLL for (int k = 0; k < 3; ++k) largest[k] = Max()(largest[k], fabs(own[k]));
    }
    if (grid_reduce(largest, partials, Max())) UNROLL for (int k = 0; k < 3; ++k) sizes[CORRECTION + k] = largest[k];
}

KERNEL backward_error(usize n, const int* offsets, const int* indices, const real* values, const real* x,
                      const real* b, const real* rows, double epsilon, real* r, double* partials, double* sizes) {
    const double floor = epsilon * sizes[SCALED_X];
    double largest[3] = {};
    FOR_EACH(i, n) {
        Compensated residual{b[i]};
        double size = fabs(residual.sum);
        for (int k = offsets[i]; k < offsets[i + 1]; ++k) {
            const double value = values[k], entry = x[indices[k]];
            residual.add(-value, entry);
            size += fabs(value * entry);
        }
        const double sum = residual.total(), floored = fmax(size, floor / rows[i]);
        r[i] = sum;
        if (sum == 0.0) continue;
        auto share = [&](double size) { return isfinite(size) ? fabs(sum) / size : size; };
        const double own[] = {share(b[i] == 0 ? floored : size), share(floored), fabs(rows[i] * sum)};
        UNROLL for (int k = 0; k < 3; ++k) largest[k] = Max()(largest[k], own[k]);
    }
    if (grid_reduce(largest, partials, Max())) UNROLL for (int k = 0; k < 3; ++k) sizes[BACKWARD_ERROR + k] = largest[k];
}
