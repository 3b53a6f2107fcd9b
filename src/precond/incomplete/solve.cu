// An entry of the solution is its own flag: until it is known, it holds a NaN with all bits set.

#include "tickets.cuh"

constexpr int IN_FLIGHT = 4;

__device__ bool is_known(float value) { return __float_as_int(value) != -1; }
__device__ bool is_known(double value) { return __double_as_longlong(value) != -1; }
// The parts of a complex entry may arrive one by one.
template <typename T> __device__ bool is_known(Complex<T> value) { return is_known(value.re) && is_known(value.im); }

// All bits set but for those in `cleared`.
__device__ scalar not_a_number(int cleared) {
    const real part =
        sizeof(real) == 4 ? (real)__int_as_float(~cleared) : (real)__longlong_as_double(~(long long)cleared);
    return from_parts<scalar>(part, part);
}

KERNEL mark_unknown(usize n, scalar* lower, scalar* upper, unsigned* tickets) {
    FOR_EACH(i, n) lower[i] = upper[i] = not_a_number(0);
    if (blockIdx.x == 0 && threadIdx.x < 2) tickets[threadIdx.x] = 0;
}

struct Triangle {
    unsigned lanes;
    const unsigned *offsets, *columns;
    const scalar* values;
    scalar* solution;

    // A group of `lanes` finds (source - row . solution) / pivot at `place`, if it is `active`. The whole
    // warp stays in the loop until all its groups are done, since one may wait for another.
    __device__ scalar solve(bool active, unsigned place, scalar source, scalar pivot) const {
        const unsigned lane = threadIdx.x % 32, group = (~0u >> (32 - lanes)) << (lane & -lanes);
        unsigned entry = active ? offsets[place] + lane % lanes : 0;
        const unsigned end = active ? offsets[place + 1] : 0;
        unsigned column[IN_FLIGHT];
        scalar value[IN_FLIGHT], known[IN_FLIGHT], sum = 0, result = 0;
        auto load = [&] {
            UNROLL for (int k = 0; k < IN_FLIGHT; ++k) {
                const bool there = entry + k * lanes < end;
                column[k] = there ? __ldcs(columns + entry + k * lanes) : 0;
                value[k] = there ? __ldcs(values + entry + k * lanes) : 0;
                known[k] = there ? not_a_number(0) : 0;
            }
        };
        load();
        for (unsigned waiting = ~0u; waiting;) {
            if (entry < end) {
                bool all = true;
                UNROLL for (int k = 0; k < IN_FLIGHT; ++k) if (!is_known(known[k])) known[k] = load_volatile(solution + column[k]);
                UNROLL for (int k = 0; k < IN_FLIGHT; ++k) all &= is_known(known[k]);
                if (all) {
                    UNROLL for (int k = 0; k < IN_FLIGHT; ++k) add_product(sum, value[k], known[k]);
                    if ((entry += IN_FLIGHT * lanes) < end) load();
                }
            }
            waiting = __ballot_sync(~0u, entry < end);
            const bool ready = active && !(waiting & group);
            if (!__any_sync(~0u, ready)) continue;
            scalar total = sum;
            for (unsigned step = lanes / 2; step > 0; step /= 2) total += __shfl_xor_sync(~0u, total, step);
            if (ready) {
                result = (source - total) / pivot, active = false;
                if (lane % lanes == 0) store_volatile(solution + place, is_known(result) ? result : not_a_number(1));
            }
        }
        return result;
    }
};

KERNEL forward(usize n, Triangle triangle, const unsigned* rows, const scalar* r, unsigned* tickets) {
    const unsigned lanes = triangle.lanes;
    FOR_TICKETS(first, tickets, BLOCK / lanes, n) {
        const usize place = first + threadIdx.x / lanes;
        triangle.solve(place < n, place, place < n ? r[rows[place]] : 0, 1);
    }
}

KERNEL backward(usize n, Triangle triangle, const unsigned* rows, const scalar* lower, unsigned* tickets,
                const unsigned* sources, const scalar* pivots, scalar* z) {
    const unsigned lanes = triangle.lanes;
    FOR_TICKETS(first, tickets + 1, BLOCK / lanes, n) {
        const usize place = first + threadIdx.x / lanes, safe = min(place, n - 1);
        const unsigned row = rows[safe];
        const scalar result = triangle.solve(place < n, place, lower[sources[safe]], pivots[safe]);
        if (place < n && threadIdx.x % lanes == 0) z[row] = result;
    }
}
