// The weights along one column of an element's points. weights.rs describes the arrays.

#pragma once

struct Triple {
    real x, y, z;

    __device__ Triple operator+(Triple v) const { return {x + v.x, y + v.y, z + v.z}; }
    __device__ Triple operator*(real t) const { return {x * t, y * t, z * t}; }
    __device__ real dot(Triple v) const { return x * v.x + y * v.y + z * v.z; }
    __device__ Triple cross(Triple v) const { return {y * v.z - z * v.y, z * v.x - x * v.z, x * v.y - y * v.x}; }
};

// Maps are scaled to about 1, so these need none of the special cases of a division.
__device__ __forceinline__ float reciprocal(float value) {
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
    return result;
}

__device__ __forceinline__ double reciprocal(double value) {
    double guess;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(value));
    const double error = fma(-value, guess, 1.0);
    return fma(guess, fma(error, error, error), guess);
}

// The first AHEAD planes are loaded early, and each later one while those before it are used. The
// loads stream past the caches, which then keep the vectors.
struct StoredColumn {
    static constexpr int AHEAD = Q <= 9 ? Q : 3;
    const Pair* pairs;
    Pair held[Q][3];

    __device__ StoredColumn(const Pair* metrics, unsigned element, int column, const Basis&)
        : pairs(metrics + (usize)element * 3 * Q * PLANE + column) {
        UNROLL for (int k = 0; k < AHEAD; ++k) load(k);
    }

    __device__ void load(int k) {
        if (k < Q) UNROLL for (int pair = 0; pair < 3; ++pair) held[k][pair] = __ldcs(pairs + (3 * k + pair) * PLANE);
    }

    __device__ Triple flux(int k, Triple slopes, const Basis&) {
        load(k + AHEAD);
        const Pair a = held[k][0], b = held[k][1], c = held[k][2];
        return {slopes.dot({a.x, a.y, b.x}), slopes.dot({a.y, b.y, c.x}), slopes.dot({b.x, c.x, c.y})};
    }
};

// Along a column, two columns of the Jacobian are linear and the third is constant.
struct TrilinearColumn {
    Triple along_x, x_slope, along_y, y_slope, along_z;
    real scale, weight;

    __device__ TrilinearColumn(const Pair* maps, unsigned element, int column, const Basis& basis) {
        real map[22];
        UNROLL for (int pair = 0; pair < 11; ++pair) {
            const Pair both = __ldg(maps + ((usize)(element / 8) * 11 + pair) * 8 + element % 8);
            map[2 * pair] = both.x, map[2 * pair + 1] = both.y;
        }
        const auto term = [&](int n) { return Triple{map[3 * n - 3], map[3 * n - 2], map[3 * n - 1]}; };
        const real x = basis.points[column % Q], y = basis.points[column / Q];
        along_x = term(1) + term(3) * y, x_slope = term(5) + term(7) * y;
        along_y = term(2) + term(3) * x, y_slope = term(6) + term(7) * x;
        along_z = term(4) + term(6) * y + x_slope * x;
        scale = map[21], weight = scale * basis.weights[column % Q] * basis.weights[column / Q];
    }

    __device__ Triple flux(int k, Triple slopes, const Basis& basis) const {
        const Triple u = along_x + x_slope * basis.points[k], v = along_y + y_slope * basis.points[k];
        const Triple a = v.cross(along_z), b = along_z.cross(u), c = u.cross(v);
        const real factor = weight * basis.weights[k] * reciprocal(c.dot(along_z));
        const Triple physical = (a * slopes.x + b * slopes.y + c * slopes.z) * factor;
        return {a.dot(physical), b.dot(physical), c.dot(physical)};
    }

    __device__ real volume(int k, const Basis& basis) const {
        const Triple u = along_x + x_slope * basis.points[k], v = along_y + y_slope * basis.points[k];
        return weight * basis.weights[k] * scale * scale * u.cross(v).dot(along_z);
    }
};
