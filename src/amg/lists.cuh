// Prefix sums and sorting.

// The sum of the values of the threads before this one in the block, and in `total` that of all.
__device__ unsigned block_scan(unsigned value, unsigned& total) {
    __shared__ unsigned warps[BLOCK / 32];
    unsigned sum = value;
    UNROLL for (int step = 1; step < 32; step *= 2) {
        const unsigned before = __shfl_up_sync(~0u, sum, step);
        if (threadIdx.x % 32 >= step) sum += before;
    }
    if (threadIdx.x % 32 == 31) warps[threadIdx.x / 32] = sum;
    __syncthreads();
    total = 0;
    UNROLL for (int warp = 0; warp < BLOCK / 32; ++warp) {
        if (warp == threadIdx.x / 32) sum += total;
        total += warps[warp];
    }
    __syncthreads();
    return sum - value;
}

// Each team sorts its list by a bitonic network in which every comparison ascends, so that any length
// will do. The whole warp calls this.
__device__ void sort(const Teams& team, unsigned* keys, unsigned len) {
    for (unsigned half = 1; __any_sync(~0u, half < len); half *= 2) {
        for (unsigned gap = half; gap > 0; gap /= 2) {
            for (unsigned pair = team.lane();; pair += team.lanes()) {
                const unsigned low = 2 * pair - (pair & gap - 1), high = low ^ (gap == half ? 2 * gap - 1 : gap);
                if (low >= len) break;
                if (high >= len) continue;
                const unsigned first = keys[low], second = keys[high];
                if (first > second) keys[low] = second, keys[high] = first;
            }
            __syncwarp();
        }
    }
}
