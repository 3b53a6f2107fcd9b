// Selected inversion (Takahashi's equations), from the roots down. A front's inverted panels are [L; N] of the forward
// sweep and [L'; N'] of the backward sweep, and Z22 is the inverse on its other rows. Then
//
//     Z21 = Z22 N,    Z12 = N'ᵀ Z22,    Z11 = L'ᵀ signs L + N'ᵀ Z21.
#include "numbering.cuh"
#include "pieces.cuh"
#include "rows.cuh"

// Where a front's Z22 lies among the squares, by columns.
struct Link {
    usize square, parent;
};

struct Inverse {
    const Link* links;
    // As in the assembly tree.
    const unsigned *rows, *front_of;
    // In the layout of the factor: [Z11; Z21], and on a second side Z12ᵀ below the pivots.
    scalar* entries;
    scalar* squares;
    // All of them are multiplied by this.
    double weight;
};

// The row of a front that this row of the matrix is, or NONE.
__device__ unsigned place_in(const Inverse& z, const Front& front, unsigned row) {
    if (row - front.first < front.width) return row - front.first;
    const unsigned found = find(z.rows + front.rows, 0, front.height - front.width, row);
    return found == NONE ? NONE : front.width + found;
}

// An entry of a front's inverse in a row or a column of its pivots.
__device__ scalar in_panels(const Panels& in, const Inverse& z, const Front& front, usize r, usize c) {
    if (c < front.width) return z.entries[front.panel + r + c * front.leading];
    return conjugate_if(in.hermitian, z.entries[in.backward_offset + front.panel + c + r * front.leading]);
}

template <bool TOGETHER> __device__ void below(const Panels& in, const Inverse& z, const Pieces& pieces) {
    pieces.for_each<TOGETHER>([&](const Piece& piece) {
        const Front& front = in.fronts[piece.owner];
        const unsigned width = front.width, order = front.height - width, leading = front.leading;
        const usize start = piece.side * in.backward_offset + front.panel + width;
        const scalar *square = z.squares + z.links[piece.owner].square, *panel = in.factor + start;
        const auto right = [&](unsigned c, unsigned k) {
            return c < width ? panel[k + usize(c) * leading] : scalar(0);
        };
        const auto z22 = [&](unsigned r, usize place) { return r < order ? square[place] : scalar(0); };
        Sums<TOGETHER> sums{piece};
        const auto left = [&](unsigned r, unsigned k) { return z22(r, r + usize(k) * order); };
        const auto transposed = [&](unsigned r, unsigned k) { return z22(r, k + usize(r) * order); };
        if (piece.side == 0) sums.template add<false, true>(0, order, left, right);
        else sums.template add<true, true>(0, order, transposed, right);
        sums.for_each(order, width, [&](unsigned r, usize c, scalar sum) { z.entries[start + r + c * leading] = sum; });
    });
}

template <bool TOGETHER> __device__ void diagonal(const Panels& in, const Inverse& z, const Pieces& pieces) {
    pieces.for_each<TOGETHER>([&](const Piece& piece) {
        const Front& front = in.fronts[piece.owner];
        const unsigned width = front.width, leading = front.leading, first = front.first;
        const scalar *forward = in.factor + front.panel, *backward = forward + in.backward_offset;
        scalar* own = z.entries + front.panel;
        const auto left = [&](unsigned r, unsigned k) {
            const bool is_stored = r < width && in.is_stored(k, r);
            return is_stored ? conjugate_if(in.hermitian, backward[k + usize(r) * leading]) : scalar(0);
        };
        Sums<TOGETHER> sums{piece};
        sums.template add<true, true>(max(piece.row, piece.column), width, left, [&](unsigned c, unsigned k) {
            if (c >= width || !in.is_stored(k, c)) return scalar(0);
            return scalar(in.times_sign(first + k, forward[k + usize(c) * leading]) * real(z.weight));
        });
        sums.template add<true, true>(width, front.height, left, [&](unsigned c, unsigned k) {
            return c < width ? own[k + usize(c) * leading] : scalar(0);
        });
        const bool mirrors = in.backward_offset == 0;
        sums.for_each(width, width, [&](usize r, usize c, scalar sum) {
            if (mirrors && r == c && in.hermitian) sum = real_part(sum);
            if (!mirrors || r >= c) own[r + c * leading] = sum;
            if (mirrors && r > c) own[c + r * leading] = conjugate_if(in.hermitian, sum);
        });
    });
}

PRODUCT_KERNEL below_by_warps(Panels in, Inverse z, Pieces pieces) { below<false>(in, z, pieces); }
PRODUCT_KERNEL below_by_blocks(Panels in, Inverse z, Pieces pieces) { below<true>(in, z, pieces); }
PRODUCT_KERNEL diagonal_by_warps(Panels in, Inverse z, Pieces pieces) { diagonal<false>(in, z, pieces); }
PRODUCT_KERNEL diagonal_by_blocks(Panels in, Inverse z, Pieces pieces) { diagonal<true>(in, z, pieces); }

// Gathers a front's Z22 from the inverse of its parent.
KERNEL hand_down(Panels in, Inverse z, Pieces pieces) {
    pieces.for_each<false>([&](const Piece& piece) {
        const Link link = z.links[piece.owner];
        const Front front = in.fronts[piece.owner], parent = in.fronts[link.parent];
        const unsigned order = front.height - front.width, width = parent.width;
        const auto place = [&](unsigned first) {
            return place_in(z, parent, z.rows[front.rows + min(first + LANE, order - 1)]);
        };
        const unsigned r = place(piece.row), own_column = piece.row == piece.column ? r : place(piece.column);
        const scalar* square = z.squares + z.links[link.parent].square;
        for (unsigned first = 0; first < 32 && piece.column + first < order; first += 8) {
            scalar entries[8];
            UNROLL for (int j = 0; j < 8; ++j) {
                const unsigned c = __shfl_sync(FULL_WARP, own_column, first + j);
                entries[j] = min(r, c) < width ? in_panels(in, z, parent, r, c)
                                               : square[r - width + usize(c - width) * (parent.height - width)];
            }
            UNROLL for (int j = 0; j < 8; ++j) {
                const usize row = piece.row + LANE, c = piece.column + first + j;
                if (c < order && row < order) z.squares[link.square + row + c * order] = entries[j];
            }
        }
    });
}

// The caller's numbering of the inverse.
struct Numberings {
    Numbering equations, unknowns;
};

// The entry of the unscaled inverse for an unknown and an equation, or NaN if no front has it.
__device__ wide entry_of(const Panels& in, const Inverse& z, const Numberings& of, unsigned unknown,
                         unsigned equation) {
    const unsigned row = of.unknowns.inverse_permutation[unknown], column = of.equations.inverse_permutation[equation];
    const Front& front = in.fronts[z.front_of[min(row, column)]];
    const unsigned r = place_in(z, front, row), c = place_in(z, front, column);
    if (max(r, c) == NONE) return nan("");
    const wide scaled = in_panels(in, z, front, r, c);
    return double(of.unknowns.scale(unknown)) * scaled * double(of.equations.scale(equation));
}

struct Nothing {
    __device__ void join(Nothing) {}
};

// Without `offsets`, the pattern is the diagonal.
KERNEL select_entries(Panels in, Inverse z, Numberings of, usize n, unsigned team, const unsigned* offsets,
                      const unsigned* indices, bool transposed, scalar* out, scalar* scaled_diagonal) {
    FOR_EACH(i, n) {
        const Front& front = in.fronts[z.front_of[i]];
        scaled_diagonal[i] = in_panels(in, z, front, i - front.first, i - front.first);
    }
    if (!offsets) {
        FOR_EACH(i, n) out[i] = entry_of(in, z, of, i, i);
        return;
    }
    const auto put = [&](Nothing&, usize i, unsigned k) {
        out[k] = entry_of(in, z, of, transposed ? indices[k] : i, transposed ? i : indices[k]);
    };
    fold_rows<Nothing>(n, offsets, team, put, [](usize, Nothing) {});
}

// The largest error in the diagonal of A A⁻¹, as a share of the magnitudes of its terms.
KERNEL check_rows(Panels in, Inverse z, Numberings of, usize n, unsigned team, const unsigned* offsets,
                  const unsigned* indices, const scalar* values, double* partials, double* result) {
    double worst = 0;
    const auto add = [&](RowProduct& part, usize i, unsigned k) {
        if (values[k] != 0) part.add(values[k], entry_of(in, z, of, indices[k], i));
    };
    fold_rows<RowProduct>(n, offsets, team, add, [&](usize, RowProduct row) {
        row.add(-1.0, 1.0);
        worst = Max()(worst, fabs(row.sum.total()) / row.size);
    });
    if (grid_reduce(worst, partials, Max())) *result = worst;
}
