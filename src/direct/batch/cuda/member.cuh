// The arrays of a batch. Rows and columns are numbered by their places in the plan's order, and layout.rs describes
// the factor.
#pragma once
#include "team.cuh"

// As in engine.rs. RULE is one of them.
enum Rule { DEFINITE, HERMITIAN, SYMMETRIC, ANY, UNSYMMETRIC };
constexpr unsigned UNSUITED = NONE, NO_INERTIA = NONE - 1;
constexpr unsigned CONJUGATED = 1u << 31;

// An entry of the pattern of A + Aᵀ + I: its column, where a member's values have it and the one opposite it, and its
// place in the factor.
struct alignas(16) Entry {
    unsigned other, own, mirrored, place;
};

// For a row: the first pivot, the width and the square of its front, and where the values have its diagonal entry.
struct alignas(16) Line {
    unsigned first, width, square, diagonal;
};

struct Front {
    // Its first pivot, the number of its pivots, and that of its other rows.
    unsigned first, width, below;
    // The places in the factor of its square and of its first row of the backward sweep.
    unsigned square, upper;
    // Where its parts of these arrays of the plan start.
    unsigned lower, targets;
    // How many fronts, from this one on, the warps of a team take side by side. 0 if the whole team takes it.
    unsigned abreast;
};

// A row of a sweep: its entries in the factor, of which there are evenly many, where their columns start in
// `indices`, and the entry of the vector that their product is added to.
struct alignas(16) Row {
    unsigned start, len, indices, target;
};

// Rows that need nothing of each other, and the logarithm of the lanes that share each.
struct Phase {
    unsigned first, end, shift;
};

// A member's own, for each row: its scales, and the row and the column of its front that are this pivot.
struct alignas(8) Pivot {
    short row_exponent, column_exponent;
    unsigned short row, column;
};

struct Plan {
    // The caller's row and column at each place, and the exponent that the scale of that column starts from.
    const unsigned *equations, *unknowns;
    const int* exponents;
    // Where each row starts in `entries`, and the end.
    const unsigned* offsets;
    const Entry* entries;
    const Line* lines;
    // In the order in which they are factored.
    const Front* fronts;
    // For each front, the place in the factor of its columns in each of its other rows, and that of each entry of its
    // update, row after row.
    const unsigned *lower, *targets;
    // Those of the forward sweep, and then as many of the backward sweep.
    const Phase* phases;
    const Row* rows;
    const unsigned* indices;
    // For each place in a row of a sweep, that of the transposed entry, or NONE for a zero that fills a pair.
    const unsigned* mirrors;
    unsigned order, front_count, phase_count, factor_len;
};

struct Members {
    // For one member after another.
    scalar *values, *factors;
    Pivot* pivots;
    unsigned* states;
    double* facts;
    // Counts the members and the columns that are refused.
    unsigned* refusals;
    // For one team after another: what does not fit its shared memory.
    scalar* scratch;
    usize count, scratch_len;
    // The values of a member, and the numbers in a team's shared memory.
    unsigned stored, shared_len;
};

// A normal number.
__device__ real power_of_two(int exponent) {
    return sizeof(real) == 8 ? __hiloint2double((1023 + exponent) << 20, 0) : __int_as_float((127 + exponent) << 23);
}

// Within √2 of the magnitude, and without a root.
__device__ real size_of(scalar value) {
    const real re = fabs(real_part(value)), im = fabs(imaginary_part(value));
    return !COMPLEX || re > im || re != re ? re : im;
}

struct Member {
    const Plan& plan;
    const scalar* values;
    scalar* factor;
    Pivot* pivots;

    __device__ Member(const Plan& plan, const Members& all, usize index)
        : plan(plan), values(all.values + index * all.stored), factor(all.factors + index * plan.factor_len),
          pivots(all.pivots + index * plan.order) {}

    __device__ unsigned order() const { return plan.order; }

    __device__ scalar value(unsigned place) const {
        return place == NONE ? scalar(0) : conjugate_if(place >= CONJUGATED, values[place % CONJUGATED]);
    }

    __device__ scalar diagonal(unsigned i) const { return value(plan.lines[i].diagonal); }

    // Calls `visit(j, own, mirrored)` with the entries (i, j) and (j, i). Those that it does not use are not loaded.
    template <typename Visit> __device__ void along(unsigned i, Visit visit) const {
        const unsigned end = plan.offsets[i + 1];
#pragma unroll 4
        for (unsigned k = plan.offsets[i]; k < end; ++k) {
            const Entry entry = plan.entries[k];
            visit(entry.other, value(entry.own), value(entry.mirrored));
        }
    }

    // The exponents of the scales of an equation and of an unknown.
    __device__ int2 exponents(unsigned i, bool transposed = false) const {
        const int row = pivots[i].row_exponent, column = pivots[i].column_exponent;
        return transposed ? int2{column, row} : int2{row, column};
    }
};

// A team's workspace: three vectors, or a front.
struct Workspace {
    scalar *shared, *global;

    __device__ Workspace(const Members& all) : global(all.scratch + OWN_TEAM * all.scratch_len) {
        extern __shared__ __align__(16) unsigned char bytes[];
        shared = (scalar*)bytes + threadIdx.x / TEAM * all.shared_len;
    }

    __device__ scalar* vectors() const { return SHARED_VECTORS ? shared : global; }
};
