// Part of timemark.hpp: what one kernel took.
#ifndef TIMEMARK_KERNEL_STATS_HPP
#define TIMEMARK_KERNEL_STATS_HPP

#include "handle.hpp"

namespace timemark {
inline namespace TIMEMARK_DETAIL_BUILD {

/// The runs of one kernel, in a region or in a benchmark that timed its kernels.
class KernelStats : public detail::Shared<timemark_kernel_stats> {
  public:
    /// Takes over a handle of the C library.
    explicit KernelStats(timemark_kernel_stats *handle) : Handle(detail::check(handle)) {}

    [[nodiscard]] std::string name() const { return TIMEMARK_DETAIL_READ(kernel_stats_name); }

    [[nodiscard]] std::uint64_t calls() const { return TIMEMARK_DETAIL_OF(kernel_stats_calls); }

    [[nodiscard]] std::chrono::nanoseconds total() const {
        return std::chrono::nanoseconds(TIMEMARK_DETAIL_OF(kernel_stats_total_ns));
    }
};

} // namespace TIMEMARK_DETAIL_BUILD
} // namespace timemark

#endif
