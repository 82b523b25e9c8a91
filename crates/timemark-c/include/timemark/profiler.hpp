// Part of timemark.hpp: the profiler, its tracks and their regions.
#ifndef TIMEMARK_PROFILER_HPP
#define TIMEMARK_PROFILER_HPP

#include "profile.hpp"
#include "queue.hpp"

namespace timemark {
inline namespace TIMEMARK_DETAIL_BUILD {

/// An open region, which closes when it is destroyed. It may move, to another thread too.
class [[nodiscard]] Region : public detail::Unique<timemark_region> {
  public:
    /// A region that records nothing.
    Region() noexcept = default;

    /// Takes over a handle of the C library.
    explicit Region(timemark_region *handle) noexcept : Unique(handle) {}

    /// Closes this region and opens its sibling `name`, with one mark for both.
    void next(const Text &name) noexcept {
        TIMEMARK_DETAIL_CALL(timemark_region_next(get(), name.get()));
    }

    void add_bytes(std::uint64_t bytes) noexcept {
        TIMEMARK_DETAIL_CALL(timemark_region_add_bytes(get(), bytes));
    }

    void add_flops(std::uint64_t flops) noexcept {
        TIMEMARK_DETAIL_CALL(timemark_region_add_flops(get(), flops));
    }

    void add_items(std::uint64_t items) noexcept {
        TIMEMARK_DETAIL_CALL(timemark_region_add_items(get(), items));
    }

    /// Adds a cl_event's own time to this call's busy time. The event may be released at once.
    void attach_opencl(void *event) {
        if (get() != nullptr) {
            detail::check(TIMEMARK_DETAIL_CALL(timemark_region_attach_opencl(get(), event)));
        }
    }

    /// Closes it before the end of its scope.
    void close() noexcept { TIMEMARK_DETAIL_CALL(timemark_region_close(release())); }

    /// Closes it without counting the call, for work that turned out not to happen.
    void cancel() noexcept { TIMEMARK_DETAIL_CALL(timemark_region_cancel(release())); }
};

namespace detail {
// Hidden, since each shared object may hold a copy of the library.
[[gnu::visibility("hidden")]] inline bool may_record() noexcept {
#ifdef TIMEMARK_DISABLE
    return false;
#else
    static const std::uint8_t *const demand = timemark_demand();
    return __atomic_load_n(demand, __ATOMIC_RELAXED) != 0;
#endif
}
} // namespace detail

/// Opens a region around all that this thread launches, on any stream. It records only once
/// something asks for a profile: see timemark_push.
inline Region region(const Text &name) noexcept {
    if (!detail::may_record()) {
        return {};
    }
    return Region(TIMEMARK_DETAIL_CALL(timemark_program_region(name.get())));
}

/// Ends one step of the program's main loop, if region() records.
inline void step() noexcept {
    if (detail::may_record()) {
        timemark_next_step();
    }
}

/// A named queue of a profiler. A copy is another handle of the same track.
class Track : public detail::Shared<timemark_track> {
  public:
    /// A track that records nothing, for a member that is set later.
    Track() noexcept = default;

    /// Takes over a handle of the C library.
    explicit Track(timemark_track *handle) : Shared(detail::check(handle)) {}

    /// Opens a region inside the innermost one that this thread has open on this track.
    Region region(const Text &name) const noexcept {
        return Region(TIMEMARK_DETAIL_CALL(timemark_track_region(get(), name.get())));
    }

    /// As region(), but timed on another queue.
    Region region_on(const Queue &queue, const Text &name) const noexcept {
        return Region(
            TIMEMARK_DETAIL_CALL(timemark_track_region_on(get(), queue.get(), name.get())));
    }

    /// Opens a region that has no parent and is no parent.
    Region detached(const Text &name) const noexcept {
        return Region(TIMEMARK_DETAIL_CALL(timemark_track_detached(get(), name.get())));
    }

    /// Runs `work` inside a region, and returns what it returns.
    template <class Work> decltype(auto) time(const Text &name, Work &&work) const {
        [[maybe_unused]] const Region open = region(name);
        return std::forward<Work>(work)();
    }
};

/// What bounds a profiler's memory and waiting: `Profiler(Limits().paths(100).depth(8))`.
class Limits : public detail::Unique<timemark_limits> {
  public:
    Limits() : Unique(detail::check(TIMEMARK_DETAIL_CALL(timemark_limits_new()))) {}

    Limits &paths(std::size_t paths) {
        return set(TIMEMARK_DETAIL_CALL(timemark_limits_paths(get(), paths)));
    }
    Limits &depth(std::size_t levels) {
        return set(TIMEMARK_DETAIL_CALL(timemark_limits_depth(get(), levels)));
    }
    Limits &name_bytes(std::size_t bytes) {
        return set(TIMEMARK_DETAIL_CALL(timemark_limits_name_bytes(get(), bytes)));
    }
    Limits &tracks(std::size_t tracks) {
        return set(TIMEMARK_DETAIL_CALL(timemark_limits_tracks(get(), tracks)));
    }
    Limits &pending(std::size_t regions) {
        return set(TIMEMARK_DETAIL_CALL(timemark_limits_pending(get(), regions)));
    }
    Limits &open(std::size_t regions) {
        return set(TIMEMARK_DETAIL_CALL(timemark_limits_open(get(), regions)));
    }
    Limits &errors(std::size_t errors) {
        return set(TIMEMARK_DETAIL_CALL(timemark_limits_errors(get(), errors)));
    }
    Limits &steps(std::size_t steps) {
        return set(TIMEMARK_DETAIL_CALL(timemark_limits_steps(get(), steps)));
    }
    Limits &graph_ring(std::size_t replays) {
        return set(TIMEMARK_DETAIL_CALL(timemark_limits_graph_ring(get(), replays)));
    }
    Limits &patience(std::chrono::nanoseconds time) {
        return set(TIMEMARK_DETAIL_CALL(timemark_limits_patience_ns(get(), detail::count(time))));
    }

  private:
    Limits &set(timemark_status status) {
        detail::check(status);
        return *this;
    }
};

/// Times named, nested regions. A copy is another handle of the same profiler.
class Profiler : public detail::Shared<timemark_profiler> {
  public:
    Profiler() : Profiler(TIMEMARK_DETAIL_CALL(timemark_profiler_new())) {}

    explicit Profiler(const Limits &limits)
        : Profiler(TIMEMARK_DETAIL_CALL(timemark_profiler_with_limits(limits.get()))) {}

    /// Takes over a handle of the C library.
    explicit Profiler(timemark_profiler *handle) : Shared(detail::check(handle)) {}

    /// A profiler that is set up by the TIMEMARK_* variables, and prints and saves as they ask.
    static Profiler from_env() {
        return Profiler(TIMEMARK_DETAIL_CALL(timemark_profiler_from_env()));
    }

    /// The process's own such profiler, which finishes by itself at exit.
    static Profiler global() { return Profiler(TIMEMARK_DETAIL_CALL(timemark_profiler_global())); }

    [[nodiscard]] Track track(const Text &name, const Queue &queue) const {
        return Track(TIMEMARK_DETAIL_CALL(timemark_track_new(get(), name.get(), queue.get())));
    }

    /// Ends one step of the program's main loop. Does not wait for a device.
    void step() const noexcept { TIMEMARK_DETAIL_CALL(timemark_step(get())); }

    /// Blocks until the regions closed so far have run, and returns the profile.
    Profile finish() const { return Profile(TIMEMARK_DETAIL_CALL(timemark_finish(get()))); }

    [[nodiscard]] Profile snapshot() const {
        return Profile(TIMEMARK_DETAIL_CALL(timemark_profiler_snapshot(get())));
    }

    [[nodiscard]] Profile take() const {
        return Profile(TIMEMARK_DETAIL_CALL(timemark_profiler_take(get())));
    }

    /// Discards every call opened so far: for the end of a warm-up.
    void reset() const { detail::check(TIMEMARK_DETAIL_CALL(timemark_profiler_reset(get()))); }

    /// Waits for the marks on `queue` and lets go of it. Its stream may then be destroyed.
    void forget(const Queue &queue) const noexcept {
        TIMEMARK_DETAIL_CALL(timemark_profiler_forget(get(), queue.get()));
    }

    /// Labels every profile from now on, with a text or a number.
    template <class Value> void label(const Text &key, const Value &value) const {
        const std::string text = detail::spelled(value);
        detail::check(
            TIMEMARK_DETAIL_CALL(timemark_profiler_label(get(), key.get(), text.c_str())));
    }

    [[nodiscard]] bool is_enabled() const noexcept {
        return TIMEMARK_DETAIL_CALL(timemark_profiler_is_enabled(get()));
    }

    void set_enabled(bool enabled) const {
        detail::check(TIMEMARK_DETAIL_CALL(timemark_profiler_set_enabled(get(), enabled)));
    }

    void sample_every(std::uint64_t steps) const {
        detail::check(TIMEMARK_DETAIL_CALL(timemark_profiler_sample_every(get(), steps)));
    }

    void limit_cost(double share) const {
        detail::check(TIMEMARK_DETAIL_CALL(timemark_profiler_limit_cost(get(), share)));
    }

    void time_to_depth(std::size_t levels) const {
        detail::check(TIMEMARK_DETAIL_CALL(timemark_profiler_time_to_depth(get(), levels)));
    }

    void time_kernels(bool on) const {
        detail::check(TIMEMARK_DETAIL_CALL(timemark_profiler_time_kernels(get(), on)));
    }

    void time_graphs(bool on) const {
        detail::check(TIMEMARK_DETAIL_CALL(timemark_profiler_time_graphs(get(), on)));
    }

    void keep_timeline(std::size_t spans) const {
        detail::check(TIMEMARK_DETAIL_CALL(timemark_profiler_keep_timeline(get(), spans)));
    }
};

} // namespace TIMEMARK_DETAIL_BUILD
} // namespace timemark

#endif
