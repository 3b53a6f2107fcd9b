// cuda.rs defines FINE and COARSE, the nodes along an axis. A block takes GROUP elements through shared memory, an
// axis at a time, with a thread for each line.

#include "line.cuh"
#include "parts.cuh"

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
    // The first coarse node of the line along x, and the unknowns that the fine line along z owns.
    unsigned coarse_node, dofs[FINE];

    __device__ Lines(unsigned elements, const Part* __restrict__ parts, unsigned free) {
        const unsigned first = blockIdx.x * GROUP, size = min(elements - first, GROUP);
        along_x = threadIdx.x < size * COARSE * COARSE;
        along_y = threadIdx.x < size * FINE * COARSE;
        along_z = threadIdx.x < size * FINE * FINE;
        coarse_node = (first * COARSE * COARSE + threadIdx.x) * COARSE;
        const unsigned element = first + min(threadIdx.x / (FINE * FINE), size - 1);
        UNROLL for (unsigned k = 0; k < FINE; ++k) {
            const Node node = {FINE, element, {threadIdx.x % FINE, threadIdx.x / FINE % FINE, k}};
            const Part part = parts[node.part()];
            dofs[k] = along_z && part.earlier == 0 && part.dof < free ? part.dof + node.offset(part) : NONE;
        }
    }
};

KERNEL prolong(unsigned elements, real* __restrict__ fine, const Part* __restrict__ fine_parts, unsigned fine_free,
               const real* __restrict__ coarse, const Part* __restrict__ coarse_parts, unsigned free,
               const __grid_constant__ Values values) {
    __shared__ Stages stages;
    const Lines lines(elements, fine_parts, fine_free);
    real old[FINE], u[FINE];
    UNROLL for (int k = 0; k < FINE; ++k) old[k] = lines.dofs[k] != NONE ? fine[lines.dofs[k]] : 0;
    if (lines.along_x) {
        Node node = Node::numbered(COARSE, lines.coarse_node);
        UNROLL for (int i = 0; i < COARSE; ++i) {
            node.at[0] = i;
            const unsigned dof = node.dof(coarse_parts);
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
                         const Part* __restrict__ fine_parts, unsigned fine_free,
                         const __grid_constant__ Values values) {
    __shared__ Stages stages;
    const Lines lines(elements, fine_parts, fine_free);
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
