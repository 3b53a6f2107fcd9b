// Eliminates a factored matrix from its border, front by front. A node is a front with the columns of the border that
// reach it. Its matrix B = [B1; B2] comes from A12 and from the children. With the inverted panel [L; N],
//
//     Y = L B1,    B2 += N B1,    C -= Y'ᵀ signs Y,
//
// where Y' is the same from A21ᵀ and the backward panel: the second side, unless it mirrors the first. B2 and C are
// added into the parent. With one side, only the lower triangle of C counts.
#include "pieces.cuh"

constexpr unsigned SQUARE = 2;

struct Node {
    // Where its matrices start in the workspace, all by columns: C, and then B and Y of each side.
    usize start;
    unsigned front, width, height, columns;
    // Where the lists of its rows, and then those of its columns, start in `offsets`.
    usize lists;

    __device__ usize rows(unsigned side) const { return side == SQUARE ? columns : height; }

    __device__ usize start_of(unsigned side) const {
        return side == SQUARE ? start : start + usize(columns) * (columns + side * (height + width));
    }

    __device__ usize y(unsigned side) const { return start_of(side) + usize(columns) * height; }
};

// A row or a column of a child that is added to one of a node. Each list of them goes by rising child.
struct Contribution {
    unsigned child, index;
};

// An entry of the matrix, and where it is added. Its scale is twice its row in A11 plus its side, or NONE.
struct Entry {
    usize to;
    unsigned from, scale;
};

struct Border {
    const Node* nodes;
    // Where each list starts in `sources`, and the end.
    const unsigned* offsets;
    const Contribution* sources;
    scalar* work;
    unsigned sides;
};

// The extend-add. `out` is the workspace or, for the last node, the complement, which gets both triangles.
KERNEL assemble(Panels in, Border border, Pieces pieces, scalar* out) {
    pieces.for_each<false>([&](const Piece& piece) {
        const Node node = border.nodes[piece.owner];
        const unsigned r = piece.row + LANE, side = piece.side;
        if (r >= node.rows(side)) return;
        const unsigned *of_columns = border.offsets + node.lists + node.height;
        const unsigned* of_rows = side == SQUARE ? of_columns : of_columns - node.height;
        const unsigned first = of_rows[r], end = of_rows[r + 1];
        for (unsigned c = piece.column; c < min(piece.column + 32, node.columns); ++c) {
            const bool mirrors = side == SQUARE && border.sides == 1 && r < c;
            scalar sum = 0;
            for (unsigned i = first, j = of_columns[c], last = of_columns[c + 1]; i < end && j < last;) {
                const Contribution row = border.sources[i], column = border.sources[j];
                i += row.child <= column.child, j += column.child <= row.child;
                if (row.child != column.child) continue;
                const Node& child = border.nodes[row.child];
                const usize rows = child.rows(side);
                const usize place = mirrors ? column.index + row.index * rows : row.index + column.index * rows;
                sum += border.work[child.start_of(side) + place];
            }
            out[node.start_of(side) + r + c * node.rows(side)] = conjugate_if(mirrors && in.hermitian, sum);
        }
    });
}

KERNEL add_entries(usize count, const Entry* entries, const scalar* values, const scalar* rows, const scalar* columns,
                   scalar* out) {
    FOR_EACH(k, count) {
        const Entry entry = entries[k];
        const real scale = entry.scale == NONE ? 1 : real_part((entry.scale % 2 ? columns : rows)[entry.scale / 2]);
        out[entry.to] += values[entry.from] * scale;
    }
}

template <bool TOGETHER> __device__ void sweep(const Panels& in, const Border& border, const Pieces& pieces) {
    pieces.for_each<TOGETHER>([&](const Piece& piece) {
        const Node node = border.nodes[piece.owner];
        const unsigned leading = in.fronts[node.front].leading;
        const scalar* panel = in.factor + piece.side * in.backward_offset + in.fronts[node.front].panel;
        scalar *b = border.work + node.start_of(piece.side), *y = border.work + node.y(piece.side);
        const auto left = [&](unsigned r, unsigned k) {
            const bool is_stored = r < node.height && in.is_stored(r, k);
            return is_stored ? conjugate_if(piece.side && in.hermitian, panel[r + usize(k) * leading]) : scalar(0);
        };
        Sums<TOGETHER> sums{piece};
        sums.template add<false, true>(0, min(node.width, piece.row + sums.ROWS), left, [&](unsigned c, unsigned k) {
            return c < node.columns ? b[k + usize(c) * node.height] : scalar(0);
        });
        sums.for_each(node.height, node.columns, [&](unsigned r, usize c, scalar sum) {
            if (r < node.width) y[r + c * node.width] = sum;
            else b[r + c * node.height] += sum;
        });
    });
}

template <bool TOGETHER> __device__ void reduce(const Panels& in, const Border& border, const Pieces& pieces) {
    pieces.for_each<TOGETHER>([&](const Piece& piece) {
        const Node node = border.nodes[piece.owner];
        const unsigned first = in.fronts[node.front].first;
        const scalar *y = border.work + node.y(0), *other = border.work + node.y(border.sides - 1);
        const bool conjugates = border.sides == 1 && in.hermitian;
        const auto left = [&](unsigned r, unsigned k) {
            return r < node.columns ? conjugate_if(conjugates, other[k + usize(r) * node.width]) : scalar(0);
        };
        Sums<TOGETHER> sums{piece};
        sums.template add<true, true>(0, node.width, left, [&](unsigned c, unsigned k) {
            return c < node.columns ? in.times_sign(first + k, y[k + usize(c) * node.width]) : scalar(0);
        });
        sums.for_each(node.columns, node.columns, [&](unsigned r, usize c, scalar sum) {
            border.work[node.start + r + c * node.columns] -= conjugates && r == c ? scalar(real_part(sum)) : sum;
        });
    });
}

PRODUCT_KERNEL sweep_by_warps(Panels in, Border border, Pieces pieces) { sweep<false>(in, border, pieces); }
PRODUCT_KERNEL sweep_by_blocks(Panels in, Border border, Pieces pieces) { sweep<true>(in, border, pieces); }
PRODUCT_KERNEL reduce_by_warps(Panels in, Border border, Pieces pieces) { reduce<false>(in, border, pieces); }
PRODUCT_KERNEL reduce_by_blocks(Panels in, Border border, Pieces pieces) { reduce<true>(in, border, pieces); }
