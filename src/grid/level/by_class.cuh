// Weights from the table: the same for all points if UNIFORM, and else those of each point's class.
// They are MIRRORED if no reflection of an axis changes them.

#pragma once
#include "column.cuh"

struct Weights {
    const Table& table;
    int last_x, last_row, last_z;

    // Lanes of different classes would read a kernel's parameters one after another.
    static __device__ const Table& share_out(const Table& given) {
        __shared__ __align__(16) Table table;
        for (int i = threadIdx.x; i < sizeof(Table) / sizeof(inner); i += BLOCK) {
            ((inner*)&table)[i] = ((const inner*)&given)[i];
        }
        __syncthreads();
        return table;
    }

    __device__ Weights(const Table& table, const Column& column, const inner*, int)
        : table(UNIFORM ? table : share_out(table)), last_x(column.x + 1 == column.size.len[0]),
          last_row(column.size.len[1] - 1 - column.y), last_z(column.size.len[2] - 1) {}

    __device__ int kind(int row, int z) const {
        return UNIFORM ? 0 : last_x + 2 * (row == last_row) + 4 * (z == last_z);
    }
    __device__ void advance() {}
    __device__ void fetch(int) {}
    template <int LAG> __device__ inner length(int step, int row, int z) const {
        return table.length[step][kind(row, z - LAG)];
    }
};

// Each plane that arrives adds to three of the product.
template <int LAG> struct Product {
    typedef Plane Shared;
    inner open[ROWS] = {}, next[ROWS] = {};

    __device__ void publish(const Weights&, Plane& plane, int, const inner (&own)[ROWS]) { plane.publish(own); }

    __device__ void finish(inner (&done)[ROWS], const Weights& a, Plane& plane, int z, const inner (&own)[ROWS]) {
        inner near[ROWS + 2][3];
        UNROLL for (int j = 0; j < ROWS + 2; ++j) {
            UNROLL for (int i = 0; i < 3; ++i) {
                near[j][i] = i == 1 && j > 0 && j <= ROWS ? own[j - 1] : plane.at(i - 1, j - 1);
            }
        }
        // The weights are those of row `like`.
        auto add = [&](int row, int like) {
            auto weigh = [&](inner sum, int z, int first) {
                const inner* weight = a.table.weight[a.kind(like, z)] + first;
                auto value = [&](int k) { return near[row + k / 3][k % 3]; };
                auto line = [&](int k) { return k % 3 ? value(k) : value(k) + value(k + 2); };
                UNROLL for (int k = 0; k < 9; ++k) {
                    if (!(HELD >> (first + k) & 1) || (MIRRORED && (k % 3 == 2 || k > 5))) continue;
                    sum += weight[k] * (!MIRRORED ? value(k) : k < 3 ? line(k) + line(k + 6) : line(k));
                }
                return sum;
            };
            const inner above = weigh(0, z - LAG + 2, 0);
            done[row] = MIRRORED ? open[row] + above : weigh(open[row], z - LAG, 18);
            open[row] = weigh(next[row], z - LAG + 1, 9);
            next[row] = above;
        };
        if (UNIFORM || a.last_row >= ROWS || a.last_row < 0) {
            FOR_ROWS(row) add(row, 0);
        } else {
            FOR_ROWS(row) add(row, row);
        }
    }
};
