#include "tickets.cuh"

KERNEL compare_mirrored(usize n, const unsigned* offsets, const unsigned* columns, const scalar* values,
                        unsigned* differs) {
    FOR_EACH(row, n) {
        for (unsigned entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
            const unsigned other = find(columns, offsets[columns[entry]], offsets[columns[entry] + 1], row);
            if (other == NONE || values[other] != conjugate(values[entry])) *differs = 1;
        }
    }
}

KERNEL find_diagonal(usize n, const unsigned* offsets, const unsigned* columns, unsigned* diagonal, unsigned* bad) {
    FOR_EACH(row, n) {
        diagonal[row] = min(find(columns, offsets[row], offsets[row + 1], row), offsets[row + 1]);
        if (diagonal[row] == offsets[row + 1]) atomicMin(bad, (unsigned)row);
    }
}

// Levels count from 1, since 0 marks one that is not known yet.
KERNEL find_levels(usize n, const unsigned* offsets, const unsigned* columns, const unsigned* diagonal, bool upper,
                   unsigned* levels, unsigned* ticket) {
    FOR_TICKETS(first, ticket, BLOCK, n) {
        bool waiting = first + threadIdx.x < n;
        const usize row = !waiting ? 0 : upper ? n - 1 - first - threadIdx.x : first + threadIdx.x;
        // From the far end of the row, whose levels are the first to be known.
        unsigned entry = upper ? offsets[row + 1] - 1 : offsets[row], level = 0;
        const unsigned middle = diagonal[row];
        // A lane may wait for another of its warp, so none leaves the loop alone.
        while (__any_sync(~0u, waiting)) {
            if (!waiting) continue;
            for (unsigned found; entry != middle && (found = load_volatile(levels + columns[entry])); entry += upper ? -1 : 1) {
                level = max(level, found);
            }
            if (entry == middle) store_volatile(levels + row, level + 1), waiting = false;
        }
    }
}

// One warp for each row. `counters` are the ticket and the first row with a bad pivot.
KERNEL eliminate(usize n, const unsigned* __restrict__ offsets, const unsigned* __restrict__ columns,
                 const unsigned* __restrict__ diagonal, const unsigned* rows, scalar* values, double least,
                 bool positive, unsigned* done, unsigned* counters) {
    const unsigned lane = threadIdx.x % 32;
    FOR_TICKETS(first, counters, BLOCK / 32, n) {
        if (first + threadIdx.x / 32 >= n) continue;
        const unsigned row = rows[first + threadIdx.x / 32], middle = diagonal[row], end = offsets[row + 1];
        const wide given = load_volatile(values + middle);
        for (unsigned entry = offsets[row] + lane; entry < middle; entry += 32) {
            while (!load_volatile(done + columns[entry])) __nanosleep(100);
        }
        __threadfence();
        __syncwarp();
        for (unsigned entry = offsets[row]; entry < middle; ++entry) {
            const unsigned above = columns[entry], pivot = diagonal[above];
            const scalar factor = load_volatile(values + entry) / load_volatile(values + pivot);
            // The lanes walk the shorter of the two rows and search the other.
            const unsigned stop = offsets[above + 1], own = end - entry - 1, others = stop - pivot - 1;
            for (unsigned k = 1 + lane; k <= min(own, others); k += 32) {
                const unsigned target = own < others ? entry + k : find(columns, entry + 1, end, columns[pivot + k]);
                const unsigned other = own < others ? find(columns, pivot + 1, stop, columns[target]) : pivot + k;
                if (target == NONE || other == NONE) continue;
                store_volatile(values + target, load_volatile(values + target) - factor * load_volatile(values + other));
            }
            __syncwarp();
            if (lane == 0) store_volatile(values + entry, factor);
        }
        __threadfence();
        __syncwarp();
        if (lane == 0) {
            store_volatile(done + row, 1u);
            const wide pivot = load_volatile(values + middle);
            const bool fit = isfinite(pivot) && (positive ? real_part(pivot) : fabs(pivot)) > least * fabs(given);
            if (!fit) atomicMin(counters + 1, row);
        }
    }
}

// Eight threads for each place.
KERNEL pack(usize n, const unsigned* indices, const scalar* both, const unsigned* diagonal, bool upper,
            const unsigned* rows, const unsigned* places, const unsigned* offsets, unsigned* columns, scalar* values) {
    FOR_EACH(thread, 8 * n) {
        const unsigned start = offsets[thread / 8], len = offsets[thread / 8 + 1] - start;
        const unsigned middle = diagonal[rows[thread / 8]];
        for (unsigned k = thread % 8; k < len; k += 8) {
            // As for the levels, from the far end.
            const unsigned entry = upper ? middle + len - k : middle - len + k;
            columns[start + k] = places[indices[entry]];
            values[start + k] = both[entry];
        }
    }
}

KERNEL pack_pivots(usize n, const unsigned* rows, const unsigned* diagonal, const scalar* both,
                   const unsigned* lower_places, scalar* pivots, unsigned* sources) {
    FOR_EACH(place, n) pivots[place] = both[diagonal[rows[place]]], sources[place] = lower_places[rows[place]];
}
