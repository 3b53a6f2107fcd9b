#include "weights.cuh"

// `x` may be `y`.
KERNEL weigh(usize n, scalar* y, const scalar* x, Weights weights, bool undo) {
    FOR_EACH(i, n) y[i] = undo ? x[i] / weights[i] : x[i] * weights[i];
}
