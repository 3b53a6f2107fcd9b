// The interpolation of axis.rs. Coarse point c feeds the fine points 2 c, 2 c + 1 and 2 c + 2, and
// a fine point takes the same share from each of its coarse ones.

#pragma once

__device__ int coarse_len(int fine) { return max(fine / 2, 1); }

template <typename T> struct Ends { T first, last; };

// It is zero outside the box.
template <typename T> __device__ T share(int fine, int len, const Ends<T>& ends) {
    if ((unsigned)fine >= (unsigned)len) return 0;
    return fine % 2 || len == 1 ? (T)1 : fine == 0 ? ends.first : fine + 1 == len ? ends.last : (T)0.5;
}
