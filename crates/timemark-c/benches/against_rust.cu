// What a region costs the host, and what Bench reads, from C++ and from Rust. The two take turns
// in one process. ../tests/cuda.sh runs it. The argument, if any, is the number of rounds.
#include <algorithm>
#include <timemark.hpp>

#include "../tests/check.h"
#include "../tests/spin.cuh"

// peer.rs
extern "C" {
struct Peer *peer_new(void *stream);
void peer_regions(const Peer *peer, std::uint32_t count);
std::uint64_t peer_timed(const Peer *peer);
double peer_bench_ns(const Peer *peer, void (*launch)());
}

namespace {

// Few enough that the driver's queue never fills, which would make the host wait for the device.
constexpr std::uint32_t batch = 128;
// Enough for a sample to hold the work that the profiler does only now and then.
constexpr std::uint32_t batches = 8;

cudaStream_t stream = nullptr;
std::uint64_t kernel_ns = 0;

void launch() { spin<<<1, 1, 0, stream>>>(kernel_ns); }

double median(std::vector<double> figures) {
    std::sort(figures.begin(), figures.end());
    return figures.at(figures.size() / 2);
}

template <class Regions> double region_ns(Regions regions) {
    std::chrono::duration<double, std::nano> spent{};
    for (std::uint32_t i = 0; i < batches; i++) {
        const auto start = std::chrono::steady_clock::now();
        regions();
        spent += std::chrono::steady_clock::now() - start;
        CHECK(cudaStreamSynchronize(stream) == cudaSuccess);
    }
    return spent.count() / (batches * batch);
}

void compare_regions(const char *name, const timemark::Queue &queue, std::uint64_t rounds) {
    const Peer *peer = peer_new(queue.as_raw());
    const timemark::Profiler profiler;
    const auto track = profiler.track("compute", queue);
    std::vector<double> rust;
    std::vector<double> cpp;
    std::vector<double> cpp_ratios;
    std::vector<double> c_ratios;
    for (std::uint64_t round = 0; round < rounds; round++) {
        rust.push_back(region_ns([&] { peer_regions(peer, batch); }));
        cpp.push_back(region_ns([&] {
            for (std::uint32_t i = 0; i < batch; i++) {
                TIMEMARK_SCOPE(track, "work");
            }
        }));
        const double c = region_ns([&] {
            for (std::uint32_t i = 0; i < batch; i++) {
                timemark_begin(track.get(), "work");
                timemark_end(track.get());
            }
        });
        cpp_ratios.push_back(cpp.back() / rust.back());
        c_ratios.push_back(c / rust.back());
    }
    // A call that is dropped would be cheap.
    CHECK(peer_timed(peer) == rounds * batches * batch);
    CHECK(profiler.finish().region("work").value().timed() == 2 * rounds * batches * batch);
    printf("region on %s: Rust %.0f ns, C++ %.0f ns, C++/Rust %.3f, C/Rust %.3f\n", name,
           median(rust), median(cpp), median(cpp_ratios), median(c_ratios));
}

void compare_benchmarks(const timemark::Queue &queue, std::uint64_t rounds) {
    const Peer *peer = peer_new(stream);
    const timemark::Bench bench(queue);
    for (const std::uint64_t time_ns : {2'000, 10'000, 100'000}) {
        kernel_ns = time_ns;
        std::vector<double> rust;
        std::vector<double> cpp;
        for (std::uint64_t round = 0; round < rounds; round++) {
            rust.push_back(peer_bench_ns(peer, launch) / 1e3);
            cpp.push_back(
                std::chrono::duration<double, std::micro>(bench.run("work", launch).time())
                    .count());
        }
        printf("Bench of a spin of %.0f us: Rust %.3f us, C++ %.3f us, difference %+.3f us\n",
               static_cast<double>(time_ns) / 1e3, median(rust), median(cpp),
               median(cpp) - median(rust));
    }
}

} // namespace

int main(int count, char **arguments) try {
    const std::uint64_t rounds = count > 1 ? std::stoul(arguments[1]) : 61;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    const auto queue = timemark::Queue::cuda(stream);
    compare_regions("a stream", queue, rounds);
    compare_regions("the host", timemark::Queue::host(), rounds);
    compare_benchmarks(queue, (rounds + 14) / 15);
} catch (const std::exception &error) {
    (void)fprintf(stderr, "%s\n", error.what());
    return 1;
}
