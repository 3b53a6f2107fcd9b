#include "patch.cuh"

constexpr unsigned SUMMING = 256;

// Finishes the rows that patches share from their layers, and the fixed rows, which are the identity's. With `dot`,
// it also sums x · A x from the energies of the patches and from the fixed rows.
KERNEL borders(real* y, const real* __restrict__ x, const real* __restrict__ spill,
               const __grid_constant__ Layout layout, const __grid_constant__ Finish finish,
               const double* __restrict__ energies, usize patches, double* dot, double* partials) {
    constexpr int U = 2;
    const unsigned* layers = layout.layers;
    for (unsigned first = blockIdx.x * U * BLOCK; first < layout.len - layout.inner; first += gridDim.x * U * BLOCK) {
        unsigned dofs[U];
        UNROLL for (int u = 0; u < U; ++u) dofs[u] = layout.inner + first + u * BLOCK + threadIdx.x;
        finish_rows(finish, y, dofs, layout.len, [&](real (&rows)[U]) {
            real seconds[U] = {};
            UNROLL for (int u = 0; u < U; ++u) {
                const real* share = spill + (dofs[u] - layout.inner);
                if (dofs[u] < layout.free) rows[u] = __ldcs(share), seconds[u] = __ldcs(share + layers[1]);
                else if (dofs[u] < layout.len) rows[u] = x[dofs[u]];
            }
            UNROLL for (int u = 0; u < U; ++u) rows[u] += seconds[u];
            _Pragma("unroll 3") for (int layer = 2; first < layers[layer + 1] - layers[layer]; ++layer) {
                UNROLL for (int u = 0; u < U; ++u) {
                    const unsigned place = layers[layer] + dofs[u] - layout.inner;
                    if (place < layers[layer + 1]) rows[u] += __ldcs(spill + place);
                }
            }
        });
    }
    // Few blocks take part, since each costs a fence.
    if (!dot || blockIdx.x >= SUMMING) return;
    const unsigned blocks = min(gridDim.x, SUMMING), thread = blockIdx.x * BLOCK + threadIdx.x;
    double sum[1] = {};
    for (usize patch = thread; patch < patches; patch += blocks * BLOCK) sum[0] += energies[patch];
    for (unsigned dof = layout.free + thread; dof < layout.len; dof += blocks * BLOCK) {
        sum[0] += (double)x[dof] * x[dof];
    }
    if (grid_reduce(sum, partials, Sum(), blocks)) *dot = sum[0];
}
