// Up to 16 right-hand sides for one read of the factor, or 8 of 16 bytes. They lie side by side in `work`, and two
// passes of their own move them there and back, in whole cache lines on both ends.
#include "tasks.cuh"

// A row of `work` has eight groups, each of which one instruction moves.
constexpr int MEMBERS = 2 / DIVISOR;
typedef Group<MEMBERS> Members;

__device__ Members* group_at(const Solve& in, usize place, unsigned rhs) {
    return (Members*)(in.work + 8 * MEMBERS * place + rhs);
}

// Calls `move` with a group in `work`, its row, and its first right-hand side.
template <typename Move> __device__ void for_each_group(const Solve& in, const Numbering& numbering, Move move) {
    FOR_EACH(thread, 8 * usize(in.order)) {
        const unsigned row = thread / 8, rhs = thread % 8 * MEMBERS;
        if (rhs < in.rhs_count) move(*group_at(in, in.order + numbering.inverse_permutation[row], rhs), row, rhs);
    }
}

KERNEL load_rhs(Solve in) {
    for_each_group(in, in.equations, [&](Members& to, unsigned row, usize rhs) {
        const real scale = in.equations.scale(row);
        const scalar* b = in.b + rhs * in.order + row;
        Members group = {};
        UNROLL for (int m = 0; m < MEMBERS; ++m) {
            if (m == 0 || rhs + m < in.rhs_count) group.at[m] = in.equations.times(scale, b[m * in.order]);
        }
        to = group;
    });
}

KERNEL store_solutions(Solve in) {
    for_each_group(in, in.unknowns, [&](Members group, unsigned row, usize rhs) {
        const real scale = in.unknowns.scale(row);
        scalar* x = in.x + rhs * in.order + row;
        UNROLL for (int m = 0; m < MEMBERS; ++m) {
            if (m == 0 || rhs + m < in.rhs_count) x[m * in.order] = in.unknowns.times(scale, group.at[m]);
        }
    });
}

template <int BYTES> struct WordOf { typedef double2 Type; };
template <> struct WordOf<8> { typedef float2 Type; };

// Zero for a right-hand side past the last, such as NONE.
__device__ Members load(const Solve& in, usize place, unsigned rhs) {
    typedef WordOf<sizeof(Members)>::Type Word;
    const Word word = rhs < in.rhs_count ? __ldcg((const Word*)group_at(in, place, rhs)) : Word{};
    Members group;
    memcpy(&group, &word, sizeof(group));
    return group;
}

// The children's updates to four rows of a front, with the loads for all four in flight together.
struct Updates {
    unsigned next[4] = {}, end[4] = {};

    __device__ void start(const Solve& in, const Task& task, int i, unsigned row) {
        next[i] = __ldg(in.source_range(task, row));
        end[i] = __ldg(in.source_range(task, row) + 1);
    }

    // Calls `add(i, p, group)` for GROUPS groups from `rhs` on, of each update to each row.
    template <int GROUPS, typename Add> __device__ void finish(const Solve& in, unsigned rhs, Add add) {
        while (next[0] < end[0] || next[1] < end[1] || next[2] < end[2] || next[3] < end[3]) {
            unsigned places[4];
            UNROLL for (int i = 0; i < 4; ++i) places[i] = next[i] < end[i] ? __ldg(in.sources + next[i]++) : NONE;
            UNROLL for (int i = 0; i < 4; ++i) {
                UNROLL for (int p = 0; p < GROUPS; ++p) {
                    add(i, p, load(in, 2 * in.order + places[i], places[i] == NONE ? NONE : rhs + MEMBERS * p));
                }
            }
        }
        __syncwarp();
    }
};

// Lane 4 g + t holds the groups 2 t and 2 t + 1 of the outputs g, g + 8, g + 16 and g + 24.
struct Many {
    typedef scalar Sums[8 * MEMBERS][32];
    // The member of a group, then the output, then the group.
    scalar sums[MEMBERS][4][2] = {};
    Updates base;

    __device__ static unsigned output(int i) { return 8 * i + LANE / 4; }
    __device__ static unsigned rhs(int p) { return (LANE % 4 * 2 + p) * MEMBERS; }

    __device__ void add(int i, int p, Members group) {
        UNROLL for (int m = 0; m < MEMBERS; ++m) sums[m][i][p] += group.at[m];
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
        base.finish<2>(in, rhs(0), [&](int i, int p, Members group) { add(i, p, group); });
        const bool backward = task.step() == BACKWARD;
        const usize along = backward ? 1 : task.leading, across = backward ? task.leading : 1;
        const stored* panel = (backward ? in.backward : in.forward) + task.panel + (task.output + output(0)) * across;
        const auto place = [&](unsigned i) { return i < task.end ? in.input(task, i) : 0; };
        unsigned places = place(task.begin + LANE % 16);
        for (unsigned begin = task.begin; begin < task.end; begin += 16) {
            Members b[4];
            Updates updates;
            const bool gathers = task.step() == GATHER_FORWARD && task.arrivals;
            UNROLL for (int step = 0; step < 4; ++step) {
                const unsigned k = begin + 4 * step + LANE % 4;
                b[step] = load(in, __shfl_sync(FULL_WARP, places, k - begin), k < task.end ? LANE / 4 * MEMBERS : NONE);
                if (gathers && k < task.end) updates.start(in, task, step, k);
            }
            if (gathers) {
                updates.finish<1>(in, LANE / 4 * MEMBERS, [&](int step, int, Members group) {
                    UNROLL for (int m = 0; m < MEMBERS; ++m) b[step].at[m] += group.at[m];
                });
            }
            places = place(begin + 16 + LANE % 16);
            scalar a[4][4];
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
                UNROLL for (int m = 0; m < MEMBERS; ++m) strip.multiply_add(sums[m], b[step].at[m]);
            }
        }
        if (task.team() || task.step() == IDLE) return;
        UNROLL for (int k = 0; k < 8 * MEMBERS; ++k) shared[k][LANE] = sums[k / 8][k / 2 % 4][k % 2];
    }

    __device__ void write(const Solve& in, const Task& task, const Sums* shared) {
        for (unsigned warp = 1; warp < task.team(); ++warp) {
            UNROLL for (int k = 0; k < 8 * MEMBERS; ++k) sums[k / 8][k / 2 % 4][k % 2] += shared[warp][k][LANE];
        }
        UNROLL for (int i = 0; i < 4; ++i) {
            const unsigned row = task.output + output(i);
            // Looked up outside the condition, so that the four loads are in flight together.
            Members* to = group_at(in, in.output(task, row), rhs(0));
            const real sign = in.negates(task, row) ? -1 : 1;
            UNROLL for (int p = 0; p < 2; ++p) {
                Members group;
                UNROLL for (int m = 0; m < MEMBERS; ++m) {
                    group.at[m] = conjugate_if(in.conjugates(task, row), sign * sums[m][i][p]);
                }
                if (output(i) < task.outputs && rhs(p) < in.rhs_count) to[p] = group;
            }
        }
    }
};

extern "C" __global__ void __launch_bounds__(BLOCK, 2) solve_many(Solve in) { run_tasks<Many>(in); }
