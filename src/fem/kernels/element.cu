// The product of an element operator by sum factorisation. shape.rs defines the constants in capitals: an element has
// N nodes and Q quadrature points along each axis. One block works on a patch, GROUP elements at a time.
//
// A thread holds a column of an element along z in registers. For the other two axes it takes a
// line of a work array instead, so each value crosses shared memory once for each contraction.

constexpr int NODES = N * N * N, PLANE = Q * Q, THREADS = GROUP * PLANE;

struct Basis {
    real points[Q], weights[Q], values[Q * N], derivatives[Q * Q];
};

// These use the definitions above.
#include "geometry.cuh"
#include "line.cuh"
#include "slots.cuh"

// Where an element's threads lie within one warp, they need not wait for the others.
__device__ __forceinline__ void sync_element() {
    if (32 % PLANE == 0) __syncwarp(); else __syncthreads();
}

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

// A thread's places in the two work arrays. Its lines are free of bank conflicts, and shape.rs
// picks the steps that make its column so too.
struct Work {
    real *x_line, *y_line, *x_column, *y_column;
    // A line along y in the first array.
    real* crossing;
    int a, b;

    __device__ Work(real* first) : a(threadIdx.x % Q), b(threadIdx.x / Q % Q) {
        real* second = first + Q * X_STEP;
        const int element = threadIdx.x / PLANE * PLANE;
        x_line = first + threadIdx.x, x_column = first + element + b + X_STEP * a;
        y_line = second + threadIdx.x, y_column = second + element + a + Y_STEP * b;
        crossing = first + element + b * Q + X_STEP * a;
    }

    __device__ bool has_nodes() const { return N == Q || (a < N && b < N); }

    __device__ void to_points(real (&u)[Q], const Basis& basis) const {
        if (has_nodes()) contract<N, Q, false>(basis.values, u, 1, x_column, Q);
        sync_element();
        if (a < N) contract<N, Q, false>(basis.values, x_line, X_STEP, x_line, X_STEP);
        sync_element();
        contract<N, Q, false>(basis.values, crossing, 1, crossing, 1);
        sync_element();
        UNROLL for (int k = 0; k < Q; ++k) u[k] = x_column[k * Q];
    }

    __device__ void to_nodes(real (&v)[Q], const Basis& basis) const {
        UNROLL for (int k = 0; k < Q; ++k) x_column[k * Q] = v[k];
        sync_element();
        contract<Q, N, true>(basis.values, crossing, 1, crossing, 1);
        sync_element();
        if (a < N) contract<Q, N, true>(basis.values, x_line, X_STEP, x_line, X_STEP);
        sync_element();
        if (has_nodes()) contract<Q, N, true>(basis.values, x_column, Q, v, 1);
    }

    template <bool BACK> __device__ void differentiate(const real (&from)[Q], real (&to)[Q], const Basis& basis) const {
        sync_element();
        contract<Q, Q, BACK, -1>(basis.derivatives, x_line, X_STEP, x_line, X_STEP);
        contract<Q, Q, BACK, -1>(basis.derivatives, y_line, Y_STEP, y_line, Y_STEP);
        contract<Q, Q, BACK, -1>(basis.derivatives, from, 1, to, 1);
        sync_element();
    }

    template <typename MakeColumn>
    __device__ void stiffness(const real (&u)[Q], real (&v)[Q], const Basis& basis, MakeColumn make_column) const {
        UNROLL for (int k = 0; k < Q; ++k) x_column[k * Q] = y_column[k * Q] = u[k];
        // Loads must start early, while a recomputed column would only crowd the registers.
#if METRICS
        auto column = make_column();
#endif
        differentiate<false>(u, v, basis);
#if !METRICS
        auto column = make_column();
#endif
        UNROLL for (int k = 0; k < Q; ++k) {
            const Triple flux = column.flux(k, {x_column[k * Q], y_column[k * Q], v[k]}, basis);
            x_column[k * Q] = flux.x, y_column[k * Q] = flux.y, v[k] = flux.z;
        }
        differentiate<true>(v, v, basis);
        UNROLL for (int k = 0; k < Q; ++k) v[k] += x_column[k * Q] + y_column[k * Q];
    }
};

#if METRICS
typedef StoredColumn Column;
#else
typedef TrilinearColumn Column;
#endif

// `geometry` is the metrics or the maps.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    elements(real* y, real* __restrict__ spill, const real* __restrict__ x, unsigned readable,
             const unsigned* __restrict__ headers, const unsigned short* __restrict__ node_slots,
             const unsigned* __restrict__ words, const Pair* __restrict__ geometry, const real* __restrict__ masses,
             const __grid_constant__ Layout layout, const __grid_constant__ Finish finish,
             const __grid_constant__ Basis basis, const real* ghosts, real* shares) {
    extern __shared__ real slots[];
    const Patch patch(headers, layout.depth);
    if (threadIdx.x == 0) {
        prefetch(node_slots, NODES, patch.first_element, patch.elements);
        if (MASSES) prefetch(masses, Q * PLANE, patch.first_element, patch.elements);
        if (STIFFNESS && !METRICS) prefetch(geometry, 8 * 11, patch.first_element / 8, (patch.elements + 7) / 8);
    }
    spread(slots, x, readable, ghosts, patch, words, layout);
    __syncthreads();

    const Work work(slots + PATCH * NODES);
    const int column = threadIdx.x % PLANE;
    _Pragma("unroll 1") for (unsigned first = 0; first < patch.elements; first += GROUP) {
        // Threads past the last element repeat it on zeros, since all must reach the barriers.
        const unsigned place = first + threadIdx.x / PLANE;
        const unsigned element = patch.first_element + min(place, patch.elements - 1);
        const bool active = place < patch.elements && work.has_nodes();
        const unsigned short* mine = node_slots + (element * NODES + work.a + N * work.b);
        unsigned own[N];
        real u[Q] = {}, v[Q] = {};
        if (active) {
            UNROLL for (int k = 0; k < N; ++k) own[k] = mine[k * N * N];
            UNROLL for (int k = 0; k < N; ++k) u[k] = slots[own[k]];
        }
        if (GAUSS) work.to_points(u, basis);
        if (STIFFNESS) work.stiffness(u, v, basis, [&] { return Column(geometry, element, column, basis); });
        if (MASSES) {
            const real* mass = masses + (usize)element * Q * PLANE + column;
            UNROLL for (int k = 0; k < Q; ++k) v[k] += u[k] * __ldcs(mass + k * PLANE);
        } else if (!STIFFNESS) {
            const TrilinearColumn shape(geometry, element, column, basis);
            UNROLL for (int k = 0; k < Q; ++k) v[k] = u[k] * shape.volume(k, basis);
        }
        if (GAUSS) work.to_nodes(v, basis);
        if (active) UNROLL for (int k = 0; k < N; ++k) slots[own[k]] = v[k];
    }
    __syncthreads();
    collect(slots, y, spill, x, patch, words, layout, finish, shares);
}
