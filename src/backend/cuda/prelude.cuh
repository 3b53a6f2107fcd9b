// Put before every kernel file, after `real`, BLOCK and MOST_BLOCKS are defined.

typedef unsigned long long usize;

#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK)
#define UNROLL _Pragma("unroll")
#define FOR_EACH(i, n) \
    for (usize i = blockIdx.x * (usize)BLOCK + threadIdx.x; i < (n); i += gridDim.x * (usize)BLOCK)

struct Sum {
    template <typename T> __device__ T operator()(T a, T b) const { return a + b; }
};

// Unlike fmax, this keeps a NaN.
struct Max {
    __device__ double operator()(double a, double b) const { return a > b || a != a ? a : b; }
};

// The result is in lane 0.
template <typename T, typename Join> __device__ T warp_reduce(T value, Join join) {
    for (int step = 16; step > 0; step /= 2) value = join(value, __shfl_down_sync(~0u, value, step));
    return value;
}

// The result is in thread 0.
template <typename Join> __device__ double block_reduce(double value, Join join) {
    __shared__ double warps[BLOCK / 32];
    value = warp_reduce(value, join);
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < BLOCK / 32; ++warp) value = join(value, warps[warp]);
    }
    return value;
}

// Joins `value` over the grid, starting from 0. Returns true in the one thread that then holds the
// result, after all others have arrived. The last block to arrive joins the partial results in
// index order, so the bits do not depend on timing.
template <typename Join> __device__ bool grid_reduce(double& value, double* partials, Join join) {
    __shared__ bool last;
    value = block_reduce(value, join);
    if (gridDim.x == 1) return threadIdx.x == 0;
    if (threadIdx.x == 0) {
        partials[blockIdx.x] = value;
        __threadfence();
        // The count wraps to 0, ready for the next launch.
        last = atomicInc((unsigned*)(partials + MOST_BLOCKS), gridDim.x - 1) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (!last) return false;
    value = 0.0;
    for (unsigned block = threadIdx.x; block < gridDim.x; block += BLOCK) {
        value = join(value, __ldcg(partials + block));
    }
    value = block_reduce(value, join);
    return threadIdx.x == 0;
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
