// A worker calls exit while other threads record. The runtime starts after the profiler, so its
// exit handler is newer than the profiler's first.
#include <atomic>
#include <thread>
#include <timemark.hpp>

#include "check.h"
#include "spin.cuh"

static std::atomic<int> launched;

static void work(const timemark::Track &gpu, bool exits, int workers) {
    gpu.time("launch", [] { spin<<<1, 1>>>(1'000'000); });
    launched++;
    // They launch no more, since a launch during exit may crash without timemark too.
    while (!exits || launched < workers) {
        TIMEMARK_SCOPE(gpu, "poll");
        std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
    exit(0);
}

int main() try {
    const int workers = 4;
    const auto gpu = timemark::Profiler::global().track("gpu", timemark::Queue::cuda(nullptr));
    for (int worker = 1; worker < workers; worker++) {
        std::thread(work, gpu, worker == 1, workers).detach();
    }
    work(gpu, false, workers);
} catch (const std::exception &error) {
    (void)fprintf(stderr, "%s\n", error.what());
    return 1;
}
