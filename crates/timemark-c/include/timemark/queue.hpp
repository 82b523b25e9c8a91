// Part of timemark.hpp: queues and their marks.
#ifndef TIMEMARK_QUEUE_HPP
#define TIMEMARK_QUEUE_HPP

#include "handle.hpp"

namespace timemark {
inline namespace TIMEMARK_DETAIL_BUILD {

#ifndef TIMEMARK_DISABLE
/// A point in a queue, which the device stamps when it gets there.
class Mark : public detail::Unique<timemark_mark> {
  public:
    /// Takes over a handle of the C library.
    explicit Mark(timemark_mark *handle) : Handle(detail::check(handle)) {}

    /// The time from `start` to this mark. Blocks until the device has reached both.
    [[nodiscard]] std::chrono::nanoseconds since(const Mark &start) const {
        std::int64_t time_ns = 0;
        detail::check(timemark_mark_since(get(), start.get(), &time_ns));
        return std::chrono::nanoseconds(time_ns);
    }

    /// As since(), but empty while a mark is pending. Never blocks.
    [[nodiscard]] std::optional<std::chrono::nanoseconds> try_since(const Mark &start) const {
        std::int64_t time_ns = 0;
        detail::check(timemark_mark_try_since(get(), start.get(), &time_ns));
        return detail::read(time_ns);
    }

    void wait() const { detail::check(timemark_mark_wait(get())); }
};
#endif

/// A stream or queue of any vendor. A copy is another handle of the same queue.
class Queue : public detail::Shared<timemark_queue> {
  public:
    /// Takes over a handle of the C library.
    explicit Queue(timemark_queue *handle) : Handle(detail::check(handle)) {}

    /// Creates a queue of timemark's own on a device such as "cuda:1" or "auto".
    static Queue create(const Text &device) {
        return Queue(TIMEMARK_DETAIL_CALL(timemark_queue_new(device.get())));
    }

    static Queue host() { return Queue(TIMEMARK_DETAIL_CALL(timemark_queue_host())); }

    /// Whatever a region launches, on any stream. A track on it places no marks.
    static Queue all() { return Queue(TIMEMARK_DETAIL_CALL(timemark_queue_all())); }

    // Templates, so that the linker cannot mix up files that mean different streams by 0.

    /// Borrows a stream. Call Profiler::forget before you destroy it.
    template <bool PerThread = TIMEMARK_CUDA_PER_THREAD> static Queue cuda(void *stream) {
        stream = timemark_detail_stream(stream, PerThread);
        return Queue(TIMEMARK_DETAIL_CALL((timemark_queue_cuda)(stream)));
    }

    /// As above, but a default stream is that of `device`.
    template <bool PerThread = TIMEMARK_CUDA_PER_THREAD>
    static Queue cuda(void *stream, int device) {
        stream = timemark_detail_stream(stream, PerThread);
        return Queue(TIMEMARK_DETAIL_CALL((timemark_queue_cuda_on)(stream, device)));
    }

    template <bool PerThread = TIMEMARK_HIP_PER_THREAD> static Queue hip(void *stream) {
        stream = timemark_detail_stream(stream, PerThread);
        return Queue(TIMEMARK_DETAIL_CALL((timemark_queue_hip)(stream)));
    }

    template <bool PerThread = TIMEMARK_HIP_PER_THREAD> static Queue hip(void *stream, int device) {
        stream = timemark_detail_stream(stream, PerThread);
        return Queue(TIMEMARK_DETAIL_CALL((timemark_queue_hip_on)(stream, device)));
    }

    static Queue mlu(void *queue) { return Queue(TIMEMARK_DETAIL_CALL(timemark_queue_mlu(queue))); }

    static Queue mlu(void *queue, int device) {
        return Queue(TIMEMARK_DETAIL_CALL(timemark_queue_mlu_on(queue, device)));
    }

    /// Retains a cl_command_queue that was made with CL_QUEUE_PROFILING_ENABLE.
    static Queue opencl(void *queue) {
        return Queue(TIMEMARK_DETAIL_CALL(timemark_queue_opencl(queue)));
    }

#ifndef TIMEMARK_DISABLE
    /// The vendor's handle, for launching work. Null for the host.
    [[nodiscard]] void *as_raw() const noexcept { return timemark_queue_as_raw(get()); }

    /// Places a mark behind the work enqueued so far. Does not wait for the device.
    [[nodiscard]] Mark mark() const { return Mark(timemark_queue_mark(get())); }
#endif
};

} // namespace TIMEMARK_DETAIL_BUILD
} // namespace timemark

#endif
