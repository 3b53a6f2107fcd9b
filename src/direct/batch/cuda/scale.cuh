// Finds a member's symmetry and its scales. A `Matrix` has `order`, `diagonal` and `along`, as a `Member` does.
#pragma once
#include "member.cuh"

// The product of two scales must stay in range.
constexpr int REACH = sizeof(real) == 8 ? 511 : 63;
// Each of Ruiz's sweeps halves the exponents that are left to remove.
constexpr int MOST_SWEEPS = 12;
constexpr double EPSILON = sizeof(real) == 8 ? 0x1p-52 : 0x1p-23;

enum Kind { REFUSED, IS_HERMITIAN, IS_OTHER };

// Whether two mirrored entries differ by rounding only. It is rarely called, and long to compile for each column.
__device__ __noinline__ bool are_near(wide own, wide other, wide diagonal, wide other_diagonal) {
    const double mean = sqrt(fabs(diagonal)) * sqrt(fabs(other_diagonal));
    return fabs(own - other) <= 100 * EPSILON * fmax(fmax(fabs(own), fabs(other)), mean);
}

// By the tests and the order of symmetry.rs.
template <typename Matrix> __device__ Kind kind_of(const Matrix& a) {
    if (RULE == UNSYMMETRIC) return IS_OTHER;
    // A bit for each test that fails: exactly Hermitian, exactly symmetric, and then both up to rounding.
    unsigned breaches = 0;
    FOR_OWN(i, a.order()) a.along(i, [&](unsigned j, scalar own, scalar mirrored) {
        UNROLL for (int test = 0; test < (COMPLEX && RULE > HERMITIAN ? 2 : 1); ++test) {
            const scalar other = conjugate_if(test == 0, mirrored);
            if (own == other || breaches & 4 << test) continue;
            breaches |= (are_near(own, other, a.diagonal(i), a.diagonal(j)) ? 1 : 5) << test;
        }
    });
    breaches = join_team(breaches, [](unsigned a, unsigned b) { return a | b; });
    if (COMPLEX && RULE > HERMITIAN && breaches & 1 && (!(breaches & 2) || (breaches & 12) == 4)) return IS_OTHER;
    return !(breaches & 4) ? IS_HERMITIAN : RULE == ANY ? IS_OTHER : REFUSED;
}

// Zero has the least.
__device__ int exponent_of(scalar value) {
    const real size = size_of(value);
    return sizeof(real) == 8 ? (__double2hiint(size) >> 20 & 2047) - 1023 : (__float_as_int(size) >> 23 & 255) - 127;
}

// Finds the exponents that bring the largest entry of each row and column near 1, from those of the plan. A Hermitian
// matrix stays so. The team has met afterwards.
template <typename Matrix>
__device__ void fit_scales(const Matrix& a, bool hermitian, const int* start, int* rows, int* columns) {
    const auto within = [](int exponent) { return max(-REACH, min(exponent, REACH)); };
    const auto largest = [&](unsigned i, bool of_column, const int* others) {
        int most = -(1 << 20);
        a.along(i, [&](unsigned j, scalar own, scalar mirrored) {
            most = max(most, exponent_of(of_column ? mirrored : own) + others[j]);
        });
        return most;
    };
    FOR_OWN(i, a.order()) rows[i] = columns[i] = RULE == DEFINITE ? within(-exponent_of(a.diagonal(i)) / 2) : start[i];
    meet();
    if (RULE == DEFINITE) return;
    if (!hermitian) {
        FOR_OWN(i, a.order()) rows[i] = within(-largest(i, false, columns));
        meet();
        FOR_OWN(j, a.order()) columns[j] = within(-largest(j, true, rows));
        return meet();
    }
    for (int sweep = 0; sweep < MOST_SWEEPS; ++sweep) {
        Largest change;
        FOR_OWN(i, a.order()) {
            rows[i] = within(columns[i] - (largest(i, false, columns) + columns[i]) / 2);
            change.add(rows[i] != columns[i]);
        }
        if (change.of_team() == 0) return;
        FOR_OWN(i, a.order()) columns[i] = rows[i];
        meet();
    }
}

// Bunch and Parlett's (1 + √17) / 8. A diagonal entry of this share of its column is always the pivot.
constexpr float ALPHA = 0.64f;

// A key orders entries by the leading bits of their sizes, and has their place in its low 16 bits. It is never 0.
__device__ unsigned key_of(scalar entry, unsigned place) {
    return 1u << 31 | __float_as_uint(size_of(entry)) & 0x7FFF0000 | place;
}

// False if either is NaN.
__device__ bool is_weak_beside(unsigned key, unsigned other) {
    return __uint_as_float(key & 0x7FFF0000) < ALPHA * __uint_as_float(other & 0x7FFF0000);
}

// What the pivots tell of a member.
__device__ unsigned state_of(Kind kind, unsigned negative) {
    return RULE == DEFINITE && negative > 0 ? UNSUITED : kind == IS_HERMITIAN ? negative : NO_INERTIA;
}
