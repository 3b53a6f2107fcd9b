#define FOR_ENTRIES(entry, row) for (unsigned entry = offsets[row]; entry < offsets[row + 1]; ++entry)

KERNEL diagonal(usize n, const unsigned* offsets, const unsigned* indices, const real* values, real* result) {
    FOR_EACH(row, n) {
        real found = 0;
        FOR_ENTRIES(entry, row) if (indices[entry] == row) found = values[entry];
        result[row] = found;
    }
}

KERNEL magnitudes(usize n, const unsigned* offsets, const unsigned*, const real* values, real* result) {
    FOR_EACH(row, n) {
        double sum = 0.0;
        FOR_ENTRIES(entry, row) sum += fabs(values[entry]);
        result[row] = (real)sum;
    }
}

KERNEL scale(usize n, const unsigned* offsets, const unsigned* indices, real* values, const real* rows,
             const real* columns) {
    FOR_EACH(row, n) FOR_ENTRIES(entry, row) values[entry] = rows[row] * values[entry] * columns[indices[entry]];
}

KERNEL residual(usize n, const unsigned* offsets, const unsigned* indices, const real* values, const real* x,
                const real* b, real* r) {
    FOR_EACH(row, n) {
        Compensated residual{b[row]};
        FOR_ENTRIES(entry, row) residual.add(-values[entry], x[indices[entry]]);
        r[row] = residual.total();
    }
}
