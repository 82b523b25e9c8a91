// Benchmarks a kernel at three sizes, with a warm and a cold cache, and saves the results for
// `timemark compare`.
//
//   nvcc -std=c++17 saxpy.cu $(pkg-config --cflags --libs timemark) -o saxpy && ./saxpy
#include <iostream>
#include <timemark.hpp>

__global__ void saxpy(std::size_t n, float a, const float *x, float *y) {
    const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < n) {
        y[i] += a * x[i];
    }
}

static void check(cudaError_t error) {
    if (error != cudaSuccess) {
        throw std::runtime_error(cudaGetErrorString(error));
    }
}

int main() try {
    const std::size_t most = 1 << 24;
    float *data = nullptr;
    check(cudaMalloc(&data, 2 * most * sizeof *data));
    check(cudaMemsetAsync(data, 0, 2 * most * sizeof *data));

    const timemark::Bench bench(timemark::Queue::cuda(nullptr));
    timemark::Suite suite;
    for (const std::size_t n : {most / 256, most / 16, most}) {
        const auto sized = bench.param("n", n).bytes(12 * n).flops(2 * n);
        const auto launch = [&] {
            saxpy<<<(n + 255) / 256, 256>>>(n, 2, data, data + most);
            check(cudaGetLastError()); // What this throws comes out of run().
        };
        suite.push(sized.run("saxpy", launch));
        suite.push(sized.cache(timemark::CacheMode::Cold).run("saxpy", launch));
    }
    std::cout << suite << '\n';
    suite.save("saxpy.json");
    check(cudaFree(data));
} catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
