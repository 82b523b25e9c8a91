// timemark: how long your work took on a GPU or an accelerator. C++17, over timemark.h, which
// documents the call behind each method.
//
// - A failure throws timemark::Error. Opening and closing a region, step and forget never throw.
// - What is not known is an empty std::optional, never 0.
// - With TIMEMARK_DISABLE defined, the macros below are nothing, the profiler's types are empty,
//   and there is no library to link. Mark, RegionTimer, Bench and Suite are then left out, since
//   they would have no time to give.
#ifndef TIMEMARK_HPP
#define TIMEMARK_HPP

#include "timemark/profiler.hpp"

#ifdef TIMEMARK_DISABLE

// The arguments count as used, and are not evaluated.
#define TIMEMARK_DETAIL_HOLD(made) static_assert(::std::is_empty_v<decltype(made)>)

#else

#include "timemark/bench.hpp"
#include "timemark/region_timer.hpp"

#define TIMEMARK_DETAIL_JOIN(a, b) a##b
#define TIMEMARK_DETAIL_NAME(count) TIMEMARK_DETAIL_JOIN(timemark_scope_, count)
#define TIMEMARK_DETAIL_HOLD(made) const ::timemark::Region TIMEMARK_DETAIL_NAME(__COUNTER__) = made

#endif

/// A region around all that this thread launches, from here to the end of the scope.
#define TIMEMARK_REGION(name) TIMEMARK_DETAIL_HOLD(::timemark::region(name))

/// A region on `track`, from here to the end of the scope.
#define TIMEMARK_SCOPE(track, name) TIMEMARK_DETAIL_HOLD((track).region(name))

/// As TIMEMARK_SCOPE, with the name of the function.
#define TIMEMARK_FUNCTION(track) TIMEMARK_SCOPE(track, __func__)

#endif
