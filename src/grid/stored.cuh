// The layout of stored.rs. Weight k belongs to the offset (k % 3 - 1, k / 3 % 3 - 1, k / 9 - 1).

#pragma once

constexpr int CENTRE = 13;
constexpr unsigned STAR = 1 << 4 | 1 << 10 | 7 << 12 | 1 << 16 | 1 << 22, ALL = (1 << 27) - 1;

__device__ constexpr int step_of(int k, int axis) { return (axis == 0 ? k : axis == 1 ? k / 3 : k / 9) % 3 - 1; }

struct Size {
    int len[3];

    __device__ int points() const { return len[0] * len[1] * len[2]; }
    __device__ int index(int x, int y, int z) const { return x + len[0] * (y + len[1] * z); }
};

struct Point {
    int at[3];

    __device__ Point(const Size& size, unsigned index) {
        const unsigned line = index / size.len[0];
        at[0] = index - line * size.len[0], at[1] = line % size.len[1], at[2] = line / size.len[1];
    }

    // Whether weight k stays in the box.
    __device__ bool reaches(const Size& size, int k) const {
        bool inside = true;
        UNROLL for (int axis = 0; axis < 3; ++axis) {
            inside &= (unsigned)(at[axis] + step_of(k, axis)) < (unsigned)size.len[axis];
        }
        return inside;
    }
};

template <typename T> struct Stored {
    const T* layers;
    usize points;
    int stride[3];
    // STAR or ALL.
    unsigned held;

    // An axis of one point has no stride, so that no step goes further than one layer.
    __device__ Stored(const T* layers, const Size& size, unsigned held)
        : layers(layers), points(size.points()), held(held),
          stride{size.len[0] > 1, size.len[1] > 1 ? size.len[0] : 0, size.len[2] > 1 ? size.len[0] * size.len[1] : 0} {}

    __device__ int shift(int k) const {
        return step_of(k, 0) * stride[0] + step_of(k, 1) * stride[1] + step_of(k, 2) * stride[2];
    }

    // A weight that leaves the box may come out as any other one.
    __device__ T weight(int index, int k) const {
        if (!(held >> k & 1)) return 0;
        const int layer = __popc(held >> CENTRE & ((1 << abs(k - CENTRE)) - 1));
        return __ldg(layers + layer * points + (k < CENTRE ? index + shift(k) : index));
    }
};

// Over the points that a thread holds above each other in y. Each kernel has its own ROWS.
#define FOR_ROWS(row) UNROLL for (int row = 0; row < ROWS; ++row)
