// rhs = u + dt u (1 - u): the explicit half of a step.
extern "C" __global__ void react(int n, double dt, double* rhs, const double* u) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) rhs[i] = u[i] + dt * u[i] * (1 - u[i]);
}
