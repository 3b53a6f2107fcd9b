KERNEL keep_signs(usize n, real* x, double least) {
    FOR_EACH(i, n) x[i] = fabs((double)x[i]) >= least ? copysign(1.0, (double)x[i]) : 0.0;
}

// As `host::probe`.
KERNEL fill_probe(usize n, real* x) {
    constexpr usize GOLDEN = 0x9E3779B97F4A7C15;
    FOR_EACH(i, n) {
        const usize mixed = (i + 1) * GOLDEN;
        x[i] = (long long)((mixed ^ mixed >> 29) * GOLDEN) * 0x1p-63;
    }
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
