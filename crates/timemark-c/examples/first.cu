#include <timemark.hpp>

__global__ void scale(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }

int main() { // TIMEMARK_PRINT=on prints the table at exit
    const int n = 1 << 26;
    float *x = nullptr;
    cudaMalloc(&x, n * sizeof *x);
    for (int step = 0; step < 100; step++) {
        {
            TIMEMARK_REGION("clear"); // all that it launches, on any stream
            cudaMemsetAsync(x, 0, n * sizeof *x);
        }
        {
            TIMEMARK_REGION("scale"); // never waits for the GPU
            scale<<<n / 256, 256>>>(x);
        }
        timemark::step();
    }
}
