#include "rows.cuh"

KERNEL scaled_product(usize n, unsigned team, const unsigned* offsets, const unsigned* indices, const real* values,
                      const real* rows, const real* columns, const real* x, real* y) {
    const auto add = [&](RowProduct& part, usize i, unsigned k) {
        part.add((double)rows[i] * values[k] * columns[indices[k]], x[indices[k]]);
    };
    fold_rows<RowProduct>(n, offsets, team, add, [&](usize i, const RowProduct& product) { y[i] = product.sum.total(); });
}
