// LDLᵀ and LU on many fronts at once, looking right, with sums in double and in a fixed order.
//
// Each side of a factored panel is [L11; L21], with the inverses of L11's diagonal tiles in their places, and with
// the transposes of its other tiles above them. From these, `invert_panels` makes [L11⁻¹; -L21 L11⁻¹] in place.
#include "diagonal.cuh"

PIVOTED_KERNEL(factor_symmetric_tiles, 4) { factor_diagonal<true>(in, pivots, table, items, start); }

PIVOTED_KERNEL(factor_unsymmetric_tiles, 4) { factor_diagonal<false>(in, pivots, table, items, start); }

// Multiplies a tile by the inverted diagonal tile `inverse` of this size, or by its transpose. Calls `visit(c, sums)`
// in all lanes for each of a lane's columns, which may lie past the size, with its rows LANE / 4 + 8 i. The product
// runs through the columns in the order in which the lanes hold them, so the tile needs no shuffles.
template <bool TRANSPOSED, typename Visit>
__device__ void times_inverse(const Tile& tile, const stored* inverse, usize leading, unsigned size, Visit visit) {
    UNROLL for (int block = 0; block < 4; ++block) {
        if (8 * block >= size) break;
        double b[8], out[4][2] = {};
        UNROLL for (int j = 0; j < 8; ++j) {
            const unsigned c = 8 * block + LANE / 4, k = j / 2 * 8 + LANE % 4 * 2 + j % 2;
            b[j] = k < size && c < size ? __ldg(inverse + (TRANSPOSED ? k * leading + c : c * leading + k)) : 0;
        }
        UNROLL for (int j = 0; j < 8; ++j) {
            if (j / 2 * 8 >= size) break;
            multiply_add(out[0], out[1], tile.sums[0][j / 2][j % 2], tile.sums[1][j / 2][j % 2], b[j]);
            multiply_add(out[2], out[3], tile.sums[2][j / 2][j % 2], tile.sums[3][j / 2][j % 2], b[j]);
        }
        UNROLL for (int e = 0; e < 2; ++e) {
            const unsigned c = 8 * block + LANE % 4 * 2 + e;
            const double sums[] = {out[0][e], out[1][e], out[2][e], out[3][e]};
            visit(c, sums);
        }
    }
}

// Solves with the diagonal tile at `start` for the rows below it, and notes large multipliers. An item is 32 rows.
PIVOTED_KERNEL(solve_columns, 2) {
    FOR_EACH(thread, 32 * items * in.sides) {
        const Item own = take_item(in, table, count, items, thread / 32);
        const Front& front = own.front;
        const unsigned end = min(start + 32, front.width);
        const usize corner = usize(start) * front.leading + start;
        stored* panel = own.side.factor + front.panel;
        Tile tile{end + 32 * own.number, start};
        const auto columns = [&](usize c) { return panel + c * front.leading; };
        tile.for_each(0, front.height, end, columns, [](double& sum, stored entry) { sum = entry; });
        const double own_pivot = start + LANE < end ? pivots.values[front.first + start + LANE] : 0;
        const auto store = [&](unsigned c, const double (&sums)[4]) {
            const double pivot = __shfl_sync(FULL_WARP, own_pivot, c);
            if (start + c >= end) return;
            double largest = 0;
            unsigned at = 0;
            UNROLL for (int i = 0; i < 4; ++i) {
                const unsigned r = tile.row + LANE / 4 + 8 * i;
                const stored entry = in.sides == 1 && pivot < 0 ? -sums[i] : sums[i];
                if (r < front.height) columns(start + c)[r] = entry;
                if (r < front.width) columns(r)[start + c] = entry;
                if (r < front.height && fabs(sums[i]) > largest) largest = fabs(sums[i]), at = r;
            }
            // An entry of L has one root of its pivot in it.
            if (own.side.factor == in.factor && largest * largest > pivots.noted * pivots.noted * fabs(pivot)) {
                const float multiplier = largest * rsqrt(fabs(pivot));
                atomicMax(pivots.largest + front.first + start + c, usize(__float_as_uint(multiplier)) << 32 | at);
            }
        };
        times_inverse<true>(tile, own.side.other_factor + front.panel + corner, front.leading, end - start, store);
    }
}

// The columns that are factored before they update all later ones. Until then they update only each other.
constexpr unsigned BLOCK_COLUMNS = 256;

// Updates the columns of the panels after the tile at `start`. An item is a tile, and two columns of tiles alternate,
// so that a block's warps share their loads.
PIVOTED_KERNEL(update_panels, 2) {
    const unsigned end = start + 32, block_end = (start / BLOCK_COLUMNS + 1) * BLOCK_COLUMNS;
    FOR_EACH(thread, 32 * items * in.sides) {
        const auto [side, front, item] = take_item(in, table, count, items, thread / 32);
        const unsigned tiles = (front.height - end + 31) / 32;
        const unsigned last = end == block_end ? front.width : min(front.width, block_end);
        Tile tile{end + item / 2 % tiles * 32, end + item / 2 / tiles * 64 + item % 2 * 32};
        if (tile.row < tile.column || tile.column >= last) continue;
        stored* panel = side.factor + front.panel;
        const unsigned begin = end == block_end ? end - BLOCK_COLUMNS : start;
        tile.subtract_product<2>(front, panel, side.other_factor + front.panel, pivots.signs(in, front), begin, end);
        tile.add_to(front, panel, last);
    }
}

// Makes the updates: the children's, less the product of the two sides' L21.
PIVOTED_KERNEL(make_updates, 2) {
    FOR_EACH(thread, 32 * items * in.sides) {
        const auto [side, front, item] = take_item(in, table, count, items, thread / 32);
        make_update(side, front, item, pivots.signs(in, front));
    }
}

// The inversion solves P L11 = [I; -L21] by tiles, from the last columns to the first. This finishes a tile of P from
// which the products with all later ones have been subtracted.
__device__ void finish_inverted_tile(Tile& tile, const Front& front, stored* panel) {
    const unsigned start = tile.column, end = min(start + 32, front.width);
    const auto columns = [&](usize c) { return panel + c * front.leading; };
    tile.for_each(front.width, front.height, end, columns, [](double& sum, stored entry) { sum -= entry; });
    const auto store = [&](unsigned c, const double (&sums)[4]) {
        UNROLL for (int i = 0; i < 4; ++i) {
            const unsigned r = tile.row + LANE / 4 + 8 * i;
            if (start + c < end && r >= end && r < front.height) columns(start + c)[r] = sums[i];
        }
    };
    times_inverse<false>(tile, columns(start) + start, front.leading, end - start, store);
}

// An item is 32 rows.
PIVOTED_KERNEL(invert_panels, 2) {
    FOR_EACH(thread, 32 * items * in.sides) {
        const auto [side, front, item] = take_item(in, table, count, items, thread / 32);
        stored* panel = side.factor + front.panel;
        const unsigned reach = min(front.width, 32 * item + 32);
        for (int start = (reach - 1) / 32 * 32; start >= 0; start -= 32) {
            Tile tile{32 * item, (unsigned)start};
            tile.subtract_product<2>(front, panel, panel, nullptr, start + 32, reach);
            finish_inverted_tile(tile, front, panel);
            __syncwarp();
        }
    }
}

// The same with a block for each item. Its warps take neighbouring tiles, whose long products run side by side.
PIVOTED_KERNEL(invert_wide_panels, 2) {
    for (usize index = blockIdx.x; index < items * in.sides; index += gridDim.x) {
        const auto [side, front, item] = take_item(in, table, count, items, index);
        stored* panel = side.factor + front.panel;
        // The last rows have the most to do, and start first.
        const unsigned row = (front.height - 1) / 32 * 32 - 32 * item, reach = min(front.width, row + 32);
        for (int last = (reach - 1) / 32 * 32; last >= 0; last -= 32 * WARPS) {
            const int start = last - 32 * (int)WARP;
            Tile tile{row, (unsigned)start};
            for (int turn = 0; turn < WARPS && 32 * turn <= last; ++turn) {
                // First all columns after the block's, and then the tile that the last turn has finished.
                const unsigned from = last + 32 - 32 * turn, to = turn == 0 ? reach : min(from + 32, reach);
                if (start >= 0 && WARP >= turn) tile.subtract_product<2>(front, panel, panel, nullptr, from, to);
                if (WARP == turn) finish_inverted_tile(tile, front, panel);
                __syncthreads();
            }
        }
    }
}

// A⁻¹ for a matrix that is one front, in the caller's numbering and units. A warp takes an entry.
KERNEL form_inverse(usize n, usize leading, const stored* forward, const stored* backward, const double* signs,
                    Numbering equations, Numbering unknowns, real* inverse) {
    FOR_EACH(thread, 32 * n * n) {
        const usize i = unsigned(thread / 32) / unsigned(n), j = thread / 32 - i * n;
        const unsigned unknown = unknowns.inverse_permutation[i], equation = equations.inverse_permutation[j];
        const stored *left = backward + unknown * leading, *right = forward + equation * leading;
        double sum = 0.0;
#pragma unroll 4
        for (unsigned k = max(unknown, equation) / 32 * 32 + LANE; k < n; k += 32) {
            sum += (signs && signs[k] < 0 ? -1.0 : 1.0) * left[k] * right[k];
        }
        sum = warp_reduce(sum, Sum());
        if (LANE == 0) inverse[i * n + j] = unknowns.scale(i) * sum * equations.scale(j);
    }
}
