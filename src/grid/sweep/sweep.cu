// out = W x + c b, and on request the dot product of x and out. Null vectors count as zero.

struct Size { unsigned x, y, z; };
struct Row { real w[27], c; };
struct Table { Row of_class[8]; };

// Loads the 3 x 3 points around `centre` in its plane, with zeros outside the box.
struct Plane {
    int stride;
    bool has_x[3], has_y[3];

    __device__ Plane(Size size, unsigned i, unsigned j)
        : stride(size.x), has_x{i > 0, true, i + 1 < size.x}, has_y{j > 0, true, j + 1 < size.y} {}

    __device__ void load(real (&values)[9], const real* __restrict__ centre, bool inside) const {
        _Pragma("unroll") for (int k = 0; k < 9; ++k) {
            const bool there = inside && has_x[k % 3] && has_y[k / 3];
            values[k] = there ? __ldg(centre + (k / 3 - 1) * stride + (k % 3 - 1)) : 0;
        }
    }
};

__device__ real weigh(real sum, const real* w, const real (&values)[9]) {
    _Pragma("unroll") for (int k = 0; k < 9; ++k) sum += w[k] * values[k];
    return sum;
}

KERNEL by_points(Size size, const __grid_constant__ Table table, real* __restrict__ out,
                 const real* __restrict__ x, const real* __restrict__ b, double* partials, double* dot) {
    const unsigned area = size.x * size.y;
    double product = 0.0;
    FOR_EACH(at, area * size.z) {
        const unsigned k = (unsigned)at / area, in_plane = (unsigned)at - k * area;
        const unsigned j = in_plane / size.x, i = in_plane - j * size.x;
        const Row& row = table.of_class[(i + 1 == size.x) + 2 * (j + 1 == size.y) + 4 * (k + 1 == size.z)];
        real sum = b ? row.c * b[at] : 0;
        if (x) {
            const Plane plane(size, i, j);
            real below[9], here[9], above[9];
            plane.load(below, x + at - area, k > 0);
            plane.load(here, x + at, true);
            plane.load(above, x + at + area, k + 1 < size.z);
            sum = weigh(sum, row.w, below) + weigh(0, row.w + 9, here) + weigh(0, row.w + 18, above);
            product += (double)here[4] * sum;
        }
        out[at] = sum;
    }
    if (dot && grid_reduce(product, partials, Sum())) *dot = product;
}

// For one set of weights. A thread climbs `depth` planes, and each plane that it loads adds to
// three results, which leaves 9 loads for a point in place of 27.
KERNEL by_columns(Size size, unsigned depth, const __grid_constant__ Row row, real* __restrict__ out,
                  const real* __restrict__ x, const real* __restrict__ b, double* partials, double* dot) {
    const unsigned area = size.x * size.y;
    const unsigned tiles = (area + BLOCK - 1) / BLOCK, slabs = (size.z + depth - 1) / depth;
    double product = 0.0;
    for (unsigned block = blockIdx.x; block < tiles * slabs; block += gridDim.x) {
        const unsigned in_plane = block % tiles * BLOCK + threadIdx.x;
        if (in_plane >= area) continue;
        const unsigned first = block / tiles * depth, end = min(first + depth, size.z);
        const Plane plane(size, in_plane % size.x, in_plane / size.x);
        usize at = (usize)first * area + in_plane;

        real values[9];
        plane.load(values, x + at - area, first > 0);
        real current = weigh(0, row.w, values);
        plane.load(values, x + at, true);
        current = weigh(current, row.w + 9, values);
        real next = weigh(0, row.w, values), centre = values[4];

        _Pragma("unroll 2") for (unsigned k = first; k < end; ++k, at += area) {
            const real source = b ? __ldg(b + at) : 0;
            plane.load(values, x + at + area, k + 1 < size.z);
            const real sum = weigh(current, row.w + 18, values) + row.c * source;
            out[at] = sum;
            product += (double)centre * sum;
            current = weigh(next, row.w + 9, values);
            next = weigh(0, row.w, values);
            centre = values[4];
        }
    }
    if (dot && grid_reduce(product, partials, Sum())) *dot = product;
}
