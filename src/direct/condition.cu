#include "rows.cuh"

KERNEL scaled_product(usize n, unsigned team, const unsigned* offsets, const unsigned* indices, const scalar* values,
                      const scalar* rows, const scalar* columns, const scalar* x, scalar* y) {
    const auto add = [&](RowProduct& part, usize i, unsigned k) {
        part.add((double)real_part(rows[i]) * values[k] * real_part(columns[indices[k]]), x[indices[k]]);
    };
    fold_rows<RowProduct>(n, offsets, team, add, [&](usize i, const RowProduct& product) { y[i] = product.sum.total(); });
}
