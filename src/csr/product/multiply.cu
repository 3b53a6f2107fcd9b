// Gustavson's product, row by row: `by_table` and `by_bitmap` find the pattern, and `multiply` the values.

#include "entries.cuh"
#include "scan.cuh"

// Columns that a team keeps in shared memory, for each of its lanes. Lists have one more, to spread
// the teams over the banks.
constexpr unsigned ROOM = 8;

struct Job {
    Teams a, b;
    const unsigned char* marks;
    // A count, and then the rows to take. Null stands for all rows.
    const unsigned* list;
    unsigned* offsets;
    usize count, words;

    __device__ unsigned row(usize index) const { return list ? list[index + 1] : index; }

    // The row of b that an entry of a selects.
    __device__ Range selected(unsigned entry) const {
        return marks && __ldg(marks + entry) == DROPPED ? Range{} : b.range(__ldg(a.indices + entry));
    }
};

// Counts the columns of each row or, given `indices`, writes them. A team collects them in a hash table with linear
// probing. Rows that overflow it are listed in `left`, whose first entry counts them.
KERNEL by_table(Job job, unsigned* __restrict__ indices, unsigned* left, unsigned*) {
    __shared__ unsigned tables[BLOCK * 2 * ROOM], lists[BLOCK * (ROOM + 1)], counts[BLOCK];
    const Teams teams{nullptr, nullptr, job.count, job.a.shift};
    const unsigned lanes = teams.lanes(), lane = teams.lane(), first = threadIdx.x - lane, room = ROOM * lanes;
    unsigned *table = tables + first * 2 * ROOM, *list = lists + first * (ROOM + 1), *count = counts + first;
    const unsigned warp_lane = threadIdx.x % 32;
    FOR_TEAMS(index, teams) {
        const usize row = index < job.count ? job.row(index) : job.a.rows;
        // The warp clears its teams' tables together, a whole row of banks at a time.
        UNROLL for (int k = 0; k < 2 * ROOM; ++k) tables[(threadIdx.x / 32 * 2 * ROOM + k) * 32 + warp_lane] = NONE;
        if (lane == 0) *count = 0;
        __syncwarp();
        // A lane stops once it has found the list full, so the table always has an empty slot.
        bool full = false;
        FOR_LANE(entry, job.a, row) {
            const Range selected = full ? Range{} : job.selected(entry);
            for (unsigned k = selected.begin; k < selected.end && !full; ++k) {
                const unsigned column = __ldg(job.b.indices + k);
                for (unsigned slot = __umulhi(column * 0x9E3779B1u, 2 * room);; slot = slot + 1 & 2 * room - 1) {
                    unsigned held = *(volatile unsigned*)(table + slot);
                    if (held == NONE) held = atomicCAS(table + slot, NONE, column);
                    if (held == NONE) {
                        const unsigned place = atomicAdd(count, 1);
                        full = place >= room;
                        if (!full) list[place] = column;
                    }
                    if (held == NONE || held == column) break;
                }
            }
        }
        __syncwarp();
        const unsigned len = *count;
        if (indices) {
            // A column's place is the number of those below it.
            for (unsigned k = lane; k < len && len <= room; k += lanes) {
                unsigned place = job.offsets[row];
                const unsigned column = list[k];
                for (unsigned other = 0; other < len; ++other) place += list[other] < column;
                indices[place] = column;
            }
        } else if (teams.leads(index)) {
            if (len <= room) job.offsets[row] = len; else left[1 + atomicAdd(left, 1)] = row;
        }
        __syncwarp();
    }
}

// The same for rows of any length. A block finds its bitmap clear, and leaves it so.
KERNEL by_bitmap(Job job, unsigned* __restrict__ indices, unsigned*, unsigned* bitmaps) {
    unsigned* bits = bitmaps + blockIdx.x * job.words;
    for (usize index = blockIdx.x; index < job.count; index += gridDim.x) {
        const unsigned row = job.row(index);
        const Range all = job.a.range(row);
        for (unsigned entry = all.begin + threadIdx.x / 8; entry < all.end; entry += BLOCK / 8) {
            const Range selected = job.selected(entry);
            for (unsigned k = selected.begin + threadIdx.x % 8; k < selected.end; k += 8) {
                const unsigned column = __ldg(job.b.indices + k), bit = 1u << column % 32;
                if (!(__ldcg(bits + column / 32) & bit)) atomicOr(bits + column / 32, bit);
            }
        }
        __syncthreads();
        const unsigned total = list_bits(bits, job.words, indices ? indices + job.offsets[row] : nullptr);
        if (!indices && threadIdx.x == 0) job.offsets[row] = total;
    }
}

// A team adds one row of b after another. Its lanes then hold different columns, and need no atomics.
template <typename Place>
__device__ void add_rows(const Entries& a, const Teams& b, const double* b_values, const Teams& c, usize row,
                         double* sums, Place place) {
    const unsigned lanes = c.lanes(), lane = c.lane();
    const Range all = a.range(row);
    for (unsigned entry = all.begin + lane; __any_sync(~0u, entry < all.end); entry += lanes) {
        Range selected{};
        double value = 0.0;
        if (entry < all.end && a.keeps(entry)) {
            const unsigned middle = a.column(entry);
            selected = b.range(middle), value = a.value(entry, row, middle);
        }
        _Pragma("unroll 1") for (unsigned source = 0; source < lanes; ++source) {
            const double factor = __shfl_sync(~0u, value, source, lanes);
            const unsigned end = __shfl_sync(~0u, selected.end, source, lanes);
            _Pragma("unroll 1")
            for (unsigned k = __shfl_sync(~0u, selected.begin, source, lanes) + lane; k < end; k += lanes) {
                sums[place(__ldg(b.indices + k))] += factor * __ldg(b_values + k);
            }
            __syncwarp();
        }
    }
}

// With the row's columns in shared memory, padded to LEN so that the search has no branches.
template <unsigned LEN>
__device__ void sum_row(const Entries& a, const Teams& b, const double* b_values, const Teams& c, usize row,
                        unsigned* columns, double* sums, double* values) {
    const Range own = c.range(row);
    for (unsigned k = c.lane(); k < LEN; k += c.lanes()) {
        columns[k] = k < own.len() ? c.indices[own.begin + k] : NONE, sums[k] = 0.0;
    }
    __syncwarp();
    add_rows(a, b, b_values, c, row, sums, [&](unsigned column) {
        unsigned place = 0;
        UNROLL for (unsigned step = LEN / 2; step > 0; step /= 2) place += columns[place + step] <= column ? step : 0;
        return place;
    });
    for (unsigned k = c.lane(); k < own.len(); k += c.lanes()) values[own.begin + k] = sums[k];
}

// `values` starts as zeros. Rows too long for shared memory are summed there. Teams have at least four lanes.
KERNEL multiply(Entries a, Teams b, const double* b_values, Teams c, double* values) {
    __shared__ unsigned all_columns[BLOCK * (ROOM + 1)];
    __shared__ double all_sums[BLOCK * (ROOM + 1)];
    unsigned* columns = all_columns + (threadIdx.x - c.lane()) * (ROOM + 1);
    double* sums = all_sums + (threadIdx.x - c.lane()) * (ROOM + 1);
    FOR_TEAMS(row, c) {
        const Range own = c.range(row);
        const auto all_fit = [&](unsigned len) { return len <= ROOM * c.lanes() && __all_sync(~0u, own.len() <= len); };
        if (all_fit(16)) sum_row<16>(a, b, b_values, c, row, columns, sums, values);
        else if (all_fit(32)) sum_row<32>(a, b, b_values, c, row, columns, sums, values);
        else if (all_fit(64)) sum_row<64>(a, b, b_values, c, row, columns, sums, values);
        else if (all_fit(128)) sum_row<128>(a, b, b_values, c, row, columns, sums, values);
        else if (all_fit(256)) sum_row<256>(a, b, b_values, c, row, columns, sums, values);
        else add_rows(a, b, b_values, c, row, values + own.begin,
                      [&](unsigned column) { return lower_bound(c.indices + own.begin, own.len(), column); });
    }
}

struct Smaller {
    __device__ unsigned operator()(unsigned a, unsigned b) const { return min(a, b); }
};

// The same where no row of b has more than one entry, which would leave all lanes but one idle above.
// Each lane keeps four terms, and the team sums them column by column.
KERNEL multiply_by_single(Entries a, Teams b, const double* b_values, Teams c, double* values) {
    FOR_TEAMS(row, a) {
        const Range all = a.range(row);
        unsigned place = c.range(row).begin;
        for (unsigned first = all.begin + a.lane(); __any_sync(~0u, first < all.end); first += 4 * a.lanes()) {
            unsigned columns[4];
            double terms[4];
            UNROLL for (int k = 0; k < 4; ++k) {
                const unsigned entry = first + k * a.lanes(), middle = entry < all.end ? a.column(entry) : 0;
                const double value = entry < all.end ? a.value(entry, row, middle) : 0.0;
                const Range selected = entry < all.end && a.keeps(entry) ? b.range(middle) : Range{};
                columns[k] = selected.len() ? __ldg(b.indices + selected.begin) : NONE;
                terms[k] = selected.len() ? value * __ldg(b_values + selected.begin) : 0.0;
            }
            while (true) {
                const unsigned least = a.join(min(min(columns[0], columns[1]), min(columns[2], columns[3])), Smaller());
                if (__all_sync(~0u, least == NONE)) break;
                double sum = 0.0;
                UNROLL for (int k = 0; k < 4; ++k) if (columns[k] == least) sum += terms[k], columns[k] = NONE;
                sum = a.join(sum, Sum());
                if (least == NONE || a.lane() > 0) continue;
                if (all.len() <= 4 * a.lanes()) values[place++] = sum; else values[find(c, row, least)] += sum;
            }
        }
    }
}
