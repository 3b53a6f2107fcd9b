// Runs both sweeps of a solve in one launch. tasks.rs makes the tasks, and describes their fields.
#pragma once
#include "numbering.cuh"
#include "warp.cuh"

// Numbers of 16 bytes take twice the registers and the shared memory, so the kernels hold half as many.
constexpr int DIVISOR = sizeof(scalar) > 8 ? 2 : 1;

enum Step { IDLE, GATHER, GATHER_FORWARD, FORWARD, BACKWARD };

struct alignas(16) Task {
    usize panel;
    unsigned leading, first, rows, output, begin, end, wait, arrivals, signal;
    unsigned short width;
    unsigned char outputs, role;

    __device__ Step step() const { return Step(role % 16); }
    // In the first warp of a team that shares outputs, the size of the team. 0 in the others.
    __device__ unsigned team() const { return role / 16; }
};

struct Solve {
    const Task* tasks;
    // The number of tickets drawn in all solves, followed by the 32-bit counters.
    usize* state;
    // The panels of each sweep, which are the same for a symmetric factor.
    const stored *forward, *backward;
    // For LDLᵀ, the pivots, whose signs come between the sweeps. Else null.
    const double* signs;
    // As in the assembly tree.
    const unsigned *rows, *source_offsets, *sources;
    // For `b`, and for `x`.
    Numbering equations, unknowns;
    // These two may be one array.
    const scalar* b;
    scalar* x;
    // Three parts: the result of the forward sweep, by pivots; the gathered right-hand side and later the solution,
    // by pivots; and the updates, by their places in `rows`.
    scalar* work;
    unsigned bundles, order, rhs_count;
    // 31 where the panels' diagonal tiles are full, and 0 where they are triangles.
    unsigned tile_mask;
    // A Hermitian factor P solves by x = Pᴴ S P b. That is conj(Pᵀ S conj(P b)), so the sweeps need no conjugates.
    bool hermitian;

    // The number of a panel's columns that this row can have entries in.
    __device__ unsigned reach(unsigned row) const { return (row | tile_mask) + 1; }

    // Whether this output of a task lies between the sweeps.
    __device__ static bool is_halfway(const Task& task, unsigned row) {
        return (task.step() == FORWARD || task.step() == GATHER_FORWARD) && row < task.width;
    }

    // Whether it changes its sign there, and whether it is conjugated.
    __device__ bool negates(const Task& task, unsigned row) const {
        return signs && is_halfway(task, row) && __ldg(signs + task.first + row) < 0;
    }
    __device__ bool conjugates(const Task& task, unsigned row) const { return hermitian && is_halfway(task, row); }

    // Where the entries of `sources` for a row of the task's front start and end.
    __device__ const unsigned* source_range(const Task& task, unsigned row) const {
        return source_offsets + task.first + task.rows + row;
    }

    // Where in `work` an input is that has been gathered already.
    __device__ unsigned input(const Task& task, unsigned i) const {
        if (task.step() != BACKWARD) return order + task.first + i;
        return i < task.width ? task.first + i : order + __ldg(rows + task.rows + i - task.width);
    }

    __device__ unsigned output(const Task& task, unsigned i) const {
        if (task.step() == GATHER || task.step() == BACKWARD) return order + task.first + i;
        return i < task.width ? task.first + i : 2 * order + task.rows + i - task.width;
    }
};

// Blocks take bundles (one task for each warp) in order, by drawing tickets from an atomic counter. A task waits only
// for earlier bundles, which running blocks have taken, so there is no deadlock however few blocks fit on the device.
// The counters only ever rise, and need no reset between solves.
//
// A `Worker`'s constructor loads what does not depend on other tasks. After the wait comes its `multiply`, and then
// `write` in the first warp of each team.
template <typename Worker> __device__ void run_tasks(const Solve& in) {
    __shared__ unsigned ticket, solves;
    __shared__ typename Worker::Sums sums[WARPS];
    unsigned* counters = (unsigned*)(in.state + 1);
    // Each block stops at its first ticket past the last bundle. So every solve draws the same number of tickets,
    // and a block can tell from its first one how many solves came before.
    const usize tickets = in.bundles + gridDim.x;
    if (threadIdx.x == BLOCK - 1) {
        const usize drawn = atomicAdd(in.state, 1);
        solves = drawn / tickets;
        ticket = drawn % tickets;
    }
    __syncthreads();
    if (ticket >= in.bundles) return;
    // Each lane moves one word of the task. In shared memory it takes no registers from the panel's entries.
    __shared__ Task tasks[WARPS];
    const unsigned word = min(LANE, unsigned(sizeof(Task) / 4 - 1));
    const auto fetch = [&](unsigned bundle) { return ((const unsigned*)(in.tasks + usize(bundle) * WARPS + WARP))[word]; };
    for (unsigned next = fetch(ticket);;) {
        __syncwarp();
        if (LANE == word) ((unsigned*)(tasks + WARP))[word] = next;
        __syncwarp();
        const Task& task = tasks[WARP];
        Worker worker(in, task);
        if (task.team() && task.arrivals && LANE == 0) {
            const unsigned expected = (solves + 1) * task.arrivals;
            unsigned seen;
            do {
                asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counters + task.wait) : "memory");
            } while (seen != expected);
        }
        __syncthreads();
        // The next ticket comes while the block multiplies, and the next task while it writes.
        const unsigned drawn = threadIdx.x == BLOCK - 1 ? atomicAdd(in.state, 1) : 0;
        worker.multiply(in, task, sums[WARP]);
        if (threadIdx.x == BLOCK - 1) ticket = drawn - solves * unsigned(tickets);
        __syncthreads();
        const bool goes_on = ticket < in.bundles;
        if (goes_on) next = fetch(ticket);
        if (task.team()) {
            worker.write(in, task, sums + WARP);
            __syncwarp();
            if (LANE == 0) {
                asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counters + task.signal) : "memory");
            }
        }
        if (!goes_on) return;
    }
}
