// Stands in for the part of the CUDA runtime that our programs use, over the stand-in driver.
//
// No kernel's code runs, and memory is the host's. A launch of one thread is taken to be
// `spin(ns)`. Any other launch, a copy or a fill takes 1 us, and 1 ns more for each 256 elements.
#ifndef STAND_IN_CUDA_RUNTIME_H
#define STAND_IN_CUDA_RUNTIME_H

#include <cstdint>
#include <cstdlib>
#include <cstring>

using cudaError_t = int;
using cudaStream_t = struct CUstream_st *;
enum : std::uint8_t { cudaSuccess = 0, cudaStreamNonBlocking = 1, cudaMemcpyDefault = 4 };

struct dim3 {
    dim3(std::size_t size = 1) noexcept : x(size) {}
    unsigned x, y = 1, z = 1;
};

#ifdef __CUDA__
#define __global__ __attribute__((global))
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
extern const __device__ dim3 threadIdx, blockIdx, blockDim;
// For clang's own <new>.
extern "C" __device__ void *malloc(std::size_t bytes);
extern "C" __device__ void free(void *memory);
#endif

extern "C" {
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuModuleLoadData(void **module, const char *text);
int cuModuleGetFunction(void **function, void *module, const char *name);
int cuLaunchKernel(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned shared_bytes, cudaStream_t stream, void **arguments, void **extra);
int cuStreamCreate(cudaStream_t *stream, unsigned flags);
int cuStreamSynchronize(cudaStream_t stream);
int cuStreamDestroy_v2(cudaStream_t stream);
}

namespace stand_in {

struct Runtime {
    void *context = nullptr;
    void *spin = nullptr;
};

// As the real runtime does, it opens device 0 at its first call.
inline const Runtime &enter() {
    static const Runtime runtime = [] {
        Runtime opened;
        void *module = nullptr;
        if (cuInit(0) != 0 || cuDevicePrimaryCtxRetain(&opened.context, 0) != 0 ||
            cuCtxSetCurrent(opened.context) != 0 ||
            cuModuleLoadData(&module, ".entry spin(") != 0 ||
            cuModuleGetFunction(&opened.spin, module, "spin") != 0) {
            std::abort();
        }
        return opened;
    }();
    cuCtxSetCurrent(runtime.context);
    return runtime;
}

inline cudaStream_t meant_by(cudaStream_t stream) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    return stream == nullptr ? reinterpret_cast<cudaStream_t>(2) : stream;
#else
    return stream;
#endif
}

inline cudaError_t spin(std::uint64_t time_ns, cudaStream_t stream) {
    void *argument = &time_ns;
    return cuLaunchKernel(enter().spin, 1, 1, 1, 1, 1, 1, 0, meant_by(stream), &argument, nullptr);
}

inline cudaError_t work(std::size_t elements, cudaStream_t stream) {
    return spin(1000 + elements / 256, stream);
}

struct Launch {
    dim3 grid, block;
    cudaStream_t stream = nullptr;
};

inline thread_local Launch launch;
inline thread_local cudaError_t last_error = cudaSuccess;

} // namespace stand_in

// What clang turns `kernel<<<...>>>(...)` into.
extern "C" {

[[gnu::used]] inline int __cudaPushCallConfiguration(dim3 grid, dim3 block,
                                                     std::size_t /*shared_bytes*/ = 0,
                                                     cudaStream_t stream = nullptr) {
    stand_in::launch = {grid, block, stream};
    return 0;
}

[[gnu::used]] inline int __cudaPopCallConfiguration(dim3 *grid, dim3 *block,
                                                    std::size_t *shared_bytes,
                                                    cudaStream_t *stream) {
    *grid = stand_in::launch.grid;
    *block = stand_in::launch.block;
    *shared_bytes = 0;
    *stream = stand_in::launch.stream;
    return 0;
}

[[gnu::used]] inline cudaError_t cudaLaunchKernel(const void * /*kernel*/, dim3 grid, dim3 block,
                                                  void **arguments, std::size_t /*shared_bytes*/,
                                                  cudaStream_t stream) {
    const std::size_t threads = std::size_t{grid.x} * block.x;
    return stand_in::last_error =
               threads == 1 ? stand_in::spin(*static_cast<std::uint64_t *>(*arguments), stream)
                            : stand_in::work(threads, stream);
}
}

inline cudaError_t cudaGetLastError() { return stand_in::last_error; }
inline const char *cudaGetErrorString(cudaError_t /*error*/) {
    return "the stand-in refused a call";
}

template <class T> cudaError_t cudaMalloc(T **memory, std::size_t bytes) {
    stand_in::enter();
    *memory = static_cast<T *>(std::calloc(bytes, 1));
    return cudaSuccess;
}

inline cudaError_t cudaFree(void *memory) {
    std::free(memory);
    return cudaSuccess;
}

#define cudaMallocHost cudaMalloc
#define cudaFreeHost cudaFree

inline cudaError_t cudaMemsetAsync(void * /*to*/, int /*value*/, std::size_t bytes,
                                   cudaStream_t stream = nullptr) {
    return stand_in::work(bytes, stream);
}

inline cudaError_t cudaMemcpyAsync(void *to, const void *from, std::size_t bytes, int /*kind*/,
                                   cudaStream_t stream) {
    std::memcpy(to, from, bytes);
    return stand_in::work(bytes, stream);
}

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    stand_in::enter();
    return cuStreamCreate(stream, flags);
}

inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    stand_in::enter();
    return cuStreamSynchronize(stand_in::meant_by(stream));
}

inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return cuStreamDestroy_v2(stream); }

#endif
