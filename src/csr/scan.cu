#include "scan.cuh"

// A block's part of a list of n, in whole tiles.
struct Part {
    usize begin, end;

    __device__ Part(usize n) {
        const usize len = ((n + BLOCK - 1) / BLOCK + gridDim.x - 1) / gridDim.x * BLOCK;
        begin = blockIdx.x * len, end = min(n, begin + len);
    }
};

// Doubles hold these sums exactly, also where they are too large for an offset.
KERNEL sum_parts(usize n, const unsigned* counts, double* sums) {
    const Part part(n);
    double sum[] = {0.0};
    for (usize i = part.begin + threadIdx.x; i < part.end; i += BLOCK) sum[0] += counts[i];
    block_reduce(sum, Sum());
    if (threadIdx.x == 0) sums[blockIdx.x] = sum[0];
}

KERNEL scan_parts(usize n, unsigned* counts, const double* sums, double* total) {
    __shared__ unsigned before;
    double sum[] = {0.0};
    for (unsigned block = threadIdx.x; block < blockIdx.x; block += BLOCK) sum[0] += sums[block];
    block_reduce(sum, Sum());
    if (threadIdx.x == 0) before = sum[0];
    if (threadIdx.x == 0 && blockIdx.x + 1 == gridDim.x) *total = sum[0] + sums[blockIdx.x];
    __syncthreads();
    const Part part(n);
    unsigned start = before, tile;
    for (usize i = part.begin + threadIdx.x; i - threadIdx.x < part.end; i += BLOCK, start += tile) {
        const unsigned offset = start + block_scan(i < n ? counts[i] : 0, tile);
        if (i < n) counts[i] = offset;
    }
}
