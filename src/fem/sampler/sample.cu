// A thread finds the Jacobian at one quadrature point. mod.rs describes the arrays.

enum { INVERTED, NOT_POSITIVE, NOT_FINITE };

// An element has `nodes` nodes of its shape and `side` quadrature points along each axis.
struct Shapes {
    const double* points;
    const unsigned* corners;
    const double* tables;
    unsigned nodes, side;

    __device__ const double* node(unsigned element, unsigned index) const {
        const usize place = (usize)element * nodes * nodes * nodes + index;
        return points + 3 * (corners ? corners[place] : place);
    }

    // Far from the origin, derivatives of the positions themselves would lose digits, so these are of differences.
    __device__ void jacobian(unsigned element, const unsigned (&at)[3], double (&columns)[3][3]) const {
        const double *values = tables, *slopes = tables + side * nodes, *first = node(element, 0);
        const double origin[] = {first[0], first[1], first[2]};
        for (unsigned line = 0; line < nodes * nodes; ++line) {
            double value[3] = {}, slope[3] = {};
            for (unsigned m = 0; m < nodes; ++m) {
                const double* position = node(element, line * nodes + m);
                UNROLL for (int i = 0; i < 3; ++i) {
                    const double offset = position[i] - origin[i];
                    value[i] += values[at[0] * nodes + m] * offset, slope[i] += slopes[at[0] * nodes + m] * offset;
                }
            }
            const unsigned y = at[1] * nodes + line % nodes, z = at[2] * nodes + line / nodes;
            UNROLL for (int i = 0; i < 3; ++i) {
                columns[0][i] += values[y] * values[z] * slope[i];
                columns[1][i] += slopes[y] * values[z] * value[i];
                columns[2][i] += values[y] * slopes[z] * value[i];
            }
        }
    }
};

struct Factor {
    const double* values;
    double constant;
    unsigned first;
    bool by_point;

    __device__ double at(unsigned element, unsigned point, unsigned points) const {
        return !values ? constant : values[by_point ? (usize)(element - first) * points + point : element - first];
    }
};

KERNEL sample(usize n, unsigned first, const __grid_constant__ Shapes shapes, Factor diffusion, Factor reaction,
              real* __restrict__ metrics, bool packed, real* __restrict__ masses, usize* faults) {
    const unsigned side = shapes.side, plane = side * side, each = side * plane;
    FOR_EACH(i, n) {
        const unsigned element = first + i / each, q = i % each, at[] = {q % side, q / side % side, q / plane};
        const auto note = [&](int kind, bool is_sound) {
            if (!is_sound) atomicMax(faults + kind, ~((usize)element * each + q));
        };
        const auto store = [&](real& out, real value) { out = value, note(NOT_FINITE, isfinite(value)); };
        double columns[3][3] = {}, rows[3][3];
        shapes.jacobian(element, at, columns);
        UNROLL for (int a = 0; a < 3; ++a) {
            const double(&u)[3] = columns[(a + 1) % 3], (&v)[3] = columns[(a + 2) % 3];
            UNROLL for (int c = 0; c < 3; ++c) {
                rows[a][c] = u[(c + 1) % 3] * v[(c + 2) % 3] - u[(c + 2) % 3] * v[(c + 1) % 3];
            }
        }
        const double* weights = shapes.tables + 2 * side * shapes.nodes;
        const double weight = weights[at[0]] * weights[at[1]] * weights[at[2]];
        const double determinant = rows[0][0] * columns[0][0] + rows[0][1] * columns[0][1] + rows[0][2] * columns[0][2];
        const double volume = weight * determinant, scale = weight / determinant, k = diffusion.at(element, q, each);
        note(INVERTED, volume > 0 && isfinite(volume));
        note(NOT_POSITIVE, k > 0 && isfinite(k));
        if (masses) store(masses[i], volume * reaction.at(element, q, each));
        if (!metrics) continue;
        UNROLL for (int entry = 0; entry < 6; ++entry) {
            const int a = (entry > 2) + (entry > 4), b = entry - (a == 0 ? 0 : a + 1);
            double sum = 0;
            UNROLL for (int c = 0; c < 3; ++c) sum += rows[a][c] * scale * rows[b][c];
            const unsigned pair = (3 * at[2] + entry / 2) * plane + q % plane;
            const unsigned place = packed ? 2 * pair + entry % 2 : entry * each + q;
            store(metrics[6 * (i - q) + place], k * sum);
        }
    }
}
