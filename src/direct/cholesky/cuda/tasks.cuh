// Runs both sweeps of a solve in one launch. `host/symbolic/sweeps.rs` makes the tasks.

enum Step { IDLE, GATHER, GATHER_FORWARD, FORWARD, BACKWARD };

struct alignas(16) Task {
    usize panel;
    unsigned leading, first, rows, output, begin, end, wait, arrivals, signal;
    unsigned short width;
    unsigned char outputs, role;

    __device__ Step step() const { return Step(role % 16); }
    // The warps that share its outputs if it leads them, or 0.
    __device__ unsigned team() const { return role / 16; }
};

// As `solve::Arrays`.
struct Arrays {
    const Task* tasks;
    // The number of tickets drawn in all solves, followed by the 32-bit counters.
    usize* state;
    const stored* factor;
    // The caller's row of each column, and the reverse.
    const unsigned *vertices, *columns_of;
    const unsigned *rows, *source_offsets, *sources;
    // Null for none.
    const real* scales;
    // These two may be one array.
    const real* b;
    real* x;
    // By columns of the factor: the forward result; the gathered inputs and later the solution;
    // and then the updates.
    real* work;
    unsigned bundles, order, sides;

    __device__ real scale(unsigned vertex) const { return scales ? __ldg(scales + vertex) : 1; }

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

// Blocks draw bundles by ticket, so whatever one waits for is in the hands of a block that runs,
// however few fit on the device. The counters only ever rise, and need no reset between solves.
//
// A `Worker` reads what it can before the wait, `multiply`s after it, and `write`s if it leads.
template <typename Worker> __device__ void run_tasks(const Arrays& in) {
    __shared__ unsigned ticket, solves;
    __shared__ typename Worker::Sums sums[WARPS];
    unsigned* counters = (unsigned*)(in.state + 1);
    // Each block ends on a blank, so all solves draw as many tickets, and the first tells which this is.
    const usize tickets = in.bundles + gridDim.x;
    if (threadIdx.x == BLOCK - 1) {
        const usize drawn = atomicAdd(in.state, 1);
        solves = drawn / tickets;
        ticket = drawn % tickets;
    }
    for (__syncthreads(); ticket < in.bundles; __syncthreads()) {
        const Task task = in.tasks[usize(ticket) * WARPS + WARP];
        Worker worker(in, task);
        if (task.team() && task.arrivals && LANE == 0) {
            const unsigned expected = (solves + 1) * task.arrivals;
            unsigned seen;
            do {
                asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(counters + task.wait) : "memory");
            } while (seen != expected);
        }
        __syncthreads();
        worker.multiply(in, task, sums[WARP]);
        __syncthreads();
        if (threadIdx.x == BLOCK - 1) ticket = atomicAdd(in.state, 1) - solves * tickets;
        if (task.team()) {
            worker.write(in, task, sums + WARP);
            __syncwarp();
            if (LANE == 0) asm volatile("red.release.gpu.add.u32 [%0], 1;" ::"l"(counters + task.signal) : "memory");
        }
    }
}
