// A borrowed OpenCL queue and attached events, on PoCL.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "check.h"

static int64_t own_time_ns(cl_event event) {
    cl_ulong start = 0;
    cl_ulong end = 0;
    CHECK(clWaitForEvents(1, &event) == CL_SUCCESS);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    return (int64_t)(end - start);
}

static void busy_time_is_that_of_the_attached_events(cl_context context, cl_device_id device) {
    const size_t bytes = (size_t)1 << 24;
    cl_command_queue raw = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
    timemark_queue *queue = timemark_queue_opencl(raw);
    timemark_profiler *profiler = timemark_profiler_new();
    timemark_track *track = timemark_track_new(profiler, "compute", queue);

    int64_t expected_ns = 0;
    OK(timemark_begin(track, "fill"));
    for (int i = 0; i < 2; i++) {
        cl_event event = NULL;
        CHECK(clEnqueueFillBuffer(raw, buffer, &i, sizeof i, 0, bytes, 0, NULL, &event) == 0);
        OK(timemark_attach_opencl(track, event));
        expected_ns += own_time_ns(event);
        clReleaseEvent(event);
    }
    CHECK(timemark_attach_opencl(track, NULL) == TIMEMARK_MISUSE);
    OK(timemark_end(track));
    clReleaseMemObject(buffer);
    clReleaseCommandQueue(raw);

    timemark_profile *profile = timemark_finish(profiler);
    timemark_region_stats *fill = timemark_profile_region(profile, "fill");
    CHECK(expected_ns > 0 && timemark_region_stats_busy_ns(fill) == expected_ns);
    CHECK(timemark_region_stats_total_ns(fill) >= expected_ns);
    timemark_region_stats_free(fill);
    timemark_profile_free(profile);
    timemark_track_free(track);
    timemark_profiler_free(profiler);
    timemark_queue_free(queue);
}

static void a_queue_without_profiling_is_refused(cl_context context, cl_device_id device) {
    cl_command_queue raw = clCreateCommandQueue(context, device, 0, NULL);
    CHECK(!timemark_queue_opencl(raw) && holds(timemark_last_error(), "CL_QUEUE_PROFILING_ENABLE"));
    clReleaseCommandQueue(raw);
}

int main(void) {
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    CHECK(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS);
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    busy_time_is_that_of_the_attached_events(context, device);
    a_queue_without_profiling_is_refused(context, device);
    clReleaseContext(context);
    return 0;
}
