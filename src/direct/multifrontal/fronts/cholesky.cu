// Cholesky on many fronts at once, with sums in double and in a fixed order.
//
// Factoring leaves a panel [L11; L21] with a copy of L11ᵀ above its diagonal, and the reciprocals
// of that diagonal apart. From these, `invert_panels` makes [L11⁻¹; -L21 L11⁻¹] in place.
#include "assembly.cuh"

// A step of substitution on a row in registers. It takes off the first entry and moves the others
// up, so that the loop over the steps needs no unrolling. What moves in at the end is never used.
template <int STRIDE> __device__ void eliminate(double (&row)[32], double first, const double* factors) {
    UNROLL for (int k = 1; k < 32; ++k) row[k - 1] = row[k] - first * factors[STRIDE * k];
}

// Factors the 32 columns from `start`, looking left. An item is a block: its first warp factors the
// diagonal tile, as in every block of the front, and the others solve with it for a tile each.
__device__ __forceinline__ void factor_tiles(const Fronts& in, const Items* table, unsigned count, usize items,
                                             unsigned start) {
    // Column c of the diagonal tile from its diagonal on, where the factor has the reciprocal.
    __shared__ double block[32][34];
    for (usize item = blockIdx.x; item < items; item += gridDim.x) {
        const Items owner = find(table, count, item);
        const Front front = in.fronts[owner.front];
        stored* panel = in.factor + front.panel;
        const unsigned part = item - owner.start, end = min(start + 32, front.width), size = end - start;
        const unsigned row_end = WARP == 0 ? end : front.height;
        Tile tile{WARP == 0 ? start : end + 32 * (part * (WARPS - 1) + WARP - 1), start};
        const usize r = tile.row + LANE;
        if (tile.row < row_end && start > 0) tile.subtract_product<4>(front, panel, panel, nullptr, 0, start);
        if (WARP == 0) {
            const auto columns = [&](int c) { return block[c - start] - c; };
            tile.for_each(0, end, end, columns, [](double sum, double& entry) { entry = sum; });
        } else if (tile.row < row_end && start > 0) {
            tile.add_to(front, panel, end);
        }
        __syncwarp();
        stored* entries = panel + usize(start) * front.leading + r;
        const unsigned own = r < row_end ? min(size, unsigned(r + 1 - start)) : 0;
        double row[32];
        UNROLL for (int c = 0; c < 32; ++c) row[c] = c < own ? entries[usize(c) * front.leading] : 0;
        if (WARP == 0) {
            UNROLL for (int c = 0; c < 32; ++c) row[c] += c < own ? block[c][LANE - c] : 0;
            __syncwarp();
#pragma unroll 1
            for (unsigned c = 0; c < size; ++c) {
                const double pivot = __shfl_sync(FULL_WARP, row[0], c), reciprocal = rsqrt(pivot);
                const double first = row[0] * reciprocal;
                if (!(pivot > 0.0) && LANE == 0) atomicMax(in.status, ~(front.first + start + c));
                block[c][(LANE - c) % 32] = LANE == c ? reciprocal : first;
                __syncwarp();
                eliminate<1>(row, first, block[c]);
            }
        }
        __syncthreads();
        // The other blocks may still read the lower half of the diagonal tile.
        stored* mirrored = panel + r * front.leading + start;
        if (WARP == 0 && part == 0 && own) {
#pragma unroll 1
            for (int c = 0; c < LANE; ++c) mirrored[c] = block[c][LANE - c];
            in.reciprocals[front.first + r] = block[LANE][0];
        } else if (WARP > 0 && own) {
#pragma unroll 1
            for (unsigned c = 0; c < size; ++c) {
                const double first = row[0] * block[c][0];
                eliminate<1>(row, first, block[c]);
                entries[usize(c) * front.leading] = first;
                if (r < front.width) mirrored[c] = first;
            }
        }
        __syncthreads();
    }
}

FRONT_KERNEL(factor_columns, 1) { factor_tiles(in, table, count, items, start); }

// Most fronts have at most 32 columns. Those need no product with earlier ones, so twice as many blocks fit.
FRONT_KERNEL(factor_first_columns, 2) { factor_tiles(in, table, count, items, 0); }

FRONT_KERNEL(make_updates, 2) {
    // The compiler then keeps one pointer for both sides.
    in.other_factor = in.factor;
    FOR_EACH(thread, 32 * items) {
        const Items owner = find(table, count, thread / 32);
        const Front front = in.fronts[owner.front];
        make_update(in, front, thread / 32 - owner.start, nullptr);
    }
}

// After the libraries have factored a panel, copies L11ᵀ above its diagonal and stores the reciprocal pivots.
KERNEL mirror(Fronts in, unsigned index) {
    const Front front = in.fronts[index];
    stored* panel = in.factor + front.panel;
    FOR_EACH(k, usize(front.width) * front.width) {
        const usize c = (unsigned)k / front.width, r = (unsigned)k % front.width;
        if (r > c) panel[r * front.leading + c] = panel[c * front.leading + r];
        if (r != c) continue;
        const double root = panel[c * front.leading + r];
        in.reciprocals[front.first + c] = 1.0 / root;
        // potrf need not take a NaN for a bad pivot.
        if (!(root > 0.0) || c + 1 == in.status[1]) atomicMax(in.status, ~unsigned(front.first + c));
    }
}

// A⁻¹ = Pᵀ P for a matrix that is one front, in the caller's numbering and units. A warp takes an entry.
KERNEL form_inverse(usize n, usize leading, const stored* panel, Numbering numbering, real* inverse) {
    const unsigned* columns = numbering.inverse_permutation;
    FOR_EACH(thread, 32 * n * n) {
        const usize i = unsigned(thread / 32) / unsigned(n), j = thread / 32 - i * n;
        if (j > i) continue;
        const stored *left = panel + columns[i] * leading, *right = panel + columns[j] * leading;
        double sum = 0.0;
#pragma unroll 4
        for (unsigned k = max(columns[i], columns[j]) + LANE; k < n; k += 32) sum += (double)left[k] * right[k];
        sum = warp_reduce(sum, Sum());
        if (LANE == 0) inverse[i * n + j] = inverse[j * n + i] = numbering.scale(i) * sum * numbering.scale(j);
    }
}

// The logarithm of the determinant, from the diagonals of the inverted panels. A warp takes a front.
KERNEL log_determinant(usize count, const Front* fronts, const stored* factor, double* partials, double* result) {
    double sum = 0.0;
    FOR_EACH(thread, 32 * count) {
        const Front& front = fronts[thread / 32];
        for (usize c = LANE; c < front.width; c += 32) sum -= 2 * log((double)factor[front.panel + c * front.leading + c]);
    }
    if (grid_reduce(sum, partials, Sum())) *result = sum;
}

// Solves P L11 = [I; -L21] by substitution, from the last columns to the first. An item is 32 rows.
FRONT_KERNEL(invert_panels, 1) {
    // The rows of a diagonal tile, packed, after room for `eliminate` to read past their start.
    __shared__ double triangles[WARPS][32 + 32 * 33 / 2];
    double* triangle = triangles[WARP] + 32;
    FOR_EACH(thread, 32 * items) {
        const Items owner = find(table, count, thread / 32);
        const Front front = in.fronts[owner.front];
        stored* panel = in.factor + front.panel;
        const unsigned first_row = (thread / 32 - owner.start) * 32, reach = min(front.width, first_row + 32);
        for (int start = (reach - 1) / 32 * 32; start >= 0; start -= 32) {
            const unsigned end = min(start + 32, front.width), size = end - start, r = first_row + LANE;
            const bool first_step = end == reach;
            if (!first_step) {
                Tile tile{first_row, (unsigned)start};
                tile.subtract_product<4, true>(front, panel, panel, nullptr, end, reach);
                tile.add_to(front, panel, end, -1.0, front.width);
            }
            stored* last = panel + usize(end - 1) * front.leading;
#pragma unroll 8
            for (int k = 0; k < size; ++k) {
                const unsigned c = size - 1 - k;
                const stored* from = LANE == c ? in.reciprocals + front.first : last - usize(k) * front.leading;
                if (LANE <= c) triangle[c * (c + 1) / 2 + LANE] = from[start + LANE];
            }
            __syncwarp();
            // The row runs backwards, from the tile's last column.
            const bool inside = r < front.height, unit = first_step && r < front.width;
            double row[32];
            UNROLL for (int k = 0; k < 32; ++k) {
                const double entry = inside && !unit && k < size ? (last + r)[-k * (long long)front.leading] : 0;
                row[k] = unit ? r == end - 1 - k : first_step ? -entry : entry;
            }
#pragma unroll 1
            for (int c = size - 1; c >= 0; --c) {
                const double* diagonal = triangle + c * (c + 3) / 2;
                const double first = row[0] * *diagonal;
                eliminate<-1>(row, first, diagonal);
                if (inside && r >= start + c) panel[usize(start + c) * front.leading + r] = first;
            }
            __syncwarp();
        }
    }
}
