// The least that a tracer can do. The driver injects it, and it takes CUPTI's records with empty
// launch callbacks. At exit it prints how many kernels, copies and fills ran, their nanoseconds,
// and how many ends of NVTX ranges it got.
#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cupti.h>
#include <initializer_list>

namespace {

constexpr size_t buffer_bytes = 512 << 10;
std::atomic<uint64_t> count, total_ns, markers;

void check(CUptiResult status) {
    if (status != CUPTI_SUCCESS) {
        std::fprintf(stderr, "peer: CUPTI returned %d\n", status);
        std::_Exit(1);
    }
}

template <typename Record> void add(const CUpti_Activity *activity) {
    const auto *record = reinterpret_cast<const Record *>(activity);
    count += 1;
    total_ns += record->end - record->start;
}

void lend(uint8_t **buffer, size_t *bytes, size_t *most_records) {
    *buffer = static_cast<uint8_t *>(std::calloc(buffer_bytes, 1));
    *bytes = buffer_bytes;
    *most_records = 0;
}

void take_back(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t valid_bytes) {
    CUpti_Activity *activity = nullptr;
    while (cuptiActivityGetNextRecord(buffer, valid_bytes, &activity) == CUPTI_SUCCESS) {
        if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
            add<CUpti_ActivityKernel9>(activity);
        } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
            add<CUpti_ActivityMemcpy6>(activity);
        } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
            add<CUpti_ActivityMemset4>(activity);
        } else if (activity->kind == CUPTI_ACTIVITY_KIND_MARKER) {
            markers += 1;
        }
    }
    std::free(buffer);
}

void ignore(void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *) {}

void report() {
    check(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    std::fprintf(stderr, "peer: %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", count.load(),
                 total_ns.load(), markers.load());
}

} // namespace

extern "C" int InitializeInjection() {
    CUpti_SubscriberHandle subscriber = nullptr;
    check(cuptiSubscribe(&subscriber, ignore, nullptr));
    for (auto call :
         {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch}) {
        check(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, call));
    }
    check(cuptiActivityRegisterCallbacks(lend, take_back));
    // The last is for NVTX's ranges, which come only if NVTX is told to load CUPTI.
    for (auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                      CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_MARKER}) {
        check(cuptiActivityEnable(kind));
    }
    std::atexit(report);
    return 1;
}
