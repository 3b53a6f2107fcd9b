// The stiffness of an element of degree 7 in f64, with the derivatives along x and y on the tensor cores.
//
// A warp takes an element. A plane of it is an 8 x 8 accumulator with a row for each y, so a thread has two
// neighbouring columns. Those also serve as the left operand of a product, which then sums along x. Only the sums along
// y need the plane as the right operand, which it becomes by passing through shared memory.

#pragma once
#include "geometry.cuh"
#include "line.cuh"

// Adds left x right to an 8 x 8 matrix, over four terms.
__device__ __forceinline__ void multiply_add(double& first, double& second, double left, double right) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(first), "+d"(second) : "d"(left), "d"(right));
}

// Multiplies the planes k and k + 1 of `planes` from the right, and adds that to those from `to` on of `sums`.
template <int LEN>
__device__ __forceinline__ void along_x(double (&sums)[2][LEN], int to, const double (&planes)[2][Q], int k,
                                        const double (&right)[2]) {
    UNROLL for (int half = 0; half < 2; ++half) {
        asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+d"(sums[0][to]), "+d"(sums[1][to]), "+d"(sums[0][to + 1]), "+d"(sums[1][to + 1])
            : "d"(planes[half][k]), "d"(planes[half][k + 1]), "d"(right[half]));
    }
}

struct Local {
    // In shared memory each pair of rows starts 20 further, so that neither way through a plane has bank conflicts.
    static constexpr int TILE = 80;
    // The thread's first column is at (a, b).
    int a, b;
    // Its two entries of a plane, and those of the transpose.
    Pair* own;
    const double* turned;
    // Its entries of the matrix that differentiates, and of the transpose.
    double forward[2], back[2];

    __device__ Local(double* tiles, const Weights& weights) : a(threadIdx.x % 4 * 2), b(threadIdx.x % 32 / 4) {
        tiles += threadIdx.x / 32 * Q * TILE;
        own = (Pair*)(tiles + b / 2 * 20 + b % 2 * 8 + a), turned = tiles + a / 2 * 20 + b;
        // The table ends with that matrix unfolded.
        const double* matrix = weights.table + sizeof(Basis) / sizeof(double);
        UNROLL for (int half = 0; half < 2; ++half) {
            forward[half] = __ldg(matrix + b * Q + a + half), back[half] = __ldg(matrix + (a + half) * Q + b);
        }
    }

    // Multiplies plane k of shared memory from the left.
    __device__ void along_y(double& first, double& second, const double (&left)[2], int k) const {
        UNROLL for (int i = 0; i < 2; ++i) multiply_add(first, second, left[i], turned[k * TILE + 8 * i]);
    }

    __device__ void apply(double (&u)[2][Q], unsigned element, const Weights& weights, const Basis& basis) const {
        double z[2][Q];
        __syncwarp();
        UNROLL for (int k = 0; k < Q; ++k) own[k * TILE / 2] = {u[0][k], u[1][k]};
        UNROLL for (int c = 0; c < 2; ++c) contract<Q, Q, false, -1>(basis.derivatives, u[c], 1, z[c], 1);
        __syncwarp();
        const TrilinearColumn columns[] = {{weights, element, a + Q * b}, {weights, element, a + 1 + Q * b}};
        UNROLL for (int first = 0; first < Q; first += 2) {
            double x[2][2] = {}, y[2][2] = {};
            along_x(x, 0, u, first, forward);
            UNROLL for (int j = 0; j < 2; ++j) along_y(y[0][j], y[1][j], forward, first + j);
            __syncwarp();
            UNROLL for (int j = 0, k = first; j < 2; ++j, ++k) {
                UNROLL for (int c = 0; c < 2; ++c) {
                    const Triple flux = columns[c].flux(k, {x[c][j], y[c][j], z[c][k]}, basis);
                    u[c][k] = flux.x, y[c][j] = flux.y, z[c][k] = flux.z;
                }
                own[k * TILE / 2] = {y[0][j], y[1][j]};
            }
        }
        UNROLL for (int c = 0; c < 2; ++c) contract<Q, Q, true, -1>(basis.derivatives, z[c], 1, z[c], 1);
        __syncwarp();
        UNROLL for (int k = 0; k < Q; k += 2) along_x(z, k, u, k, back);
        UNROLL for (int k = 0; k < Q; ++k) {
            along_y(z[0][k], z[1][k], back, k);
            u[0][k] = z[0][k], u[1][k] = z[1][k];
        }
    }
};
