// The solve with one member's factor.
#pragma once
#include "member.cuh"

struct alignas(16 < 2 * sizeof(scalar) ? 16 : 2 * sizeof(scalar)) Two {
    scalar at[2];
};

// The pairs that a lane has in flight.
constexpr int DEPTH = sizeof(scalar) > 8 ? 2 : 4;

// Adds to `v` its products with the rows of these phases.
template <bool TRANSPOSED>
__device__ void sweep(const Member& member, unsigned first, unsigned end, scalar* v) {
    const Plan& plan = member.plan;
    for (unsigned index = first; index < end; ++index) {
        const Phase phase = plan.phases[index];
        const unsigned lanes = 1 << phase.shift, lane = RANK & (lanes - 1);
        // A warp stays together while its first row exists.
        const unsigned end_of_warp = phase.end + (RANK % 32 >> phase.shift);
        for (unsigned r = phase.first + (RANK >> phase.shift); r < end_of_warp; r += TEAM >> phase.shift) {
            const Row row = r < phase.end ? plan.rows[r] : Row{};
            scalar sum = 0;
            for (unsigned k = 2 * lane; k < row.len; k += 2 * DEPTH * lanes) {
                Two entries[DEPTH] = {};
                uint2 columns[DEPTH] = {};
                UNROLL for (int d = 0; d < DEPTH; ++d) {
                    const unsigned own = k + 2 * d * lanes;
                    if (own >= row.len) continue;
                    columns[d] = *(const uint2*)(plan.indices + row.indices + own);
                    if (TRANSPOSED) {
                        const uint2 places = *(const uint2*)(plan.mirrors + row.start + own);
                        entries[d] = {member.factor[places.x], places.y == NONE ? scalar(0) : member.factor[places.y]};
                    } else {
                        entries[d] = *(const Two*)(member.factor + row.start + own);
                    }
                }
                UNROLL for (int d = 0; d < DEPTH; ++d) {
                    if (k + 2 * d * lanes >= row.len) continue;
                    add_product(sum, entries[d].at[0], v[columns[d].x]);
                    add_product(sum, entries[d].at[1], v[columns[d].y]);
                }
            }
            for (unsigned step = lanes / 2; step > 0; step /= 2) sum += __shfl_down_sync(team_mask(), sum, step);
            if (lane == 0 && r < phase.end) v[row.target] += sum;
        }
        meet();
    }
}

// Adds the products of `count` entries, which lie `stride` apart, with neighbouring ones of a vector.
__device__ scalar add_line(scalar sum, const scalar* entries, unsigned stride, const scalar* v, unsigned count) {
    for (unsigned first = 0; first < count; first += 2 * DEPTH) {
        scalar own[2 * DEPTH] = {};
        UNROLL for (int j = 0; j < 2 * DEPTH; ++j) {
            if (first + j < count) own[j] = entries[(first + j) * stride];
        }
        UNROLL for (int j = 0; j < 2 * DEPTH; ++j) {
            if (first + j < count) add_product(sum, own[j], v[first + j]);
        }
    }
    return sum;
}

// Solves the scaled system for `v`, which is lost, into `t`. The team meets before and after.
template <bool TRANSPOSED> __device__ void solve_scaled(const Member& member, scalar* v, scalar* t) {
    const Plan& plan = member.plan;
    meet();
    // A team that is less than a warp has members of one front.
    if (TEAM >= 32) sweep<TRANSPOSED>(member, 0, plan.phase_count / 2, v);
    FOR_OWN(i, plan.order) {
        t[i] = v[plan.lines[i].first + (TRANSPOSED ? member.pivots[i].column : member.pivots[i].row)];
    }
    meet();
    FOR_OWN(i, plan.order) {
        const Line line = plan.lines[i];
        const unsigned k = i - line.first, along = TRANSPOSED ? 1 : line.width;
        const scalar* entries = member.factor + line.square + k * (TRANSPOSED ? line.width : 1);
        const scalar reciprocal = entries[k * along];
        v[i] = add_line(t[i], entries, along, t + line.first, k) * reciprocal;
    }
    meet();
    FOR_OWN(i, plan.order) {
        const Line line = plan.lines[i];
        const unsigned k = i - line.first, along = TRANSPOSED ? 1 : line.width;
        const scalar* entries = member.factor + line.square + k * (TRANSPOSED ? line.width : 1);
        const unsigned place = line.first + (TRANSPOSED ? member.pivots[i].row : member.pivots[i].column);
        t[place] = add_line(v[i], entries + (k + 1) * along, along, v + i + 1, line.width - k - 1);
    }
    meet();
    if (TEAM >= 32) sweep<TRANSPOSED>(member, plan.phase_count / 2, plan.phase_count, t);
}
