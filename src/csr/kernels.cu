#include "teams.cuh"

KERNEL diagonal(Teams a, const real* values, usize n, real* result) {
    FOR_EACH(row, n) {
        const unsigned entry = find(a, row, row);
        result[row] = entry == NONE ? 0 : values[entry];
    }
}

KERNEL magnitudes(Teams a, const real* values, usize, real* result) {
    FOR_TEAMS(row, a) {
        double sum = 0.0;
        FOR_LANE(entry, a, row) sum += fabs(values[entry]);
        sum = a.join(sum, Sum());
        if (a.leads(row)) result[row] = (real)sum;
    }
}

KERNEL largest(Teams a, const real* __restrict__ values, usize, real* result) {
    FOR_TEAMS(row, a) {
        double largest = 0.0;
        _Pragma("unroll 4") FOR_LANE(entry, a, row) largest = fmax(largest, (double)fabs(values[entry]));
        largest = a.join(largest, Max());
        if (a.leads(row)) result[row] = (real)largest;
    }
}

KERNEL scale(Teams a, real* values, const real* rows, const real* columns) {
    FOR_TEAMS(row, a) FOR_LANE(entry, a, row) values[entry] = rows[row] * values[entry] * columns[a.indices[entry]];
}

KERNEL residual(Teams a, const real* values, const real* x, const real* b, real* r) {
    FOR_TEAMS(row, a) {
        Compensated residual{a.leads(row) ? b[row] : 0};
        a.stream(row, values, x, [&](double value, double entry) { residual.add(-value, entry); });
        for (int step = a.lanes() / 2; step > 0; step /= 2) {
            residual.errors += __shfl_xor_sync(~0u, residual.errors, step);
            residual.add(__shfl_xor_sync(~0u, residual.sum, step), 1.0);
        }
        if (a.leads(row)) r[row] = residual.total();
    }
}

// y = A x + beta y, and on request x · y.
KERNEL multiply(Teams a, const real* values, const real* x, real* __restrict__ y, real beta, double* partials,
                double* dot) {
    double product = 0.0;
    FOR_TEAMS(row, a) {
        real sum = 0;
        a.stream(row, values, x, [&](real value, real entry) { sum += value * entry; });
        sum = a.join(sum, Sum());
        if (!a.leads(row)) continue;
        y[row] = sum = beta == 0 ? sum : sum + beta * y[row];
        if (dot) product += (double)__ldg(x + row) * sum;
    }
    if (dot && grid_reduce(product, partials, Sum())) *dot = product;
}

KERNEL longest_row(Teams a, double* partials, double* result) {
    double longest = 0.0;
    FOR_EACH(row, a.rows) longest = fmax(longest, (double)a.range(row).len());
    if (grid_reduce(longest, partials, Max())) *result = longest;
}
