#pragma once

// The same lists as in scalars.rs. A method's own places start at OWN.
enum { STEPS, LIMIT, TARGET, NORM, BREAKDOWN, OWN };
enum { NO_BREAKDOWN, PRECONDITIONER, OPERATOR, NOT_FINITE, VANISHED };
enum { WHOLE, OWN_SUMS, AFTER_SUMS };

struct Scalars {
    double *state, *running, *history, *sums;
    usize history_len, stage;

    __device__ double& operator[](int place) const { return state[place]; }

    // One that may be complex has two places.
    __device__ wide number(int place) const { return from_parts<wide>(state[place], state[place + 1]); }
    __device__ void set_number(int place, wide value) const {
        state[place] = real_part(value);
        if (COMPLEX) state[place + 1] = imaginary_part(value);
    }

    // Sums over the grid and the ranks. It is true in the one thread that then holds the results.
    template <int K> __device__ bool total(double (&values)[K], double* partials) const {
        if (stage == AFTER_SUMS) {
            UNROLL for (int k = 0; k < K; ++k) values[k] = sums[k];
            // The other threads may still be reading the state that this one goes on to write.
            __syncthreads();
            return threadIdx.x == 0;
        }
        if (!grid_reduce(values, partials, Sum())) return false;
        if (stage == OWN_SUMS) UNROLL for (int k = 0; k < K; ++k) sums[k] = values[k];
        return stage == WHOLE;
    }

    template <int K> __device__ bool total(Complex<double> (&values)[K], double* partials) const {
        return total((double(&)[2 * K])values, partials);
    }

    __device__ void count_step(double norm) const {
        history[(usize)state[STEPS] % history_len] = norm;
        state[STEPS] += 1;
        state[NORM] = norm;
        *running = norm > state[TARGET] && state[STEPS] < state[LIMIT];
    }

    __device__ void stop(int breakdown) const { state[BREAKDOWN] = breakdown, *running = 0; }
};

__device__ bool is_first_thread() { return blockIdx.x == 0 && threadIdx.x == 0; }
