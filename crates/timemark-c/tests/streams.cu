// Times a 10 ms kernel to 1% on each kind of stream, on a GPU or on the stand-in. Build it both
// with and without --default-stream=per-thread.
#include <timemark.hpp>

#include "check.h"
#include "spin.cuh"

using namespace std::chrono_literals;

static void times_the_kernel(const char *name, const timemark::Queue &queue, cudaStream_t stream) {
    const auto profiler = timemark::Profiler::global();
    const auto gpu = profiler.track(name, queue);
    for (int call = 0; call < 21; call++) {
        TIMEMARK_SCOPE(gpu, name);
        spin<<<1, 1, 0, stream>>>(10'000'000);
    }
    profiler.forget(queue);
    const auto region = profiler.snapshot().region(name).value();
    const std::chrono::duration<double, std::milli> median = region.median().value();
    printf("%s stream: %.4f ms\n", name, median.count());
    CHECK(region.timed() == 21 && median > 9.9ms && median < 10.1ms);
}

int main() try {
    // Before any call of the runtime, so there is no context yet.
    const auto zero = timemark::Queue::cuda(nullptr);
    const timemark::Queue zero_from_c(timemark_queue_cuda(nullptr));
    CHECK((zero.as_raw() != nullptr) == TIMEMARK_CUDA_PER_THREAD);
    CHECK(zero_from_c.as_raw() == zero.as_raw());
    times_the_kernel(TIMEMARK_CUDA_PER_THREAD ? "per-thread" : "default", zero, nullptr);

    cudaStream_t stream = nullptr;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    times_the_kernel("created", timemark::Queue::cuda(stream), stream);
    CHECK(cudaStreamDestroy(stream) == cudaSuccess && cudaGetLastError() == cudaSuccess);

    // It is still running at exit.
    const auto gpu = timemark::Profiler::global().track("last", timemark::Queue::cuda(nullptr));
    TIMEMARK_SCOPE(gpu, "at exit");
    spin<<<1, 1>>>(10'000'000);
} catch (const std::exception &error) {
    (void)fprintf(stderr, "%s\n", error.what());
    return 1;
}
