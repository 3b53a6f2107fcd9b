// values[i] is the sum of the caller's values in run i.
KERNEL sum_runs(usize n, scalar* values, const scalar* __restrict__ given, const unsigned* __restrict__ order,
                const unsigned* __restrict__ starts) {
    FOR_EACH(i, n) {
        wide sum = 0.0;
        for (unsigned k = starts[i]; k < starts[i + 1]; ++k) sum += wide(given[order[k]]);
        values[i] = from_parts<scalar>(real_part(sum), imaginary_part(sum));
    }
}
