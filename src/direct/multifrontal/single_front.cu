#include "numbering.cuh"
#include "warp.cuh"

// A⁻¹ = backwardᵀ signs forward for a matrix that is one front, in the caller's numbering and units. A warp takes
// 32 x 8 entries, by pivots. `tile_mask` is as in a solve, and `signs` may be null.
KERNEL form_inverse(unsigned n, usize leading, const stored* forward, const stored* backward, const double* signs,
                    unsigned tile_mask, Numbering equations, Numbering unknowns, scalar* inverse) {
    const unsigned tiles = (n + 31) / 32;
    FOR_EACH(thread, 32 * tiles * ((n + 7) / 8)) {
        const unsigned row = thread / 32 % tiles * 32, column = thread / 32 / tiles * 8;
        scalar sums[4][2] = {};
#pragma unroll 4
        for (unsigned start = max(row, column) / 32 * 32; start < n; start += 4) {
            const unsigned k = start + LANE % 4;
            const auto entry = [&](const stored* panel, unsigned c) -> scalar {
                return max(k, c) < n && c <= (k | tile_mask) ? panel[c * leading + k] : 0;
            };
            scalar left[4];
            UNROLL for (int i = 0; i < 4; ++i) left[i] = entry(backward, row + 8 * i + LANE / 4);
            const scalar right = conjugate_if(unknowns.conjugates, entry(forward, column + LANE / 4));
            Strip(left).multiply_add(sums, signs && k < n && signs[k] < 0 ? -right : right);
        }
        UNROLL for (int k = 0; k < 8; ++k) {
            const unsigned r = row + k / 2 * 8 + LANE / 4, c = column + LANE % 4 * 2 + k % 2;
            if (max(r, c) >= n) continue;
            const usize i = unknowns.permutation[r], j = equations.permutation[c];
            const scalar sum = conjugate_if(unknowns.conjugates, sums[k / 2][k % 2]);
            inverse[i * n + j] = (double)unknowns.scale(i) * sum * equations.scale(j);
        }
    }
}
