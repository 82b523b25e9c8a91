// Part of timemark.hpp: the region timer.
#ifndef TIMEMARK_REGION_TIMER_HPP
#define TIMEMARK_REGION_TIMER_HPP

#include "queue.hpp"

namespace timemark {
inline namespace TIMEMARK_DETAIL_BUILD {

/// One reusable region, with a count and a total. It may open again before its last span has run.
class RegionTimer : public detail::Unique<timemark_region_timer> {
  public:
    explicit RegionTimer(const Queue &queue)
        : Handle(detail::check(timemark_region_timer_new(queue.get()))) {}

    void open() { detail::check(timemark_region_timer_open(get())); }
    void close() { detail::check(timemark_region_timer_close(get())); }
    void reset() { detail::check(timemark_region_timer_reset(get())); }

    /// The last span's time, or nothing while it is pending. Never blocks.
    std::optional<std::chrono::nanoseconds> poll() {
        std::int64_t time_ns = 0;
        detail::check(timemark_region_timer_poll(get(), &time_ns));
        return detail::read(time_ns);
    }

    /// The last span's time. Blocks until the device has run it.
    std::chrono::nanoseconds wait() {
        std::int64_t time_ns = 0;
        detail::check(timemark_region_timer_wait(get(), &time_ns));
        return std::chrono::nanoseconds(time_ns);
    }

    [[nodiscard]] std::uint64_t count() const noexcept {
        return timemark_region_timer_count(get());
    }

    [[nodiscard]] std::chrono::nanoseconds total() const noexcept {
        return std::chrono::nanoseconds(timemark_region_timer_total_ns(get()));
    }
};

} // namespace TIMEMARK_DETAIL_BUILD
} // namespace timemark

#endif
