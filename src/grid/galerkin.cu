#include "axis.cuh"
#include "stored.cuh"

template <int AXIS>
__device__ void halve(const Size& size, Ends<real> ends, const Stored<real>& fine, real* __restrict__ out,
                      unsigned held) {
    constexpr int DIGIT = AXIS == 0 ? 1 : AXIS == 1 ? 3 : 9;
    Size halved = size;
    halved.len[AXIS] = coarse_len(size.len[AXIS]);
    const usize points = halved.points();
    FOR_EACH(at, points) {
        const Point point(halved, at);
        Point child = point;
        const int first = child.at[AXIS] = 2 * point.at[AXIS];
        const int index = size.index(child.at[0], child.at[1], child.at[2]);
        real* to = out + at;
        UNROLL for (int k = CENTRE; k < 27; ++k) {
            if (!(held >> k & 1)) continue;
            const int step = step_of(k, AXIS);
            real sum = 0;
            UNROLL for (int i = 0; i < 3; ++i) {
                UNROLL for (int j = 2 * step; j < 2 * step + 3; ++j) {
                    if (abs(j - i) > 1) continue;
                    const real both = share(first + i, size.len[AXIS], ends) * share(first + j, size.len[AXIS], ends);
                    if (both != 0 && point.reaches(halved, k)) {
                        sum += both * fine.weight(index + i * fine.stride[AXIS], k + DIGIT * (j - i - step));
                    }
                }
            }
            *to = sum;
            to += points;
        }
    }
}

#define HALVE(name, AXIS)                                                                                    \
    KERNEL name(Size size, Ends<real> ends, const real* fine, unsigned fine_held, real* coarse,              \
                unsigned held) {                                                                             \
        halve<AXIS>(size, ends, Stored<real>(fine, size, fine_held), coarse, held);                          \
    }

HALVE(halve_x, 0)
HALVE(halve_y, 1)
HALVE(halve_z, 2)
