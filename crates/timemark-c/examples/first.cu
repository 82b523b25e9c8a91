#include <timemark.hpp>

__global__ void scale(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }

int main() {
    const int n = 1 << 26;
    float *x = nullptr;
    cudaMalloc(&x, n * sizeof *x);
    auto profiler = timemark::Profiler::global(); // TIMEMARK_PRINT=on prints its table at exit
    auto gpu = profiler.track("compute", timemark::Queue::cuda(nullptr)); // or any stream
    for (int step = 0; step < 100; step++) {
        auto region = gpu.region("clear"); // never waits for the GPU
        cudaMemsetAsync(x, 0, n * sizeof *x);
        region.next("scale");
        scale<<<n / 256, 256>>>(x);
        region.close();
        profiler.step();
    }
}
