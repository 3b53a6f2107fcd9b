// What both kernels of a product share. space/tables.rs describes the index map.

#pragma once

struct Layout {
    unsigned depth, shift, inner, free, len, layers[66];
};

// `Finish` of mod.rs: a product without `b`, a residual without `reciprocals`, or else smoothing.
struct Finish {
    const real *b, *reciprocals;
    real own, old, fresh;
};

// Writes the rows `dofs` of the result, but for those from `end` on. `product` gives those of A x,
// while the loads of the other terms are under way.
template <int U, typename Product>
__device__ __forceinline__ void finish_rows(const Finish& finish, real* y, const real* __restrict__ x,
                                            const unsigned (&dofs)[U], unsigned end, Product product) {
    real rows[U] = {};
    if (finish.reciprocals) {
        real b[U], reciprocals[U], own[U], old[U] = {};
        UNROLL for (int u = 0; u < U; ++u) {
            const unsigned dof = min(dofs[u], end - 1);
            b[u] = __ldg(finish.b + dof), reciprocals[u] = __ldg(finish.reciprocals + dof), own[u] = x[dof];
            if (finish.old != 0 && dofs[u] < end) old[u] = y[dof];
        }
        product(rows);
        UNROLL for (int u = 0; u < U; ++u) {
            rows[u] = finish.own * own[u] + finish.old * old[u] + finish.fresh * reciprocals[u] * (b[u] - rows[u]);
        }
    } else {
        real b[U];
        if (finish.b) UNROLL for (int u = 0; u < U; ++u) b[u] = __ldg(finish.b + min(dofs[u], end - 1));
        product(rows);
        if (finish.b) UNROLL for (int u = 0; u < U; ++u) rows[u] = b[u] - rows[u];
    }
    UNROLL for (int u = 0; u < U; ++u) {
        if (dofs[u] < end) y[dofs[u]] = rows[u];
    }
}
