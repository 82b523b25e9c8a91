// Part of timemark.hpp: a profiler's results.
#ifndef TIMEMARK_PROFILE_HPP
#define TIMEMARK_PROFILE_HPP

#include "kernel_stats.hpp"

#define TIMEMARK_DETAIL_STAT(name) TIMEMARK_DETAIL_READ(region_stats_##name)

namespace timemark {
inline namespace TIMEMARK_DETAIL_BUILD {

/// What became of one region's calls. It owns its figures, so it may outlive its profile.
class RegionStats : public detail::Shared<timemark_region_stats> {
  public:
    using Time = detail::Time;
    using Figure = detail::Figure;

    /// Takes over a handle of the C library.
    explicit RegionStats(timemark_region_stats *handle) : Handle(detail::check(handle)) {}

    [[nodiscard]] std::string path() const { return TIMEMARK_DETAIL_STAT(path); }
    [[nodiscard]] std::string name() const { return TIMEMARK_DETAIL_STAT(name); }
    [[nodiscard]] std::size_t depth() const { return TIMEMARK_DETAIL_STAT(depth); }

    [[nodiscard]] std::uint64_t calls() const { return TIMEMARK_DETAIL_STAT(calls); }
    [[nodiscard]] std::uint64_t timed() const { return TIMEMARK_DETAIL_STAT(timed); }
    [[nodiscard]] std::uint64_t skipped() const { return TIMEMARK_DETAIL_STAT(skipped); }
    [[nodiscard]] std::uint64_t open() const { return TIMEMARK_DETAIL_STAT(open); }
    [[nodiscard]] std::uint64_t pending() const { return TIMEMARK_DETAIL_STAT(pending); }
    [[nodiscard]] std::uint64_t lost() const { return TIMEMARK_DETAIL_STAT(lost); }

    [[nodiscard]] bool is_estimate() const { return TIMEMARK_DETAIL_STAT(is_estimate); }
    [[nodiscard]] bool is_partial() const { return TIMEMARK_DETAIL_STAT(is_partial); }
    [[nodiscard]] Time total() const { return TIMEMARK_DETAIL_STAT(total_ns); }
    [[nodiscard]] Time mean() const { return TIMEMARK_DETAIL_STAT(mean_ns); }
    [[nodiscard]] Time median() const { return TIMEMARK_DETAIL_STAT(median_ns); }
    [[nodiscard]] Time busy() const { return TIMEMARK_DETAIL_STAT(busy_ns); }
    [[nodiscard]] Time host() const { return TIMEMARK_DETAIL_STAT(host_ns); }
    [[nodiscard]] Time min() const { return quantile(0); }
    [[nodiscard]] Time max() const { return quantile(1); }
    [[nodiscard]] Time p99() const { return quantile(0.99); }
    [[nodiscard]] Time quantile(double share) const {
        return detail::read(TIMEMARK_DETAIL_ON(region_stats_quantile_ns, share));
    }

    [[nodiscard]] Figure idle() const { return TIMEMARK_DETAIL_STAT(idle); }
    [[nodiscard]] Figure launch_bound() const { return TIMEMARK_DETAIL_STAT(launch_bound); }
    [[nodiscard]] Figure overlapped() const { return TIMEMARK_DETAIL_STAT(overlapped); }
    [[nodiscard]] Figure bytes() const { return TIMEMARK_DETAIL_STAT(bytes); }
    [[nodiscard]] Figure flops() const { return TIMEMARK_DETAIL_STAT(flops); }
    [[nodiscard]] Figure items() const { return TIMEMARK_DETAIL_STAT(items); }
    [[nodiscard]] Figure bytes_per_second() const { return TIMEMARK_DETAIL_STAT(bytes_per_second); }
    [[nodiscard]] Figure flops_per_second() const { return TIMEMARK_DETAIL_STAT(flops_per_second); }
    [[nodiscard]] Figure items_per_second() const { return TIMEMARK_DETAIL_STAT(items_per_second); }

    [[nodiscard]] std::vector<KernelStats> kernels() const {
        return detail::list(TIMEMARK_DETAIL_STAT(kernel_count), [&](std::size_t index) {
            return KernelStats(TIMEMARK_DETAIL_ON(region_stats_kernel_at, index));
        });
    }
};

/// What a profiler measured. It prints as its table.
class Profile : public detail::Unique<timemark_profile> {
  public:
    /// Takes over a handle of the C library.
    explicit Profile(timemark_profile *handle) : Handle(detail::check(handle)) {}

    static Profile load(const Text &path) {
        return Profile(TIMEMARK_DETAIL_CALL(timemark_profile_load(path.get())));
    }

    static Profile from_bytes(std::string_view bytes) {
        return Profile(
            TIMEMARK_DETAIL_CALL(timemark_profile_from_bytes(bytes.data(), bytes.size())));
    }

    /// The region at `path`, such as "forces/prune", folded over every track that has it.
    [[nodiscard]] std::optional<RegionStats> region(const Text &path) const {
        return found(TIMEMARK_DETAIL_ON(profile_region, path.get()));
    }

    /// The region at `path` on one track.
    [[nodiscard]] std::optional<RegionStats> region(const Text &track, const Text &path) const {
        return found(TIMEMARK_DETAIL_ON(profile_track_region, track.get(), path.get()));
    }

    /// Every region, in program order with each parent before its children.
    [[nodiscard]] std::vector<RegionStats> regions() const {
        const auto size = TIMEMARK_DETAIL_OF(profile_region_count);
        return detail::list(size, [&](std::size_t index) {
            return RegionStats(TIMEMARK_DETAIL_ON(profile_region_at, index));
        });
    }

    /// The distinct errors that the profiler met.
    [[nodiscard]] std::vector<std::string> errors() const {
        const auto size = TIMEMARK_DETAIL_OF(profile_error_count);
        return detail::list(size, [&](std::size_t index) {
            return detail::read(TIMEMARK_DETAIL_ON(profile_error_at, index));
        });
    }

    [[nodiscard]] std::uint64_t steps() const { return TIMEMARK_DETAIL_OF(profile_steps); }

    [[nodiscard]] std::chrono::nanoseconds wall() const {
        return std::chrono::nanoseconds(TIMEMARK_DETAIL_OF(profile_wall_ns));
    }

    /// The value of a label, unless it is absent or empty.
    [[nodiscard]] std::optional<std::string> label(const Text &key) const {
        const auto value = detail::read(TIMEMARK_DETAIL_ON(profile_label, key.get()));
        return value.empty() ? std::nullopt : std::optional(value);
    }

    template <class Value> void set_label(const Text &key, const Value &value) {
        TIMEMARK_DETAIL_DO(profile_set_label, key.get(), detail::spelled(value).c_str());
    }

    [[nodiscard]] std::string table() const { return TIMEMARK_DETAIL_READ(profile_table); }

    /// Writes it as JSON. {rank}, {host} and {pid} in `path` become those labels.
    void save(const Text &path) const { TIMEMARK_DETAIL_DO(profile_save, path.get()); }

    void save_trace(const Text &path) const { TIMEMARK_DETAIL_DO(profile_save_trace, path.get()); }

    [[nodiscard]] std::string to_bytes() const {
        std::size_t size = 0;
        const void *bytes = TIMEMARK_DETAIL_ON(profile_to_bytes, &size);
        return std::string(std::string_view(static_cast<const char *>(bytes), size));
    }

    friend std::ostream &operator<<(std::ostream &out, const Profile &profile) {
        return out << profile.table();
    }

  private:
    static std::optional<RegionStats> found(timemark_region_stats *handle) {
        return handle == nullptr ? std::nullopt : std::optional(RegionStats(handle));
    }
};

} // namespace TIMEMARK_DETAIL_BUILD
} // namespace timemark

#undef TIMEMARK_DETAIL_STAT

#endif
