KERNEL keep_signs(usize n, real* x, double least) {
    FOR_EACH(i, n) x[i] = fabs((double)x[i]) >= least ? copysign(1.0, (double)x[i]) : 0.0;
}

KERNEL scaled_product(usize n, const int* offsets, const int* indices, const real* values, const real* rows,
                      const real* columns, const real* x, real* y) {
    FOR_EACH(i, n) {
        Compensated sum{0.0};
        for (int k = offsets[i]; k < offsets[i + 1]; ++k) {
            sum.add((double)rows[i] * values[k] * columns[indices[k]], x[indices[k]]);
        }
        y[i] = sum.total();
    }
}
