// Three streams on the free functions alone, on a GPU or on the stand-in. Two of them are blocking
// streams, which a mark on stream 0 would keep from overlapping.
#include <array>
#include <cmath>
#include <timemark.hpp>

#include "check.h"
#include "spin.cuh"

using Streams = std::array<cudaStream_t, 3>;

static const int steps = 20;

static void take_a_step(const Streams &streams) {
    {
        TIMEMARK_REGION("forces");
        spin<<<1, 1, 0, streams[0]>>>(20'000'000);
        TIMEMARK_REGION("bonded");
        spin<<<1, 1, 0, streams[1]>>>(10'000'000);
    }
    timemark_push("halo");
    spin<<<1, 1, 0, streams[2]>>>(5'000'000);
    timemark_pop();
    auto region = timemark::region("wait");
    for (cudaStream_t stream : streams) {
        CHECK(cudaStreamSynchronize(stream) == cudaSuccess);
    }
    region.next("integrate");
    spin<<<1, 1, 0, streams[0]>>>(2'000'000);
    CHECK(cudaStreamSynchronize(streams[0]) == cudaSuccess);
    region.close();
    timemark::step();
}

static double ms(const timemark::RegionStats::Time &time) {
    return std::chrono::duration<double, std::milli>(time.value()).count() / steps;
}

int main() try {
    Streams streams{};
    for (cudaStream_t &stream : streams) {
        const unsigned flags = &stream == &streams[2] ? cudaStreamNonBlocking : 0;
        CHECK(cudaStreamCreateWithFlags(&stream, flags) == cudaSuccess);
    }
    const auto profiler = timemark::Profiler::global();
    take_a_step(streams);
    profiler.reset();
    for (int step = 0; step < steps; step++) {
        take_a_step(streams);
    }
    {
        TIMEMARK_REGION("tear down");
        for (cudaStream_t stream : streams) {
            CHECK(cudaStreamDestroy(stream) == cudaSuccess);
        }
    }

    const auto profile = profiler.finish();
    const auto busy_ms = [&](const char *path, std::uint64_t kernels) {
        const auto row = profile.region(path).value();
        CHECK(row.timed() == steps && row.kernels().at(0).calls() == kernels * steps);
        return ms(row.busy());
    };
    CHECK(std::abs(busy_ms("forces/bonded", 1) / 10 - 1) < 0.01);
    CHECK(std::abs(busy_ms("halo", 1) / 5 - 1) < 0.01);
    CHECK(std::abs(busy_ms("integrate", 1) / 2 - 1) < 0.01);
    // One after the other, its two kernels would take 30 ms.
    CHECK(busy_ms("forces", 2) > 19.8 && busy_ms("forces", 2) < 29);
    CHECK(profile.region("tear down").value().timed() == 1 && profile.errors().empty());

    double sum_ms = 0;
    for (const char *path : {"forces", "halo", "wait", "integrate", "tear down", "(outside)",
                             "(timemark)", "(overlap)"}) {
        const auto row = profile.region(path);
        sum_ms += (holds(path, "overlap") ? -1 : 1) * (row && row->total() ? ms(row->total()) : 0);
    }
    const double share = sum_ms / ms(profile.wall());
    printf("three streams: the top rows are %.2f%% of the wall time\n", 100 * share);
    CHECK(share > 0.9 && share < 1.01);
} catch (const std::exception &error) {
    (void)fprintf(stderr, "%s\n", error.what());
    return 1;
}
