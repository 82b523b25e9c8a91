// Under TIMEMARK=off a program runs where there is no driver. Link it with none.
#include <timemark.hpp>

#include "check.h"

int main() try {
    // No machine has this device, with a driver or without.
    const int device = 999;
    CHECK(timemark_queue_cuda_on(nullptr, device) == nullptr);
    const timemark_status why = timemark_last_status();

    setenv("TIMEMARK", "off", 1);
    const auto profiler = timemark::Profiler::global();
    const auto queue = timemark::Queue::cuda(nullptr, device);
    const auto gpu = profiler.track("gpu", queue);
    gpu.time("work", [] {});
    profiler.step();
    profiler.forget(queue);
    CHECK(!profiler.finish().region("work"));
    CHECK(timemark_queue_mark(queue.get()) == nullptr && timemark_last_status() == why);
} catch (const std::exception &error) {
    (void)fprintf(stderr, "%s\n", error.what());
    return 1;
}
