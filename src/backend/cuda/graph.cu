// Built into the driver; declared here so that no toolkit header is needed.
extern "C" __device__ void cudaGraphSetConditional(unsigned long long condition, unsigned value);

KERNEL continue_if(unsigned long long condition, const double* running) {
    if (threadIdx.x == 0) cudaGraphSetConditional(condition, *running != 0.0);
}
