// A program under TIMEMARK_DISABLE. Alone it links no library.
#include <timemark.hpp>

#include "check.h"

static_assert(std::is_empty_v<timemark::Queue> && std::is_empty_v<timemark::Profiler> &&
              std::is_empty_v<timemark::Track> && std::is_empty_v<timemark::Region>);

int run_disabled() {
    const auto queue = timemark::Queue::cuda(nullptr);
    const auto profiler = timemark::Profiler::global();
    const auto gpu = profiler.track("compute", queue);
    int evaluated = 0;
    TIMEMARK_FUNCTION(gpu);
    TIMEMARK_SCOPE(gpu, ++evaluated == 1 ? "first" : "later");
    TIMEMARK_REGION(++evaluated == 1 ? "first" : "later");
    timemark_push(++evaluated == 1 ? "first" : "later");
    timemark_pop();
    timemark::step();
    auto region = gpu.region("forces");
    region.add_bytes(8);
    region.next("integrate");
    region.close();
    profiler.label("size", 4);
    profiler.step();
    profiler.forget(queue);
    const auto profile = profiler.finish();
    profile.save("no such folder/run.json");
    CHECK(evaluated == 0 && gpu.time("work", [] { return 3; }) == 3);
    CHECK(!profile.region("forces") && profile.regions().empty() && profile.table().empty());
    return 0;
}

#ifdef ALONE
int main() { return run_disabled(); }
#endif
