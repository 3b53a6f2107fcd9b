KERNEL backward_error(usize n, const int* offsets, const int* indices, const real* values, const real* x,
                      const real* b, const real* rows, double floor, real* r, double* partials,
                      double* result) {
    double largest = 0.0;
    FOR_EACH(i, n) {
        Compensated residual{b[i]};
        double size = fabs(residual.sum);
        for (int k = offsets[i]; k < offsets[i + 1]; ++k) {
            const double value = values[k], entry = x[indices[k]];
            residual.add(-value, entry);
            size += fabs(value * entry);
        }
        const double sum = residual.total();
        r[i] = sum;
        size = fmax(size, b[i] == 0 ? floor / rows[i] : 0.0);
        if (sum != 0.0) largest = Max()(largest, isfinite(size) ? fabs(sum) / size : size);
    }
    if (grid_reduce(largest, partials, Max())) *result = largest;
}
