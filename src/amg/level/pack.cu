#include "entries.cuh"
#include "packed.cuh"

// Calls `place(entry, column, first, bridges, step)` for each entry off the diagonal: its words start at `first`,
// with so many bridges before the one that takes the last step. Returns the words of the row.
template <typename Place> __device__ unsigned lay_out(const Entries& a, usize row, Place place) {
    const Range all = a.range(row);
    unsigned words = 0;
    for (unsigned entry = all.begin + a.lane(); __any_sync(~0u, entry < all.end); entry += a.lanes()) {
        const unsigned column = entry < all.end ? a.column(entry) : row;
        unsigned before = column;
        if (column != row && entry > all.begin) before = a.column(entry - 1);
        if (before == row && column != row && entry > all.begin + 1) before = a.column(entry - 2);
        const unsigned gap = column - before, bridges = gap == 0 ? 0 : (gap - 1) / LONGEST_STEP;
        const unsigned own = column == row ? 0 : bridges + 1;
        unsigned end = own;
        for (int step = 1; step < a.lanes(); step *= 2) {
            const unsigned earlier = __shfl_up_sync(~0u, end, step, a.lanes());
            if (a.lane() >= step) end += earlier;
        }
        if (own) place(entry, column, words + end - own, bridges, gap - bridges * LONGEST_STEP);
        words += __shfl_sync(~0u, end, a.lanes() - 1, a.lanes());
    }
    return words;
}

KERNEL measure(Entries a, unsigned* slices) {
    FOR_TEAMS(row, a) {
        unsigned words = lay_out(a, row, [](unsigned, unsigned, unsigned, unsigned, unsigned) {});
        for (int step = a.lanes(); step < 32; step *= 2) words = max(words, __shfl_xor_sync(~0u, words, step));
        if (threadIdx.x % 32 == 0) atomicMax(slices + row / 32, (words + 3) / 4);
    }
}

// 1 / scale for a power of two, as the scales are, by negating its exponent.
__device__ double inverse_of_power(double scale) { return __hiloint2double(0x7FE00000 - __double2hiint(scale), 0); }

KERNEL pack(Entries a, const unsigned* slices, unsigned* firsts, unsigned* __restrict__ words, float* diagonal) {
    FOR_TEAMS(row, a) {
        unsigned* own = words + (row < a.rows ? (usize)slices[row / 32] * 128 + row % 32 * 4 : 0);
        double lost = 0.0;
        lay_out(a, row, [&](unsigned entry, unsigned column, unsigned word, unsigned bridges, unsigned step) {
            const double value = a.value(entry, row, column);
            unsigned short half;
            asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"((float)value));
            for (; bridges > 0; --bridges, ++word) own[word / 4 * (usize)128 + word % 4] = LONGEST_STEP << 16;
            own[word / 4 * (usize)128 + word % 4] = step << 16 | half;
            // An entry that underflows is tiny beside both diagonals, but may not be so in the unscaled row.
            const double error = value - from_half(half);
            if (256 * fabs(error) < fabs(value)) lost += error * inverse_of_power(a.column_factors[column]);
        });
        lost = a.join(lost, Sum());
        if (!a.leads(row)) continue;
        const Range all = a.range(row);
        firsts[row] = all.len() > 0 ? a.column(all.begin) : row;
        diagonal[row] += lost * a.row_factors[row];
    }
}
