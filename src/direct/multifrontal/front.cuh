// The fronts of a factorisation, and the arrays that they lie in.
#pragma once
#include "warp.cuh"

// Where a lower triangle of this order, packed by columns, has the row 0 of column j.
__device__ usize packed_column(usize order, usize j) { return j * (2 * order - j - 1) / 2; }

// Rows and columns are cut into tiles of 32: first the pivots, and then, starting afresh, those of the update.
struct Front {
    // Where its panel starts in the factor, and its packed update in the workspace.
    usize panel, update;
    // Its first pivot, the number of its pivots, its order, and the distance between the panel's columns.
    unsigned first, width, height, leading;
    // Where its update's rows start in `rows`, its range in `children`, and where its counters start in `progress`.
    unsigned rows, children, children_end, progress;

    __device__ unsigned panel_tiles() const { return (width + 31) / 32; }
    __device__ unsigned tiles() const { return panel_tiles() + (height - width + 31) / 32; }

    // The tile after the last of the part, pivots or update, that this one is in.
    __device__ unsigned part_end(unsigned tile) const { return tile < panel_tiles() ? panel_tiles() : tiles(); }

    __device__ unsigned start_of(unsigned tile) const {
        return tile < panel_tiles() ? 32 * tile : width + 32 * (tile - panel_tiles());
    }

    __device__ unsigned size_of(unsigned tile) const {
        return min(32, (tile < panel_tiles() ? width : height) - start_of(tile));
    }
};

// What a parent needs of a child: where its update and that one's rows start, and their number.
struct alignas(16) Child {
    usize update;
    unsigned rows, below;
};

// An unsymmetric front has two sides: the lower triangle of its matrix, and that of the transpose, whose diagonal is
// not used. A symmetric one has the first only.
struct Fronts {
    const Front* fronts;
    const Child* children;
    // As in the assembly tree.
    const unsigned *rows, *source_offsets, *sources;
    // The panels, and the updates that are waiting for their parents.
    stored *factor, *updates;
    // For each row of tiles, how many of them are finished. See product.cuh.
    unsigned* progress;
    // The distance from the first side to the second in those three.
    usize factor_stride, updates_stride, progress_stride;
    unsigned sides;
    // Whether a complex front with one side is Hermitian, and not symmetric.
    bool hermitian;
};

// One side of a front.
struct Side {
    const Fronts& in;
    const Front& front;
    unsigned index, other_index;

    __device__ Side other() const { return {in, front, other_index, index}; }
    __device__ stored* updates() const { return in.updates + index * in.updates_stride; }

    // Row 0 of a column of the panel.
    __device__ stored* column(usize c) const {
        return in.factor + index * in.factor_stride + front.panel + c * front.leading;
    }

    __device__ unsigned* progress(unsigned tile) const {
        return in.progress + index * in.progress_stride + front.progress + tile;
    }
};
