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
    explicit Region(timemark_region *handle) noexcept : Handle(handle) {}

    /// Closes this region and opens its sibling `name`, with one mark for both.
    void next(const Text &name) noexcept { TIMEMARK_DETAIL_ON(region_next, name.get()); }

    void add_bytes(std::uint64_t bytes) noexcept { TIMEMARK_DETAIL_ON(region_add_bytes, bytes); }
    void add_flops(std::uint64_t flops) noexcept { TIMEMARK_DETAIL_ON(region_add_flops, flops); }
    void add_items(std::uint64_t items) noexcept { TIMEMARK_DETAIL_ON(region_add_items, items); }

    /// Adds a cl_event's own time to this call's busy time. The event may be released at once.
    void attach_opencl(void *event) {
        if (get() != nullptr) {
            TIMEMARK_DETAIL_DO(region_attach_opencl, event);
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
    explicit Track(timemark_track *handle) : Handle(detail::check(handle)) {}

    /// Opens a region inside the innermost one that this thread has open on this track.
    Region region(const Text &name) const noexcept {
        return Region(TIMEMARK_DETAIL_ON(track_region, name.get()));
    }

    /// As region(), but timed on another queue.
    Region region_on(const Queue &queue, const Text &name) const noexcept {
        return Region(TIMEMARK_DETAIL_ON(track_region_on, queue.get(), name.get()));
    }

    /// Opens a region that has no parent and is no parent.
    Region detached(const Text &name) const noexcept {
        return Region(TIMEMARK_DETAIL_ON(track_detached, name.get()));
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
    Limits() : Handle(detail::check(TIMEMARK_DETAIL_CALL(timemark_limits_new()))) {}

    Limits &paths(std::size_t paths) { return set(TIMEMARK_DETAIL_ON(limits_paths, paths)); }
    Limits &depth(std::size_t levels) { return set(TIMEMARK_DETAIL_ON(limits_depth, levels)); }
    Limits &name_bytes(std::size_t bytes) {
        return set(TIMEMARK_DETAIL_ON(limits_name_bytes, bytes));
    }
    Limits &tracks(std::size_t tracks) { return set(TIMEMARK_DETAIL_ON(limits_tracks, tracks)); }
    Limits &pending(std::size_t regions) {
        return set(TIMEMARK_DETAIL_ON(limits_pending, regions));
    }
    Limits &open(std::size_t regions) { return set(TIMEMARK_DETAIL_ON(limits_open, regions)); }
    Limits &errors(std::size_t errors) { return set(TIMEMARK_DETAIL_ON(limits_errors, errors)); }
    Limits &steps(std::size_t steps) { return set(TIMEMARK_DETAIL_ON(limits_steps, steps)); }
    Limits &graph_ring(std::size_t replays) {
        return set(TIMEMARK_DETAIL_ON(limits_graph_ring, replays));
    }
    Limits &patience(std::chrono::nanoseconds time) {
        return set(TIMEMARK_DETAIL_ON(limits_patience_ns, detail::count(time)));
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
    explicit Profiler(timemark_profiler *handle) : Handle(detail::check(handle)) {}

    /// A profiler that is set up by the TIMEMARK_* variables, and prints and saves as they ask.
    static Profiler from_env() {
        return Profiler(TIMEMARK_DETAIL_CALL(timemark_profiler_from_env()));
    }

    /// The process's own such profiler, which finishes by itself at exit.
    static Profiler global() { return Profiler(TIMEMARK_DETAIL_CALL(timemark_profiler_global())); }

    [[nodiscard]] Track track(const Text &name, const Queue &queue) const {
        return Track(TIMEMARK_DETAIL_ON(track_new, name.get(), queue.get()));
    }

    /// Ends one step of the program's main loop. Does not wait for a device.
    void step() const noexcept { TIMEMARK_DETAIL_OF(step); }

    /// Blocks until the regions closed so far have run, and returns the profile.
    Profile finish() const { return Profile(TIMEMARK_DETAIL_OF(finish)); }

    [[nodiscard]] Profile snapshot() const {
        return Profile(TIMEMARK_DETAIL_OF(profiler_snapshot));
    }

    [[nodiscard]] Profile take() const { return Profile(TIMEMARK_DETAIL_OF(profiler_take)); }

    /// Discards every call opened so far: for the end of a warm-up.
    void reset() const { detail::check(TIMEMARK_DETAIL_OF(profiler_reset)); }

    /// Waits for the marks on `queue` and lets go of it. Its stream may then be destroyed.
    void forget(const Queue &queue) const noexcept {
        TIMEMARK_DETAIL_ON(profiler_forget, queue.get());
    }

    /// Labels every profile from now on, with a text or a number.
    template <class Value> void label(const Text &key, const Value &value) const {
        TIMEMARK_DETAIL_DO(profiler_label, key.get(), detail::spelled(value).c_str());
    }

    [[nodiscard]] bool is_enabled() const noexcept {
        return TIMEMARK_DETAIL_OF(profiler_is_enabled);
    }

    void set_enabled(bool enabled) const { TIMEMARK_DETAIL_DO(profiler_set_enabled, enabled); }

    void sample_every(std::uint64_t steps) const {
        TIMEMARK_DETAIL_DO(profiler_sample_every, steps);
    }

    void limit_cost(double share) const { TIMEMARK_DETAIL_DO(profiler_limit_cost, share); }

    void time_to_depth(std::size_t levels) const {
        TIMEMARK_DETAIL_DO(profiler_time_to_depth, levels);
    }

    void time_kernels(bool on) const { TIMEMARK_DETAIL_DO(profiler_time_kernels, on); }
    void time_graphs(bool on) const { TIMEMARK_DETAIL_DO(profiler_time_graphs, on); }

    void keep_timeline(std::size_t spans) const {
        TIMEMARK_DETAIL_DO(profiler_keep_timeline, spans);
    }
};

} // namespace TIMEMARK_DETAIL_BUILD
} // namespace timemark

#endif
