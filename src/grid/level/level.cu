// A level of the V-cycle in two kernels. `Shape::new` in cuda.rs defines the constants in capitals.
//
// A block marches through a tile plane by plane, with two products in flight: the first is one plane behind
// the loads and the second two. Only what they start from and end in passes through memory.

#include "tiling.cuh"
#if BY_POINT
#include "by_point.cuh"
#else
#include "by_class.cuh"
#endif

struct Shared {
    Product<1>::Shared first;
    Product<2>::Shared second;
    Plane weighted;

    __device__ void clear() {
        __syncthreads();
        for (int i = threadIdx.x; i < sizeof(Shared) / sizeof(inner); i += BLOCK) ((inner*)this)[i] = 0;
        __syncthreads();
    }
};

// The long smoothing step and the residual after it.
struct Pipeline {
    Product<1> first;
    Product<2> second;
    // In the plane below the one that is taken next, and in the plane below that.
    inner start[ROWS] = {}, b[ROWS] = {}, smoothed[ROWS] = {}, lower_b[ROWS] = {};

    struct Output { inner smoothed[ROWS], lower[ROWS], lower_b[ROWS], residual[ROWS]; };

    // Takes the iterate and b in plane z. Gives the smoothed iterate one plane lower, and the rest two.
    // `fetch` prefetches the next plane. It runs after the barrier, so that the wait for this plane's loads excludes
    // it.
    template <typename Fetch>
    __device__ Output take(Weights& a, const Column& column, Shared& shared, int z, const inner (&new_start)[ROWS],
                           const inner (&new_b)[ROWS], Fetch fetch) {
        Output out;
        inner product[ROWS];
        first.publish(a, shared.first, z, new_start);
        a.fetch(z), fetch();
        first.finish(product, a, shared.first, z, new_start);
        FOR_ROWS(row) {
            const inner moved = start[row] + a.length<1>(1, row, z) * (b[row] - product[row]);
            out.smoothed[row] = column.has(row, z - 1) ? moved : 0;
        }
        second.publish(a, shared.second, z, out.smoothed);
        second.finish(product, a, shared.second, z, out.smoothed);
        FOR_ROWS(row) {
            out.lower[row] = smoothed[row], out.lower_b[row] = lower_b[row];
            out.residual[row] = lower_b[row] - product[row];
            smoothed[row] = out.smoothed[row], lower_b[row] = b[row];
            start[row] = new_start[row], b[row] = new_b[row];
        }
        return out;
    }
};

__device__ Size coarsened(const Size& size) {
    return Size{coarse_len(size.len[0]), coarse_len(size.len[1]), coarse_len(size.len[2])};
}

#define LEVEL_KERNEL extern "C" __global__ void __launch_bounds__(BLOCK, RESIDENT)
// `tile.z.origin` is even. `& ~1` proves that to the compiler, which then folds `z % 2` as it unrolls.
#define UNROLL_PLANES _Pragma("unroll (UNROLLED)")
#define FOR_TILES(block) \
    for (unsigned block = blockIdx.x; block < tiling.count[0] * tiling.count[1] * tiling.count[2]; block += gridDim.x)

// Sums the 3 x 3 weighted residuals around each coarse point that the tile owns.
__device__ void restrict_plane(real* __restrict__ coarse_b, const Size& coarse, const Tile& tile, const Plane& weighted,
                               int z) {
    for (int at = threadIdx.x; at < WIDTH * HEIGHT / 4; at += BLOCK) {
        const int i = at % (WIDTH / 2) * 2, j = at / (WIDTH / 2) * 2, x = tile.x.origin + i, y = tile.y.origin + j;
        inner sum = 0;
        UNROLL for (int k = 0; k < 9; ++k) sum += weighted.values[j + 1 + k / 3][i + 1 + k % 3];
        if (tile.x.owns(x) && tile.y.owns(y) && x / 2 < coarse.len[0] && y / 2 < coarse.len[1]) {
            coarse_b[coarse.index(x / 2, y / 2, z)] = sum;
        }
    }
}

// Both smoothing steps from zero, the residual and its restriction.
LEVEL_KERNEL descend(Tiling tiling, const __grid_constant__ Table table, const inner* layers,
                     inner* __restrict__ x, const real* __restrict__ b, real* __restrict__ coarse_b) {
    __shared__ Shared shared;
    const Size size{tiling.len[0], tiling.len[1], tiling.len[2]}, coarse = coarsened(size);
    FOR_TILES(block) {
        shared.clear();
        const Tile tile(tiling, block, WIDTH, HEIGHT, 6, 2);
        const Column column{size, tile.x.origin + lane(), tile.y.origin + strip() * ROWS};
        Weights a(table, column, layers, tile.z.origin);
        Pipeline pipeline;
        real coming[ROWS];
        inner gathered[ROWS] = {};
        column.load(coming, b, tile.z.origin);
        UNROLL_PLANES for (int z = tile.z.origin & ~1; z <= (tile.z.end + 1) / 2 * 2 + 2; ++z) {
            a.advance();
            inner start[ROWS], source[ROWS];
            FOR_ROWS(row) source[row] = coming[row], start[row] = a.length<0>(0, row, z) * source[row];
            const auto out = pipeline.take(a, column, shared, z, start, source, [&] { column.load(coming, b, z + 1); });
            FOR_ROWS(row) {
                if (tile.x.owns(column.x) && tile.y.owns(column.y + row) && tile.z.owns(z - 1)) {
                    x[column.index(row, z - 1)] = out.smoothed[row];
                }
            }
            const inner along = share(z - 2, size.len[2], table.ends[2]);
            FOR_ROWS(row) gathered[row] += along * out.residual[row];
            if (z % 2) continue;
            if (z - 4 >= tile.z.first && z / 2 - 2 < coarse.len[2]) {
                const inner across = share(column.x, size.len[0], table.ends[0]);
                FOR_ROWS(row) gathered[row] *= across * share(column.y + row, size.len[1], table.ends[1]);
                shared.weighted.publish(gathered);
                restrict_plane(coarse_b, coarse, tile, shared.weighted, z / 2 - 2);
            }
            FOR_ROWS(row) gathered[row] = along * out.residual[row];
        }
    }
}

// The coarse values around a thread's points in one coarse plane.
struct Parents {
    real values[ROWS / 2 + 1][2];

    __device__ void load(const real* __restrict__ coarse_x, const Size& coarse, const Column& column, int z) {
        UNROLL for (int j = 0; j <= ROWS / 2; ++j) {
            UNROLL for (int i = 0; i < 2; ++i) {
                const unsigned x = column.x / 2 - 1 + i, y = column.y / 2 - 1 + j;
                const bool feeds = (i == 1 || column.x % 2 == 0) && x < coarse.len[0] && y < coarse.len[1];
                values[j][i] = feeds && (unsigned)z < coarse.len[2] ? __ldg(coarse_x + coarse.index(x, y, z)) : 0;
            }
        }
    }

    __device__ void interpolate(inner (&fine)[ROWS], const inner (&shares)[ROWS], real factor) const {
        inner lines[ROWS / 2 + 1];
        UNROLL for (int j = 0; j <= ROWS / 2; ++j) lines[j] = factor * (values[j][0] + values[j][1]);
        FOR_ROWS(row) fine[row] = shares[row] * (lines[row / 2 + 1] + (row % 2 ? 0 : lines[row / 2]));
    }
};

struct Scales { real result, coarse; };

// The coarse correction, both smoothing steps in reverse order, and on request the dot product of b and the result.
LEVEL_KERNEL ascend(Tiling tiling, const __grid_constant__ Table table, const inner* layers,
                    const inner* __restrict__ x, const real* __restrict__ b, real* __restrict__ result,
                    const real* __restrict__ coarse_x, Scales scales, double* partials, double* dot) {
    __shared__ Shared shared;
    const Size size{tiling.len[0], tiling.len[1], tiling.len[2]}, coarse = coarsened(size);
    double product = 0.0;
    FOR_TILES(block) {
        shared.clear();
        const Tile tile(tiling, block, WIDTH, HEIGHT, 4, 2);
        const Column column{size, tile.x.origin + lane(), tile.y.origin + strip() * ROWS};
        Weights a(table, column, layers, tile.z.origin);
        Pipeline pipeline;
        Parents parents;
        real coming_b[ROWS];
        inner coming_x[ROWS], shares[ROWS], parent[ROWS];
        const inner across = share(column.x, size.len[0], table.ends[0]);
        FOR_ROWS(row) shares[row] = across * share(column.y + row, size.len[1], table.ends[1]);
        column.load(coming_b, b, tile.z.origin);
        column.load(coming_x, x, tile.z.origin);
        parents.load(coarse_x, coarse, column, tile.z.origin / 2 - 1);
        parents.interpolate(parent, shares, scales.coarse);
        parents.load(coarse_x, coarse, column, tile.z.origin / 2);

        UNROLL_PLANES for (int z = tile.z.origin & ~1; z < tile.z.end + 2; ++z) {
            const inner along = share(z, size.len[2], table.ends[2]);
            a.advance();
            inner start[ROWS], source[ROWS];
            FOR_ROWS(row) source[row] = coming_b[row], start[row] = coming_x[row] + along * parent[row];
            if (z % 2 == 0) {
                parents.interpolate(parent, shares, scales.coarse);
                FOR_ROWS(row) start[row] += along * parent[row];
            }
            const auto out = pipeline.take(a, column, shared, z, start, source, [&] {
                column.load(coming_b, b, z + 1);
                column.load(coming_x, x, z + 1);
                if (z % 2) parents.load(coarse_x, coarse, column, z / 2 + 1);
            });
            FOR_ROWS(row) {
                if (tile.x.owns(column.x) && tile.y.owns(column.y + row) && tile.z.owns(z - 2)) {
                    const real value = scales.result * (out.lower[row] + a.length<2>(0, row, z) * out.residual[row]);
                    result[column.index(row, z - 2)] = value;
                    product += (double)value * out.lower_b[row];
                }
            }
        }
    }
    if (dot && grid_reduce(product, partials, Sum())) *dot = product;
}
