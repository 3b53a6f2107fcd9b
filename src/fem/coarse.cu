// The matrix of degree 1, with a thread for each row. The fixed rows and columns are the identity's.

#include "parts.cuh"

// `Uses` of restriction.rs, for a space whose parts are the corners.
struct Rows {
    const Part* corners;
    const unsigned *starts, *places;
    unsigned free;

    // Visits the free columns of each element of a row, with the row's place among all corners and the column's corner.
    template <typename Visit> __device__ void for_terms(unsigned row, Visit visit) const {
        for (unsigned use = starts[row]; use < starts[row + 1]; ++use) {
            const unsigned used = places[use];
            UNROLL for (unsigned other = 0; other < 8; ++other) {
                const unsigned column = corners[used / 8 * 8 + other].dof;
                if (column < free) visit(column, used, other);
            }
        }
    }

    // A row's lowest column from `least` on, or NONE. Rows are too short for a sort to pay.
    __device__ unsigned next(unsigned row, unsigned least) const {
        if (row >= free) return least <= row ? row : NONE;
        unsigned lowest = NONE;
        for_terms(row, [&](unsigned column, unsigned, unsigned) {
            if (column >= least) lowest = min(lowest, column);
        });
        return lowest;
    }
};

KERNEL count_columns(usize n, Rows rows, unsigned* __restrict__ counts) {
    FOR_EACH(row, n) {
        unsigned count = 0;
        for (unsigned column = rows.next(row, 0); column != NONE; column = rows.next(row, column + 1)) ++count;
        counts[row] = count;
    }
}

KERNEL list_columns(usize n, Rows rows, const unsigned* __restrict__ offsets, unsigned* __restrict__ columns) {
    FOR_EACH(row, n) {
        unsigned least = 0;
        for (unsigned entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
            least = (columns[entry] = rows.next(row, least)) + 1;
        }
    }
}

// The bits of a corner's number, moved to every second place.
__device__ unsigned spread(unsigned corner) { return (corner & 1) | (corner & 2) << 1 | (corner & 4) << 2; }

// An entry and its mirror image sum the same numbers in the same order.
KERNEL sum_entries(usize n, Rows rows, const unsigned* __restrict__ offsets, const unsigned* __restrict__ columns,
                   const double* __restrict__ entries, double* __restrict__ values) {
    FOR_EACH(row, n) {
        if (row >= rows.free) {
            values[offsets[row]] = 1;
            continue;
        }
        rows.for_terms(row, [&](unsigned column, unsigned used, unsigned other) {
            const unsigned place = spread(min(other, used % 8)) << 1 | spread(max(other, used % 8));
            values[find(columns, offsets[row], offsets[row + 1], column)] += entries[used / 8 * 64 + place];
        });
    }
}
