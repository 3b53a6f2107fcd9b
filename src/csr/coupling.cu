#include "teams.cuh"

// Adds the ghosts' share to `y`, and on request to x · y.
KERNEL couple(Teams a, const real* values, const unsigned* rows, const real* ghosts, real* y, const real* x, real sign,
              double* partials, double* dot) {
    double product = 0.0;
    FOR_TEAMS(index, a) {
        real sum = 0;
        a.stream(index, values, ghosts, [&](real value, real ghost) { sum += value * ghost; });
        sum = a.join(sum, Sum());
        if (!a.leads(index)) continue;
        const unsigned row = rows[index];
        const real old = y[row], next = old + sign * sum;
        y[row] = next;
        if (dot) product += x[row] * ((double)next - old);
    }
    if (dot && grid_reduce(product, partials, Sum())) *dot += product;
}

__device__ void subtract_row(Compensated& sum, const Teams& a, usize row, const real* values, const real* x) {
    const Range all = a.range(row);
    for (unsigned entry = all.begin; entry < all.end; ++entry) sum.add(-values[entry], x[a.indices[entry]]);
}

KERNEL coupled_residual(Teams a, const real* values, const unsigned* rows, const real* ghosts, Teams block,
                        const real* block_values, const real* x, const real* b, real* r) {
    FOR_EACH(index, a.rows) {
        Compensated residual{b[rows[index]]};
        subtract_row(residual, block, rows[index], block_values, x);
        subtract_row(residual, a, index, values, ghosts);
        r[rows[index]] = residual.total();
    }
}
