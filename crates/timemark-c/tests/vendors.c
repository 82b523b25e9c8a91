// Queues from the handles of each vendor that has a stand-in. An argument names the only one that
// the library was built with.
#include "check.h"

struct vendor {
    const char *name, *option, *second_device;
    timemark_queue *(*borrow)(void *);
    timemark_queue *(*borrow_on)(void *, int);
};

static const struct vendor vendors[] = {
    {"cuda", "-DTIMEMARK_CUDA=ON", "cuda:1", timemark_queue_cuda, timemark_queue_cuda_on},
    {"hip", "-DTIMEMARK_HIP=ON", "hip:1", timemark_queue_hip, timemark_queue_hip_on},
    {"mlu", "-DTIMEMARK_MLU=ON", "mlu:1", timemark_queue_mlu, timemark_queue_mlu_on},
};

// Frees `queue`.
static void times_a_region_on(timemark_queue *queue, const char *device) {
    timemark_profiler *profiler = timemark_profiler_new();
    timemark_track *track = timemark_track_new(profiler, "gpu", queue);
    OK(timemark_begin(track, "work"));
    OK(timemark_end(track));
    OK(timemark_profiler_forget(profiler, queue));
    timemark_profile *profile = timemark_profiler_snapshot(profiler);
    CHECK(timed(profile, "work") == 1 && timemark_profile_error_count(profile) == 0);
    CHECK(holds(timemark_profile_table(profile), device));
    timemark_profile_free(profile);
    timemark_track_free(track);
    timemark_profiler_free(profiler);
    timemark_queue_free(queue);
}

static void default_and_created_queues_are_timed(const struct vendor *vendor) {
    times_a_region_on(vendor->borrow(NULL), vendor->name);
    times_a_region_on(vendor->borrow_on(NULL, 1), vendor->second_device);
    timemark_queue *created = timemark_queue_new(vendor->name);
    CHECK(timemark_queue_as_raw(created) != NULL);
    times_a_region_on(vendor->borrow(timemark_queue_as_raw(created)), vendor->name);
    timemark_queue_free(created);
    CHECK(!vendor->borrow_on(NULL, 99) && failed_with(TIMEMARK_NO_DEVICE, "99"));
    CHECK(!vendor->borrow_on(NULL, -1) && failed_with(TIMEMARK_MISUSE, "-1"));
}

static void a_vendor_that_is_left_out_names_its_option(const struct vendor *vendor) {
    CHECK(!vendor->borrow(NULL) && failed_with(TIMEMARK_NOT_COMPILED, vendor->option));
    CHECK(!timemark_queue_new(vendor->name) && failed_with(TIMEMARK_NOT_COMPILED, vendor->option));
}

int main(int count, char **arguments) {
    const bool all = count == 1;
    for (size_t i = 0; i < sizeof vendors / sizeof *vendors; i++) {
        if (all || strcmp(arguments[1], vendors[i].name) == 0) {
            default_and_created_queues_are_timed(&vendors[i]);
        } else {
            a_vendor_that_is_left_out_names_its_option(&vendors[i]);
        }
    }
    CHECK(!timemark_queue_opencl(NULL));
    CHECK(all ? failed_with(TIMEMARK_MISUSE, "null")
              : failed_with(TIMEMARK_NOT_COMPILED, "-DTIMEMARK_OPENCL=ON"));
    return 0;
}
