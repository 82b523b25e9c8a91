// Runs the C and C++ of docs/c.md, on the CUDA stand-in.
#include <cuda_runtime.h>
#include <timemark.hpp>

#include "check.h"

extern "C" void simulate(void *stream, int steps);
void measure(void *stream, std::uint64_t n);

extern "C" void launch_forces() { stand_in::spin(1'000'000, nullptr); }
void launch() { stand_in::spin(20'000, nullptr); }

int main() {
    simulate(nullptr, 5);
    timemark_profile *profile = timemark_profile_load("run-0.json");
    CHECK(timed(profile, "forces") == 5 && remove("run-0.json") == 0);
    timemark_profile_free(profile);
    measure(nullptr, 1000);
}
