// Reciprocals and roots of numbers that are normal, and so need none of the special cases of a division.

#pragma once

__device__ __forceinline__ float reciprocal(float value) {
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
    return result;
}

__device__ __forceinline__ double reciprocal(double value) {
    double guess;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(value));
    const double error = fma(-value, guess, 1.0);
    return fma(guess, fma(error, error, error), guess);
}

__device__ __forceinline__ float reciprocal_root(float value) {
    float result;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
    return result;
}

__device__ __forceinline__ double reciprocal_root(double value) {
    double guess;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(value));
    const double error = fma(-value * guess, guess, 1.0);
    return fma(guess * error, fma(error, 0.375, 0.5), guess);
}

__device__ __forceinline__ real root(real value) { return value * reciprocal_root(value); }
