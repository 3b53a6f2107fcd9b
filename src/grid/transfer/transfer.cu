// The weights are those of axis.rs. A weight of zero marks a point outside the box.

struct Size { unsigned len[3]; };
struct Last { real weight[3]; };

__device__ unsigned coarse_len(unsigned fine) { return max(fine / 2, 1u); }

// The three fine points around a coarse one along an axis.
struct Children {
    int first;
    real weight[3];

    __device__ Children(unsigned len, real last, unsigned coarse) {
        const unsigned centre = len == 1 ? 0 : 2 * coarse + 1;
        first = (int)centre - 1;
        weight[0] = centre > 0 ? 0.5 : 0;
        weight[1] = 1;
        weight[2] = centre + 1 == len ? 0 : centre + 2 == len ? last : (real)0.5;
    }
};

KERNEL restrict_to(Size fine, Last last, real* __restrict__ out, const real* __restrict__ in) {
    const unsigned nx = coarse_len(fine.len[0]), ny = coarse_len(fine.len[1]);
    FOR_EACH(at, nx * ny * coarse_len(fine.len[2])) {
        const unsigned line = (unsigned)at / nx;
        const Children x(fine.len[0], last.weight[0], (unsigned)at - line * nx);
        const Children y(fine.len[1], last.weight[1], line % ny), z(fine.len[2], last.weight[2], line / ny);
        real sum = 0;
        _Pragma("unroll") for (int k = 0; k < 9; ++k) {
            const real weight = y.weight[k % 3] * z.weight[k / 3];
            const unsigned start = x.first + fine.len[0] * (y.first + k % 3 + fine.len[1] * (z.first + k / 3));
            real along = 0;
            _Pragma("unroll") for (unsigned i = 0; i < 3; ++i) {
                along += x.weight[i] * (weight != 0 && x.weight[i] != 0 ? in[start + i] : 0);
            }
            sum += weight * along;
        }
        out[at] = sum;
    }
}

// Fine points 2 c and 2 c + 1 along an axis, between coarse points c - 1 and c.
struct Cell {
    unsigned index;
    bool has_coarse[2], has_odd;
    real from_before, from_own;

    __device__ Cell(unsigned len, real last, unsigned c)
        : index(c), has_coarse{c > 0, c < coarse_len(len)}, has_odd(2 * c + 1 < len),
          from_before(has_odd ? (real)0.5 : last), from_own(len == 1 ? 1 : 0.5) {}

    // Turns the two coarse values into the two fine ones; the odd point's is the second already.
    __device__ void refine(real& before, real own) const { before = from_before * before + from_own * own; }
};

KERNEL prolong_add(Size fine, Last last, real* __restrict__ out, const real* __restrict__ in) {
    const unsigned cx = (fine.len[0] + 1) / 2, cy = (fine.len[1] + 1) / 2;
    const unsigned nx = coarse_len(fine.len[0]), ny = coarse_len(fine.len[1]);
    FOR_EACH(at, cx * cy * ((fine.len[2] + 1) / 2)) {
        const unsigned line = (unsigned)at / cx;
        const Cell x(fine.len[0], last.weight[0], (unsigned)at - line * cx);
        const Cell y(fine.len[1], last.weight[1], line % cy), z(fine.len[2], last.weight[2], line / cy);
        real values[8], old[8];
        unsigned target[8];
        bool inside[8];
        _Pragma("unroll") for (unsigned k = 0; k < 8; ++k) {
            const unsigned i = k & 1, j = k >> 1 & 1, l = k >> 2;
            const unsigned source = x.index + i - 1 + nx * (y.index + j - 1 + ny * (z.index + l - 1));
            values[k] = x.has_coarse[i] && y.has_coarse[j] && z.has_coarse[l] ? in[source] : 0;
            target[k] = 2 * x.index + i + fine.len[0] * (2 * y.index + j + fine.len[1] * (2 * z.index + l));
            inside[k] = (!i || x.has_odd) && (!j || y.has_odd) && (!l || z.has_odd);
            old[k] = inside[k] ? out[target[k]] : 0;
        }
        _Pragma("unroll") for (int k = 0; k < 8; ++k) if (!(k & 1)) x.refine(values[k], values[k + 1]);
        _Pragma("unroll") for (int k = 0; k < 8; ++k) if (!(k & 2)) y.refine(values[k], values[k + 2]);
        _Pragma("unroll") for (int k = 0; k < 4; ++k) z.refine(values[k], values[k + 4]);
        _Pragma("unroll") for (int k = 0; k < 8; ++k) if (inside[k]) out[target[k]] = old[k] + values[k];
    }
}
