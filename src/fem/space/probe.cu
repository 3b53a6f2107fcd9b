#include "parts.cuh"

KERNEL evaluate(usize n, unsigned side, const Part* __restrict__ parts, const unsigned* __restrict__ elements,
                const double* __restrict__ weights, const double* __restrict__ u, double* __restrict__ values) {
    FOR_EACH(point, n) {
        const double* own = weights + 3 * side * point;
        double sum = 0;
        for (unsigned index = 0; index < side * side * side && elements[point] != NONE; ++index) {
            Node node = Node::numbered(side, index);
            node.element = elements[point];
            sum += own[node.at[0]] * own[side + node.at[1]] * own[2 * side + node.at[2]] * u[node.dof(parts)];
        }
        values[point] = sum;
    }
}
