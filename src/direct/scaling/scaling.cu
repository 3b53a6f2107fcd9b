#include "rows.cuh"

// Entry (i, j), or 0 if it is not stored.
__device__ wide entry(const int* offsets, const int* indices, const scalar* values, int i, int j) {
    const unsigned place = find((const unsigned*)indices, offsets[i], offsets[i + 1], j);
    return place == NONE ? 0.0 : wide(values[place]);
}

// The roots of the diagonal's magnitudes, and the powers of two nearest to their reciprocals; NaN if not positive.
KERNEL fit_diagonal(usize n, const int* offsets, const int* indices, const scalar* values, scalar* scales,
                    scalar* roots) {
    FOR_EACH(i, n) {
        const wide diagonal = entry(offsets, indices, values, i, i);
        const double root = sqrt(fabs(diagonal));
        roots[i] = root;
        scales[i] = real_part(diagonal) > 0.0 && isfinite(root) ? ldexp(1.0, (int)round(-log2(root))) : nan("");
    }
}

struct RowSum {
    double sum;

    __device__ void join(const RowSum& other) { sum += other.sum; }
};

// The largest scaled row sum, or NaN if the two triangles differ or an entry is more than `dominance` times the mean
// of its diagonal entries. `scales` may be null.
KERNEL symmetric_norm(usize n, unsigned team, const int* offsets, const int* indices, const scalar* values,
                      const scalar* scales, const scalar* roots, bool hermitian, double tolerance, double dominance,
                      double* partials, double* result) {
    double largest = 0.0;
    const auto add = [&](RowSum& part, usize i, unsigned k) {
        const int j = indices[k];
        const wide value = values[k], mirrored = conjugate_if(hermitian, entry(offsets, indices, values, j, i));
        const double mean = (double)real_part(roots[i]) * real_part(roots[j]), own = fabs(value);
        const double size = fmax(fmax(own, fabs(mirrored)), mean);
        const bool passes = fabs(value - mirrored) <= tolerance * size && !(own > dominance * mean);
        part.sum += !passes ? nan("") : scales ? real_part(scales[i]) * own * real_part(scales[j]) : own;
    };
    fold_rows<RowSum>(n, (const unsigned*)offsets, team, add, [&](usize i, RowSum row) {
        // An empty row has no sum in which a bad scale would show.
        largest = Max()(largest, scales ? row.sum + 0.0 * real_part(scales[i]) : row.sum);
    });
    if (grid_reduce(largest, partials, Max())) *result = largest;
}
