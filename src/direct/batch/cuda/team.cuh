// The TEAM threads that take a member together: a part of a warp, a warp, or a whole block.
#pragma once

constexpr unsigned TEAMS = BLOCK / TEAM;
static_assert(TEAM <= 32 || TEAMS == 1, "a team of several warps meets at the block's barrier");

#define RANK (threadIdx.x % TEAM)
#define FOR_OWN(i, n) for (unsigned i = RANK; i < (n); i += TEAM)
#define OWN_TEAM (blockIdx.x * usize(TEAMS) + threadIdx.x / TEAM)
#define FOR_TEAMS(index, n) for (usize index = OWN_TEAM; index < (n); index += gridDim.x * usize(TEAMS))

// Half of a multiprocessor's threads are then resident. Complex numbers take twice the registers.
#define TEAM_KERNEL extern "C" __global__ void __launch_bounds__(BLOCK, (sizeof(scalar) > 8 ? 512 : 1024) / BLOCK)

// The team's lanes in this warp.
__device__ unsigned team_mask() { return TEAM >= 32 ? ~0u : ~(~0u << TEAM % 32) << threadIdx.x % 32 / TEAM * TEAM; }

__device__ void meet() {
    if (TEAM > 32) __syncthreads();
    else __syncwarp(team_mask());
}

// Over the team's lanes in this warp. All get the result.
template <typename T, typename Join> __device__ T join_lanes(T value, Join join) {
    UNROLL for (int step = (TEAM < 32 ? TEAM : 32) / 2; step > 0; step /= 2) {
        value = join(value, __shfl_xor_sync(team_mask(), value, step));
    }
    return value;
}

__device__ unsigned largest_of_lanes(unsigned key) {
#if __CUDA_ARCH__ >= 800
    if (TEAM >= 32) return __reduce_max_sync(~0u, key);
#endif
    return join_lanes(key, [](unsigned a, unsigned b) { return max(a, b); });
}

// Joins what the lanes of each warp agree on. The team has met afterwards.
template <typename T, typename Join> __device__ T join_warps(T value, Join join) {
    if constexpr (TEAM > 32) {
        __shared__ T warps[(TEAM + 31) / 32];
        warps[threadIdx.x / 32] = value;
        meet();
        value = warps[0];
        UNROLL for (int warp = 1; warp < TEAM / 32; ++warp) value = join(value, warps[warp]);
    }
    meet();
    return value;
}

template <typename T, typename Join> __device__ T join_team(T value, Join join) {
    return join_warps(join_lanes(value, join), join);
}

// The largest of some sizes, in the precision of float. Their bits are in their order, with NaN as the largest.
struct Largest {
    unsigned bits = 0;

    __device__ void add(float size) { bits = max(bits, __float_as_uint(size) & ~0u >> 1); }

    __device__ float of_team() const {
        return __uint_as_float(join_warps(largest_of_lanes(bits), [](unsigned a, unsigned b) { return max(a, b); }));
    }
};
