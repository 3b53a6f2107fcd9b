// The solves of a batch. A team takes one column, of which each member has `each`.
#include "judge.cuh"
#include "sweeps.cuh"

struct Columns {
    scalar* x;
    const scalar* b;
    usize each;
    bool transposed, conjugated;
};

// One of them, in the order of the plan.
struct Column {
    const Member& member;
    const Columns& all;
    usize first;

    __device__ int2 exponents(unsigned i) const { return member.exponents(i, all.transposed); }

    __device__ scalar source(unsigned i) const {
        const unsigned* rows = all.transposed ? member.plan.unknowns : member.plan.equations;
        return conjugate_if(all.conjugated, all.b[first + rows[i]]);
    }

    __device__ void store(unsigned i, scalar entry) const {
        const unsigned* rows = all.transposed ? member.plan.equations : member.plan.unknowns;
        all.x[first + rows[i]] = conjugate_if(all.conjugated, entry);
    }

    __device__ void solve(scalar* v, scalar* t) const {
        all.transposed ? solve_scaled<true>(member, v, t) : solve_scaled<false>(member, v, t);
    }
};

TEAM_KERNEL apply(Plan plan, Members all, Columns columns) {
    scalar *v = Workspace(all).vectors(), *t = v + plan.order;
    FOR_TEAMS(index, all.count * columns.each) {
        const usize own = columns.each == 1 ? index : index / columns.each;
        const Member member(plan, all, own);
        const Column column{member, columns, index * plan.order};
        const unsigned state = all.states[own];
#pragma unroll 4
        FOR_OWN(i, plan.order) v[i] = column.source(i) * power_of_two(column.exponents(i).x);
        if (state != UNSUITED) column.solve(v, t);
#pragma unroll 4
        FOR_OWN(i, plan.order) {
            column.store(i, state == UNSUITED ? scalar(nanf("")) : t[i] * power_of_two(column.exponents(i).y));
        }
    }
}

// The facts after the first. From any signs, a solve and one with the transpose find a large column of the inverse
// (Hager), and one more finds a large row.
TEAM_KERNEL estimate(Plan plan, Members all) {
    scalar *v = Workspace(all).vectors(), *t = v + plan.order;
    FOR_TEAMS(index, all.count) {
        if (all.states[index] == UNSUITED) continue;
        const Member member(plan, all, index);
        double norm = 0, rows = 0, columns = 0, by_columns, by_rows = 0;
        FOR_OWN(j, plan.order) {
            const int2 own = member.exponents(j);
            double sum = 0;
            member.along(j, [&](unsigned i, scalar, scalar entry) {
                sum += fabs(entry) * power_of_two(member.exponents(i).x);
            });
            norm = fmax(norm, sum * power_of_two(own.y));
            rows = Max()(rows, power_of_two(own.x)), columns = Max()(columns, power_of_two(own.y));
            v[j] = scattered(j);
        }
#pragma unroll 1
        for (int turn = 0; turn < 3; ++turn) {
            turn == 1 ? solve_scaled<true>(member, v, t) : solve_scaled<false>(member, v, t);
            Largest size;
            FOR_OWN(i, plan.order) size.add(fabs(t[i])), v[i] = conjugate(phase(t[i]));
            by_columns = by_rows, by_rows = size.of_team();
        }
        norm = join_team(norm, Max()), rows = join_team(rows, Max()), columns = join_team(columns, Max());
        double* facts = all.facts + FACTS * index;
        if (RANK > 0) continue;
        facts[CONDITION] = norm * by_columns;
        facts[AMPLIFICATION] = by_rows * columns, facts[AMPLIFICATION + 1] = by_columns * rows;
    }
}

// As in refinement.rs.
constexpr double ROUNDING = 8 * EPSILON, SLOWEST_RATIO = 0.9;
// For the estimate of the inverse's norm, which has had one round only.
constexpr double MARGIN = 10;
constexpr int MOST_STEPS = 12, FIGURES = 6;

__device__ double quotient(double size, double of) { return size == 0 ? 0 : size / of; }

// Refines with residuals in twice the precision of double, until the backward error is at rounding level and the bound
// on the error leaves half the digits. Only then does it write x, and the figures: the steps, the norms of b and of the
// residual, the backward error, that bound, and the condition number. refinement.rs and residual.rs explain them.
extern "C" __global__ void __launch_bounds__(BLOCK)
solve(Plan plan, Members all, Columns columns, double absolute, double relative, double* figures) {
    scalar *v = Workspace(all).vectors(), *t = v + plan.order, *x = t + plan.order;
    FOR_TEAMS(index, all.count * columns.each) {
        const usize own = index / columns.each;
        bool is_accepted = false;
        const bool is_suited = all.states[own] != UNSUITED;
        const Member member(plan, all, own);
        const Column column{member, columns, index * plan.order};
        const double* facts = all.facts + FACTS * own;
        double largest = 0, squares = 0, before = 1e300, ratio = 0;
        FOR_OWN(i, plan.order) {
            const scalar source = column.source(i);
            largest = Max()(largest, fabs(source)), v[i] = source * power_of_two(column.exponents(i).x), x[i] = 0;
        }
        // Squares are summed in this unit, so that they stay in range.
        const double unit = ldexp(1.0, -max(-1000, min(ilogb(join_team(largest, Max())), 1000)));
        FOR_OWN(i, plan.order) squares += squared(wide(column.source(i)) * unit);
        const double rhs_norm = sqrt(join_team(squares, Sum())) / unit;
#pragma unroll 1
        for (int step = 1; step <= MOST_STEPS && is_suited; ++step) {
            column.solve(v, t);
            double change = 0, size = 0, scaled_size = 0, error = 0, floored_error = 0, scaled_residual = 0;
            FOR_OWN(i, plan.order) {
                const int exponent = column.exponents(i).y;
                const scalar correction = t[i] * power_of_two(exponent);
                x[i] += correction;
                change = Max()(change, fabs(correction)), size = Max()(size, fabs(x[i]));
                scaled_size = Max()(scaled_size, (double)fabs(x[i]) * power_of_two(-exponent));
            }
            size = join_team(size, Max()), scaled_size = join_team(scaled_size, Max()), squares = 0;
            const double correction = quotient(join_team(change, Max()), size);
            FOR_OWN(i, plan.order) {
                const wide source = column.source(i);
                Compensated sum;
                double terms = fabs(source);
                sum.add(source);
                member.along(i, [&](unsigned j, scalar own, scalar mirrored) {
                    const wide entry = columns.transposed ? mirrored : own;
                    sum.add(-entry, wide(x[j])), terms += fabs(entry * wide(x[j]));
                });
                const wide residual = sum.total();
                const double scale = power_of_two(column.exponents(i).x), left = fabs(residual);
                const double floored = fmax(terms, EPSILON * scaled_size / scale);
                const auto share = [&](double size) { return isfinite(size) ? quotient(left, size) : size; };
                error = Max()(error, share(source == 0.0 ? floored : terms));
                floored_error = Max()(floored_error, share(floored));
                scaled_residual = Max()(scaled_residual, left * scale), squares += squared(residual * unit);
                v[i] = residual * scale;
            }
            error = join_team(error, Max()), floored_error = join_team(floored_error, Max());
            const double residual_norm = sqrt(join_team(squares, Sum())) / unit;
            const double amplification = MARGIN * facts[AMPLIFICATION + columns.transposed];
            const double by_residual = quotient(amplification * join_team(scaled_residual, Max()), size);
            // Unknowns in tiny units may be all noise at first, and their corrections then say nothing about the ratio.
            if (correction > ROUNDING && correction <= 0.25) ratio = fmax(ratio, correction / before);
            before = correction;
            const double by_corrections =
                2 * correction / (1 - fmin(ratio, SLOWEST_RATIO)) + 10 * facts[SOLVE_ERROR] * by_residual;
            const double bound = fmin(by_residual, by_corrections) + EPSILON;
            const bool is_stable =
                error <= ROUNDING || floored_error <= ROUNDING && residual_norm <= fmax(absolute, relative * rhs_norm);
            if (step > 1 && is_stable && bound <= sqrt(EPSILON) / 4 && isfinite(rhs_norm)) {
                FOR_OWN(i, plan.order) column.store(i, x[i]);
                const double found[FIGURES] = {double(step), rhs_norm, residual_norm, error, bound, facts[CONDITION]};
                if (RANK == 0) UNROLL for (int k = 0; k < FIGURES; ++k) figures[FIGURES * index + k] = found[k];
                is_accepted = true;
                break;
            }
            if (ratio >= SLOWEST_RATIO || !isfinite(error)) break;
        }
        if (!is_accepted && RANK == 0) atomicAdd(all.refusals, 1);
    }
}
