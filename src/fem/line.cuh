// A small matrix times a line of values, which may be overwritten. BACK takes its transpose.
//
// This is the even-odd decomposition: reversing the rows and the columns of the matrix multiplies it by SIGN, so the
// even and the odd part of the line need half the products. `Matrix::folded` gives the entries for that.

#pragma once

template <int FROM, int TO, bool BACK, int SIGN = 1>
__device__ __forceinline__ void contract(const real* folded, const real* from, int from_step, real* to, int to_step) {
    real parts[2][(FROM + 1) / 2];
    UNROLL for (int m = 0; m < FROM / 2; ++m) {
        const real near = from[m * from_step], far = from[(FROM - 1 - m) * from_step];
        parts[0][m] = near + far, parts[1][m] = near - far;
    }
    if (FROM % 2) parts[0][FROM / 2] = from[FROM / 2 * from_step];
    const auto sum = [&](int row, bool odd) {
        const auto entry = [&](int m) {
            if (BACK) return folded[m * TO + (odd == (SIGN > 0) ? TO - 1 - row : row)];
            return folded[row * FROM + (odd ? FROM - 1 - m : m)];
        };
        real total = entry(0) * parts[odd][0];
        UNROLL for (int m = 1; m < (FROM + !odd) / 2; ++m) total += entry(m) * parts[odd][m];
        return total;
    };
    UNROLL for (int row = 0; row < TO / 2; ++row) {
        const real even = sum(row, false), odd = sum(row, true);
        to[row * to_step] = even + odd;
        to[(TO - 1 - row) * to_step] = SIGN > 0 ? even - odd : odd - even;
    }
    if (TO % 2) to[TO / 2 * to_step] = sum(TO / 2, SIGN < 0);
}
