// Part of timemark.hpp: errors, names, and owning a handle of the C library.
#ifndef TIMEMARK_HANDLE_HPP
#define TIMEMARK_HANDLE_HPP

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <locale>
#include <memory>
#include <optional>
#include <ostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "../timemark.h"

// Each kind of build has a namespace of its own, so that one program may link files of both.
// TIMEMARK_DETAIL_CALL is a call into the library, or a zero of the call's type.
#ifdef TIMEMARK_DISABLE
#define TIMEMARK_DETAIL_BUILD disabled
#define TIMEMARK_DETAIL_CALL(call) ::timemark::detail::zero<decltype(call)>()
#else
#define TIMEMARK_DETAIL_BUILD enabled
#define TIMEMARK_DETAIL_CALL(call) call
#endif

// The call timemark_NAME on this object's handle: OF has no further arguments, and ON has some.
// READ gives the result its C++ type, and DO throws if the call fails.
#define TIMEMARK_DETAIL_OF(name) TIMEMARK_DETAIL_CALL(timemark_##name(get()))
#define TIMEMARK_DETAIL_ON(name, ...) TIMEMARK_DETAIL_CALL(timemark_##name(get(), __VA_ARGS__))
#define TIMEMARK_DETAIL_READ(name) detail::read(TIMEMARK_DETAIL_OF(name))
#define TIMEMARK_DETAIL_DO(name, ...) detail::check(TIMEMARK_DETAIL_ON(name, __VA_ARGS__))

namespace timemark {

/// A failure, with a message that names its cause and its cure.
class Error : public std::runtime_error {
  public:
    Error(timemark_status status, const std::string &message)
        : std::runtime_error(message), status_(status) {}

    [[nodiscard]] timemark_status status() const noexcept { return status_; }

  private:
    timemark_status status_;
};

/// An argument that is a name or a path: a C string, a std::string_view, or anything with c_str().
class Text {
  public:
    Text(const char *text) noexcept : borrowed_(text) {}
    Text(std::string_view text) : copy_(text) {}
    template <class String, class = decltype(std::declval<const String &>().c_str())>
    Text(const String &text) noexcept : borrowed_(text.c_str()) {}

    [[nodiscard]] const char *get() const noexcept { return copy_ ? copy_->c_str() : borrowed_; }

  private:
    const char *borrowed_ = nullptr;
    std::optional<std::string> copy_;
};

inline namespace TIMEMARK_DETAIL_BUILD {
namespace detail {

struct Free;

#ifdef TIMEMARK_DISABLE

template <class T> T zero() noexcept { return T(); }

inline void check(timemark_status /*status*/) noexcept {}
template <class T> T *check(T *handle) noexcept { return handle; }

template <class T, class Pointer> class Handle {
  public:
    explicit Handle(T * /*handle*/ = nullptr) noexcept {}
    [[nodiscard]] T *get() const noexcept { return nullptr; }

  protected:
    T *release() noexcept { return nullptr; }
};

#else

inline void check(timemark_status status) {
    if (status != TIMEMARK_OK) {
        throw Error(status, timemark_last_error());
    }
}

template <class T> T *check(T *handle) {
    if (handle == nullptr) {
        throw Error(timemark_last_status(), timemark_last_error());
    }
    return handle;
}

struct Free {
    void operator()(timemark_bench *it) const noexcept { timemark_bench_free(it); }
    void operator()(timemark_bench_result *it) const noexcept { timemark_bench_result_free(it); }
    void operator()(timemark_kernel_stats *it) const noexcept { timemark_kernel_stats_free(it); }
    void operator()(timemark_limits *it) const noexcept { timemark_limits_free(it); }
    void operator()(timemark_mark *it) const noexcept { timemark_mark_free(it); }
    void operator()(timemark_profile *it) const noexcept { timemark_profile_free(it); }
    void operator()(timemark_profiler *it) const noexcept { timemark_profiler_free(it); }
    void operator()(timemark_queue *it) const noexcept { timemark_queue_free(it); }
    void operator()(timemark_region *it) const noexcept { timemark_region_close(it); }
    void operator()(timemark_region_stats *it) const noexcept { timemark_region_stats_free(it); }
    void operator()(timemark_region_timer *it) const noexcept { timemark_region_timer_free(it); }
    void operator()(timemark_suite *it) const noexcept { timemark_suite_free(it); }
    void operator()(timemark_track *it) const noexcept { timemark_track_free(it); }
};

template <class T, class Pointer> class Handle {
  public:
    Handle() noexcept = default;
    explicit Handle(T *handle) : handle_(handle, Free()) {}

    /// The handle, for a call of timemark.h. It stays this object's.
    [[nodiscard]] T *get() const noexcept { return handle_.get(); }

  protected:
    T *release() noexcept { return handle_.release(); }

  private:
    Pointer handle_;
};

#endif

/// The base of a type that moves and does not copy.
template <class T> using Unique = Handle<T, std::unique_ptr<T, Free>>;

/// The base of a type whose copy is another handle of the same thing.
template <class T> using Shared = Handle<T, std::shared_ptr<T>>;

using Time = std::optional<std::chrono::nanoseconds>;
using Figure = std::optional<double>;

inline Time read(std::int64_t time_ns) noexcept { return time_ns < 0 ? Time() : Time(time_ns); }
inline Figure read(double figure) noexcept { return figure < 0 ? Figure() : figure; }
inline std::string read(const char *text) { return text == nullptr ? "" : text; }
template <class Count> Count read(Count count) noexcept { return count; }

inline std::uint64_t count(std::chrono::nanoseconds time) noexcept {
    return time.count() < 0 ? 0 : static_cast<std::uint64_t>(time.count());
}

/// A label's or a parameter's value, which may be a number.
template <class Value> std::string spelled(const Value &value) {
    if constexpr (std::is_arithmetic_v<Value>) {
        std::ostringstream text;
        text.imbue(std::locale::classic());
        text.precision(std::numeric_limits<Value>::digits10);
        text << std::boolalpha << value;
        return text.str();
    } else {
        const Text text(value);
        return text.get() == nullptr ? "(null)" : text.get();
    }
}

template <class At> auto list(std::size_t size, At at) {
    std::vector<decltype(at(size))> items;
    items.reserve(size);
    for (std::size_t index = 0; index < size; index++) {
        items.push_back(at(index));
    }
    return items;
}

} // namespace detail
} // namespace TIMEMARK_DETAIL_BUILD
} // namespace timemark

#endif
