// Each kernel has a thread for each of the n nodes of some elements.

#include "parts.cuh"

KERNEL gather(usize n, unsigned side, const Part* __restrict__ parts, double* __restrict__ values,
              const double* __restrict__ x) {
    FOR_EACH(i, n) values[i] = x[Node::numbered(side, i).dof(parts)];
}

// Only for the nodes that so many earlier elements have. No two of those have the same unknown.
KERNEL add(usize n, unsigned side, const Part* __restrict__ parts, unsigned earlier, double* __restrict__ sums,
           const double* __restrict__ values) {
    FOR_EACH(i, n) {
        const Node node = Node::numbered(side, i);
        if (parts[node.part()].earlier == earlier) sums[node.dof(parts)] += values[i];
    }
}

KERNEL count_uses(usize n, unsigned side, const Part* __restrict__ parts, unsigned* counts) {
    FOR_EACH(i, n) atomicAdd(counts + Node::numbered(side, i).dof(parts), 1);
}

KERNEL list_uses(usize n, unsigned side, const Part* __restrict__ parts, const unsigned* __restrict__ starts,
                 unsigned* __restrict__ places) {
    FOR_EACH(i, n) {
        const Node node = Node::numbered(side, i);
        places[starts[node.dof(parts)] + parts[node.part()].earlier] = i;
    }
}
