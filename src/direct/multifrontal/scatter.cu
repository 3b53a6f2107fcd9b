#include "front.cuh"
#include "numbering.cuh"
#include "rows.cuh"

struct Nothing {
    __device__ void join(Nothing) {}
};

// Puts the scaled matrix into the cleared panels; for one side, its lower triangle.
KERNEL scatter(Fronts in, usize n, unsigned team, const unsigned* offsets, const unsigned* indices,
               const scalar* values, Numbering equations, Numbering unknowns, double diagonal,
               const unsigned* front_of) {
    const auto put = [&](Nothing&, usize i, unsigned k) {
        const unsigned j = indices[k];
        if (in.sides == 1 && j > i) return;
        const unsigned equation = equations.inverse_permutation[i], unknown = unknowns.inverse_permutation[j];
        const unsigned row = max(equation, unknown), column = min(equation, unknown);
        const Front& front = in.fronts[front_of[column]];
        unsigned place = row - front.first;
        if (place >= front.width) {
            place = front.width + lower_bound(in.rows + front.rows, front.height - front.width, row);
        }
        const scalar value = conjugate_if(in.hermitian && equation < unknown, values[k]);
        Side{in, front, equation < unknown}.column(column - front.first)[place] =
            (double)equations.scale(i) * value * unknowns.scale(j) * (i == j ? diagonal : 1.0);
    };
    fold_rows<Nothing>(n, offsets, team, put, [](usize, Nothing) {});
}
