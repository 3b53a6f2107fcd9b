// A block holds WIDTH x HEIGHT points of a plane, and each thread ROWS of them, above each other in y.
//
// Each form of the weights has two types. `Weights` moves up by `advance`, starts its loads for plane z by
// `fetch`, and gives the step `length` LAG planes below z. `Product` multiplies a field whose planes arrive in
// order: after the plane above z - LAG has gone to `publish`, `finish` gives the product in z - LAG.

#pragma once
#include "axis.cuh"
#include "stored.cuh"

constexpr int WIDTH = 32, STRIPS = BLOCK / WIDTH, HEIGHT = STRIPS * ROWS;

struct Table {
    // Padded to whole 16-byte loads.
    inner weight[8][28];
    inner length[2][8];
    Ends<inner> ends[3];
};

// A thread's points in the box.
struct Column {
    Size size;
    int x, y;

    __device__ bool has(int row, int z) const {
        return x < size.len[0] && y + row < size.len[1] && (unsigned)z < (unsigned)size.len[2];
    }
    __device__ int index(int row, int z) const { return size.index(x, y + row, z); }

    template <typename T>
    __device__ void load(T (&values)[ROWS], const T* __restrict__ from, int z, T outside = 0) const {
        FOR_ROWS(row) values[row] = has(row, z) ? __ldg(from + index(row, z)) : outside;
    }
};

__device__ int lane() { return threadIdx.x % WIDTH; }
__device__ int strip() { return threadIdx.x / WIDTH; }

// A plane of the tile in shared memory, in a ring of zeros.
struct Plane {
    inner values[HEIGHT + 2][WIDTH + 2];

    // Relative to the thread's first point.
    __device__ inner& at(int dx, int dy) { return values[strip() * ROWS + dy + 1][lane() + dx + 1]; }

    __device__ void publish(const inner (&own)[ROWS]) {
        FOR_ROWS(row) at(0, row) = own[row];
        __syncthreads();
    }
};
