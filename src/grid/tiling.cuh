// The part of a box that a block loads, from `origin`, and the part whose results it owns.

#pragma once

struct Tiling { int len[3], count[3], depth; };

struct Span {
    int origin, first, end;

    __device__ bool owns(int at) const { return at >= first && at < end; }
};

struct Tile {
    Span x, y, z;

    // Results go wrong from the edges of a tile inwards, by `halo` points at its start. Where an edge
    // is the box's own, they do not.
    __device__ Tile(const Tiling& tiling, unsigned block, int width, int height, int overlap, int halo) {
        const unsigned row = block / tiling.count[0];
        auto across = [&](int axis, int index, int stride) {
            const int origin = index * stride, end = origin + halo + stride;
            return Span{origin, index ? origin + halo : 0, index + 1 < tiling.count[axis] ? end : tiling.len[axis]};
        };
        x = across(0, block - row * tiling.count[0], width - overlap);
        y = across(1, row % tiling.count[1], height - overlap);
        const int first = row / tiling.count[1] * tiling.depth;
        z = Span{max(first - halo, 0), first, first + min(tiling.depth, tiling.len[2] - first)};
    }
};
