// out = A x, or b - A x if b is not null, and on request the dot product of x and out.

#include "stored.cuh"

struct Row { real w[27]; };

constexpr int ROWS = 2;

// The points around ROWS points above each other in y, with zeros outside the box.
struct Patch {
    int stride;
    bool has_x[3], has_y[ROWS + 2];
    real values[ROWS + 2][3];

    __device__ Patch(const Size& size, int x, int y) : stride(size.len[0]), has_x{x > 0, true, x + 1 < size.len[0]} {
        UNROLL for (int j = 0; j < ROWS + 2; ++j) has_y[j] = (unsigned)(y + j - 1) < (unsigned)size.len[1];
    }

    __device__ void load(const real* __restrict__ first, bool inside) {
        UNROLL for (int k = 0; k < 3 * (ROWS + 2); ++k) {
            const bool there = inside && has_x[k % 3] && has_y[k / 3];
            values[k / 3][k % 3] = there ? __ldg(first + (k / 3 - 1) * (long long)stride + (k % 3 - 1)) : 0;
        }
    }

    __device__ real weigh(real sum, const real* w, int row) const {
        UNROLL for (int k = 0; k < 9; ++k) sum += w[k] * values[row + k / 3][k % 3];
        return sum;
    }
};

// A thread marches through `depth` planes, and each plane that it loads adds to three results.
extern "C" __global__ void __launch_bounds__(BLOCK, 3)
uniform(Size size, int depth, const __grid_constant__ Row weights, real* __restrict__ out, const real* __restrict__ x,
        const real* __restrict__ b, double* partials, double* dot) {
    const int line = size.len[0], height = size.len[2];
    const usize area = line * size.len[1];
    const unsigned columns = line * ((size.len[1] + ROWS - 1u) / ROWS), tiles = (columns + BLOCK - 1) / BLOCK;
    double product = 0.0;
    for (unsigned block = blockIdx.x; block < tiles * ((height - 1) / depth + 1); block += gridDim.x) {
        const unsigned column = block % tiles * BLOCK + threadIdx.x;
        if (column >= columns) continue;
        const int i = column % line, j = column / line * ROWS, first = block / tiles * depth;
        const int end = first + min(depth, height - first);
        usize at = size.index(i, j, first);
        Patch patch(size, i, j);

        real open[ROWS], next[ROWS], centre[ROWS];
        auto carry = [&](int row) {
            open[row] = patch.weigh(next[row], weights.w + 9, row);
            next[row] = patch.weigh(0, weights.w, row), centre[row] = patch.values[row + 1][1];
        };
        patch.load(x + at - area, first > 0);
        FOR_ROWS(row) next[row] = patch.weigh(0, weights.w, row);
        patch.load(x + at, true);
        FOR_ROWS(row) carry(row);
        _Pragma("unroll 1") for (int k = first; k < end; ++k, at += area) {
            real source[ROWS];
            FOR_ROWS(row) {
                source[row] = b && patch.has_y[row + 1] ? __ldg(b + at + row * line) : 0;
                if (patch.has_y[row + 1] && k < end - 2 && k < height - 3) prefetch(x + at + row * line + 3 * area);
            }
            patch.load(x + at + area, k + 1 < height);
            FOR_ROWS(row) {
                const real sum = patch.weigh(open[row], weights.w + 18, row), result = b ? source[row] - sum : sum;
                if (patch.has_y[row + 1]) out[at + row * line] = result, product += (double)centre[row] * result;
                carry(row);
            }
        }
    }
    if (dot && grid_reduce(product, partials, Sum())) *dot = product;
}

#define STORED(name, HELD)                                                                             \
    KERNEL name(Size size, const real* layers, real* __restrict__ out, const real* __restrict__ x,     \
                const real* __restrict__ b, double* partials, double* dot) {                           \
        const Stored<real> a(layers, size, HELD);                                                      \
        double product = 0.0;                                                                          \
        FOR_EACH(at, a.points) {                                                                       \
            const Point point(size, at);                                                               \
            real sum = 0;                                                                              \
            UNROLL for (int k = 0; k < 27; ++k) {                                                      \
                if (HELD >> k & 1) sum += a.weight(at, k) * (point.reaches(size, k) ? x[at + a.shift(k)] : 0); \
            }                                                                                          \
            out[at] = sum = b ? b[at] - sum : sum;                                                     \
            product += (double)x[at] * sum;                                                            \
        }                                                                                              \
        if (dot && grid_reduce(product, partials, Sum())) *dot = product;                              \
    }

STORED(stored_star, STAR)
STORED(stored_all, ALL)

template <unsigned HELD> __device__ void largest_weights(Size size, const real* layers, real* __restrict__ sizes) {
    const Stored<real> a(layers, size, HELD);
    FOR_EACH(at, a.points) {
        const Point point(size, at);
        real largest = 0;
        UNROLL for (int k = 0; k < 27; ++k) {
            const real weight = fabs(a.weight(at, k));
            largest = point.reaches(size, k) && weight > largest ? weight : largest;
        }
        sizes[at] = largest;
    }
}

KERNEL largest_of_star(Size size, const real* layers, real* sizes) { largest_weights<STAR>(size, layers, sizes); }

KERNEL largest_of_all(Size size, const real* layers, real* sizes) { largest_weights<ALL>(size, layers, sizes); }
