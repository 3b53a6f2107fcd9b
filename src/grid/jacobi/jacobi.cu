// cuda.rs defines SWEEPS, WARPS and ROWS.

#include "stored.cuh"
#include "tiling.cuh"

struct Block {
    struct { int first, end; } axes[3];

    __device__ bool has(int axis, int at) const { return at >= axes[axis].first && at < axes[axis].end; }
};

// The correctly rounded quotient of normal numbers, in three operations (Markstein, 1990).
__device__ real sixth(real sum) {
    constexpr real RECIPROCAL = (real)1 / 6;
    const real guess = sum * RECIPROCAL;
    return fma(fma((real)-6, guess, sum), RECIPROCAL, guess);
}

__device__ bool is_inner(int at, int len) { return at > 0 && at < len - 1; }

KERNEL sweep(Size size, Block block, real value, const real* __restrict__ stored, real* __restrict__ to,
             const real* __restrict__ u) {
    const int line = size.len[0], area = line * size.len[1];
    FOR_EACH(i, size.points()) {
        const Point point(size, i);
        bool inner = true, heated = true;
        UNROLL for (int axis = 0; axis < 3; ++axis) {
            inner &= is_inner(point.at[axis], size.len[axis]);
            heated &= block.has(axis, point.at[axis]);
        }
        const real heat = stored ? stored[i] : heated ? value : 0;
        const real* at = u + i;
        to[i] = inner ? sixth(at[-1] + at[1] + at[-line] + at[line] + at[-area] + at[area] + heat) : *at;
    }
}

struct __align__(2 * sizeof(real)) Two { real west, east; };

// SWEEPS sweeps in one pass. A block marches through a tile, and each sweep follows the one before by a plane.
// A thread keeps two planes of 2 x ROWS points for each sweep in registers. Neighbours in x come by
// shuffles, and those in y from shared memory, where each warp leaves its first and last row.
extern "C" __global__ void __launch_bounds__(32 * WARPS)
sweep_many(Tiling tiling, Block block, real value, real* __restrict__ to, const real* __restrict__ u) {
    extern __shared__ Two shared[];
    auto& edges = *reinterpret_cast<Two(*)[2][SWEEPS][WARPS][2][32]>(shared);
    const int lane = threadIdx.x % 32, warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
    const Size size{tiling.len[0], tiling.len[1], tiling.len[2]};
    const Tile tile(tiling, blockIdx.x, 64, WARPS * ROWS, 2 * SWEEPS, SWEEPS);
    const int x = tile.x.origin + 2 * lane, y = tile.y.origin + warp * ROWS;
    // A view can start at any entry.
    const bool aligned = size.len[0] % 2 == 0 && ((usize)u | (usize)to) % sizeof(Two) == 0;
    const bool inner_west = is_inner(x, size.len[0]), inner_east = is_inner(x + 1, size.len[0]);
    const Two heat{block.has(0, x) ? value : 0, block.has(0, x + 1) ? value : 0};
    const bool rows_inner = y > 0 && y + ROWS < size.len[1];
    const bool rows_heated = block.has(1, y) && block.has(1, y + ROWS - 1);
    const bool rows_cold = y + ROWS <= block.axes[1].first || y >= block.axes[1].end;

    // Points outside the box only ever feed others outside, or fixed ones.
    auto load = [&](Two (&plane)[ROWS], int z) {
        FOR_ROWS(row) {
            if (x >= size.len[0] || y + row >= size.len[1] || z >= size.len[2]) continue;
            const real* from = u + size.index(x, y + row, z);
            plane[row] = aligned ? *(const Two*)from : Two{from[0], from[x + 1 < size.len[0]]};
        }
    };
    Two below[SWEEPS][ROWS] = {}, level[SWEEPS][ROWS] = {}, coming[ROWS] = {};
    load(coming, tile.z.origin);

    _Pragma("unroll 3") for (int z = tile.z.origin; z < tile.z.end + SWEEPS; ++z) {
        Two above[ROWS];
        FOR_ROWS(row) above[row] = coming[row];
        load(coming, z + 1);
        // Most warps are far from the walls in y and z, and heated alike in all their rows and planes.
        const bool heated = rows_heated && block.has(2, z - 1) && block.has(2, z - SWEEPS);
        const bool cold = rows_cold || z - 1 < block.axes[2].first || z - SWEEPS >= block.axes[2].end;
        const bool plain = rows_inner && z > SWEEPS && z < size.len[2] && (heated || cold);
        auto sweep_all = [&](bool plain) {
            const Two same_heat = heated ? heat : Two{};
            UNROLL for (int sweep = 0; sweep < SWEEPS; ++sweep) {
                const int plane = z - 1 - sweep;
                const Two first = edges[z & 1][sweep][max(warp - 1, 0)][1][lane];
                const Two last = edges[z & 1][sweep][min(warp + 1, WARPS - 1)][0][lane];
                edges[~z & 1][sweep][warp][0][lane] = above[0];
                edges[~z & 1][sweep][warp][1][lane] = above[ROWS - 1];
                Two result[ROWS];
                FOR_ROWS(row) {
                    const Two own = level[sweep][row], under = below[sweep][row], over = above[row];
                    const Two south = row > 0 ? level[sweep][row - 1] : first;
                    const Two north = row + 1 < ROWS ? level[sweep][row + 1] : last;
                    const Two source = plain ? same_heat : block.has(1, y + row) & block.has(2, plane) ? heat : Two{};
                    const real west = __shfl_up_sync(~0u, own.east, 1), east = __shfl_down_sync(~0u, own.west, 1);
                    const Two sum{west + own.east + south.west + north.west + under.west + over.west + source.west,
                                   own.west + east + south.east + north.east + under.east + over.east + source.east};
                    const Two next{sixth(sum.west), sixth(sum.east)};
                    const bool inner = plain || is_inner(y + row, size.len[1]) & is_inner(plane, size.len[2]);
                    result[row].west = inner & inner_west ? next.west : own.west;
                    result[row].east = inner & inner_east ? next.east : own.east;
                }
                FOR_ROWS(row) {
                    below[sweep][row] = level[sweep][row], level[sweep][row] = above[row], above[row] = result[row];
                }
            }
        };
        if (plain) sweep_all(true);
        else sweep_all(false);
        FOR_ROWS(row) {
            if (!tile.z.owns(z - SWEEPS) || !tile.y.owns(y + row)) continue;
            real* at = to + size.index(x, y + row, z - SWEEPS);
            if (aligned && SWEEPS % 2 == 0) {
                if (tile.x.owns(x)) *(Two*)at = above[row];
            } else {
                if (tile.x.owns(x)) at[0] = above[row].west;
                if (tile.x.owns(x + 1)) at[1] = above[row].east;
            }
        }
        __syncthreads();
    }
}
