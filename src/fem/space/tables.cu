#include "parts.cuh"

struct PartSlot {
    unsigned word;
    unsigned short slot, layer;
};

// Gives each of the n nodes its slot, and writes the border's words.
KERNEL expand(usize n, unsigned side, const Part* __restrict__ parts, const PartSlot* __restrict__ firsts,
              unsigned inner, unsigned shift, unsigned short* __restrict__ slots, unsigned* __restrict__ words) {
    FOR_EACH(i, n) {
        const Node node = Node::numbered(side, i);
        const Part part = parts[node.part()];
        const PartSlot first = firsts[node.part()];
        const unsigned offset = node.offset(part);
        slots[i] = first.slot + offset;
        if (first.word != NONE) words[first.word + offset] = (part.dof + offset - inner) | first.layer << shift;
    }
}
