// timemark.hpp, on the CUDA stand-in.
#include <cuda_runtime.h>
#include <filesystem>
#include <timemark.hpp>

#include "check.h"

using namespace std::chrono_literals;

// disabled.cpp, which shows that one program may hold files of both kinds.
int run_disabled();

namespace {

void spin(std::chrono::nanoseconds time, cudaStream_t stream = nullptr) {
    CHECK(stand_in::spin(time.count(), stream) == cudaSuccess);
}

timemark::Bench quick_bench() {
    return timemark::Bench(timemark::Queue::cuda(nullptr)).warm_up(0s).samples(10, 10).budget(60s);
}

void scoped(const timemark::Track &gpu) {
    TIMEMARK_FUNCTION(gpu);
    TIMEMARK_SCOPE(gpu, std::string_view("inner and more", 5));
    throw 7;
}

void regions_close_with_their_scope_and_stats_outlive_the_profile() {
    auto queue = timemark::Queue::cuda(nullptr);
    timemark::Profiler profiler;
    auto gpu = profiler.track("compute", queue);
    {
        auto region = gpu.region("forces");
        spin(2ms);
        region.add_bytes(8);
        region.next("integrate");
    }
    auto forces = profiler.finish().region("forces").value();
    std::optional<std::chrono::nanoseconds> total = forces.total();
    std::uint64_t calls = forces.calls();
    CHECK(total > 1999us && calls == 1 && !forces.is_partial() && forces.bytes() == 8);
    CHECK(!forces.busy() && !forces.idle() && !forces.flops() && forces.kernels().empty());

    try {
        scoped(gpu);
    } catch (int) {
        CHECK(gpu.time(std::string("after"), [] { return 3; }) == 3);
    }
    const auto profile = profiler.finish();
    CHECK(profile.region("scoped/inner").value().timed() == 1 && profile.region("after") &&
          !profile.region("x"));
    CHECK(profile.regions().size() == 5 && profile.errors().empty());
}

void a_child_is_timed_on_another_stream() {
    const timemark::Profiler profiler;
    const auto gpu = profiler.track("compute", timemark::Queue::cuda(nullptr));
    const auto other = timemark::Queue::create("cuda");
    {
        TIMEMARK_SCOPE(gpu, "stencil");
        const auto halo = gpu.region_on(other, "halo");
        spin(50ms, static_cast<cudaStream_t>(other.as_raw()));
    }
    profiler.forget(other);
    CHECK(profiler.snapshot().region("stencil/halo").value().total() > 49ms);
}

void settings_limits_and_labels_reach_the_profile() {
    const timemark::Profiler profiler(timemark::Limits().name_bytes(16));
    const auto cpu = profiler.track("cpu", timemark::Queue::host());
    profiler.label("dt", 0.25);
    profiler.limit_cost(1.0);
    profiler.sample_every(10);
    for (int step = 0; step < 100; step++) {
        cpu.region("a name of more than sixteen bytes").close();
        profiler.step();
    }
    auto profile = timemark::Profile::from_bytes(profiler.take().to_bytes());
    const auto region = profile.regions().at(0);
    CHECK(region.name().size() < 24 && region.calls() == 100 && region.is_estimate());
    profile.set_label("rank", 3);
    profile.save(std::filesystem::path("classes-{rank}.json"));
    CHECK(timemark::Profile::load("classes-3.json").label("dt") == "0.25" && !profile.label("x"));
    CHECK(profiler.snapshot().steps() == 0);
}

void what_is_pending_is_unknown() {
    const auto queue = timemark::Queue::cuda(nullptr);
    timemark::RegionTimer timer(queue);
    auto start = queue.mark();
    timer.open();
    spin(2ms);
    timer.close();
    auto elapsed = queue.mark().since(start);
    CHECK(elapsed > 1999us && timer.wait() <= elapsed && timer.count() == 1);
    CHECK(timer.poll() == timer.total());

    const auto held = timemark::Queue::create("cuda:0");
    const auto before = held.mark();
    bool asked = false;
    // A benchmark's gate holds the stream, however slow this machine is.
    timemark::Bench(held).warm_up(0s).samples(3, 3).run("held", [&] {
        spin(10us, static_cast<cudaStream_t>(held.as_raw()));
        asked = asked || !held.mark().try_since(before);
    });
    CHECK(asked);
}

void a_failure_throws_with_its_status() {
    try {
        timemark::Queue::cuda(nullptr, 99);
        CHECK(false);
    } catch (const timemark::Error &error) {
        CHECK(error.status() == TIMEMARK_NO_DEVICE && holds(error.what(), "cuda:99"));
    }
}

void a_benchmark_reads_the_work_and_its_suite_is_saved() {
    int setups = 0;
    int runs = 0;
    const auto bench = quick_bench().bytes(1'000'000).param("n", 4);
    const auto result =
        bench.run_with_setup("spin", [&] { setups++; }, [&] { runs++, spin(100us); });
    CHECK(result.time() > 98us && result.time() < 101us && result.gated() && setups == runs);
    CHECK(result.bytes_per_second() > 9.9e9 && !result.flops_per_second() &&
          result.samples() == 10);
    timemark::Suite suite;
    suite.push(result);
    suite.save("classes-suite.json");
    CHECK(holds(suite.table().c_str(), "spin") &&
          std::filesystem::file_size("classes-suite.json") > 0);
}

void kernels_are_listed_by_name() {
    const auto result = quick_bench().time_kernels().run("spin", [] { spin(100us); });
    CHECK(result.busy() == 100us && result.kernels().at(0).name() == "spin");

    const timemark::Profiler profiler;
    profiler.time_kernels(true);
    profiler.track("compute", timemark::Queue::cuda(nullptr)).time("two", [] {
        spin(1ms);
        spin(2ms);
    });
    const auto two = profiler.finish().region("two").value();
    const auto kernel = two.kernels().at(0);
    CHECK(two.busy() == 3ms && two.idle() >= 0 && kernel.calls() == 2 && kernel.total() == 3ms);
}

void an_exception_opens_the_gate_and_comes_back_as_thrown() {
    struct Own {
        int call;
    };
    const auto bench = quick_bench();
    int calls = 0;
    bench.run("count", [&] { calls++, spin(10us); });
    // The last call of a run is behind a gate.
    for (const int fatal : {1, calls / 2, calls - 2}) {
        try {
            int call = 0;
            quick_bench().run("throws", [&] {
                spin(10us);
                if (++call == fatal) {
                    throw Own{call};
                }
            });
            CHECK(false);
        } catch (const Own &own) {
            CHECK(own.call == fatal && cudaStreamSynchronize(nullptr) == cudaSuccess);
        }
    }
}

} // namespace

int main() try {
    regions_close_with_their_scope_and_stats_outlive_the_profile();
    a_child_is_timed_on_another_stream();
    settings_limits_and_labels_reach_the_profile();
    what_is_pending_is_unknown();
    a_failure_throws_with_its_status();
    a_benchmark_reads_the_work_and_its_suite_is_saved();
    an_exception_opens_the_gate_and_comes_back_as_thrown();
    kernels_are_listed_by_name();
    return run_disabled();
} catch (const std::exception &error) {
    (void)fprintf(stderr, "%s\n", error.what());
    return 1;
}
