#include "stored.cuh"

struct Table { real of_class[8][27]; };

// How many points before this one have weight k inside the box. Those points form a box of their own.
__device__ unsigned rows_before(const Size& size, const Point& point, int k) {
    unsigned before = 0, whole = 1;
    for (int axis = 0; axis < 3; ++axis) {
        const int len = size.len[axis] - abs(step_of(k, axis)), at = point.at[axis] - (step_of(k, axis) < 0);
        before = max(min(at, len), 0) * whole + (at >= 0 && at < len ? before : 0);
        whole *= len;
    }
    return before;
}

KERNEL fill(Size size, unsigned reach, const __grid_constant__ Table table, const real* layers, unsigned held,
            unsigned* offsets, unsigned* indices, real* values) {
    const Stored<real> stored(layers, size, held);
    FOR_EACH(row, stored.points) {
        const Point point(size, row);
        unsigned entry = 0, kind = 0;
        for (int k = 0; k < 27; ++k) entry += reach >> k & 1 ? rows_before(size, point, k) : 0;
        for (int axis = 0; axis < 3; ++axis) kind |= (point.at[axis] + 1 == size.len[axis]) << axis;
        for (int k = 0; k < 27; ++k) {
            if (!(reach >> k & 1) || !point.reaches(size, k)) continue;
            indices[entry] = row + stored.shift(k);
            values[entry++] = layers ? stored.weight(row, k) : table.of_class[kind][k];
        }
        offsets[row + 1] = entry;
    }
}
