// Factors members of any size. A team goes through a member's fronts in turn, and adds each one's update straight to
// the places of its entries in the factor. Its warps take small fronts side by side.
#include "judge.cuh"
#include "sweeps.cuh"

#define LANE (threadIdx.x % 32)

// As in schedule.rs.
constexpr unsigned WARP_ROOM = 416;

// The pivots' block of a front. Factored, it has a unit L below the diagonal, D⁻¹ on it, and D U above it.
struct Square {
    scalar* entries;
    // The distance between the columns is odd, which spreads a row over the banks.
    unsigned width, leading;
    // The row and the column that each pivot came from.
    unsigned char *rows, *columns;

    __device__ scalar& at(unsigned i, unsigned j) const { return entries[i + j * leading]; }

    template <typename T> __device__ static void swap(T& a, T& b) {
        const T first = a;
        a = b, b = first;
    }

    __device__ void exchange(unsigned i, unsigned j, bool also_columns) const {
        if (i == j) return;
        __syncwarp();
        for (unsigned c = LANE; c < width; c += 32) swap(at(i, c), at(j, c));
        if (LANE == 0) swap(rows[i], rows[j]);
        __syncwarp();
        for (unsigned r = LANE; r < width && also_columns; r += 32) swap(at(r, i), at(r, j));
        if (LANE == 0 && also_columns) swap(columns[i], columns[j]);
        __syncwarp();
    }

    // Brings the next pivot to (k, k). Returns whether it is the first half of a 2 x 2 one, which is two steps off the
    // diagonal and has one eigenvalue of each sign.
    __device__ bool choose(unsigned k, bool hermitian) const {
        unsigned key = 0, any = 0, diagonal = 0;
        for (unsigned i = k + LANE; i < width; i += 32) key = max(key, key_of(at(i, k), i));
        key = largest_of_lanes(key);
        if (!is_weak_beside(key_of(at(k, k), k), key)) return false;
        if (!hermitian) return exchange(k, key % 256, false), false;
        for (unsigned i = k + LANE; i < width; i += 32) {
            for (unsigned j = k; j < width; ++j) any = max(any, key_of(at(i, j), 256 * j + i));
            diagonal = max(diagonal, key_of(at(i, i), i));
        }
        any = largest_of_lanes(any), diagonal = largest_of_lanes(diagonal);
        if (!is_weak_beside(diagonal, any)) return exchange(k, diagonal % 256, true), false;
        const unsigned p = any % 256, q = any / 256 % 256;
        exchange(k, q, true);
        exchange(k + 1, p == k ? q : p, true);
        exchange(k, k + 1, false);
        return true;
    }

    // By one warp. Returns the number of negative eigenvalues.
    __device__ unsigned factor(bool hermitian) const {
        unsigned negative = 0, pair_end = 0;
        for (unsigned k = 0; k < width; ++k) {
            const bool has_choice = RULE != DEFINITE && k >= pair_end && k + 1 < width;
            if (has_choice && choose(k, hermitian)) ++negative, pair_end = k + 2;
            const scalar pivot = at(k, k), reciprocal = scalar(1) / pivot;
            negative += k >= pair_end && real_part(pivot) < 0;
            for (unsigned i = k + 1 + LANE; i < width; i += 32) {
                const scalar multiplier = at(i, k) * reciprocal;
                at(i, k) = multiplier;
                // The loads go first, since the compiler must fear that the stores change them.
                for (unsigned first = k + 1; first < width; first += 4) {
                    scalar own[4] = {};
                    UNROLL for (int j = 0; j < 4; ++j) {
                        if (first + j < width) own[j] = at(i, first + j) - multiplier * at(k, first + j);
                    }
                    UNROLL for (int j = 0; j < 4; ++j) {
                        if (first + j < width) at(i, first + j) = own[j];
                    }
                }
            }
            __syncwarp();
            if (LANE == 0) at(k, k) = reciprocal;
        }
        return negative;
    }

    // Subtracts the products of a line's entries from `first` to `end` with column k of the square or, on side 1, with
    // its row k.
    __device__ scalar reduce(scalar left, const scalar* line, unsigned stride, unsigned first, unsigned end,
                             unsigned k, bool side) const {
        const scalar* own = side ? &at(k, 0) : &at(0, k);
        const unsigned along = side ? leading : 1;
#pragma unroll 4
        for (unsigned j = first; j < end; ++j) add_product(left, -line[j * stride], own[j * along]);
        return left;
    }
};

#define FOR_SHARE(i, n) for (unsigned i = threadIdx.x % THREADS; i < (n); i += THREADS)

// By a warp or by the whole team, whose first warp has the result of `Square::factor`. `work` has room for the square
// twice, and for the front's other rows and columns.
template <unsigned THREADS>
__device__ __forceinline__ unsigned factor_front(const Member& member, const Front& front, bool hermitian, scalar* work,
                                                 unsigned char (&order)[2][256]) {
    const auto meet_share = [] { THREADS > 32 ? __syncthreads() : __syncwarp(); };
    const unsigned width = front.width, below = front.below, leading = width | 1;
    const Square square{work, width, leading, order[0], order[1]};
    scalar *inverse = work + width * leading, *panels = inverse + width * leading;
    // A line is one of the other rows, or on side 1 one of the other columns. This is its entry for pivot k.
    const auto start_of = [&](bool side, unsigned r) {
        return member.factor + (side ? front.upper + r : member.plan.lower[front.lower + r]);
    };
    const unsigned upper_stride = below + below % 2;
    // Other threads have added to these in the cache that all blocks share.
    FOR_SHARE(k, width * width) square.at(k % width, k / width) = __ldcg(member.factor + front.square + k);
    FOR_SHARE(k, width) order[0][k] = order[1][k] = k;
    FOR_SHARE(line, 2 * below) {
        const bool side = line >= below;
        const scalar* start = start_of(side, line - side * below);
        for (unsigned k = 0; k < width; k += side ? 1 : 32 / sizeof(scalar)) {
            prefetch(start + k * (side ? upper_stride : 1));
        }
    }
    meet_share();
    const unsigned negative = threadIdx.x % THREADS < 32 ? square.factor(hermitian) : 0;
    meet_share();
    FOR_SHARE(line, 2 * below) {
        const bool side = line >= below;
        const scalar* start = start_of(side, line - side * below);
        scalar* own = panels + line;
        for (unsigned first = 0; first < width; first += 4) {
            scalar entries[4] = {};
            UNROLL for (int k = 0; k < 4; ++k) {
                if (first + k < width) entries[k] = __ldcg(start + order[!side][first + k] * (side ? upper_stride : 1));
            }
            UNROLL for (int k = 0; k < 4; ++k) {
                if (first + k < width) own[(first + k) * 2 * below] = entries[k];
            }
        }
        for (unsigned k = 0; k < width; ++k) {
            const scalar left = square.reduce(own[k * 2 * below], own, 2 * below, 0, k, k, side);
            own[k * 2 * below] = side ? left : left * square.at(k, k);
        }
    }
    FOR_SHARE(k, width * leading) inverse[k] = work[k];
    meet_share();
    FOR_SHARE(entry, below * below) {
        real* target = (real*)(member.factor + member.plan.targets[front.targets + entry]);
        const scalar *row = panels + entry / below, *column = panels + below + entry % below;
        scalar sum = 0;
#pragma unroll 4
        for (unsigned k = 0; k < width; ++k) add_product(sum, -row[k * 2 * below], column[k * 2 * below]);
        // Nothing waits for these. Each place gets one sum between two barriers of the team, so the bits repeat.
        atomicAdd(target, real_part(sum));
        if (COMPLEX) atomicAdd(target + 1, imaginary_part(sum));
    }
    meet_share();
    // The lines become those of -L21 L⁻¹ and -U⁻¹ U12. Those of the square end at the diagonal, and become L⁻¹ and U⁻¹.
    FOR_SHARE(line, 2 * (below + width)) {
        const bool is_own = line >= 2 * below, side = is_own ? line >= 2 * below + width : line >= below;
        const unsigned r = is_own ? line - 2 * below - side * width : line - side * below, end = is_own ? r : width;
        scalar* own = !is_own ? panels + line : inverse + r * (side ? leading : 1);
        const unsigned stride = !is_own ? 2 * below : side ? 1 : leading;
        scalar* out = is_own ? member.factor + front.square + r * (side ? width : 1) : start_of(side, r);
        const unsigned out_stride = is_own ? (side ? 1 : width) : side ? upper_stride : 1;
        for (unsigned k = end; k-- > 0;) {
            scalar left = square.reduce(-own[k * stride], own, stride, k + 1, end, k, side);
            if (side) left *= square.at(k, k);
            out[(is_own ? k : order[side][k]) * out_stride] = own[k * stride] = left;
        }
        if (is_own && side) {
            out[r] = square.at(r, r);
            member.pivots[front.first + r].row = order[0][r], member.pivots[front.first + r].column = order[1][r];
        }
    }
    return negative;
}

TEAM_KERNEL factor_fronts(Plan plan, Members all, const scalar* given) {
    __shared__ unsigned char orders[BLOCK / 32][2][256];
    const Workspace workspace(all);
    FOR_TEAMS(index, all.count) {
        Member member(plan, all, index);
        member.values = given + index * all.stored;
        FOR_OWN(k, all.stored) all.values[index * all.stored + k] = member.values[k];
        FOR_OWN(k, plan.factor_len / 2) ((Two*)member.factor)[k] = {};
        const Kind kind = kind_of(member);
        if (kind == REFUSED) {
            give_verdict(all, index, UNSUITED, 0);
            continue;
        }
        scalar *v = workspace.vectors(), *t = v + plan.order, *error = t + plan.order;
        int *rows = (int*)v, *columns = rows + plan.order;
        fit_scales(member, kind == IS_HERMITIAN, plan.exponents, rows, columns);
        FOR_OWN(i, plan.order) {
            member.pivots[i].row_exponent = rows[i], member.pivots[i].column_exponent = columns[i];
            for (unsigned k = plan.offsets[i]; k < plan.offsets[i + 1]; ++k) {
                const Entry entry = plan.entries[k];
                member.factor[entry.place] = member.value(entry.own) * power_of_two(rows[i] + columns[entry.other]);
            }
        }
        meet();
        unsigned negative = 0;
        for (unsigned done = 0; done < plan.front_count; meet()) {
            const Front first = plan.fronts[done];
            const bool hermitian = kind == IS_HERMITIAN;
            // With a call for each kind of memory, its loads know that.
            if (TEAM > 32 && first.abreast > 0) {
                const unsigned warp = RANK / 32;
                if (warp < first.abreast) {
                    const Front own = plan.fronts[done + warp];
                    scalar* work = workspace.shared + warp * WARP_ROOM;
                    negative += factor_front<32>(member, own, hermitian, work, orders[warp]);
                }
            } else if (2 * first.width * ((first.width | 1) + first.below) <= all.shared_len) {
                negative += factor_front<TEAM>(member, first, hermitian, workspace.shared, orders[threadIdx.x / TEAM]);
            } else {
                negative += factor_front<TEAM>(member, first, hermitian, workspace.global, orders[threadIdx.x / TEAM]);
            }
            done += max(first.abreast, 1);
        }
        negative = join_warps(negative, Sum());
        const float solve_error = probe(member, [&] { solve_scaled<false>(member, v, t); }, v, t, error);
        give_verdict(all, index, state_of(kind, negative), solve_error);
    }
}
