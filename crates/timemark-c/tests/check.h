// What the test programs share. Each is a list of functions named for a behaviour.
#ifndef CHECK_H
#define CHECK_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <timemark.h>

#define CHECK(...) check_at((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define OK(call) CHECK((call) == TIMEMARK_OK)

static inline void check_at(bool holds, const char *text, const char *file, int line) {
    if (!holds) {
        (void)fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
#ifndef TIMEMARK_DISABLE
        (void)fprintf(stderr, "the last error: %s\n", timemark_last_error());
#endif
        abort();
    }
}

static inline bool holds(const char *text, const char *part) { return strstr(text, part) != NULL; }

static inline bool failed_with(timemark_status status, const char *part) {
    return timemark_last_status() == status && holds(timemark_last_error(), part);
}

// A count, such as timemark_region_stats_timed, of a region that must be there.
static inline uint64_t count_of(const timemark_profile *profile, const char *path,
                                uint64_t (*count)(const timemark_region_stats *)) {
    timemark_region_stats *stats = timemark_profile_region(profile, path);
    CHECK(stats != NULL);
    const uint64_t value = count(stats);
    timemark_region_stats_free(stats);
    return value;
}

static inline uint64_t timed(const timemark_profile *profile, const char *path) {
    return count_of(profile, path, timemark_region_stats_timed);
}

#endif
