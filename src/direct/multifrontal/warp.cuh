// Lanes, warps and their products on tensor cores. The factor holds `stored`, which may be narrower than `real`.
#pragma once

#define LANE (threadIdx.x % 32)
#define WARP (threadIdx.x / 32)
constexpr unsigned FULL_WARP = ~0u, WARPS = BLOCK / 32;

// c += a b for a warp, with a of 8 x 4 and b of 4 x 8. Lane 4 g + t holds a[g][t] and b[t][g], and
// c[g][2 t] and the entry after it.
__device__ void multiply_add(double (&c)[2], double a, double b) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(c[0]), "+d"(c[1])
                 : "d"(a), "d"(b));
#else
#pragma unroll 1
    for (int k = 0; k < 4; ++k) {
        const double left = __shfl_sync(FULL_WARP, a, LANE / 4 * 4 + k);
        c[0] += left * __shfl_sync(FULL_WARP, b, LANE % 4 * 8 + k);
        c[1] += left * __shfl_sync(FULL_WARP, b, LANE % 4 * 8 + 4 + k);
    }
#endif
}

// The same for two blocks of rows, which Hopper does in the time of one.
__device__ void multiply_add(double (&c)[2], double (&d)[2], double upper, double lower, double b) {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(d[0]), "+d"(d[1])
        : "d"(upper), "d"(lower), "d"(b));
#else
    multiply_add(c, upper, b);
    multiply_add(d, lower, b);
#endif
}
