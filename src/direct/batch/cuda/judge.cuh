// How good one member's factors and answers are. These tests are stricter than those of a single matrix, to which all
// that they do not pass is left.
#pragma once
#include "scale.cuh"

// The facts of a member: the normwise backward error of a solve, the condition number, and the most that a scaled
// residual of largest entry 1 can change an entry of x, for the matrix and then for its transpose.
enum Fact { SOLVE_ERROR, CONDITION, AMPLIFICATION, FACTS = 4 };

// Each step of refinement must leave at most this share of the error.
constexpr float FAST = 0.01f;
// A null vector would keep its share of the start, which is hardly ever this small.
constexpr float VANISHED = 1e-10f;

// Numbers in (-1, 1) without a pattern.
__device__ real scattered(unsigned i) {
    const unsigned mixed = (i + 1) * 0x9E3779B9;
    return int((mixed ^ mixed >> 15) * 0x85EBCA6B) * real(0x1p-31);
}

// Iterates the error of refinement, e ← e - M⁻¹ A e, until it has vanished. Then no matrix between A and its factors M
// is singular. Returns the normwise backward error of a solve, or NaN unless the factors will do. `solve` takes the
// scaled `v` into `t`, and the team meets before and after it.
template <typename Matrix, typename Solve>
__device__ float probe(const Matrix& a, Solve solve, scalar* v, scalar* t, scalar* error) {
    FOR_OWN(i, a.order()) error[i] = scattered(i) * power_of_two(a.exponents(i).y);
    meet();
    float size = 1, norm = 0, backward_error = 0;
#pragma unroll 1
    for (int step = 0;; ++step) {
        Largest image;
        FOR_OWN(i, a.order()) {
            scalar sum = 0;
            real terms = 0;
            a.along(i, [&](unsigned j, scalar own, scalar) {
                const scalar term = own * error[j];
                sum += term, terms += size_of(term);
            });
            const real scale = power_of_two(a.exponents(i).x);
            v[i] = sum * scale;
            image.add(step == 0 ? terms * scale : size_of(v[i]));
        }
        const float largest = image.of_team();
        if (step == 0) norm = largest;
        if (step == 1) backward_error = largest / norm;
        if (!(backward_error <= sqrtf(EPSILON))) return nanf("");
        if (size <= VANISHED) return fmaxf(backward_error, EPSILON);
        solve();
        Largest left;
        FOR_OWN(i, a.order()) {
            const int exponent = a.exponents(i).y;
            error[i] -= t[i] * power_of_two(exponent);
            left.add(size_of(error[i]) * power_of_two(-exponent));
        }
        const float before = size;
        size = left.of_team();
        if (!(size <= FAST * before)) return nanf("");
    }
}

// Writes what a factorisation has found.
__device__ void give_verdict(const Members& all, usize index, unsigned state, float solve_error) {
    if (RANK > 0) return;
    if (solve_error != solve_error) state = UNSUITED;
    if (state == UNSUITED) atomicAdd(all.refusals, 1);
    all.states[index] = state;
    all.facts[FACTS * index + SOLVE_ERROR] = solve_error;
}
