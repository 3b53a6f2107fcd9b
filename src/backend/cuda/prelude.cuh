// Included before every kernel file, after `real`, BLOCK and MOST_BLOCKS are defined.

typedef unsigned long long usize;

#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK)
#define UNROLL _Pragma("unroll")
#define FOR_EACH(i, n) \
    for (usize i = blockIdx.x * (usize)BLOCK + threadIdx.x; i < (n); i += gridDim.x * (usize)BLOCK)

// No index.
constexpr unsigned NONE = ~0u;

template <typename> struct PairOf { typedef double2 Type; };
template <> struct PairOf<float> { typedef float2 Type; };
typedef PairOf<real>::Type Pair;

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
// results in index order, so the bits do not depend on timing.
template <int K, typename Join> __device__ bool grid_reduce(double (&values)[K], double* partials, Join join) {
    __shared__ bool last;
    block_reduce(values, join);
    if (gridDim.x == 1) return threadIdx.x == 0;
    if (threadIdx.x == 0) {
        UNROLL for (int k = 0; k < K; ++k) partials[k * gridDim.x + blockIdx.x] = values[k];
        __threadfence();
        // The count wraps to 0, ready for the next launch.
        last = atomicInc((unsigned*)(partials + MOST_BLOCKS), gridDim.x - 1) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (!last) return false;
    UNROLL for (int k = 0; k < K; ++k) values[k] = 0.0;
    for (unsigned block = threadIdx.x; block < gridDim.x; block += BLOCK) {
        UNROLL for (int k = 0; k < K; ++k) {
            values[k] = join_number(join, k, values[k], __ldcg(partials + k * gridDim.x + block));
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

// A sum of products in twice the precision of double. Each step's rounding errors are found exactly
// and summed apart; the intrinsics keep the compiler from fusing operations, which would lose them.
struct Compensated {
    double sum, errors = 0.0;

    __device__ void add(double a, double b) {
        const double product = __dmul_rn(a, b);
        const double next = __dadd_rn(sum, product), taken = next - sum;
        errors += fma(a, b, -product) + ((sum - (next - taken)) + __dsub_rn(product, taken));
        sum = next;
    }

    __device__ double total() const { return sum + errors; }
};
