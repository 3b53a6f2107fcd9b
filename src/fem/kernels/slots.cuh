// Moves a patch's unknowns between device memory and its slots. space/tables.rs describes both.
// Each thread takes IN_FLIGHT unknowns at a time, so that their loads overlap.

#pragma once
#include "parts.cuh"
#include "patch.cuh"

struct Patch {
    unsigned first_element, elements, first_dof, first_word, border_slot;
    // The lengths of the layers of its two lists, which a zero ends.
    const unsigned *inner, *border;

    __device__ Patch(const unsigned* __restrict__ headers, unsigned depth) {
        const unsigned* header = headers + (usize)blockIdx.x * (5 + 2 * depth);
        first_element = __ldg(header), elements = __ldg(header + 1);
        first_dof = __ldg(header + 2), first_word = __ldg(header + 3);
        border_slot = __ldg(header + 4), inner = header + 5, border = inner + depth;
    }
};

#define FOR_IN_FLIGHT(u, i, first) \
    UNROLL for (unsigned u = 0, i = (first) + threadIdx.x; u < IN_FLIGHT; ++u, i += THREADS)

// Visits every slot of a list's unknowns from `first` on.
template <typename Visit>
__device__ __forceinline__ void for_slots(real* slots, unsigned start, const unsigned* lens, unsigned first,
                                          Visit visit) {
    unsigned len = __ldg(lens), slot = start + first + threadIdx.x;
    // Later layers soon hold only a thread's first unknown.
    while (len > first + threadIdx.x + THREADS) {
        const unsigned next = __ldg(++lens);
        FOR_IN_FLIGHT(u, i, first) if (i < len) visit(u, slots[slot + u * THREADS]);
        slot += len, len = next;
    }
    while (len > first + threadIdx.x) {
        const unsigned next = __ldg(++lens);
        visit(0, slots[slot]);
        slot += len, len = next;
    }
}

__device__ __forceinline__ unsigned shared_unknown(unsigned word, const Layout& layout) {
    return word & ((1u << layout.shift) - 1);
}

// Unknowns from `readable` on count as zero, and those past the layout's are ghosts.
__device__ __forceinline__ void spread(real* slots, const real* __restrict__ x, unsigned readable, const real* ghosts,
                                       const Patch& patch, const unsigned* __restrict__ words, const Layout& layout) {
    const unsigned inner = __ldg(patch.inner), border = __ldg(patch.border);
    for (unsigned first = 0; first < max(inner, border); first += IN_FLIGHT * THREADS) {
        unsigned dofs[IN_FLIGHT] = {};
        real own[IN_FLIGHT] = {}, shared[IN_FLIGHT] = {};
        FOR_IN_FLIGHT(u, i, first) if (i < border) dofs[u] = words[patch.first_word + i];
        FOR_IN_FLIGHT(u, i, first) if (i < inner) own[u] = x[patch.first_dof + i];
        FOR_IN_FLIGHT(u, i, first) dofs[u] = layout.inner + shared_unknown(dofs[u], layout);
        FOR_IN_FLIGHT(u, i, first) if (i < border && dofs[u] < readable) shared[u] = x[dofs[u]];
        FOR_IN_FLIGHT(u, i, first) {
            if (GHOSTS && i < border && dofs[u] >= layout.len) shared[u] = ghosts[dofs[u] - layout.len];
        }
        for_slots(slots, 0, patch.inner, first, [&](int u, real& slot) { slot = own[u]; });
        for_slots(slots, patch.border_slot, patch.border, first, [&](int u, real& slot) { slot = shared[u]; });
    }
}

// Loads a column of an element straight from the vectors. Between its ends, the unknowns are equally far apart.
__device__ __forceinline__ void load_column(real (&u)[Q], Node node, const Part* __restrict__ parts,
                                            const real* __restrict__ x, unsigned readable, const real* ghosts,
                                            const Layout& layout) {
    UNROLL for (int piece = 0; piece < 3; ++piece) {
        const int first = piece == 2 ? N - 1 : piece, len = piece == 1 ? N - 2 : 1;
        node.at[2] = first;
        const Part part = parts[node.part()];
        const int offset = node.offset(part);
        node.at[2] = first + 1;
        const int step = len > 1 ? node.offset(part) - offset : 0;
        const bool is_ghost = GHOSTS && part.dof >= layout.len;
        const real* from = (is_ghost ? ghosts - layout.len : x) + (part.dof + offset);
        if (is_ghost || part.dof < readable) UNROLL for (int k = 0; k < len; ++k) u[first + k] = __ldg(from + k * step);
    }
}

// Finishes the inner rows, and leaves the patch's share of its free border rows in `spill`, and of its
// ghosts' rows in `shares`.
__device__ __forceinline__ void collect(real* slots, real* y, real* __restrict__ spill, const Patch& patch,
                                        const unsigned* __restrict__ words, const Layout& layout, const Finish& finish,
                                        real* shares) {
    const unsigned inner = __ldg(patch.inner), border = __ldg(patch.border);
    for (unsigned first = 0; first < border; first += IN_FLIGHT * THREADS) {
        unsigned mine[IN_FLIGHT];
        real sums[IN_FLIGHT] = {};
        FOR_IN_FLIGHT(u, i, first) mine[u] = words[patch.first_word + min(i, border - 1)];
        for_slots(slots, patch.border_slot, patch.border, first, [&](int u, real& slot) { sums[u] += slot; });
        FOR_IN_FLIGHT(u, i, first) {
            const unsigned shared = shared_unknown(mine[u], layout), layer = mine[u] >> layout.shift;
            if (i < border && shared < layout.layers[1]) spill[layout.layers[layer] + shared] = sums[u];
            const unsigned dof = layout.inner + shared;
            if (GHOSTS && i < border && dof >= layout.len) shares[dof - layout.len] = sums[u];
        }
    }
    for (unsigned first = 0; first < inner; first += IN_FLIGHT * THREADS) {
        unsigned dofs[IN_FLIGHT];
        FOR_IN_FLIGHT(u, i, first) dofs[u] = patch.first_dof + i;
        finish_rows(finish, y, dofs, patch.first_dof + inner, [&](real (&sums)[IN_FLIGHT]) {
            for_slots(slots, 0, patch.inner, first, [&](int u, real& slot) { sums[u] += slot; });
        });
    }
}
