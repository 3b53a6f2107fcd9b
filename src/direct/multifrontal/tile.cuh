// A 32 x 32 block of a front in the registers of one warp.
#pragma once
#include "front.cuh"

struct Tile {
    // Its first row and column in the front, and how many of each it has.
    unsigned row, column, rows, columns;
    // Lane 4 g + t has the entry of row 8 i + g and column 8 j + 2 t + e at [j][i][e].
    scalar sums[4][4][2] = {};

    __device__ static unsigned own_row(int i) { return 8 * i + LANE / 4; }
    __device__ static unsigned own_column(int j, int e) { return 8 * j + LANE % 4 * 2 + e; }

    __device__ Tile(const Front& front, unsigned i, unsigned j)
        : row(front.start_of(i)), column(front.start_of(j)), rows(front.size_of(i)), columns(front.size_of(j)) {}

    // Calls `visit(sum, i, j, e)` for each of this lane's entries, those past the size included.
    template <typename Visit> __device__ void for_all(Visit visit) {
        UNROLL for (int k = 0; k < 32; ++k) visit(sums[k / 8][k % 4][k / 4 % 2], k % 4, k / 8, k / 4 % 2);
    }

    // Calls `visit(sum, entry)` for this lane's part of the front's lower triangle, whose entry (r, c) is `at(c)[r]`.
    template <typename At, typename Visit> __device__ void for_each(At at, Visit visit) {
        const int r = row + LANE / 4, left = int(rows) - int(LANE / 4);
        UNROLL for (int j = 0; j < 4; ++j) {
            if (8 * j >= columns) break;
            UNROLL for (int e = 0; e < 2; ++e) {
                const int c = column + own_column(j, e), least = own_column(j, e) < columns ? c - r : 32;
                auto* entries = at(c) + r;
                UNROLL for (int i = 0; i < 4; ++i) {
                    if (8 * i >= least && 8 * i < left) visit(sums[j][i][e], entries[8 * i]);
                }
            }
        }
    }

    __device__ void load(const Side& side) {
        for_each([&](unsigned c) { return side.column(c); }, [](scalar& sum, stored entry) { sum = untied(entry); });
    }

    __device__ void store(const Side& side) {
        for_each([&](unsigned c) { return side.column(c); }, [](scalar sum, stored& entry) { entry = untied(sum); });
    }

    __device__ void store_update(const Side& side) {
        const unsigned width = side.front.width, below = side.front.height - width;
        stored* update = side.updates() + side.front.update - width;
        for_each([&](unsigned c) { return update + packed_column(below, c - width); },
                 [](scalar sum, stored& entry) { entry = untied(sum); });
    }

    // For a tile of L11: copies its transpose above the panel's diagonal, where the inversion reads it.
    __device__ void store_mirrored(const Side& side) {
        UNROLL for (int i = 0; i < 4; ++i) {
            stored* entries = side.column(row + own_row(i)) + column + LANE % 4 * 2;
            const int end = own_row(i) < rows ? min(columns, row + own_row(i) - column) - LANE % 4 * 2 : 0;
            UNROLL for (int k = 0; k < 8; ++k) {
                if (k / 2 * 8 + k % 2 < end) entries[k / 2 * 8 + k % 2] = untied(sums[k / 2][i][k % 2]);
            }
        }
    }

    // Eight of its columns hold two left factors of a product, with the columns 2 t + e for each e.
    __device__ Strip strip(int j, int e) const {
        return Strip({sums[j][0][e], sums[j][1][e], sums[j][2][e], sums[j][3][e]});
    }
};
