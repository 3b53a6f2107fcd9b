// The same lists as in scalars.rs. A method's own places start at OWN.
enum { STEPS, LIMIT, TARGET, NORM, BREAKDOWN, OWN };
enum { NONE, PRECONDITIONER, OPERATOR, NOT_FINITE, VANISHED };

struct Scalars {
    double *state, *running, *history;
    usize batch;

    __device__ double& operator[](int place) const { return state[place]; }

    __device__ void count_step(double norm) const {
        history[(usize)state[STEPS] % batch] = norm;
        state[STEPS] += 1;
        state[NORM] = norm;
        *running = norm > state[TARGET] && state[STEPS] < state[LIMIT];
    }

    __device__ void stop(int breakdown) const { state[BREAKDOWN] = breakdown, *running = 0; }
};

__device__ bool is_first_thread() { return blockIdx.x == 0 && threadIdx.x == 0; }
