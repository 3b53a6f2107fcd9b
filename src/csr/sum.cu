// C = A + alpha B. An entry of B is fresh if A has none in its place. With `fresh` holding the number of those before
// each entry of B, every entry finds its place in C by one binary search, whatever the length of its row.

#include "teams.cuh"

KERNEL mark_fresh(Teams a, Teams b, unsigned* fresh) {
    for_entries(b, [&](usize row, unsigned entry) { fresh[entry] = find(a, row, b.indices[entry]) == NONE; });
}

struct Output {
    unsigned *offsets, *indices;
    scalar* values;
};

// The first entry of a row whose column is not below this one, or the row's end.
__device__ unsigned first_from(const Teams& a, usize row, unsigned column) {
    const Range all = a.range(row);
    return all.begin + lower_bound(a.indices + all.begin, all.len(), column);
}

KERNEL merge(Teams a, const scalar* a_values, scalar alpha, Teams b, const scalar* b_values, const unsigned* fresh,
             Output c) {
    FOR_EACH(row, a.rows + 1) c.offsets[row] = a.offsets[row] + fresh[b.offsets[row]];
    for_entries(a, [&](usize row, unsigned entry) {
        const unsigned column = a.indices[entry], other = first_from(b, row, column), place = entry + fresh[other];
        const bool in_both = other < b.range(row).end && b.indices[other] == column;
        c.indices[place] = column;
        c.values[place] = in_both ? a_values[entry] + alpha * b_values[other] : a_values[entry];
    });
    for_entries(b, [&](usize row, unsigned entry) {
        if (fresh[entry + 1] == fresh[entry]) return;
        const unsigned column = b.indices[entry], place = first_from(a, row, column) + fresh[entry];
        c.indices[place] = column, c.values[place] = alpha * b_values[entry];
    });
}
