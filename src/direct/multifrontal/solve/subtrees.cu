// The bottom of the tree, for one right-hand side. A warp takes a whole subtree, front after front, with its part of
// the vector in shared memory. subtrees.rs chooses the subtrees, and describes their fields.
#include "front.cuh"
#include "tasks.cuh"

// As in subtrees.rs.
constexpr unsigned MOST_VALUES = 512 / DIVISOR;
// The columns of one load.
constexpr int SPAN = 8 / DIVISOR;

struct alignas(16) Subtree {
    unsigned front, first, rows;
    unsigned short columns;
    unsigned char fronts, below;
};

struct Subtrees {
    const Subtree* subtrees;
    const Front* fronts;
    // Beside `rows`: the place of each among the subtree's columns, which the rows of its root's update follow.
    const unsigned short* places;
    unsigned count;
};

// A front of a subtree. Its panel and its first column count from those of the subtree.
struct alignas(16) SmallFront {
    unsigned panel, rows;
    unsigned short first, width, height, leading;
};

// What a warp keeps in shared memory.
struct Kept {
    scalar values[MOST_VALUES];
    SmallFront fronts[32];
};

constexpr unsigned LINE = 128 / sizeof(stored);

// A subtree's panels, which follow each other. They are fetched into the cache some way ahead of the sweep.
template <bool BACKWARD_SWEEP> struct Panels {
    static constexpr int AHEAD = 64;
    const stored* start;
    // Their length, and how much of it is on its way.
    int len, fetched = 0;

    // Also keeps the fronts, and fetches the places of their rows.
    __device__ Panels(const Solve& in, const Subtrees& all, const Subtree& subtree, Kept& kept) {
        const Front own = all.fronts[subtree.front + min(LANE, subtree.fronts - 1)];
        const usize origin = __shfl_sync(FULL_WARP, own.panel, 0);
        start = (BACKWARD_SWEEP ? in.backward : in.forward) + origin;
        len = __shfl_sync(FULL_WARP, unsigned(own.panel - origin) + own.width * own.leading, 31);
        kept.fronts[LANE] = {unsigned(own.panel - origin), own.rows, (unsigned short)(own.first - subtree.first),
                             (unsigned short)own.width, (unsigned short)own.height, (unsigned short)own.leading};
        const unsigned rows = __shfl_sync(FULL_WARP, own.rows, 0) + 64 * LANE;
        if (rows < subtree.rows + subtree.below) prefetch(all.places + rows);
        fetch(0);
    }

    __device__ const stored* of(const SmallFront& front) {
        fetch(BACKWARD_SWEEP ? len - front.panel : front.panel + front.width * front.leading);
        return start + front.panel;
    }

    __device__ void fetch(int needed) {
        for (; fetched < min(needed + AHEAD, len); fetched += 16 * LINE) {
            const int k = fetched + LANE * LINE;
            if (LANE < 16 && k < len) prefetch(start + (BACKWARD_SWEEP ? len - 1 - k : k));
        }
    }
};

#define SUBTREE_KERNEL extern "C" __global__ void __launch_bounds__(BLOCK, 4)

SUBTREE_KERNEL forward_subtrees(Solve in, Subtrees all) {
    __shared__ Kept shared[WARPS];
    scalar* values = shared[WARP].values;
    FOR_EACH(thread, 32 * usize(all.count)) {
        const Subtree subtree = all.subtrees[thread / 32];
        Panels<false> panels(in, all, subtree, shared[WARP]);
#pragma unroll 4
        for (unsigned k = LANE; k < subtree.columns; k += 32) {
            const unsigned original = __ldg(in.equations.permutation + subtree.first + k);
            values[k] = in.equations.scaled(original, in.b[original]);
        }
        for (unsigned k = LANE; k < subtree.below; k += 32) values[subtree.columns + k] = 0;
        for (unsigned index = 0; index < subtree.fronts; ++index) {
            __syncwarp();
            const SmallFront front = shared[WARP].fronts[index];
            const stored* panel = panels.of(front);
            for (unsigned row = LANE; row - LANE < front.height; row += 32) {
                const bool is_pivot = row < front.width, exists = row < front.height;
                const unsigned place = exists && !is_pivot ? __ldg(all.places + front.rows + row - front.width) : 0;
                const unsigned end = min(front.width, row - LANE + 32), reach = exists ? min(end, in.reach(row)) : 0;
                scalar sum = 0;
#pragma unroll 1
                for (unsigned c = 0; c < end; c += SPAN) {
                    stored a[SPAN];
                    const stored* entries = panel + c * front.leading + row;
                    UNROLL for (int j = 0; j < SPAN; ++j) {
                        a[j] = c + j < reach ? __ldcs(entries + j * front.leading) : 0;
                    }
                    UNROLL for (int j = 0; j < SPAN; ++j) {
                        if (c + j < reach) add_product(sum, a[j], values[front.first + c + j]);
                    }
                }
                if (is_pivot) in.work[subtree.first + front.first + row] = sum;
                if (exists && !is_pivot) values[place] += sum;
            }
        }
        __syncwarp();
        scalar* update = in.work + 2 * usize(in.order) + subtree.rows;
        for (unsigned k = LANE; k < subtree.below; k += 32) update[k] = values[subtree.columns + k];
        __syncwarp();
    }
}

SUBTREE_KERNEL backward_subtrees(Solve in, Subtrees all) {
    __shared__ Kept shared[WARPS];
    scalar* values = shared[WARP].values;
    FOR_EACH(thread, 32 * usize(all.count)) {
        const Subtree subtree = all.subtrees[thread / 32];
        Panels<true> panels(in, all, subtree, shared[WARP]);
#pragma unroll 4
        for (unsigned k = LANE; k < subtree.columns; k += 32) {
            const scalar value = conjugate_if(in.hermitian, in.work[subtree.first + k]);
            values[k] = in.signs && __ldg(in.signs + subtree.first + k) < 0 ? -value : value;
        }
#pragma unroll 4
        for (unsigned k = LANE; k < subtree.below; k += 32) {
            values[subtree.columns + k] = in.work[in.order + __ldg(in.rows + subtree.rows + k)];
        }
        for (int index = subtree.fronts - 1; index >= 0; --index) {
            __syncwarp();
            const SmallFront front = shared[WARP].fronts[index];
            const stored* panel = panels.of(front);
            scalar solved = 0;
#pragma unroll 1
            for (unsigned c = 0; c < front.width; c += SPAN) {
                scalar sums[SPAN] = {};
                const unsigned tile = c / 32 * 32;
#pragma unroll 1
                for (unsigned row = tile + LANE; row < front.height; row += 32) {
                    const unsigned reach = min(front.width, in.reach(row));
                    const unsigned below = row >= front.width ? __ldg(all.places + front.rows + row - front.width) : 0;
                    const stored* entries = panel + c * front.leading + row;
                    stored a[SPAN];
                    UNROLL for (int j = 0; j < SPAN; ++j) {
                        a[j] = c + j < reach ? __ldcs(entries + j * front.leading) : 0;
                    }
                    const scalar value = values[row < front.width ? front.first + row : below];
                    UNROLL for (int j = 0; j < SPAN; ++j) add_product(sums[j], a[j], value);
                }
                __syncwarp();
                const scalar sum = sum_each_over_lanes(sums);
                if (LANE / SPAN == c % 32 / SPAN) solved = sum;
                // The columns of a tile overwrite its rows only when all are done.
                if (c + SPAN >= min(front.width, tile + 32) && tile + LANE < front.width) {
                    values[front.first + tile + LANE] = solved;
                }
            }
        }
        __syncwarp();
#pragma unroll 4
        for (unsigned k = LANE; k < subtree.columns; k += 32) {
            const unsigned original = __ldg(in.unknowns.permutation + subtree.first + k);
            in.x[original] = in.unknowns.scaled(original, values[k]);
        }
        __syncwarp();
    }
}
