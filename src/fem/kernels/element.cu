// Applies an operator to each element and sums the results. shape.rs defines the constants in capitals: an element has
// N nodes and Q quadrature points along each axis. One block works on a patch, GROUP elements at a time.

// Each of an element's LANES threads holds COLUMNS of its columns along z in registers.
constexpr int NODES = N * N * N, PLANE = Q * Q, COLUMNS = PLANE / LANES, THREADS = GROUP * LANES;

struct Weights {
    // The metrics, the maps, or Schwarz's moduli.
    const real *geometry, *masses, *diffusion;
    // A copy of the basis, for where a warp's threads want different entries: a parameter would serve them one by one.
    const real* table;
    unsigned elements;
};

// These use the definitions above. Each of the first three has a `Basis`, and a `Local` that applies its operator.
#if SCHWARZ
#include "schwarz.cuh"
#elif TENSOR_CORES
#include "tensor_cores.cuh"
#else
#include "form.cuh"
#endif
#include "slots.cuh"

// Asks for the part of an array that these elements will read to be brought into L2.
template <typename T> __device__ __forceinline__ void prefetch(const T* array, int each, usize first, int elements) {
#if __CUDA_ARCH__ >= 900
    const usize start = __cvta_generic_to_global(array + first * each) & ~15ull;
    const usize end = __cvta_generic_to_global(array + (first + elements) * each) & ~15ull;
    if (end > start) {
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(start), "r"((unsigned)(end - start)));
    }
#endif
}

// Sums a number of each thread. No thread may still be using `room`.
__device__ __forceinline__ void sum_block(double* sum, double value, double* room) {
    room[threadIdx.x] = value;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    for (int thread = threadIdx.x + 32; thread < THREADS; thread += 32) value += room[thread];
    value = warp_reduce(value, Sum());
    if (threadIdx.x == 0) *sum = value;
}

// With `energies`, each block also leaves its elements' share of x · A x there.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    elements(real* y, real* __restrict__ spill, const real* __restrict__ x, unsigned readable,
             const unsigned* __restrict__ headers, const unsigned short* __restrict__ node_slots,
             const unsigned* __restrict__ words, const Part* __restrict__ parts,
             const __grid_constant__ Weights weights,
             const __grid_constant__ Layout layout, const __grid_constant__ Finish finish,
             const __grid_constant__ Basis basis, const real* ghosts, real* shares, double* energies) {
    extern __shared__ __align__(16) real slots[];
    const Patch patch(headers, layout.depth);
    if (threadIdx.x == 0) {
        prefetch(node_slots, NODES, patch.first_element, patch.elements);
        if (MASSES) prefetch(weights.masses, Q * PLANE, patch.first_element, patch.elements);
        if (DIFFUSION) prefetch(weights.diffusion, DIFFUSION, patch.first_element, patch.elements);
        if (STIFFNESS && !METRICS) {
            prefetch(weights.geometry, 8 * 22, patch.first_element / 8, (patch.elements + 7) / 8);
        }
    }
    // Large elements share few nodes. To load their columns DIRECT then costs less than a barrier and a pass through
    // the slots.
    if (DIRECT && threadIdx.x == 0) prefetch(words, 1, patch.first_word, __ldg(patch.border));
    if (!DIRECT) spread(slots, x, readable, ghosts, patch, words, layout);
    const Local local(slots + PATCH * NODES, weights);
    if (!DIRECT) __syncthreads();

    double energy = 0;
    _Pragma("unroll 1") for (unsigned first = 0; first < (GROUP == PATCH ? 1 : patch.elements); first += GROUP) {
        // Threads past the last element repeat it on zeros, since all must reach the barriers.
        const unsigned place = first + threadIdx.x / LANES;
        const unsigned element = patch.first_element + min(place, patch.elements - 1);
        const bool active = place < patch.elements && (N == Q || (local.a < N && local.b < N));
        const unsigned short* mine = node_slots + (element * NODES + local.a + N * local.b);
        // Two columns have their slots in the halves of one number.
        unsigned own[N] = {};
        const auto slot = [&](int column, int k) -> real& {
            return slots[COLUMNS == 1 ? own[k] : own[k] >> 16 * column & 0xffff];
        };
        real u[COLUMNS][Q] = {};
        if (active) {
            UNROLL for (int k = 0; k < N; ++k) own[k] = COLUMNS == 1 ? mine[k * N * N] : *(unsigned*)(mine + k * N * N);
            if (!DIRECT) UNROLL for (int i = 0; i < COLUMNS * N; ++i) u[i / N][i % N] = slot(i / N, i % N);
            UNROLL for (unsigned c = 0; c < COLUMNS && DIRECT; ++c) {
                load_column(u[c], {N, element, {local.a + c, local.b + 0u}}, parts, x, readable, ghosts, layout);
                if (!SCHWARZ && energies) UNROLL for (int k = 0; k < N; ++k) slot(c, k) = u[c][k];
            }
        }
        local.apply(u, element, weights, basis);
        if (active && !SCHWARZ && energies) {
            UNROLL for (int i = 0; i < COLUMNS * N; ++i) energy += (double)slot(i / N, i % N) * u[i / N][i % N];
        }
        if (active) UNROLL for (int i = 0; i < COLUMNS * N; ++i) slot(i / N, i % N) = u[i / N][i % N];
    }
    __syncthreads();
    if (!SCHWARZ && energies) sum_block(energies + blockIdx.x, energy, (double*)(slots + PATCH * NODES));
    collect(slots, y, spill, patch, words, layout, finish, shares);
}
