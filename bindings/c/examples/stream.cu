// Implicit time steps whose data never leave the GPU. The solves run in the order of the program's own stream.
//
//   nvcc stream.cu $(pkg-config --cflags --libs cudirect) -o stream
#include <cudirect.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>

constexpr int ROWS = 1 << 16, STEPS = 10, BLOCK = 256;

static void fail(const char *cause) {
    std::fprintf(stderr, "%s\n", cause);
    std::exit(EXIT_FAILURE);
}

static void check(cudaError_t error) {
    if (error != cudaSuccess) fail(cudaGetErrorString(error));
}

static void check(cudirect_status status) {
    if (status != CUDIRECT_SUCCESS) fail(cudirect_last_error());
}

// Diffusion on a ring. Its first and last rows come out unsorted.
__global__ void assemble(int *offsets, int *indices, double *values, double *u) {
    const int row = blockIdx.x * BLOCK + threadIdx.x;
    for (int k = 0; k < 3; ++k) {
        indices[3 * row + k] = (row + k - 1 + ROWS) % ROWS;
        values[3 * row + k] = k == 1 ? 3.0 : -1.0;
    }
    offsets[row] = 3 * row;
    if (row == 0) offsets[ROWS] = 3 * ROWS;
    u[row] = 0.0;
}

__global__ void heat(const double *u, double *load) {
    const int row = blockIdx.x * BLOCK + threadIdx.x;
    load[row] = u[row] + 1.0;
}

int main() {
    cudaStream_t stream;
    int *offsets, *indices;
    double *values, *u, *load;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMalloc(&offsets, (ROWS + 1) * sizeof(int)));
    check(cudaMalloc(&indices, 3 * ROWS * sizeof(int)));
    check(cudaMalloc(&values, 3 * ROWS * sizeof(double)));
    check(cudaMalloc(&u, ROWS * sizeof(double)));
    check(cudaMalloc(&load, ROWS * sizeof(double)));
    assemble<<<ROWS / BLOCK, BLOCK, 0, stream>>>(offsets, indices, values, u);

    const cudirect_csr a{ROWS, 3 * ROWS, offsets, indices, values, CUDIRECT_INT32, CUDIRECT_DOUBLE,
                         CUDIRECT_MEMORY_DEVICE};
    const cudirect_dense x{ROWS, 1, 0, u, CUDIRECT_DOUBLE, CUDIRECT_MEMORY_DEVICE};
    const cudirect_dense b{ROWS, 1, 0, load, CUDIRECT_DOUBLE, CUDIRECT_MEMORY_DEVICE};
    cudirect_context *context;
    cudirect_factors *factors;
    check(cudirect_context_create(0, &context));
    check(cudirect_factor(context, &a, nullptr, stream, &factors));
    for (int step = 0; step < STEPS; ++step) {
        heat<<<ROWS / BLOCK, BLOCK, 0, stream>>>(u, load);
        check(cudirect_apply(factors, CUDIRECT_PLAIN, &x, &b, stream));
    }

    double first;
    check(cudaMemcpyAsync(&first, u, sizeof first, cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    std::printf("%s: after %d steps the temperature is %g\n", cudirect_factors_method(factors), STEPS, first);
    cudirect_factors_destroy(factors);
    cudirect_context_destroy(context);
    return std::fabs(first - STEPS) < 1e-10 ? EXIT_SUCCESS : EXIT_FAILURE;
}
