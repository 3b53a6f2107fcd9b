// Sum factorisation for sizes that are known only at run time, so that one compilation serves every setup.

constexpr int LONGEST = 11;

struct Axes {
    unsigned rows, columns;
    double entries[3 * LONGEST * LONGEST];
};

// A block takes `group` cubes at a time. Those of `given` lie `pitch` apart.
KERNEL along_axes(usize elements, unsigned group, double* __restrict__ out, bool adds,
                  const double* __restrict__ given, unsigned pitch, const __grid_constant__ Axes axes) {
    __shared__ double entries[3 * LONGEST * LONGEST], stages[2][LONGEST * LONGEST * LONGEST];
    const unsigned rows = axes.rows, columns = axes.columns, cube = columns * columns * columns;
    for (unsigned i = threadIdx.x; i < 3 * rows * columns; i += BLOCK) entries[i] = axes.entries[i];
    for (usize first = blockIdx.x * group; first < elements; first += gridDim.x * group) {
        unsigned len = min((usize)group, elements - first) * cube, stride = 1;
        __syncthreads();
        for (unsigned i = threadIdx.x; i < len; i += BLOCK) stages[0][i] = given[(first + i / cube) * pitch + i % cube];
        UNROLL for (int axis = 0; axis < 3; ++axis) {
            __syncthreads();
            len = len / columns * rows;
            for (unsigned i = threadIdx.x; i < len; i += BLOCK) {
                const double* row = entries + (axis * rows + i / stride % rows) * columns;
                const double* line = stages[axis % 2] + i / (stride * rows) * stride * columns + i % stride;
                double sum = 0;
                for (unsigned m = 0; m < columns; ++m) sum += row[m] * line[m * stride];
                double* result = out + first * rows * rows * rows + i;
                if (axis < 2) stages[1 - axis % 2][i] = sum;
                else *result = adds ? *result + sum : sum;
            }
            stride *= rows;
        }
    }
}
