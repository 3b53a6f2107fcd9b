// Factors members of up to 32 rows as one front. Each lane has a row in its registers, and Gauss-Jordan steps that
// leave the eliminated block alone give L⁻¹ and U⁻¹ in place. Rows stay in their lanes, and only columns are exchanged.
#include "judge.cuh"

constexpr unsigned LEADING = ORDER | 1;

// A team's shared memory.
struct alignas(16) Dense {
    // The pivot rows of two steps in turn, and then vectors.
    scalar lines[3][ORDER + ORDER % 2];
    int rows[(ORDER + 3) / 4 * 4], columns[(ORDER + 3) / 4 * 4];
    // The matrix as it is given, by columns.
    scalar entries[ORDER * LEADING];

    __device__ static constexpr unsigned order() { return ORDER; }
    __device__ scalar diagonal(unsigned i) const { return entries[i * (LEADING + 1)]; }
    __device__ int2 exponents(unsigned i) const { return {rows[i], columns[i]}; }

    template <typename Visit> __device__ void along(unsigned i, Visit visit) const {
        UNROLL for (int j = 0; j < ORDER; ++j) visit(j, entries[i + j * LEADING], entries[j + i * LEADING]);
    }
};

struct OwnRow {
    scalar at[ORDER], own_reciprocal = 0;
    // The step at which it became the pivot row, and where the column of its own number now is.
    unsigned step, place;

    // The lane of the next pivot, which is then in column k. `second` is that of the second half of a 2 x 2 pivot, and
    // the lane whose column it is in; or NONE.
    __device__ __forceinline__ unsigned choose(const unsigned k, bool hermitian, uint2& second) {
        const bool is_active = step == NONE;
        const unsigned own = is_active ? key_of(at[k], RANK) : 0;
        if (RULE == UNSYMMETRIC || !hermitian) return largest_of_lanes(own) % 32;
        unsigned row = second.x, lane = second.y;
        second.x = NONE;
        if (row == NONE) {
            const unsigned next = largest_of_lanes(place == k ? own : 0);
            if (!is_weak_beside(next, largest_of_lanes(own))) return next % 32;
            unsigned any = 0, diagonal = 0;
            UNROLL for (unsigned j = k; j < ORDER; ++j) {
                const unsigned key = is_active ? key_of(at[j], 32 * j + RANK) : 0;
                any = max(any, key), diagonal = j == place ? key : diagonal;
            }
            any = largest_of_lanes(any), diagonal = largest_of_lanes(diagonal);
            row = lane = diagonal % 32;
            if (is_weak_beside(diagonal, any)) {
                row = any % 32, lane = largest_of_lanes(place == any / 32 % 32 ? RANK : 0);
                second = {lane, row};
            }
        }
        const unsigned q = __shfl_sync(team_mask(), place, lane, TEAM);
        UNROLL for (unsigned j = k + 1; j < ORDER; ++j) {
            const scalar first = at[k];
            at[k] = j == q ? at[j] : first, at[j] = j == q ? first : at[j];
        }
        place = place == k ? q : place == q ? k : place;
        return row;
    }

    // Returns the number of negative eigenvalues.
    __device__ __forceinline__ unsigned eliminate(bool hermitian, Dense& dense) {
        unsigned negative = 0;
        uint2 second = {NONE, 0};
        UNROLL for (unsigned k = 0; k < ORDER; ++k) {
            const bool was_second = second.x != NONE;
            const bool is_pivot = RANK == (RULE == DEFINITE ? k : choose(k, hermitian, second));
            scalar* row = dense.lines[k % 2];
            if (is_pivot) UNROLL for (int j = 0; j < ORDER; ++j) row[j] = at[j];
            meet();
            const scalar reciprocal = scalar(1) / row[k];
            negative += second.x != NONE || !was_second && real_part(row[k]) < 0;
            if (is_pivot) step = k, own_reciprocal = reciprocal;
            const scalar upper = is_pivot ? scalar(0) : -at[k] * reciprocal, lower = step == NONE ? upper : scalar(0);
            UNROLL for (unsigned j = 0; j < ORDER; ++j) {
                if (j != k) add_product(at[j], j < k ? lower : upper, row[j]);
            }
            if (step == NONE) at[k] = upper;
        }
        // Right of its pivot, a row has been carried as that of U⁻¹ times minus the pivot.
        UNROLL for (unsigned j = 0; j < ORDER; ++j) {
            at[j] = j < step ? at[j] : j == step ? own_reciprocal : -at[j] * own_reciprocal;
        }
        return negative;
    }

    // As `solve_scaled`.
    __device__ __forceinline__ void solve(scalar* v, scalar* t) const {
        const bool exists = RANK < ORDER;
        scalar sum = exists ? v[RANK] : scalar(0);
        if (exists) t[step] = sum;
        meet();
        UNROLL for (unsigned j = 0; j < ORDER; ++j) {
            if (j < step) add_product(sum, at[j], t[j]);
        }
        sum *= own_reciprocal;
        if (exists) v[step] = sum;
        meet();
        UNROLL for (unsigned j = 0; j < ORDER; ++j) {
            if (j > step) add_product(sum, at[j], v[j]);
        }
        if (exists) t[step] = sum;
        meet();
        if (exists) sum = t[place];
        meet();
        if (exists) t[RANK] = sum;
        meet();
    }
};

// Where each value goes in `Dense::entries`: on or above the diagonal, and below it. A triangle's goes to both.
struct alignas(4) Places {
    static constexpr unsigned short ABSENT = 0x7FFF, CONJUGATES = 0x8000;
    unsigned short sides[2];
};

__device__ void find_places(const Plan& plan, unsigned stored, Places* places) {
    for (unsigned k = threadIdx.x; k < stored; k += BLOCK) places[k] = {Places::ABSENT, Places::ABSENT};
    __syncthreads();
    for (unsigned k = threadIdx.x; k < plan.offsets[ORDER]; k += BLOCK) {
        const Entry entry = plan.entries[k];
        const unsigned i = entry.place % ORDER, j = entry.other;
        const unsigned flag = entry.own >= CONJUGATED ? Places::CONJUGATES : 0;
        if (entry.own != NONE) places[entry.own % CONJUGATED].sides[i > j] = i + j * LEADING + flag;
    }
    __syncthreads();
}

// Copies a member's values into `copy` and into their places.
__device__ void take_values(const scalar* given, unsigned stored, const Places* places, scalar* copy, Dense& dense) {
    constexpr unsigned EACH = (ORDER * ORDER + TEAM - 1) / TEAM;
    scalar own[EACH];
    UNROLL for (unsigned e = 0; e < EACH; ++e) own[e] = RANK + e * TEAM < stored ? given[RANK + e * TEAM] : scalar(0);
    UNROLL for (unsigned e = 0; e < EACH; ++e) {
        if (RANK + e * TEAM >= stored) continue;
        copy[RANK + e * TEAM] = own[e];
        const Places both = places[RANK + e * TEAM];
        UNROLL for (const unsigned place : both.sides) {
            if (place == Places::ABSENT) continue;
            const bool conjugates = COMPLEX && place >= Places::CONJUGATES;
            dense.entries[place - conjugates * Places::CONJUGATES] = conjugate_if(conjugates, own[e]);
        }
    }
}

// Up to this length, a row leaves room in 128 registers.
constexpr unsigned RESIDENT = ORDER * sizeof(scalar) <= 192 ? 8 : 1;

extern "C" __global__ void __launch_bounds__(BLOCK, RESIDENT) factor_tiny(Plan plan, Members all, const scalar* given) {
    __shared__ Dense teams[TEAMS];
    __shared__ Places places[ORDER * ORDER];
    Dense& dense = teams[threadIdx.x / TEAM];
    // Every member fills the same entries.
    FOR_OWN(k, ORDER * LEADING) dense.entries[k] = 0;
    find_places(plan, all.stored, places);
    const unsigned i = min(RANK, ORDER - 1);
    FOR_TEAMS(index, all.count) {
        const Member member(plan, all, index);
        const usize start = index * all.stored, next = index + gridDim.x * usize(TEAMS);
        meet();
        take_values(given + start, all.stored, places, all.values + start, dense);
        constexpr unsigned LINE = 128 / sizeof(scalar);
        for (unsigned k = RANK * LINE; k < all.stored && next < all.count; k += TEAM * LINE) {
            prefetch(given + next * all.stored + k);
        }
        meet();
        const Kind kind = kind_of(dense);
        if (kind == REFUSED) {
            give_verdict(all, index, UNSUITED, 0);
            continue;
        }
        fit_scales(dense, kind == IS_HERMITIAN, plan.exponents, dense.rows, dense.columns);
        // A spare lane has a copy of the last row, which counts as eliminated.
        OwnRow row;
        row.step = RANK < ORDER ? NONE : ORDER, row.place = RANK;
        dense.along(i, [&](unsigned j, scalar own, scalar) {
            row.at[j] = own * power_of_two(dense.rows[i] + dense.columns[j]);
        });
        const unsigned negative = row.eliminate(kind == IS_HERMITIAN, dense);
        if (RANK < ORDER) {
            UNROLL for (int j = 0; j < ORDER; ++j) member.factor[row.step + j * ORDER] = row.at[j];
            member.pivots[i].row_exponent = dense.rows[i], member.pivots[i].column_exponent = dense.columns[i];
            member.pivots[row.step].row = member.pivots[row.place].column = i;
        }
        auto& [v, t, error] = dense.lines;
        const float solve_error = probe(dense, [&] { row.solve(dense.lines[0], dense.lines[1]); }, v, t, error);
        give_verdict(all, index, state_of(kind, negative), solve_error);
    }
}
