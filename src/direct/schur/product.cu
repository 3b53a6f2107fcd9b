// y = S x for a square by columns. A block takes 32 rows, and its warps share the columns.
KERNEL multiply(usize n, scalar* y, const scalar* square, const scalar* x) {
    __shared__ scalar parts[BLOCK / 32][32];
    const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (usize first = 32 * usize(blockIdx.x); first < n; first += 32 * usize(gridDim.x)) {
        const usize i = min(first + lane, n - 1);
        scalar sum = 0;
#pragma unroll 8
        for (usize j = warp; j < n; j += BLOCK / 32) add_product(sum, square[i + j * n], x[j]);
        parts[warp][lane] = sum;
        __syncthreads();
        for (unsigned other = 1; other < BLOCK / 32; ++other) sum += parts[other][lane];
        if (warp == 0 && first + lane < n) y[i] = sum;
        __syncthreads();
    }
}
