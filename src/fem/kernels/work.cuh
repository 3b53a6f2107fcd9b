// A thread holds a column of an element along z in registers. For the other two axes it takes a line of a work array in
// shared memory instead, so each value crosses that once for each contraction.

#pragma once

// Where an element's threads lie within one warp, and its part of each array stays put, they need not wait for others.
__device__ __forceinline__ void sync_element() {
    if (32 % PLANE == 0 && !GAUSS && !SCHWARZ) __syncwarp(); else __syncthreads();
}

// A thread's places in an array of ARRAY numbers, in three arrangements. Its lines are free of bank conflicts, and
// shape.rs picks the steps that make its other way through each arrangement so too.
struct Work {
    // The thread's `line` has entries that lie one of the steps apart.
    real* line;
    // With lines along x or y, its column, whose entries lie Q apart.
    real *x_column, *y_column;
    // With lines along y and CROSS_STEP, its line along x, whose entries are neighbours.
    real* row;
    // Its column is at (a, b), its line along x at (y, z) = (a, b), and that along y at (x, z) = (a, b).
    int a, b;

    __device__ Work(real* array) : a(threadIdx.x % Q), b(threadIdx.x / Q % Q) {
        real* element = array + threadIdx.x / PLANE * PLANE;
        line = array + threadIdx.x, row = element + Q * b + CROSS_STEP * a;
        x_column = element + b + X_STEP * a, y_column = element + a + Y_STEP * b;
    }
};
