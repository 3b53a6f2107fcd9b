// What both kernels of a product share. space/tables.rs describes the index map.

#pragma once

struct Layout {
    unsigned depth, shift, inner, free, len, layers[66];
};

// `Finish` of mod.rs: a product without `b`, a residual without `scales`, or else smoothing.
struct Finish {
    const real *b, *scales, *latest;
    real own, old, fresh;
};

// Writes the rows `dofs` of the result, but for those from `end` on. `product` gives those of A x,
// while the loads of the other terms are under way.
template <int U, typename Product>
__device__ __forceinline__ void finish_rows(const Finish& finish, real* y, const unsigned (&dofs)[U], unsigned end,
                                            Product product) {
    real rows[U] = {};
    if (finish.scales) {
        real b[U] = {}, scales[U], own[U] = {}, old[U] = {};
        UNROLL for (int u = 0; u < U; ++u) {
            const unsigned dof = min(dofs[u], end - 1);
            scales[u] = __ldg(finish.scales + dof);
            if (finish.b) b[u] = __ldg(finish.b + dof);
            if (finish.latest) own[u] = __ldg(finish.latest + dof);
            if (finish.old != 0 && dofs[u] < end) old[u] = y[dof];
        }
        product(rows);
        UNROLL for (int u = 0; u < U; ++u) {
            rows[u] = finish.own * own[u] + finish.old * old[u] + finish.fresh * scales[u] * (b[u] - rows[u]);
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
