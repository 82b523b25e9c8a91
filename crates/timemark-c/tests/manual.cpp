// Runs the C and C++ of docs/c.md, on the CUDA stand-in.
#include <cuda_runtime.h>
#include <timemark.hpp>

#include "check.h"

extern "C" void simulate(int steps);
void measure(void *stream, std::uint64_t n);

extern "C" void launch_forces() { stand_in::spin(1'000'000, nullptr); }

int main() try {
    const auto profiler = timemark::Profiler::global();
    simulate(5);
    CHECK(profiler.finish().region("forces").value().kernels().at(0).calls() == 5);
    measure(nullptr, 1000);
} catch (const std::exception &error) {
    (void)fprintf(stderr, "%s\n", error.what());
    return 1;
}
