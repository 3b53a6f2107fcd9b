// The rounding error of each product and sum is found exactly and summed apart. The intrinsics
// keep the compiler from fusing operations, which would lose those errors.
KERNEL backward_error(usize n, const int* offsets, const int* indices, const real* values, const real* x,
                      const real* b, const real* rows, double floor, real* r, double* partials,
                      double* result) {
    double largest = 0.0;
    FOR_EACH(i, n) {
        double sum = b[i], errors = 0.0, size = fabs(sum);
        for (int k = offsets[i]; k < offsets[i + 1]; ++k) {
            const double value = -values[k], entry = x[indices[k]];
            const double product = __dmul_rn(value, entry);
            const double next = __dadd_rn(sum, product), taken = next - sum;
            errors += fma(value, entry, -product) + ((sum - (next - taken)) + __dsub_rn(product, taken));
            sum = next;
            size += fabs(product);
        }
        sum += errors;
        r[i] = sum;
        const double least = b[i] == 0 ? floor / rows[i] : 0.0;
        if (sum != 0.0) largest = Max()(largest, fabs(sum) / fmax(size, least));
    }
    if (grid_reduce(largest, partials, Max())) *result = largest;
}
