// Lanes, warps and their products. The factor holds `stored`, which may be narrower than `scalar`.
#pragma once

#define LANE (threadIdx.x % 32)
#define WARP (threadIdx.x / 32)
constexpr unsigned FULL_WARP = ~0u, WARPS = BLOCK / 32;

__device__ unsigned warp_largest(unsigned value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(FULL_WARP, value);
#else
    for (int step = 16; step > 0; step /= 2) value = max(value, __shfl_xor_sync(FULL_WARP, value, step));
    return value;
#endif
}

// For a number on its way to or from memory. A load or a store wants the parts of a number in neighbouring registers,
// and the tensor cores want like parts there. The addition unties the two, or every product would move all its sums
// twice.
template <typename T> __device__ T untied(T value) { return value; }
__device__ Complex<double> untied(Complex<double> value) { return {value.re + 0.0, value.im + 0.0}; }

// The left factor of a warp's products, 32 x 4. Lane 4 g + t holds its entries [8 i + g][t], entry [t][g] of the right
// factor, which is 4 x 8, and the entries [8 i + g][2 t + e] of the product. That is the layout of the tensor cores.
template <typename Number> struct StripOf {
    Number rows[4][4];

    __device__ StripOf(const Number (&own)[4]) {
        UNROLL for (int k = 0; k < 16; ++k) {
            rows[k / 4][k % 4] = __shfl_sync(FULL_WARP, own[k / 4], LANE / 4 * 4 + k % 4);
        }
    }

    __device__ void multiply_add(Number (&sums)[4][2], Number right) const {
        UNROLL for (int k = 0; k < 8; ++k) {
            const Number factor = __shfl_sync(FULL_WARP, right, LANE % 4 * 8 + k);
            UNROLL for (int i = 0; i < 4; ++i) add_product(sums[i][k / 4], rows[i][k % 4], factor);
        }
    }
};

#if __CUDA_ARCH__ >= 800
template <> struct StripOf<double> {
    double rows[4];

    __device__ StripOf(const double (&own)[4]) : rows{own[0], own[1], own[2], own[3]} {}

    __device__ void multiply_add(double (&sums)[4][2], double right) const {
#if __CUDA_ARCH__ >= 900
        // Hopper does two blocks of rows in the time of one.
        UNROLL for (int i = 0; i < 4; i += 2) {
            asm volatile(
                "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                : "+d"(sums[i][0]), "+d"(sums[i][1]), "+d"(sums[i + 1][0]), "+d"(sums[i + 1][1])
                : "d"(rows[i]), "d"(rows[i + 1]), "d"(right));
        }
#else
        UNROLL for (int i = 0; i < 4; ++i) {
            asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                         : "+d"(sums[i][0]), "+d"(sums[i][1])
                         : "d"(rows[i]), "d"(right));
        }
#endif
    }
};

// Four real products. Three would do, but would lose the digits of the smaller part.
template <> struct StripOf<Complex<double>> {
    StripOf<double> re, im;

    __device__ StripOf(const Complex<double> (&own)[4]) : re({0, 0, 0, 0}), im({0, 0, 0, 0}) {
        UNROLL for (int i = 0; i < 4; ++i) re.rows[i] = untied(own[i]).re, im.rows[i] = untied(own[i]).im;
    }

    __device__ void multiply_add(Complex<double> (&sums)[4][2], Complex<double> right) const {
        double parts[2][4][2];
        UNROLL for (int k = 0; k < 8; ++k) {
            parts[0][k / 2][k % 2] = sums[k / 2][k % 2].re, parts[1][k / 2][k % 2] = sums[k / 2][k % 2].im;
        }
        re.multiply_add(parts[0], right.re), re.multiply_add(parts[1], right.im);
        im.multiply_add(parts[0], -right.im), im.multiply_add(parts[1], right.re);
        UNROLL for (int k = 0; k < 8; ++k) sums[k / 2][k % 2] = {parts[0][k / 2][k % 2], parts[1][k / 2][k % 2]};
    }
};
#endif

typedef StripOf<scalar> Strip;

// Neighbouring numbers that are loaded and stored together.
template <int N> struct alignas(N * sizeof(scalar) < 16 ? N * sizeof(scalar) : 16) Group {
    scalar at[N];
};

// Sums each of N numbers over the warp, and gives each lane the sum of number LANE % N. Each exchange halves the
// numbers that a lane holds.
template <int N> __device__ scalar sum_each_over_lanes(scalar (&sums)[N]) {
    UNROLL for (int half = N / 2; half > 0; half /= 2) {
        const bool upper = LANE & half;
        UNROLL for (int j = 0; j < N / 2; ++j) {
            if (j >= half) continue;
            const scalar low = sums[j], high = sums[j + half];
            sums[j] = (upper ? high : low) + __shfl_xor_sync(FULL_WARP, upper ? low : high, half);
        }
    }
    UNROLL for (int step = N; step < 32; step *= 2) sums[0] += __shfl_xor_sync(FULL_WARP, sums[0], step);
    return sums[0];
}
