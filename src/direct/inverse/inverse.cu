KERNEL set_diagonal(usize n, real* square, const real* diagonal) {
    FOR_EACH(i, n) square[i * (n + 1)] = diagonal[i];
}

// One warp takes a row of the inverse and multiplies it with WIDTH columns at a time.
template <int WIDTH>
__device__ void multiply(usize n, usize columns, real* __restrict__ x, const real* __restrict__ inverse,
                         const real* __restrict__ b) {
    // Loads that a lane has in flight, which hide the latency of memory.
    constexpr int DEPTH = 8;
    const int lane = threadIdx.x % 32, order = n;
    FOR_EACH(thread, 32 * n) {
        const usize i = thread / 32;
        const real* row = inverse + i * n;
        for (usize first = 0; first < columns; first += WIDTH) {
            real sums[WIDTH] = {};
            for (int start = lane; start < order; start += 32 * DEPTH) {
                real entries[DEPTH];
#pragma unroll
                for (int k = 0; k < DEPTH; ++k) entries[k] = start + 32 * k < order ? row[start + 32 * k] : 0;
#pragma unroll
                for (int c = 0; c < WIDTH; ++c) {
                    const real* column = b + min(first + c, columns - 1) * n;
#pragma unroll
                    for (int k = 0; k < DEPTH; ++k) {
                        sums[c] += entries[k] * (start + 32 * k < order ? column[start + 32 * k] : 0);
                    }
                }
            }
#pragma unroll
            for (int c = 0; c < WIDTH; ++c) {
                const real sum = warp_reduce(sums[c], Sum());
                if (lane == 0 && first + c < columns) x[(first + c) * n + i] = sum;
            }
        }
    }
}

KERNEL multiply_one(usize n, usize columns, real* x, const real* inverse, const real* b) {
    multiply<1>(n, 1, x, inverse, b);
}

KERNEL multiply_many(usize n, usize columns, real* x, const real* inverse, const real* b) {
    multiply<4>(n, columns, x, inverse, b);
}
