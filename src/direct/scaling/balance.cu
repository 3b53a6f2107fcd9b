// Multiplies the scale of each line whose largest entry is further than `band` from 1 by the power of two nearest to
// that entry's inverse root. The lines are the rows or, with the `sources` of a transposed pattern, the columns.
// The result is NaN for a line that is not finite, or zero without `takes_zeros`. It is infinite if a scale has changed,
// and else the largest sum.
KERNEL balance(usize n, const unsigned* offsets, const unsigned* indices, const unsigned* sources, const real* values,
               real* own, const real* other, double band, double reach, bool takes_zeros, double* partials,
               double* result) {
    double worst = 0.0;
    FOR_EACH(thread, 4 * n) {
        const unsigned i = thread / 4, team = 0xFu << (threadIdx.x & 28);
        const double scale = own[i];
        double sum = 0.0, largest = 0.0, given = 0.0;
        for (unsigned k = offsets[i] + thread % 4; k < offsets[i + 1]; k += 4) {
            const double value = fabs((double)values[sources ? sources[k] : k]), size = scale * value * other[indices[k]];
            sum += size, largest = fmax(largest, size), given = Max()(given, value);
        }
        for (int step = 2; step > 0; step /= 2) {
            sum += __shfl_xor_sync(team, sum, step);
            largest = fmax(largest, __shfl_xor_sync(team, largest, step));
            given = Max()(given, __shfl_xor_sync(team, given, step));
        }
        __syncwarp(team);
        if (thread % 4 > 0) continue;
        if (given > 0.0 && (largest > band || largest * band < 1.0)) {
            const double step = round(-log2(fmin(fmax(largest, 1e-300), 1e300)) / 2);
            const double next = ldexp(1.0, (int)fmin(fmax(ilogb(scale) + step, -reach), reach));
            if (next != scale) own[i] = next, sum = __longlong_as_double(0x7FFull << 52);
        }
        worst = Max()(worst, (given > 0.0 || takes_zeros) && isfinite(given) ? sum : nan(""));
    }
    if (grid_reduce(worst, partials, Max())) *result = worst;
}
