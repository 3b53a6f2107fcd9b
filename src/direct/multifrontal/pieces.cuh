// Products of dense matrices of many sizes in one launch. A warp takes 32 x 32 entries or, TOGETHER, a block 128 x 64.
#pragma once

// These kernels take only factors in the precision of the vectors.
typedef scalar stored;
#include "front.cuh"

// The first row and column of a piece of a matrix, which the kernel knows by its owner and its side.
struct Piece {
    unsigned owner, side, row, column;
};

struct Pieces {
    const Piece* all;
    usize count;

    template <bool TOGETHER, typename Make> __device__ void for_each(Make make) const {
        const usize each = TOGETHER ? 1 : WARPS;
        for (usize k = blockIdx.x * each + (TOGETHER ? 0 : WARP); k < count; k += gridDim.x * each) make(Piece(all[k]));
    }
};

// The terms that a block has in shared memory at a time.
constexpr unsigned SLAB = sizeof(scalar) > 8 ? 8 : 16;

// A slab of one factor with so many LINES, on its way through the registers. Neighbouring threads load entries that are
// neighbours in memory: the terms of a line if they are ADJACENT, and else the lines of a term.
template <unsigned LINES, bool ADJACENT> struct Slab {
    static constexpr unsigned EACH = LINES * SLAB / BLOCK, ROOM = LINES * (SLAB + 4);
    scalar own[EACH];

    __device__ static unsigned line(int e) {
        return ADJACENT ? threadIdx.x / SLAB + BLOCK / SLAB * e : threadIdx.x % LINES;
    }

    __device__ static unsigned term(int e) {
        return ADJACENT ? threadIdx.x % SLAB : threadIdx.x / LINES + BLOCK / LINES * e;
    }

    // The padding spreads a warp's reads over the banks.
    __device__ static unsigned place(unsigned line, unsigned k) {
        return ADJACENT ? line * (SLAB + 4) + k : k * (LINES + 4) + line;
    }

    template <typename At> __device__ void load(At at, unsigned first, unsigned k, unsigned end) {
        UNROLL for (int e = 0; e < EACH; ++e) own[e] = k + term(e) < end ? at(first + line(e), k + term(e)) : scalar(0);
    }

    __device__ void store(scalar* shared) const {
        UNROLL for (int e = 0; e < EACH; ++e) shared[place(line(e), term(e))] = own[e];
    }
};

__device__ scalar* slabs() {
    __shared__ scalar both[Slab<128, true>::ROOM + Slab<64, true>::ROOM];
    return both;
}

template <bool TOGETHER> struct Sums {
    static constexpr unsigned ROWS = TOGETHER ? 128 : 32;
    const Piece& piece;
    // In the layout of a Tile.
    scalar sums[4][4][2] = {};

    // This warp's first row and column in the piece.
    __device__ static unsigned top() { return TOGETHER ? WARP % 4 * 32 : 0; }
    __device__ static unsigned side() { return TOGETHER ? WARP / 4 * 32 : 0; }

    __device__ void multiply(const scalar (&left)[4], const scalar (&right)[4]) {
        const Strip strip(left);
        UNROLL for (int j = 0; j < 4; ++j) strip.multiply_add(sums[j], right[j]);
    }

    // Adds left(r, k) right(c, k) for these k to each entry (r, c). Both give zero past their last line. The flags are
    // those of a Slab.
    template <bool LEFT_ADJACENT, bool RIGHT_ADJACENT, typename Left, typename Right>
    __device__ void add(unsigned begin, unsigned end, Left left, Right right) {
        if constexpr (TOGETHER) {
            Slab<128, LEFT_ADJACENT> a;
            Slab<64, RIGHT_ADJACENT> b;
            scalar *shared_a = slabs(), *shared_b = shared_a + a.ROOM;
            a.load(left, piece.row, begin, end), b.load(right, piece.column, begin, end);
#pragma unroll 1
            for (unsigned k = begin; k < end; k += SLAB) {
                __syncthreads();
                a.store(shared_a), b.store(shared_b);
                __syncthreads();
                a.load(left, piece.row, k + SLAB, end), b.load(right, piece.column, k + SLAB, end);
                UNROLL for (int first = 0; first < SLAB; first += 4) {
                    scalar own[2][4];
                    UNROLL for (int i = 0; i < 4; ++i) {
                        own[0][i] = shared_a[a.place(top() + 8 * i + LANE / 4, first + LANE % 4)];
                        own[1][i] = shared_b[b.place(side() + 8 * i + LANE / 4, first + LANE % 4)];
                    }
                    multiply(own[0], own[1]);
                }
            }
        } else {
#pragma unroll 1
            for (unsigned first = begin; first < end; first += 8) {
                scalar own[2][2][4];
                UNROLL for (int e = 0; e < 8; ++e) {
                    const unsigned k = first + e / 4 * 4 + LANE % 4, line = e % 4 * 8 + LANE / 4;
                    own[e / 4][0][e % 4] = k < end ? left(piece.row + line, k) : scalar(0);
                    own[e / 4][1][e % 4] = k < end ? right(piece.column + line, k) : scalar(0);
                }
                multiply(own[0][0], own[0][1]), multiply(own[1][0], own[1][1]);
            }
        }
    }

    // Calls `visit(r, c, sum)` for this lane's entries of a matrix with so many rows and columns.
    template <typename Visit> __device__ void for_each(unsigned rows, unsigned columns, Visit visit) const {
        UNROLL for (int k = 0; k < 32; ++k) {
            const unsigned r = piece.row + top() + k % 4 * 8 + LANE / 4;
            const unsigned c = piece.column + side() + k / 8 * 8 + LANE % 4 * 2 + k / 4 % 2;
            if (r < rows && c < columns) visit(r, c, sums[k / 8][k % 4][k / 4 % 2]);
        }
    }
};

// The inverted panels of a factor.
struct Panels {
    const Front* fronts;
    const scalar* factor;
    // For LDLᵀ, the pivots. Else null.
    const double* signs;
    // As in the layout.
    usize backward_offset;
    unsigned tile_mask;
    bool hermitian;

    // Whether row r of L11⁻¹ can have an entry in column k.
    __device__ bool is_stored(unsigned r, unsigned k) const { return k <= (r | tile_mask); }

    __device__ scalar times_sign(unsigned pivot, scalar value) const {
        return signs && signs[pivot] < 0 ? -value : value;
    }
};

#define PRODUCT_KERNEL extern "C" __global__ void __launch_bounds__(BLOCK, COMPLEX ? 1 : 2)
