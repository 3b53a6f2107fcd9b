// Checks, compares and sorts CSR arrays that a caller has on the device.

// Index k of an array with `width` words for each. What does not fit becomes NONE, which no valid pattern holds.
__device__ unsigned index_at(const unsigned* words, usize width, usize k) {
    return width == 2 && words[2 * k + 1] ? NONE : words[width * k];
}

KERNEL narrow(usize n, const unsigned* __restrict__ words, usize width, unsigned* indices) {
    FOR_EACH(k, n) indices[k] = index_at(words, width, k);
}

KERNEL count_differences(usize n, const unsigned* words, usize width, const unsigned* indices, double* partials,
                         double* result) {
    double count = 0.0;
    _Pragma("unroll 4") FOR_EACH(k, n) count += index_at(words, width, k) != indices[k];
    if (grid_reduce(count, partials, Sum())) *result = count;
}

struct Given {
    const unsigned *offsets, *indices;
    usize rows, columns, entries;

    __device__ bool descends_at(usize entry) const { return entry > 0 && indices[entry - 1] >= indices[entry]; }
    __device__ unsigned row_of(unsigned entry) const { return lower_bound(offsets, rows + 1, entry + 1) - 1; }
};

// Counts the entries whose column is not above that of the one before in their row. It counts all descents and takes
// off those at the start of a row, so that no thread walks along one. The result is infinite for invalid arrays.
KERNEL count_descents(Given a, double* partials, double* result) {
    const double invalid = __longlong_as_double(0x7FF0ll << 48);
    double count = a.offsets[0] == 0 && a.offsets[a.rows] == a.entries ? 0.0 : invalid;
    FOR_EACH(entry, a.entries) count += a.indices[entry] < a.columns ? a.descends_at(entry) : invalid;
    FOR_EACH(row, a.rows) {
        const unsigned begin = a.offsets[row], end = a.offsets[row + 1];
        count += begin > end || end > a.entries ? invalid : -double(begin < end && a.descends_at(begin));
    }
    if (grid_reduce(count, partials, Sum())) *result = count;
}

KERNEL count_up(usize n, unsigned* numbers) { FOR_EACH(k, n) numbers[k] = k; }

KERNEL find_rows(Given a, const unsigned* entries, unsigned* rows) {
    FOR_EACH(k, a.entries) rows[k] = a.row_of(entries[k]);
}

// order = first[order].
KERNEL compose(usize n, const unsigned* __restrict__ first, unsigned* order) {
    FOR_EACH(k, n) order[k] = first[order[k]];
}

// Marks the first of each run of repeats among the sorted entries.
KERNEL mark_runs(Given a, const unsigned* order, unsigned* marks) {
    FOR_EACH(k, a.entries) marks[k] = k == a.offsets[a.row_of(k)] || a.indices[order[k]] != a.indices[order[k - 1]];
}

// `before` holds the number of runs that start before each sorted entry.
KERNEL merge_runs(Given a, const unsigned* order, const unsigned* before, unsigned* offsets, unsigned* indices,
                  unsigned* starts) {
    FOR_EACH(row, a.rows + 1) offsets[row] = before[a.offsets[row]];
    FOR_EACH(k, a.entries + 1) {
        if (k < a.entries && before[k + 1] == before[k]) continue;
        starts[before[k]] = k;
        if (k < a.entries) indices[before[k]] = a.indices[order[k]];
    }
}
