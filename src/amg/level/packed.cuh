// The layout that packed.rs describes.

#pragma once

constexpr unsigned LONGEST_STEP = 0xFFFF;

__device__ float from_half(unsigned word) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((unsigned short)word));
    return value;
}

struct Packed {
    const unsigned *slices, *firsts;
    const uint4* words;
    usize rows;

    template <typename X> __device__ X times(usize row, const X* x) const {
        const unsigned begin = __ldg(slices + row / 32), count = __ldg(slices + row / 32 + 1) - begin;
        const uint4* quads = words + (usize)begin * 32 + row % 32;
        unsigned column = __ldg(firsts + row);
        X sum = 0;
        _Pragma("unroll 4") for (unsigned k = 0; k < count; ++k) {
            const uint4 quad = __ldcs(quads + 32 * (usize)k);
            const unsigned four[] = {quad.x, quad.y, quad.z, quad.w};
            UNROLL for (int i = 0; i < 4; ++i) sum += from_half(four[i]) * __ldg(x + (column += four[i] >> 16));
        }
        return sum;
    }
};
