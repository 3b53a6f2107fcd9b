#include "rows.cuh"

// The sum and the largest of a line's scaled magnitudes, and the largest as they are given.
struct Line {
    double sum, largest, given;

    __device__ void join(const Line& other) {
        sum += other.sum, largest = fmax(largest, other.largest), given = Max()(given, other.given);
    }
};

// Multiplies the scale of each line whose largest entry is further than `band` from 1 by the power of two nearest to
// that entry's inverse root. The lines are the rows or, with the `sources` of a transposed pattern, the columns.
// The result is NaN for a line that is not finite, or zero without `takes_zeros`. It is infinite if a scale has changed,
// and else the largest sum.
KERNEL balance(usize n, unsigned team, const unsigned* offsets, const unsigned* indices, const unsigned* sources,
               const scalar* values, scalar* own, const scalar* other, double band, double reach, bool takes_zeros,
               double* partials, double* result) {
    double worst = 0.0;
    const auto add = [&](Line& line, usize i, unsigned k) {
        const double value = fabs(wide(values[sources ? sources[k] : k]));
        const double size = real_part(own[i]) * value * real_part(other[indices[k]]);
        line.join({size, size, value});
    };
    fold_rows<Line>(n, offsets, team, add, [&](usize i, Line line) {
        auto [sum, largest, given] = line;
        if (given > 0.0 && (largest > band || largest * band < 1.0)) {
            const double scale = real_part(own[i]), step = round(-log2(fmin(fmax(largest, 1e-300), 1e300)) / 2);
            const double next = ldexp(1.0, (int)fmin(fmax(ilogb(scale) + step, -reach), reach));
            if (next != scale) own[i] = next, sum = __longlong_as_double(0x7FFull << 52);
        }
        worst = Max()(worst, (given > 0.0 || takes_zeros) && isfinite(given) ? sum : nan(""));
    });
    if (grid_reduce(worst, partials, Max())) *result = worst;
}
