// Up to 16 right-hand sides for one read of the factor. They lie side by side in `work`, and two
// passes of their own move them there and back, in whole cache lines on both ends.
#include "tasks.cuh"

// Calls `move` with a pair in `work`, its row, and its first right-hand side.
template <typename Move> __device__ void for_each_pair(const Solve& in, const Numbering& numbering, Move move) {
    FOR_EACH(thread, 8 * usize(in.order)) {
        const unsigned row = thread / 8, rhs = thread % 8 * 2;
        if (rhs >= in.rhs_count) continue;
        move(*(Pair*)(in.work + 16 * usize(in.order + numbering.inverse_permutation[row]) + rhs), row, rhs);
    }
}

KERNEL load_rhs(Solve in) {
    for_each_pair(in, in.equations, [&](Pair& pair, unsigned row, usize rhs) {
        const real *b = in.b + rhs * in.order + row, scale = in.equations.scale(row);
        pair = {scale * b[0], rhs + 1 < in.rhs_count ? scale * b[in.order] : 0};
    });
}

KERNEL store_solutions(Solve in) {
    for_each_pair(in, in.unknowns, [&](Pair pair, unsigned row, usize rhs) {
        real *x = in.x + rhs * in.order + row, scale = in.unknowns.scale(row);
        x[0] = scale * pair.x;
        if (rhs + 1 < in.rhs_count) x[in.order] = scale * pair.y;
    });
}

// Zero for a right-hand side past the last, such as NONE.
__device__ Pair load(const Solve& in, usize place, unsigned rhs) {
    return rhs < in.rhs_count ? __ldcg((const Pair*)(in.work + 16 * place + rhs)) : Pair{};
}

// The children's updates to four rows of a front, with the loads for all four in flight together.
struct Updates {
    unsigned next[4] = {}, end[4] = {};

    __device__ void start(const Solve& in, const Task& task, int i, unsigned row) {
        next[i] = __ldg(in.source_range(task, row));
        end[i] = __ldg(in.source_range(task, row) + 1);
    }

    // Calls `add(i, p, pair)` for PAIRS pairs from `rhs` on, of each update to each row.
    template <int PAIRS, typename Add> __device__ void finish(const Solve& in, unsigned rhs, Add add) {
        while (next[0] < end[0] || next[1] < end[1] || next[2] < end[2] || next[3] < end[3]) {
            unsigned places[4];
            UNROLL for (int i = 0; i < 4; ++i) places[i] = next[i] < end[i] ? __ldg(in.sources + next[i]++) : NONE;
            UNROLL for (int i = 0; i < 4; ++i) {
                UNROLL for (int p = 0; p < PAIRS; ++p) {
                    add(i, p, load(in, 2 * in.order + places[i], places[i] == NONE ? NONE : rhs + 2 * p));
                }
            }
        }
        __syncwarp();
    }
};

// Lane 4 g + t holds right-hand sides 4 t to 4 t + 3 of the outputs g, g + 8, g + 16 and g + 24.
struct Many {
    typedef real Sums[16][32];
    // The member of a pair, then the output, then the pair.
    real sums[2][4][2] = {};
    Updates base;

    __device__ static unsigned output(int i) { return 8 * i + LANE / 4; }
    __device__ static unsigned rhs(int pair) { return LANE % 4 * 4 + 2 * pair; }

    __device__ void add(int i, int p, Pair pair) {
        sums[0][i][p] += pair.x;
        sums[1][i][p] += pair.y;
    }

    __device__ Many(const Solve& in, const Task& task) {
        if (!task.team() || task.step() == BACKWARD) return;
        UNROLL for (int i = 0; i < 4; ++i) {
            const unsigned row = task.output + output(i);
            if (output(i) >= task.outputs) continue;
            if (task.arrivals && (task.step() == GATHER || row >= task.width)) base.start(in, task, i, row);
            if (task.step() != GATHER) continue;
            UNROLL for (int p = 0; p < 2; ++p) add(i, p, load(in, in.input(task, row), rhs(p)));
        }
    }

    __device__ void multiply(const Solve& in, const Task& task, Sums& shared) {
        base.finish<2>(in, rhs(0), [&](int i, int p, Pair pair) { add(i, p, pair); });
        const bool backward = task.step() == BACKWARD;
        const usize along = backward ? 1 : task.leading, across = backward ? task.leading : 1;
        const stored* panel = (backward ? in.backward : in.forward) + task.panel + (task.output + output(0)) * across;
        const auto place = [&](unsigned i) { return i < task.end ? in.input(task, i) : 0; };
        unsigned places = place(task.begin + LANE % 16);
        for (unsigned begin = task.begin; begin < task.end; begin += 16) {
            Pair b[4];
            Updates updates;
            const bool gathers = task.step() == GATHER_FORWARD && task.arrivals;
            UNROLL for (int step = 0; step < 4; ++step) {
                const unsigned k = begin + 4 * step + LANE % 4;
                b[step] = load(in, __shfl_sync(FULL_WARP, places, k - begin), k < task.end ? LANE / 4 * 2 : NONE);
                if (gathers && k < task.end) updates.start(in, task, step, k);
            }
            if (gathers) {
                updates.finish<1>(in, LANE / 4 * 2, [&](int step, int, Pair pair) {
                    b[step] = {b[step].x + pair.x, b[step].y + pair.y};
                });
            }
            places = place(begin + 16 + LANE % 16);
            real a[4][4];
            UNROLL for (int step = 0; step < 4; ++step) {
                UNROLL for (int i = 0; i < 4; ++i) {
                    const unsigned k = begin + 4 * step + LANE % 4, own = task.output + output(i);
                    const bool is_stored = backward ? own < in.reach(k) : k < in.reach(own);
                    const bool inside = k < task.end && output(i) < task.outputs && is_stored;
                    a[step][i] = inside ? __ldg(panel + k * along + 8 * i * across) : 0;
                }
            }
            UNROLL for (int step = 0; step < 4; ++step) {
                const Strip strip(a[step]);
                strip.multiply_add(sums[0], b[step].x);
                strip.multiply_add(sums[1], b[step].y);
            }
        }
        if (task.team() || task.step() == IDLE) return;
        UNROLL for (int k = 0; k < 16; ++k) shared[k][LANE] = sums[k / 8][k / 2 % 4][k % 2];
    }

    __device__ void write(const Solve& in, const Task& task, const Sums* shared) {
        for (unsigned warp = 1; warp < task.team(); ++warp) {
            UNROLL for (int k = 0; k < 16; ++k) sums[k / 8][k / 2 % 4][k % 2] += shared[warp][k][LANE];
        }
        UNROLL for (int i = 0; i < 4; ++i) {
            real* to = in.work + 16 * usize(in.output(task, task.output + output(i)));
            const real sign = in.negates(task, task.output + output(i)) ? -1 : 1;
            UNROLL for (int p = 0; p < 2; ++p) {
                const Pair pair{sign * sums[0][i][p], sign * sums[1][i][p]};
                if (output(i) < task.outputs && rhs(p) < in.rhs_count) *(Pair*)(to + rhs(p)) = pair;
            }
        }
    }
};

extern "C" __global__ void __launch_bounds__(BLOCK, 2) solve_many(Solve in) { run_tasks<Many>(in); }
