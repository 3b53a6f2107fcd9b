KERNEL set_diagonal(usize n, scalar* square, const scalar* diagonal) {
    FOR_EACH(i, n) square[i * (n + 1)] = diagonal[i];
}

// One warp multiplies ROWS rows of the inverse with WIDTH columns. Neighbouring warps take the same
// rows, which thus come from memory once. A lane has DEPTH loads of each in flight.
template <int ROWS, int WIDTH, int DEPTH>
__device__ void multiply(usize n, usize columns, scalar* __restrict__ x, const scalar* __restrict__ inverse,
                         const scalar* __restrict__ b) {
    const int lane = threadIdx.x % 32, order = n;
    const usize groups = (columns + WIDTH - 1) / WIDTH;
    FOR_EACH(thread, 32 * groups * ((n + ROWS - 1) / ROWS)) {
        const usize top = thread / 32 / groups * ROWS, first = thread / 32 % groups * WIDTH;
        scalar sums[ROWS][WIDTH] = {};
        for (int start = lane; start < order; start += 32 * DEPTH) {
            auto load = [&](const scalar* from, int k) { return start + 32 * k < order ? from[start + 32 * k] : 0; };
            scalar entries[ROWS][DEPTH];
            UNROLL for (int r = 0; r < ROWS; ++r) {
                UNROLL for (int k = 0; k < DEPTH; ++k) entries[r][k] = load(inverse + min(top + r, n - 1) * n, k);
            }
            UNROLL for (int c = 0; c < WIDTH; ++c) {
                UNROLL for (int k = 0; k < DEPTH; ++k) {
                    const scalar value = load(b + min(first + c, columns - 1) * n, k);
                    UNROLL for (int r = 0; r < ROWS; ++r) add_product(sums[r][c], entries[r][k], value);
                }
            }
        }
        UNROLL for (int r = 0; r < ROWS; ++r) {
            UNROLL for (int c = 0; c < WIDTH; ++c) {
                const scalar sum = warp_reduce(sums[r][c], Sum());
                if (lane == 0 && top + r < n && first + c < columns) x[(first + c) * n + top + r] = sum;
            }
        }
    }
}

KERNEL multiply_one(usize n, usize columns, scalar* x, const scalar* inverse, const scalar* b) {
    multiply<1, 1, 8>(n, 1, x, inverse, b);
}

KERNEL multiply_many(usize n, usize columns, scalar* x, const scalar* inverse, const scalar* b) {
    multiply<2, 4, 4>(n, columns, x, inverse, b);
}
