// Goes through the entries of a matrix row by row, however uneven the rows are.
#pragma once

// A `Part` consists of doubles, starts from zeros, and can `join` another. The result is in the first lane of each team.
template <typename Part> __device__ void join_lanes(Part& part, unsigned team) {
    for (unsigned step = team / 2; step > 0; step /= 2) {
        Part other;
        UNROLL for (int k = 0; k < sizeof(Part) / 8; ++k) {
            ((double*)&other)[k] = __shfl_down_sync(~0u, ((double*)&part)[k], step);
        }
        part.join(other);
    }
}

// Calls `add(part, i, k)` for each entry k of each row i, and then `finish(i, part)` in one thread with the row's joined
// parts. `team` lanes take a row, and their whole block one that is far longer than the others.
template <typename Part, typename Add, typename Finish>
__device__ void fold_rows(usize n, const unsigned* offsets, unsigned team, Add add, Finish finish) {
    __shared__ unsigned long_rows[BLOCK / 32];
    __shared__ double parts[BLOCK / 32][(sizeof(Part) + 7) / 8];
    const unsigned shift = __ffs(team) - 1, each = BLOCK >> shift, member = threadIdx.x & (team - 1);
    for (usize first = usize(blockIdx.x) * each; first < n; first += usize(gridDim.x) * each) {
        const usize i = first + (threadIdx.x >> shift);
        const unsigned begin = i < n ? offsets[i] : 0, end = i < n ? offsets[i + 1] : 0;
        const bool is_long = end - begin > 32 * team;
        Part part{};
        for (unsigned k = begin + member; k < end && !is_long; k += team) add(part, i, k);
        join_lanes(part, team);
        if (i < n && member == 0 && !is_long) finish(i, part);
        if (!__syncthreads_or(is_long)) continue;
        const unsigned own = __ballot_sync(~0u, is_long && member == 0);
        if (threadIdx.x % 32 == 0) long_rows[threadIdx.x / 32] = own;
        __syncthreads();
        for (unsigned warp = 0; warp < BLOCK / 32; ++warp) {
            for (unsigned left = long_rows[warp]; left; left &= left - 1) {
                const usize row = first + ((32 * warp + __ffs(left) - 1) >> shift);
                part = {};
#pragma unroll 4
                for (unsigned k = offsets[row] + threadIdx.x; k < offsets[row + 1]; k += BLOCK) add(part, row, k);
                join_lanes(part, 32);
                if (threadIdx.x % 32 == 0) *(Part*)parts[threadIdx.x / 32] = part;
                __syncthreads();
                if (threadIdx.x == 0) {
                    for (int other = 1; other < BLOCK / 32; ++other) part.join(*(Part*)parts[other]);
                    finish(row, part);
                }
                __syncthreads();
            }
        }
    }
}

// A row's product with a vector in twice the precision of double, and the sum of the terms' magnitudes.
struct RowProduct {
    Compensated sum;
    double size = 0.0;

    __device__ void add(wide entry, wide x) { sum.add(entry, x), size += fabs(entry * x); }

    __device__ void join(const RowProduct& other) { sum.join(other.sum), size += other.size; }
};
