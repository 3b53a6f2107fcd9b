// The extend-add. Each tile gathers from the children in their order, so the sums need no atomics and repeat.
#pragma once
#include "tile.cuh"

// Walks along the rows of the children's updates that are added to one row of a front, child after child.
struct Sources {
    unsigned next = 0, end = 0, head = NONE;

    __device__ Sources(const Side& side, unsigned row, bool exists) {
        if (!exists) return;
        const unsigned* offsets = side.in.source_offsets + side.front.first + side.front.rows + row;
        next = __ldg(offsets);
        end = __ldg(offsets + 1);
    }

    __device__ void load_head(const Fronts& in) { head = next < end ? __ldg(in.sources + next) : NONE; }

    // The row of the child's update that lands here, or NONE.
    __device__ unsigned take(const Fronts& in, const Child& child) {
        const unsigned row = head - child.rows;
        if (row >= child.below) return NONE;
        ++next;
        load_head(in);
        return row;
    }
};

// Adds an update, given its row at this lane's row and at its column of the tile, or NONE.
__device__ void add_update(Tile& tile, const stored* update, unsigned order, unsigned at_row, unsigned at_column) {
    int rows[4];
    UNROLL for (int i = 0; i < 4; ++i) rows[i] = __shfl_sync(FULL_WARP, at_row, Tile::own_row(i));
    // The loads of one half are in flight together.
    UNROLL for (int half = 0; half < 2; ++half) {
        if (16 * half >= tile.columns) break;
        stored entries[4][4];
        UNROLL for (int k = 0; k < 4; ++k) {
            const unsigned c = __shfl_sync(FULL_WARP, at_column, Tile::own_column(2 * half + k / 2, k % 2));
            const stored* column = update + packed_column(order, c);
            const int least = min(c, NONE / 2);
            UNROLL for (int i = 0; i < 4; ++i) entries[k][i] = rows[i] >= least ? __ldcs(column + rows[i]) : 0;
        }
        UNROLL for (int k = 0; k < 16; ++k) tile.sums[2 * half + k / 8][k % 4][k / 4 % 2] += entries[k / 4][k % 4];
    }
}

__device__ void add_children(Tile& tile, const Side& side) {
    const Fronts& in = side.in;
    if (side.front.children == side.front.children_end) return;
    Sources rows(side, tile.row + LANE, LANE < tile.rows), columns(side, tile.column + LANE, LANE < tile.columns);
    Child child = in.children[side.front.children];
    rows.load_head(in);
    columns.load_head(in);
#pragma unroll 1
    for (unsigned next = side.front.children + 1; next <= side.front.children_end; ++next) {
        const Child own = child;
        if (next < side.front.children_end) child = in.children[next];
        const unsigned row = rows.take(in, own), column = columns.take(in, own);
        if (__any_sync(FULL_WARP, row != NONE) && __any_sync(FULL_WARP, column != NONE)) {
            add_update(tile, side.updates() + own.update, own.below, row, column);
        }
    }
}
