// Prefix sums within a block.

#pragma once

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

// Counts the set bits of a bitmap and clears it. Unless `list` is null, it gets their numbers in increasing order.
// The whole block calls this, after a barrier.
__device__ unsigned list_bits(unsigned* bits, usize words, unsigned* list) {
    const usize each = (words + BLOCK - 1) / BLOCK, begin = threadIdx.x * each, end = min(words, begin + each);
    unsigned own = 0, total;
    for (usize word = begin; word < end; ++word) own += __popc(__ldcg(bits + word));
    unsigned place = block_scan(own, total);
    for (usize word = begin; own && word < end; ++word) {
        for (unsigned set = __ldcg(bits + word); list && set; set &= set - 1) list[place++] = 32 * word + __ffs(set) - 1;
        bits[word] = 0;
    }
    __syncthreads();
    return total;
}
