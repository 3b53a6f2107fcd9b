// In each column, values[i] is the sum of the caller's values in run i.
KERNEL sum_runs(usize n, usize columns, scalar* values, const scalar* __restrict__ given,
                const unsigned* __restrict__ order, const unsigned* __restrict__ starts) {
    FOR_EACH(place, n * columns) {
        const usize i = place % n, first = place / n * starts[n];
        wide sum = 0.0;
        for (unsigned k = starts[i]; k < starts[i + 1]; ++k) sum += wide(given[first + order[k]]);
        values[place] = from_parts<scalar>(real_part(sum), imaginary_part(sum));
    }
}
