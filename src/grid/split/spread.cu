#include "stored.cuh"

struct View {
    unsigned first, line, plane;

    __device__ unsigned operator[](const Point& p) const { return first + p.at[0] + p.at[1] * line + p.at[2] * plane; }
};

KERNEL copy_box(Size size, real* __restrict__ y, View to, const real* __restrict__ x, View from) {
    _Pragma("unroll 4") FOR_EACH(i, size.points()) {
        const Point point(size, i);
        y[to[point]] = x[from[point]];
    }
}
