// Part of timemark.hpp: benchmarks and suites.
#ifndef TIMEMARK_BENCH_HPP
#define TIMEMARK_BENCH_HPP

#include <exception>

#include "kernel_stats.hpp"
#include "queue.hpp"

namespace timemark {
inline namespace TIMEMARK_DETAIL_BUILD {

/// The device time of one piece of work. It prints as one line.
class BenchResult : public detail::Shared<timemark_bench_result> {
    using Time = detail::Time;
    using Figure = detail::Figure;

  public:
    /// Takes over a handle of the C library.
    explicit BenchResult(timemark_bench_result *handle) : Handle(detail::check(handle)) {}

    /// The work's own time: raw() less floor().
    [[nodiscard]] std::chrono::nanoseconds time() const {
        return std::chrono::nanoseconds(timemark_bench_result_time_ns(get()));
    }

    [[nodiscard]] std::chrono::nanoseconds mean() const {
        return std::chrono::nanoseconds(timemark_bench_result_mean_ns(get()));
    }

    [[nodiscard]] std::chrono::nanoseconds raw() const {
        return std::chrono::nanoseconds(timemark_bench_result_raw_ns(get()));
    }

    [[nodiscard]] std::chrono::nanoseconds quantile(double share) const {
        return std::chrono::nanoseconds(timemark_bench_result_quantile_ns(get(), share));
    }

    [[nodiscard]] Time floor() const { return TIMEMARK_DETAIL_READ(bench_result_floor_ns); }
    [[nodiscard]] Time error_bar() const { return TIMEMARK_DETAIL_READ(bench_result_error_bar_ns); }
    [[nodiscard]] Time busy() const { return TIMEMARK_DETAIL_READ(bench_result_busy_ns); }

    [[nodiscard]] Figure bytes_per_second() const {
        return TIMEMARK_DETAIL_READ(bench_result_bytes_per_second);
    }

    [[nodiscard]] Figure flops_per_second() const {
        return TIMEMARK_DETAIL_READ(bench_result_flops_per_second);
    }

    [[nodiscard]] std::uint64_t samples() const { return timemark_bench_result_samples(get()); }
    [[nodiscard]] bool gated() const { return timemark_bench_result_gated(get()); }

    [[nodiscard]] std::vector<KernelStats> kernels() const {
        return detail::list(timemark_bench_result_kernel_count(get()), [&](std::size_t index) {
            return KernelStats(timemark_bench_result_kernel_at(get(), index));
        });
    }

    /// The reasons to doubt the time.
    [[nodiscard]] std::vector<std::string> warnings() const {
        return detail::list(timemark_bench_result_warning_count(get()), [&](std::size_t index) {
            return std::string(timemark_bench_result_warning_at(get(), index));
        });
    }

    friend std::ostream &operator<<(std::ostream &out, const BenchResult &result) {
        return out << timemark_bench_result_line(result.get());
    }
};

enum class CacheMode { Warm = TIMEMARK_CACHE_WARM, Cold = TIMEMARK_CACHE_COLD };

/// Measures the device time of a piece of work, without the host's launch delay.
///
/// An option returns a changed copy. The copies share one warm-up and one calibration, so make one
/// Bench for a queue and derive each case from it.
class [[nodiscard]] Bench : public detail::Shared<timemark_bench> {
  public:
    explicit Bench(const Queue &queue) : Bench(timemark_bench_new(queue.get())) {}

    Bench bytes(std::uint64_t bytes) const { return with(timemark_bench_bytes, bytes); }
    Bench flops(std::uint64_t flops) const { return with(timemark_bench_flops, flops); }
    Bench ungated() const { return with(timemark_bench_ungated); }
    /// Does not look for work on other streams, which could spoil another thread's capture.
    Bench own_queue_only() const { return with(timemark_bench_own_queue_only); }
    Bench sustained() const { return with(timemark_bench_sustained); }
    Bench time_kernels() const { return with(timemark_bench_time_kernels); }

    /// Sets a named parameter to a text or a number.
    template <class Value> Bench param(const Text &name, const Value &value) const {
        return with(timemark_bench_param, name.get(), detail::spelled(value).c_str());
    }

    Bench cache(CacheMode mode) const {
        return with(timemark_bench_cache, static_cast<std::int32_t>(mode));
    }

    Bench samples(std::size_t min, std::size_t max) const {
        return with(timemark_bench_samples, min, max);
    }

    Bench budget(std::chrono::nanoseconds time) const {
        return with(timemark_bench_budget_ns, detail::count(time));
    }

    Bench warm_up(std::chrono::nanoseconds time) const {
        return with(timemark_bench_warm_up_ns, detail::count(time));
    }

    /// Measures what `work` launches on the queue. It is called many times and should only
    /// enqueue; what it returns is ignored. If it throws, the gate opens and run() rethrows.
    template <class Work> BenchResult run(const Text &name, Work &&work) const {
        return run_with_setup(name, [] {}, work);
    }

    /// As run(), with a call of `setup`, which is not timed and may block, before each of `work`.
    template <class Setup, class Work>
    BenchResult run_with_setup(const Text &name, Setup &&setup, Work &&work) const {
        // An exception is carried around the library, which it must not unwind.
        std::exception_ptr thrown;
        auto attempt = [&](bool is_work) noexcept {
            try {
                is_work ? static_cast<void>(work()) : static_cast<void>(setup());
                return 0;
            } catch (...) {
                thrown = std::current_exception();
                return 1;
            }
        };
        using Attempt = decltype(attempt);
        const auto call_setup = [](void *data) { return (*static_cast<Attempt *>(data))(false); };
        const auto call_work = [](void *data) { return (*static_cast<Attempt *>(data))(true); };
        timemark_bench_result *result =
            timemark_bench_run_with_setup(get(), name.get(), call_setup, call_work, &attempt);
        if (thrown) {
            timemark_bench_result_free(result);
            std::rethrow_exception(thrown);
        }
        return BenchResult(result);
    }

  private:
    explicit Bench(timemark_bench *handle) : Handle(detail::check(handle)) {}

    template <class Option, class... Values> Bench with(Option option, Values... values) const {
        Bench copy(timemark_bench_clone(get()));
        detail::check(option(copy.get(), values...));
        return copy;
    }
};

/// Benchmark results that belong together. It prints as its table.
class Suite : public detail::Unique<timemark_suite> {
  public:
    Suite() : Handle(detail::check(timemark_suite_new())) {}

    void push(const BenchResult &result) { TIMEMARK_DETAIL_DO(suite_push, result.get()); }

    template <class Value> void set_label(const Text &key, const Value &value) {
        TIMEMARK_DETAIL_DO(suite_set_label, key.get(), detail::spelled(value).c_str());
    }

    [[nodiscard]] std::string table() const { return timemark_suite_table(get()); }

    void save(const Text &path) const { TIMEMARK_DETAIL_DO(suite_save, path.get()); }

    friend std::ostream &operator<<(std::ostream &out, const Suite &suite) {
        return out << suite.table();
    }
};

} // namespace TIMEMARK_DETAIL_BUILD
} // namespace timemark

#endif
