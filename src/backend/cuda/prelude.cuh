// Included before every kernel file, after `scalar`, BLOCK, MOST_BLOCKS and MOST_SUMS are defined.
#include "scalar.cuh"

typedef unsigned long long usize;

#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK)
#define UNROLL _Pragma("unroll")
#define FOR_EACH(i, n) \
    for (usize i = blockIdx.x * (usize)BLOCK + threadIdx.x; i < (n); i += gridDim.x * (usize)BLOCK)

// No index.
constexpr unsigned NONE = ~0u;

// The first place in a sorted list whose key is not below this one.
__device__ unsigned lower_bound(const unsigned* keys, unsigned len, unsigned key) {
    unsigned first = 0;
    for (; len > 1; len -= len / 2) first += keys[first + len / 2 - 1] < key ? len / 2 : 0;
    return first + (len == 1 && keys[first] < key);
}

// The place of a column among the sorted ones from `first` to `end`, or NONE.
__device__ unsigned find(const unsigned* columns, unsigned first, unsigned end, unsigned column) {
    const unsigned entry = first + lower_bound(columns + first, end - first, column);
    return entry < end && columns[entry] == column ? entry : NONE;
}

// Starts a load into the cache that all blocks share. It takes no register and nothing waits for it.
__device__ void prefetch(const void* at) { asm volatile("prefetch.global.L2 [%0];" ::"l"(at)); }

struct Sum {
    template <typename T> __device__ T operator()(T a, T b) const { return a + b; }
};

// Unlike fmax, this keeps a NaN.
struct Max {
    __device__ double operator()(double a, double b) const { return a > b || a != a ? a : b; }
};

// For several numbers that are reduced together: `Max` for the first MAXIMA, and `Sum` for the others.
template <int MAXIMA> struct MaximaThenSums {};

// Joins the numbers at place k of those.
template <typename Join> __device__ double join_number(Join join, int, double a, double b) { return join(a, b); }
template <int MAXIMA> __device__ double join_number(MaximaThenSums<MAXIMA>, int k, double a, double b) {
    return k < MAXIMA ? Max()(a, b) : a + b;
}

// The result is in lane 0.
template <typename T, typename Join> __device__ T warp_reduce(T value, Join join) {
    for (int step = 16; step > 0; step /= 2) value = join(value, __shfl_down_sync(~0u, value, step));
    return value;
}

// The results are in thread 0.
template <int K, typename Join> __device__ void block_reduce(double (&values)[K], Join join) {
    __shared__ double warps[BLOCK / 32][K];
    UNROLL for (int k = 0; k < K; ++k) {
        values[k] = warp_reduce(values[k], [&](double a, double b) { return join_number(join, k, a, b); });
        if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32][k] = values[k];
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < BLOCK / 32; ++warp) {
            UNROLL for (int k = 0; k < K; ++k) values[k] = join_number(join, k, values[k], warps[warp][k]);
        }
    }
}

// Joins each of `values` over the grid, starting from 0. Returns true in the one thread that then
// holds the results, after all others have arrived. The last block to arrive joins the partial
// results in index order, so the bits do not depend on timing. Only the first `blocks` may call it.
template <int K, typename Join>
__device__ bool grid_reduce(double (&values)[K], double* partials, Join join, unsigned blocks = gridDim.x) {
    static_assert(K <= MOST_SUMS, "`partials` has no room for more");
    __shared__ bool last;
    block_reduce(values, join);
    if (blocks == 1) return threadIdx.x == 0;
    if (threadIdx.x == 0) {
        UNROLL for (int k = 0; k < K; ++k) partials[k * blocks + blockIdx.x] = values[k];
        __threadfence();
        // The count wraps to 0, ready for the next launch.
        last = atomicInc((unsigned*)(partials + MOST_SUMS * MOST_BLOCKS), blocks - 1) == blocks - 1;
        __threadfence();
    }
    __syncthreads();
    if (!last) return false;
    UNROLL for (int k = 0; k < K; ++k) values[k] = 0.0;
    for (unsigned block = threadIdx.x; block < blocks; block += BLOCK) {
        UNROLL for (int k = 0; k < K; ++k) {
            values[k] = join_number(join, k, values[k], __ldcg(partials + k * blocks + block));
        }
    }
    block_reduce(values, join);
    return threadIdx.x == 0;
}

template <typename Join> __device__ bool grid_reduce(double& value, double* partials, Join join) {
    double values[] = {value};
    const bool holds_result = grid_reduce(values, partials, join);
    value = values[0];
    return holds_result;
}

// Complex sums are those of their parts.
template <int K> __device__ bool grid_reduce(Complex<double> (&values)[K], double* partials, Sum) {
    return grid_reduce((double(&)[2 * K])values, partials, Sum());
}

__device__ bool grid_reduce(Complex<double>& value, double* partials, Sum) {
    return grid_reduce((double(&)[2])value, partials, Sum());
}

// A sum of products in twice the precision of double. Each step's rounding errors are found exactly
// and summed apart; the intrinsics keep the compiler from fusing operations, which would lose them.
template <typename> struct CompensatedOf {
    double sum = 0.0, errors = 0.0;

    __device__ void add(double a, double b) {
        const double product = __dmul_rn(a, b);
        const double next = __dadd_rn(sum, product), taken = next - sum;
        errors += fma(a, b, -product) + ((sum - (next - taken)) + __dsub_rn(product, taken));
        sum = next;
    }

    __device__ void add(double term) { add(term, 1.0); }
    __device__ void join(const CompensatedOf& other) { add(other.sum), errors += other.errors; }
    __device__ double total() const { return sum + errors; }

    __device__ CompensatedOf of_lane_xor(int step) const {
        return {__shfl_xor_sync(~0u, sum, step), __shfl_xor_sync(~0u, errors, step)};
    }
};

template <> struct CompensatedOf<Complex<double>> {
    CompensatedOf<double> re, im;

    __device__ void add(Complex<double> a, Complex<double> b) {
        re.add(a.re, b.re), re.add(-a.im, b.im);
        im.add(a.re, b.im), im.add(a.im, b.re);
    }

    __device__ void add(Complex<double> term) { re.add(term.re), im.add(term.im); }
    __device__ void join(const CompensatedOf& other) { re.join(other.re), im.join(other.im); }
    __device__ Complex<double> total() const { return {re.total(), im.total()}; }
    __device__ CompensatedOf of_lane_xor(int step) const { return {re.of_lane_xor(step), im.of_lane_xor(step)}; }
};

typedef CompensatedOf<wide> Compensated;
