// What the kernels of a factorisation share: its arrays, the search for an item's front, and the extend-add.
#pragma once
#include "numbering.cuh"
#include "tile.cuh"

// A front has two sides: the lower triangle of its matrix, and that of the transpose, whose diagonal is not used.
// They are the same memory if the matrix is symmetric.
struct Fronts {
    const Front* fronts;
    // As in the assembly tree.
    const unsigned *children, *rows, *source_offsets, *sources;
    // The panels, the reciprocal of each pivot, and the updates that are waiting for their parents.
    stored *factor, *reciprocals, *updates;
    // The panels and the updates of the other side.
    stored *other_factor, *other_updates;
    // The bitwise complement of the first column with a bad pivot, or 0; then the `info` of a library call.
    unsigned* status;
    unsigned sides;
};

// A front, and the number of its first item in a launch.
struct Items {
    unsigned front, start;
};

// The entry of the table that owns an item. The warp searches together, with 32 probes a round.
__device__ Items find(const Items* table, unsigned count, unsigned item) {
    while (count > 1) {
        const unsigned step = (count + 31) / 32, probe = LANE * step;
        const unsigned before = __ballot_sync(FULL_WARP, probe < count && table[probe].start <= item);
        const unsigned skipped = (__popc(before) - 1) * step;
        table += skipped;
        count = min(step, count - skipped);
    }
    return *table;
}

// An item of a front, on the side that `side` has first.
struct Item {
    Fronts side;
    Front front;
    unsigned number;
};

// A launch has its items once for each side.
__device__ Item take_item(Fronts in, const Items* table, unsigned count, usize items, usize index) {
    if (index >= items) {
        stored* const own = in.factor;
        in.factor = in.other_factor, in.other_factor = own, in.updates = in.other_updates;
    }
    const unsigned item = index < items ? index : index - items;
    const Items owner = find(table, count, item);
    return {in, in.fronts[owner.front], item - owner.start};
}

// Walks along the rows of the children's updates that are added to one row of a front, child after child.
struct Sources {
    const unsigned *next = nullptr, *end = nullptr;
    unsigned head = NONE;

    __device__ Sources(const Fronts& in, const Front& front, unsigned row) {
        if (row >= front.height) return;
        const unsigned* offsets = in.source_offsets + front.first + front.rows + row;
        next = in.sources + offsets[0];
        end = in.sources + offsets[1];
        if (next < end) head = *next;
    }

    // The row of the child's update that lands here, or NONE.
    __device__ unsigned take(const Front& child) {
        const unsigned row = head - child.rows;
        if (row >= child.height - child.width) return NONE;
        head = ++next < end ? *next : NONE;
        return row;
    }
};

// The extend-add: each tile gathers from the children in their order, so the sums need no atomics and repeat.
__device__ void add_children(Tile& tile, const Fronts& in, const Front& front) {
    if (front.children == front.children_end) return;
    Sources rows(in, front, tile.row + LANE), columns(in, front, tile.column + LANE);
#pragma unroll 1
    for (unsigned index = front.children; index < front.children_end; ++index) {
        const Front child = in.fronts[in.children[index]];
        const unsigned row = rows.take(child), column = columns.take(child);
        if (__any_sync(FULL_WARP, row != NONE) && __any_sync(FULL_WARP, column != NONE)) {
            tile.add_update(child, in.updates, row, column);
        }
    }
}

// Makes a tile of a front's update: the children's, less the product of the two sides' L21 unless that is left to cuBLAS.
// Four items are a square of the lower triangle, so that a block's warps share their loads.
__device__ void make_update(const Fronts& in, const Front& front, unsigned item, const double* signs) {
    const unsigned square = item / 4;
    const usize i = (sqrt(8.0 * square + 1.0) - 1.0) / 2.0, j = square - i * (i + 1) / 2;
    Tile tile{unsigned(front.width + 64 * i + item % 2 * 32), unsigned(front.width + 64 * j + item % 4 / 2 * 32)};
    if (tile.row < tile.column || tile.row >= front.height) return;
    add_children(tile, in, front);
    const stored *panel = in.factor + front.panel, *other = in.other_factor + front.panel;
    if (!front.update_leading) tile.subtract_product<2>(front, panel, other, signs, 0, front.width);
    stored* updates = in.updates - front.width;
    const auto columns = [&](unsigned c) { return updates + front.update_column(c - front.width); };
    tile.for_each(0, front.height, front.height, columns, [](double sum, stored& entry) { entry = sum; });
}

// A kernel over the items of many fronts. `blocks` of it share a multiprocessor: with fewer, each has the registers
// to hide the latency of long products.
#define FRONT_KERNEL(name, blocks)                              \
    extern "C" __global__ void __launch_bounds__(BLOCK, blocks) \
        name(Fronts in, const Items* table, unsigned count, usize items, unsigned start)
