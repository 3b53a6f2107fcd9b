// cuda.rs defines FINE and COARSE, the nodes along an axis. A block takes GROUP elements through shared memory, an
// axis at a time, with a thread for each line.

#include "line.cuh"

struct Values {
    real entries[FINE * COARSE];
};

// The group's values with x fine, and with y fine too.
struct Stages {
    real first[GROUP * FINE * COARSE * COARSE], second[GROUP * FINE * FINE * COARSE];
};

// Where the thread's line starts, if lines have LEN entries that lie STRIDE apart.
template <int LEN, int STRIDE> __device__ unsigned start() {
    return threadIdx.x / STRIDE * STRIDE * LEN + threadIdx.x % STRIDE;
}

struct Lines {
    bool along_x, along_y, along_z;
    // The first coarse node of the line along x, and the unknowns of the fine line along z.
    unsigned coarse_node, dofs[FINE];

    __device__ Lines(unsigned elements, const unsigned* __restrict__ owned) {
        const unsigned first = blockIdx.x * GROUP, size = min(elements - first, GROUP);
        along_x = threadIdx.x < size * COARSE * COARSE;
        along_y = threadIdx.x < size * FINE * COARSE;
        along_z = threadIdx.x < size * FINE * FINE;
        coarse_node = (first * COARSE * COARSE + threadIdx.x) * COARSE;
        owned += first * FINE * FINE * FINE + start<FINE, FINE * FINE>();
        UNROLL for (int k = 0; k < FINE; ++k) dofs[k] = along_z ? __ldcs(owned + k * FINE * FINE) : NONE;
    }
};

KERNEL prolong(unsigned elements, real* __restrict__ fine, const unsigned* __restrict__ owned,
               const real* __restrict__ coarse, const unsigned* __restrict__ coarse_dofs, unsigned free,
               const __grid_constant__ Values values) {
    __shared__ Stages stages;
    const Lines lines(elements, owned);
    real old[FINE], u[FINE];
    UNROLL for (int k = 0; k < FINE; ++k) old[k] = lines.dofs[k] != NONE ? fine[lines.dofs[k]] : 0;
    if (lines.along_x) {
        UNROLL for (int i = 0; i < COARSE; ++i) {
            const unsigned dof = coarse_dofs[lines.coarse_node + i];
            u[i] = dof < free ? coarse[dof] : 0;
        }
        contract<COARSE, FINE, false>(values.entries, u, 1, stages.first + start<FINE, 1>(), 1);
    }
    __syncthreads();
    if (lines.along_y) {
        contract<COARSE, FINE, false>(values.entries, stages.first + start<COARSE, FINE>(), FINE,
                                   stages.second + start<FINE, FINE>(), FINE);
    }
    __syncthreads();
    if (!lines.along_z) return;
    contract<COARSE, FINE, false>(values.entries, stages.second + start<COARSE, FINE * FINE>(), FINE * FINE, u, 1);
    UNROLL for (int k = 0; k < FINE; ++k) {
        if (lines.dofs[k] != NONE) fine[lines.dofs[k]] = old[k] + u[k];
    }
}

KERNEL restrict_elements(unsigned elements, real* __restrict__ shares, const real* __restrict__ fine,
                         const unsigned* __restrict__ owned, const __grid_constant__ Values values) {
    __shared__ Stages stages;
    const Lines lines(elements, owned);
    if (lines.along_z) {
        real r[FINE];
        UNROLL for (int k = 0; k < FINE; ++k) r[k] = lines.dofs[k] != NONE ? fine[lines.dofs[k]] : 0;
        contract<FINE, COARSE, true>(values.entries, r, 1, stages.second + start<COARSE, FINE * FINE>(), FINE * FINE);
    }
    __syncthreads();
    if (lines.along_y) {
        contract<FINE, COARSE, true>(values.entries, stages.second + start<FINE, FINE>(), FINE,
                                  stages.first + start<COARSE, FINE>(), FINE);
    }
    __syncthreads();
    if (lines.along_x) {
        contract<FINE, COARSE, true>(values.entries, stages.first + start<FINE, 1>(), 1, shares + lines.coarse_node, 1);
    }
}

KERNEL sum_elements(usize n, real* __restrict__ coarse, unsigned free, const real* __restrict__ shares,
                    const unsigned* __restrict__ starts, const unsigned* __restrict__ places) {
    FOR_EACH(dof, n) {
        real sum = 0;
        if (dof < free) {
            for (unsigned use = starts[dof]; use < starts[dof + 1]; ++use) sum += shares[places[use]];
        }
        coarse[dof] = sum;
    }
}
