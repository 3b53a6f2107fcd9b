// Blocks draw tickets from a counter, so work goes in order to blocks that already run. Whatever a row waits for is
// then under way, however few blocks the device has room for.

#pragma once

// The first of the next `count` items, or `n` once there are none left.
__device__ usize next_items(unsigned* ticket, unsigned count, usize n) {
    __shared__ unsigned drawn;
    __syncthreads();
    if (threadIdx.x == 0) drawn = atomicAdd(ticket, 1);
    __syncthreads();
    return min((usize)drawn * count, n);
}

#define FOR_TICKETS(first, ticket, count, n) for (usize first; (first = next_items(ticket, count, n)) < (n);)

// Reads and writes that reach the level of cache which all blocks share, each time.
template <typename T> __device__ T load_volatile(const T* at) { return *(const volatile T*)at; }
template <typename T> __device__ void store_volatile(T* at, T value) { *(volatile T*)at = value; }
template <typename T> __device__ Complex<T> load_volatile(const Complex<T>* at) {
    return {load_volatile(&at->re), load_volatile(&at->im)};
}
template <typename T> __device__ void store_volatile(Complex<T>* at, Complex<T> value) {
    store_volatile(&at->re, value.re), store_volatile(&at->im, value.im);
}
