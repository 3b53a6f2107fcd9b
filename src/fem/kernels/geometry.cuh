// The weights along one column of an element's points. weights.rs describes the arrays.

#pragma once
#include "reciprocal.cuh"

struct Basis {
    real points[Q], weights[Q], values[Q * N], derivatives[Q * Q];
};

struct Triple {
    real x, y, z;

    __device__ Triple operator+(Triple v) const { return {x + v.x, y + v.y, z + v.z}; }
    __device__ Triple operator*(real t) const { return {x * t, y * t, z * t}; }
    __device__ real dot(Triple v) const { return x * v.x + y * v.y + z * v.z; }
};

// The first AHEAD planes are loaded early, and each later one while those before it are used. The
// loads stream past the caches, which then keep the vectors.
struct StoredColumn {
    static constexpr int AHEAD = Q <= 9 ? Q : 3;
    const Pair* pairs;
    Pair held[Q][3];

    __device__ StoredColumn(const Weights& weights, unsigned element, int column)
        : pairs((const Pair*)weights.geometry + (usize)element * 3 * Q * PLANE + column) {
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

// Along a column, the Jacobian's columns u and v are linear, and w is constant. A Householder reflection that takes w
// to the z axis changes no metric, and leaves a 2 x 2 matrix to invert at each point.
struct TrilinearColumn {
    // Reflected, and with z as a multiple of -w.
    Triple u, u_slope, v, v_slope;
    // The weights of the fluxes across and along the column. They have the sign of the 2 x 2 determinant.
    real across, along, scale;
    const real* diffusion;

    __device__ TrilinearColumn(const Weights& weights, unsigned element, int column)
        : diffusion(weights.diffusion + (usize)element * DIFFUSION + (DIFFUSION > 1 ? column : 0)) {
        const Pair* pairs = (const Pair*)weights.geometry + (usize)(element / 8) * 11 * 8 + element % 8;
        real map[22];
        UNROLL for (int pair = 0; pair < 11; ++pair) {
            const Pair both = __ldg(pairs + pair * 8);
            map[2 * pair] = both.x, map[2 * pair + 1] = both.y;
        }
        const auto term = [&](int n) { return Triple{map[3 * n - 3], map[3 * n - 2], map[3 * n - 1]}; };
        const Basis& table = *(const Basis*)weights.table;
        const real x = __ldg(table.points + column % Q), y = __ldg(table.points + column / Q);
        u_slope = term(5) + term(7) * y;
        const Triple w = term(4) + term(6) * y + u_slope * x;
        const real inverse = copysign(reciprocal_root(w.dot(w)), w.z), length = w.dot(w) * inverse;
        const real pivot = reciprocal(length + w.z), mirror_x = w.x * pivot, mirror_y = w.y * pivot;
        const auto reflected = [&](Triple t) {
            const real shadow = w.dot(t) * inverse, share = shadow + t.z;
            return Triple{t.x - mirror_x * share, t.y - mirror_y * share, -shadow * inverse};
        };
        u = reflected(term(1) + term(3) * y), u_slope = reflected(u_slope);
        v = reflected(term(2) + term(3) * x), v_slope = reflected(term(6) + term(7) * x);
        scale = map[21];
        real weight = scale * __ldg(table.weights + column % Q) * __ldg(table.weights + column / Q);
        if (DIFFUSION == 1) weight *= __ldg(diffusion);
        across = weight * length, along = weight * inverse;
    }

    __device__ Triple flux(int k, Triple slopes, const Basis& basis) const {
        const Triple p = u + u_slope * basis.points[k], q = v + v_slope * basis.points[k];
        const real weight = DIFFUSION > 1 ? basis.weights[k] * __ldcs(diffusion + k * PLANE) : basis.weights[k];
        const real area = p.x * q.y - p.y * q.x, factor = across * weight * reciprocal(area);
        const real s = slopes.x + p.z * slopes.z, t = slopes.y + q.z * slopes.z;
        const real x = (q.y * s - p.y * t) * factor, y = (p.x * t - q.x * s) * factor;
        const real first = q.y * x - q.x * y, second = p.x * y - p.y * x;
        return {first, second, along * weight * area * slopes.z + p.z * first + q.z * second};
    }

    __device__ real volume(int k, const Basis& basis) const {
        const Triple p = u + u_slope * basis.points[k], q = v + v_slope * basis.points[k];
        return across * scale * scale * basis.weights[k] * (p.x * q.y - p.y * q.x);
    }
};

#if METRICS
typedef StoredColumn Column;
#else
typedef TrilinearColumn Column;
#endif
