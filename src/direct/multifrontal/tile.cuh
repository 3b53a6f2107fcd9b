// A 32 x 32 block of a front in the registers of one warp.
#pragma once
#include "warp.cuh"

struct Front {
    // Where its panel starts in the factor, and its update in the workspace.
    usize panel, update;
    // Its first pivot, the number of its pivots, its order, and the distance between the panel's columns.
    unsigned first, width, height, leading;
    // Where its update's rows start in `rows`, and its range in `children`.
    unsigned rows, children, children_end;
    // The distance between the columns of a square update, or 0 for a packed lower triangle.
    unsigned update_leading;

    // Entry (i, j) of the update is at this offset plus i.
    __device__ usize update_column(usize j) const {
        return update + (update_leading ? j * update_leading : j * (2 * usize(height - width) - j - 1) / 2);
    }
};

struct Tile {
    // Its first row and column in the front.
    unsigned row, column;
    double sums[4][4][2] = {};

    // Calls `visit(sum, entry)` for this lane's part of the lower triangle within these bounds,
    // where entry (r, c) is `columns(c)[r]`.
    template <typename Columns, typename Visit>
    __device__ void for_each(int row_begin, int row_end, int column_end, Columns columns, Visit visit) {
        const int r = row + LANE / 4, rows = row_end - r;
        UNROLL for (int j = 0; j < 8; ++j) {
            const int c = column + j / 2 * 8 + LANE % 4 * 2 + j % 2;
            const int least = c < column_end ? max(c, row_begin) - r : 32;
            auto* entries = columns(c) + r;
            UNROLL for (int i = 0; i < 4; ++i) {
                if (8 * i >= least && 8 * i < rows) visit(sums[i][j / 2][j % 2], entries[8 * i]);
            }
        }
    }

    // Replaces the panel's entries by the sums plus, from `row_begin` on, `factor` times themselves.
    __device__ void add_to(const Front& front, stored* panel, int column_end, double factor = 1, int row_begin = 0) {
        const auto columns = [&](usize c) { return panel + c * front.leading; };
        for_each(row_begin, front.height, column_end, columns, [&](double& sum, stored old) { sum += factor * old; });
        // Keeping all addresses from the first pass would spill registers.
        asm volatile("" : "+r"(row), "+r"(column));
        for_each(0, front.height, column_end, columns, [](double sum, stored& entry) { entry = sum; });
    }

    // Subtracts panel[rows, begin..end] S other[columns, begin..end]ᵀ, where S has the signs of `signs`, if that is not
    // null. With LOWER, the panel counts as zero above the diagonal. The loads of 4 DEPTH columns are in flight together.
    template <int DEPTH, bool LOWER = false>
    __device__ void subtract_product(const Front& front, const stored* panel, const stored* other, const double* signs,
                                     unsigned begin, unsigned end) {
        unsigned left[4], right[4];
        UNROLL for (int i = 0; i < 4; ++i) {
            // Rows past the end repeat the last one, and their sums are never used.
            left[i] = min(row + 8 * i + LANE / 4, front.height - 1);
            right[i] = min(column + 8 * i + LANE / 4, front.height - 1);
        }
#pragma unroll 1
        for (unsigned start = begin; start < end; start += 4 * DEPTH) {
            stored a[DEPTH][4], b[DEPTH][4];
            bool negative[DEPTH];
            UNROLL for (int step = 0; step < DEPTH; ++step) {
                const unsigned k = start + 4 * step + LANE % 4;
                const usize offset = usize(k) * front.leading;
                negative[step] = signs && k < end && ((const int2*)signs)[k].y < 0;
                UNROLL for (int i = 0; i < 4; ++i) {
                    a[step][i] = k < end && (!LOWER || left[i] >= k) ? (panel + offset)[left[i]] : 0;
                    b[step][i] = k < end ? (other + offset)[right[i]] : 0;
                }
            }
            UNROLL for (int step = 0; step < DEPTH; ++step) {
                UNROLL for (int j = 0; j < 4; ++j) {
                    const double factor = negative[step] ? b[step][j] : -b[step][j];
                    multiply_add(sums[0][j], sums[1][j], a[step][0], a[step][1], factor);
                    multiply_add(sums[2][j], sums[3][j], a[step][2], a[step][3], factor);
                }
            }
        }
    }

    // Adds an update, given its row at this lane's row and at its column of the tile, or NONE.
    __device__ void add_update(const Front& child, const stored* updates, unsigned at_row, unsigned at_column) {
        unsigned rows[4];
        UNROLL for (int i = 0; i < 4; ++i) rows[i] = __shfl_sync(FULL_WARP, at_row, 8 * i + LANE / 4);
        UNROLL for (int j = 0; j < 8; ++j) {
            const unsigned c = __shfl_sync(FULL_WARP, at_column, j / 2 * 8 + LANE % 4 * 2 + j % 2);
            const stored* entries = updates + child.update_column(c);
            UNROLL for (int i = 0; i < 4; ++i) {
                sums[i][j / 2][j % 2] += rows[i] != NONE && c <= rows[i] ? entries[rows[i]] : 0;
            }
        }
    }
};
