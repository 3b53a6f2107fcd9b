// One launch of a factorisation. schedule/mod.rs makes its tasks, and describes their fields.
//
// Each tile is assembled, reduced and finished in registers, and stored once (a left-looking factorisation). The panel
// [L11; L21] gets a copy of L11ᵀ above its diagonal, from which the inversion solves P L11 = [I; -L21] in place.
//
// A `Kind` has the constants SIDES and FULL_TILES and a warp's `Scratch` in shared memory. It says what becomes of a
// reduced tile of the panel: `factor_diagonal`, `solve` below the diagonal, `mirror`, and `invert`.
#pragma once
#include "assembly.cuh"
#include "block_product.cuh"

enum Span { WHOLE_FRONT, ONE_TILE, BLOCK_OF_TILES };

struct Task {
    unsigned front;
    unsigned short row, column, span;
    unsigned char side, inverts;

    // Goes to the next tile of a whole front: down each column, and then back along each row. False after the last.
    template <int SIDES> __device__ bool advance(const Front& own) {
        if (side > 0) return side = 0, true;
        side = SIDES - 1;
        if (inverts && column > 0) return --column, true;
        if (inverts) return column = min(++row, own.panel_tiles() - 1), row < own.tiles();
        if (++row == own.tiles()) row = ++column;
        if (row == own.tiles()) row = column = 0, inverts = true;
        return true;
    }
};

struct Launch {
    const Task* tasks;
    // Where each bundle starts in `tasks`, and the end.
    const unsigned* bundles;
    // How many bundles have been taken.
    unsigned* tickets;
    unsigned count;
};

// Lets a kind of front wait for a diagonal tile, and announce a finished one.
struct Step {
    const Side& side;
    unsigned i, j;
    // Whether one warp has the whole front, and so needs no counters.
    bool is_alone;

    __device__ void wait_for_diagonal(unsigned side_index) const {
        Watch watch{LANE == 0 ? Side{side.in, side.front, side_index}.progress(j) : nullptr};
        if (!is_alone) watch.wait_for(j + 1, false);
    }
};

template <typename Kind>
__device__ void make_tile(const Fronts& in, const Kind& kind, const Front& front, const Task& task) {
    __shared__ union {
        Slab slabs[AHEAD + 1];
        typename Kind::Scratch scratch[WARPS];
    } memory;
    const bool together = task.span == BLOCK_OF_TILES, inverts = task.inverts;
    const unsigned i = task.row + (together ? WARP % 4 : 0), j = task.column + (together ? WARP / 4 : 0);
    const unsigned own = Kind::SIDES == 2 ? task.side : 0, panel_tiles = front.panel_tiles();
    const bool is_active = j <= i && i < front.part_end(task.row) && j < front.part_end(task.column);
    const Side side{in, front, own, Kind::SIDES - 1 - own};
    Tile tile(front, i, j);
    if (is_active && j < panel_tiles && (!inverts || i >= panel_tiles)) tile.load(side);
    if (inverts) tile.for_all([](scalar& sum, int, int, int) { sum = -sum; });
    if (is_active && !inverts) add_children(tile, side);

    const Product product{side, inverts, inverts ? nullptr : kind.signs(front)};
    const auto steps_before = [&](unsigned first, unsigned count) {
        return inverts ? panel_tiles - min(first + count, panel_tiles) : min(first, panel_tiles);
    };
    const unsigned shared = together ? steps_before(task.column, 2) : 0;
    if (shared > 0) {
        subtract_steps_together<Kind::FULL_TILES>(tile, is_active, product, task.row, task.column, shared, memory.slabs);
    }
    if (!is_active) return;
    const Step step{side, i, j, task.span == WHOLE_FRONT};
    Watch watch = product.watch(i, 1, j, 1);
#pragma unroll 1
    for (unsigned next = max(shared, product.first_step(i)); next < steps_before(j, 1); ++next) {
        if (!step.is_alone) watch.wait_for(next + 1, inverts);
        subtract_step<Kind::FULL_TILES>(tile, product, next);
    }
    if (j >= panel_tiles) return tile.store_update(side);

    if (together && tile.columns < 32) {
        tile.for_all([&](scalar& sum, int, int j, int e) { sum = Tile::own_column(j, e) < tile.columns ? sum : 0; });
    }
    if (inverts) {
        kind.invert(tile, side, memory.scratch[WARP]);
    } else if (i == j) {
        kind.factor_diagonal(tile, step, memory.scratch[WARP]);
    } else {
        step.wait_for_diagonal(0);
        kind.solve(tile, side, memory.scratch[WARP]);
    }
    if (!step.is_alone) publish(side.progress(i), inverts ? (panel_tiles - j) << INVERSION_SHIFT : j + 1);
    // Only the inversion reads this, so nothing need wait for it.
    if (!inverts && i < panel_tiles) kind.mirror(tile, side);
}

// Blocks take bundles in order, by drawing tickets. A task waits only for those of earlier bundles, of its own, or,
// with two sides, of the next one. So two running blocks suffice to rule out a deadlock.
template <typename Kind> __device__ void run_stage(const Fronts& in, const Launch& launch, const Kind& kind) {
    __shared__ unsigned ticket;
    // These two would take registers from the sums.
    __shared__ Front fronts[WARPS];
    __shared__ Task tasks[WARPS];
    while (true) {
        __syncthreads();
        if (threadIdx.x == 0) ticket = atomicAdd(launch.tickets, 1);
        __syncthreads();
        if (ticket >= launch.count) return;
        const unsigned first = launch.bundles[ticket], len = launch.bundles[ticket + 1] - first;
        Task task = launch.tasks[first + min(WARP, len - 1)];
        if (WARP >= len && task.span != BLOCK_OF_TILES) continue;
        if (LANE < sizeof(Front) / 4) {
            ((unsigned*)(fronts + WARP))[LANE] = ((const unsigned*)(in.fronts + task.front))[LANE];
        }
        do {
            __syncwarp();
            if (LANE == 0) tasks[WARP] = task;
            __syncwarp();
            make_tile(in, kind, fronts[WARP], tasks[WARP]);
            task = tasks[WARP];
        } while (task.span == WHOLE_FRONT && task.advance<Kind::SIDES>(fronts[WARP]));
    }
}

// Two blocks share a multiprocessor, so that one multiplies while the other assembles or waits. A complex tile
// takes the registers of both.
#define STAGE_KERNEL extern "C" __global__ void __launch_bounds__(BLOCK, COMPLEX ? 1 : 2)
