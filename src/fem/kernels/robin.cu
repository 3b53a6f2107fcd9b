KERNEL robin(usize n, const unsigned* __restrict__ dofs, const real* __restrict__ weights, real* __restrict__ y,
             const real* __restrict__ x, real scale, const real* __restrict__ rows, double* dot, double* partials) {
    double energy = 0;
    FOR_EACH(i, n) {
        const unsigned dof = dofs[i];
        const real term = weights[i] * x[dof];
        y[dof] += (rows ? scale * rows[dof] : scale) * term;
        energy += (double)term * x[dof];
    }
    if (dot && grid_reduce(energy, partials, Sum())) *dot += energy;
}
