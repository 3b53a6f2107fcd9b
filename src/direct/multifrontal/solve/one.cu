// One right-hand side. In both sweeps a lane reads along one row of the panel.
#include "tasks.cuh"

// The columns of one load.
constexpr int SPAN = 16 / DIVISOR;

// A row of a front's right-hand side: b plus the children's updates. `start` loads b and the first indices, which
// need not wait for the children.
struct Gathered {
    static constexpr int EARLY = 3;
    scalar value = 0;
    unsigned next = 0, end = 0, places[EARLY] = {NONE, NONE, NONE};

    __device__ void start(const Solve& in, const Task& task, unsigned row) {
        next = __ldg(in.source_range(task, row));
        end = __ldg(in.source_range(task, row) + 1);
        const unsigned original = row < task.width ? __ldg(in.equations.permutation + task.first + row) : NONE;
        UNROLL for (int i = 0; i < EARLY; ++i) places[i] = next + i < end ? __ldg(in.sources + next + i) : NONE;
        if (original != NONE) value = in.equations.scaled(original, in.b[original]);
    }

    __device__ scalar finish(const Solve& in) const {
        const scalar* updates = in.work + 2 * usize(in.order);
        scalar sum = value;
        UNROLL for (int i = 0; i < EARLY; ++i) sum += places[i] != NONE ? __ldcg(updates + places[i]) : 0;
        for (unsigned i = next + EARLY; i < end; ++i) sum += __ldcg(updates + __ldg(in.sources + i));
        return sum;
    }
};

// Without PIVOTED, the tests for full tiles and for signs are compiled out of Cholesky's solve.
template <bool PIVOTED> struct One {
    typedef scalar Sums[32];
    // What this lane's output starts from, and its first input.
    Gathered base, input;
    bool negates = false;
    // This lane's entries in the columns of one load. The first are on their way while the task waits.
    stored a[SPAN];

    __device__ One(const Solve& in, const Task& task) {
        const unsigned row = task.output + LANE, i = task.begin + LANE;
        const bool writes = task.team() && LANE < task.outputs;
        load(in, task, task.begin);
        if (task.end - task.begin > 64) prefetch_second_load(in, task);
        if (task.step() == BACKWARD) {
            // Nothing is gathered in this sweep. To save registers, `base` holds the place in x and its scale, and
            // `input.next` the place of the first input.
            if (writes) base.next = __ldg(in.unknowns.permutation + task.first + row);
            if (i < task.end) input.next = in.input(task, i);
            if (writes) base.value = in.unknowns.scale(base.next);
            return;
        }
        negates = PIVOTED && writes && in.negates(task, row);
        if (writes && (task.step() == GATHER || row >= task.width)) base.start(in, task, row);
        if (task.step() == GATHER_FORWARD && i < task.end) input.start(in, task, i);
    }

    // For the inputs from `begin` on: SPAN of them going forward, and 32 going backward.
    __device__ void load(const Solve& in, const Task& task, unsigned begin) {
        const bool backward = task.step() == BACKWARD;
        const unsigned row = (backward ? begin : task.output) + LANE, column = backward ? task.output : begin;
        const unsigned row_end = backward ? task.end : task.output + task.outputs;
        const unsigned column_end = backward ? task.output + task.outputs : task.end;
        const int columns = row < row_end ? min(column_end, PIVOTED ? in.reach(row) : row + 1) - column : 0;
        const stored* entries = (backward ? in.backward : in.forward) + task.panel + usize(column) * task.leading + row;
        UNROLL for (int j = 0; j < SPAN; ++j) a[j] = j < columns ? __ldcs(entries + usize(j) * task.leading) : 0;
    }

    // A lane takes a cache line of it.
    __device__ static void prefetch_second_load(const Solve& in, const Task& task) {
        const bool backward = task.step() == BACKWARD;
        const unsigned column = (backward ? task.output : task.begin + SPAN) + LANE % SPAN;
        const unsigned row = (backward ? task.begin + 32 : task.output) + LANE / SPAN * SPAN;
        if (column >= task.width || row >= task.leading) return;
        prefetch((backward ? in.backward : in.forward) + task.panel + usize(column) * task.leading + row);
    }

    __device__ void multiply(const Solve& in, const Task& task, Sums& sums) {
        sums[LANE] = task.step() == BACKWARD ? backward(in, task) : forward(in, task);
    }

    __device__ scalar forward(const Solve& in, const Task& task) {
        const auto next_input = [&](unsigned i) {
            return i >= task.end ? 0 : task.step() == FORWARD ? __ldcg(in.work + in.input(task, i)) : input.finish(in);
        };
        scalar value = next_input(task.begin + LANE), sum = base.finish(in);
        for (unsigned begin = task.begin; begin < task.end; begin += 32) {
            const unsigned next = begin + 32 + LANE;
            if (task.step() == GATHER_FORWARD && next < task.end) input.start(in, task, next);
            UNROLL for (int part = 0; part < 32; part += SPAN) {
                UNROLL for (int j = 0; j < SPAN; ++j) add_product(sum, a[j], __shfl_sync(FULL_WARP, value, part + j));
                if (begin + part + SPAN >= task.end) return sum;
                load(in, task, begin + part + SPAN);
            }
            value = next_input(next);
        }
        return sum;
    }

    __device__ scalar backward(const Solve& in, const Task& task) {
        scalar sums[SPAN] = {};
        unsigned place = input.next;
        for (unsigned row = task.begin + LANE;; row += 32) {
            const scalar value = row < task.end ? __ldcg(in.work + place) : 0;
            if (row + 32 < task.end) place = in.input(task, row + 32);
            UNROLL for (int j = 0; j < SPAN; ++j) add_product(sums[j], a[j], value);
            if (row - LANE + 32 >= task.end) break;
            load(in, task, row - LANE + 32);
        }
        return sum_each_over_lanes(sums);
    }

    __device__ void write(const Solve& in, const Task& task, const Sums* sums) const {
        if (LANE >= task.outputs) return;
        scalar sum = sums[0][LANE];
        for (unsigned warp = 1; warp < task.team(); ++warp) sum += sums[warp][LANE];
        in.work[in.output(task, task.output + LANE)] =
            conjugate_if(in.conjugates(task, task.output + LANE), negates ? -sum : sum);
        if (task.step() == BACKWARD) in.x[base.next] = in.unknowns.times(real_part(base.value), sum);
    }
};

// Where equations and unknowns are permuted differently, one tree could overwrite in x what another has yet to read as b.
KERNEL copy_rhs(usize n, const scalar* b, scalar* copy) {
    FOR_EACH(i, n) copy[i] = b[i];
}

extern "C" __global__ void __launch_bounds__(BLOCK, 3) solve_one(Solve in) { run_tasks<One<false>>(in); }

extern "C" __global__ void __launch_bounds__(BLOCK, 3) solve_one_pivoted(Solve in) { run_tasks<One<true>>(in); }
