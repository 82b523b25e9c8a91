// Launches kernels that spin, with an NVTX range around each few. It prints the monotonic clock
// before the first launch and after the last kernel.
//
// Usage: launches RANGES KERNELS_A_RANGE MICROSECONDS
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <nvtx3/nvToolsExt.h>

namespace {

__device__ unsigned long long now_ns() {
    unsigned long long ns = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

__global__ void spin(unsigned long long ns) {
    for (const auto began = now_ns(); now_ns() - began < ns;) {
    }
}

void print_the_clock() {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    std::printf("clock: %.6f\n", std::chrono::duration<double>(now).count());
}

} // namespace

int main(int count, char **words) {
    if (count != 4) {
        std::fprintf(stderr, "usage: launches RANGES KERNELS_A_RANGE MICROSECONDS\n");
        return 2;
    }
    const long ranges = std::atol(words[1]), kernels = std::atol(words[2]);
    const unsigned long long ns = std::atol(words[3]) * 1000;
    spin<<<1, 1>>>(0);
    cudaDeviceSynchronize();
    print_the_clock();
    for (long range = 0; range < ranges; range++) {
        nvtxRangePushA("step");
        for (long kernel = 0; kernel < kernels; kernel++) {
            spin<<<1, 1>>>(ns);
        }
        nvtxRangePop();
    }
    const cudaError_t status = cudaDeviceSynchronize();
    print_the_clock();
    return status == cudaSuccess ? 0 : 1;
}
