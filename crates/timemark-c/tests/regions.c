// The profiler from C, on the host.
#include <pthread.h>

#include "check.h"

static timemark_profiler *profiler;
static timemark_queue *queue;
static timemark_track *track;
static timemark_profile *profile;

static void finish(void) {
    timemark_profile_free(profile);
    profile = timemark_finish(profiler);
}

static void begin_and_end_nest_and_next_opens_a_sibling(void) {
    for (int step = 0; step < 3; step++) {
        OK(timemark_begin(track, "step"));
        OK(timemark_begin(track, "forces"));
        OK(timemark_add_bytes(track, 10));
        OK(timemark_add_flops(track, 20));
        OK(timemark_add_items(track, 30));
        OK(timemark_next(track, "integrate"));
        OK(timemark_end(track));
        OK(timemark_end(track));
        OK(timemark_step(profiler));
    }
    finish();
    CHECK(timemark_profile_steps(profile) == 3 && timed(profile, "step/integrate") == 3);
    CHECK(timemark_profile_region_count(profile) == 3);
    timemark_region_stats *forces = timemark_profile_region_at(profile, 1);
    CHECK(strcmp(timemark_region_stats_path(forces), "step/forces") == 0);
    CHECK(strcmp(timemark_region_stats_name(forces), "forces") == 0);
    CHECK(timemark_region_stats_depth(forces) == 1);
    CHECK(timemark_region_stats_bytes(forces) == 30 && timemark_region_stats_flops(forces) == 60);
    CHECK(timemark_region_stats_items(forces) == 90);
    CHECK(timemark_region_stats_kernel_count(forces) == 0);
    CHECK(!timemark_region_stats_kernel_at(forces, 0));
    timemark_region_stats_free(forces);
}

static void each_track_has_a_stack_of_its_own(void) {
    timemark_track *other = timemark_track_new(profiler, "other", queue);
    OK(timemark_begin(track, "first"));
    OK(timemark_begin(other, "second"));
    OK(timemark_end(track));
    finish();
    CHECK(timed(profile, "first") == 1 && timed(profile, "second") == 0);
    timemark_track_free(other);
    finish();
    CHECK(timed(profile, "second") == 1);
}

static void *close_region(void *region) {
    timemark_region_close(region);
    return NULL;
}

static void a_handle_ends_on_another_thread_or_is_cancelled(void) {
    timemark_region *request = timemark_track_detached(track, "request");
    timemark_region_cancel(timemark_track_region(track, "nothing"));
    timemark_region *outer = timemark_track_region(track, "outer");
    OK(timemark_begin(track, "inner"));
    OK(timemark_end(track));
    timemark_region_close(outer);
    pthread_t thread = 0;
    CHECK(pthread_create(&thread, NULL, close_region, request) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    finish();
    CHECK(timed(profile, "request") == 1 && timed(profile, "outer/inner") == 1);
    timemark_region_stats *nothing = timemark_profile_region(profile, "nothing");
    CHECK(timemark_region_stats_calls(nothing) == 0);
    timemark_region_stats_free(nothing);
}

static void openmp_threads_share_a_track_and_keep_their_own_errors(void) {
#pragma omp parallel for num_threads(8)
    for (int i = 0; i < 4000; i++) {
        OK(timemark_begin(track, "cell"));
        OK(timemark_begin(track, "flux"));
        OK(timemark_end(track));
        OK(timemark_end(track));
        CHECK(timemark_end(track) == TIMEMARK_MISUSE && holds(timemark_last_error(), "begun"));
    }
    finish();
    CHECK(timed(profile, "cell") == 4000 && timed(profile, "cell/flux") == 4000);
    CHECK(timemark_profile_region_count(profile) == 2);
}

static void *leave_a_region_open(void *unused) {
    CHECK(strcmp(timemark_last_error(), "") == 0);
    OK(timemark_begin(track, "left"));
    return unused;
}

static void a_region_that_its_thread_left_stays_open_and_adopts_nothing(void) {
    CHECK(timemark_end(track) == TIMEMARK_MISUSE);
    for (int i = 0; i < 2; i++) {
        pthread_t thread = 0;
        CHECK(pthread_create(&thread, NULL, leave_a_region_open, NULL) == 0);
        CHECK(pthread_join(thread, NULL) == 0);
    }
    finish();
    CHECK(count_of(profile, "left", timemark_region_stats_open) == 2);
}

static void odd_names_are_kept_as_text(void) {
    const char *names[] = {NULL, "caf\xe9", "100%s \"x\""};
    const char *paths[] = {"(null)", "caf\xef\xbf\xbd", "100%s \"x\""};
    for (int i = 0; i < 3; i++) {
        OK(timemark_begin(track, names[i]));
        OK(timemark_end(track));
        finish();
        CHECK(timed(profile, paths[i]) == 1 && holds(timemark_profile_table(profile), paths[i]));
    }
}

static void a_begin_on_no_queue_still_pairs_with_its_end(void) {
    OK(timemark_begin(track, "outer"));
    CHECK(timemark_begin_on(track, NULL, "halo") == TIMEMARK_MISUSE);
    OK(timemark_end(track));
    finish();
    CHECK(count_of(profile, "outer", timemark_region_stats_open) == 1);
}

static void ends_still_pair_past_the_limit_on_begins(void) {
    OK(timemark_begin(track, "outer"));
    OK(timemark_profiler_set_enabled(profiler, false));
    for (int i = 0; i < 2 * 70000; i++) {
        OK(i < 70000 ? timemark_begin(track, "again") : timemark_end(track));
    }
    finish();
    CHECK(count_of(profile, "outer", timemark_region_stats_open) == 1);
    OK(timemark_end(track));
    CHECK(timemark_end(track) == TIMEMARK_MISUSE);
}

static void the_table_names_a_begin_that_an_early_return_left_with_no_end(void) {
    for (int step = 0; step < 3; step++) {
        OK(timemark_begin(track, "solve"));
        if (step != 1) {
            OK(timemark_end(track));
        }
    }
    finish();
    CHECK(timemark_profile_error_count(profile) == 1);
    CHECK(holds(timemark_profile_error_at(profile, 0), "solve"));
    CHECK(holds(timemark_profile_table(profile), "no end"));
}

static void the_free_functions_record_once_something_asks(void) {
    timemark_push("before");
    timemark_next_step();
    CHECK(!timemark_program_region("before"));
    const timemark_profiler *global = timemark_profiler_global();
    timemark_push("forces");
    timemark_region_close(timemark_program_region("bonded"));
    timemark_pop();
    timemark_pop();
    timemark_next_step();
    profile = timemark_finish(global);
    CHECK(timed(profile, "forces/bonded") == 1 && timemark_profile_region_count(profile) == 2);
    CHECK(timemark_profile_steps(profile) == 1 && timemark_last_status() == TIMEMARK_OK);
}

static void an_untimed_region_has_an_unknown_time(void) {
    OK(timemark_profiler_time_to_depth(profiler, 1));
    OK(timemark_begin(track, "outer"));
    OK(timemark_begin(track, "inner"));
    OK(timemark_end(track));
    OK(timemark_end(track));
    finish();
    timemark_region_stats *inner = timemark_profile_track_region(profile, "cpu", "outer/inner");
    CHECK(timemark_region_stats_skipped(inner) == 1 && timemark_region_stats_total_ns(inner) < 0);
    CHECK(timemark_region_stats_bytes_per_second(inner) < 0);
    timemark_region_stats_free(inner);
}

static void a_profile_is_saved_and_read_back(void) {
    OK(timemark_profiler_label(profiler, "rank", "7"));
    CHECK(timemark_profiler_limit_cost(profiler, 5) == TIMEMARK_MISUSE);
    OK(timemark_profiler_limit_cost(profiler, 1));
    OK(timemark_profiler_keep_timeline(profiler, 10));
    OK(timemark_begin(track, "forces"));
    OK(timemark_end(track));
    finish();
    OK(timemark_profile_save(profile, "regions {rank}.json"));
    OK(timemark_profile_save_trace(profile, "regions \xe9.json"));
    CHECK(remove("regions \xe9.json") == 0);
    timemark_profile *loaded = timemark_profile_load("regions 7.json");
    CHECK(timed(loaded, "forces") == 1 && strcmp(timemark_profile_label(loaded, "rank"), "7") == 0);
    CHECK(strcmp(timemark_profile_table(loaded), timemark_profile_table(profile)) == 0);
    timemark_profile_free(loaded);

    CHECK(timemark_profile_save(profile, NULL) == TIMEMARK_MISUSE);
    CHECK(timemark_profile_save(profile, "regions 7.json/run.json") == TIMEMARK_IO);
    CHECK(!timemark_profile_load("absent.json") && failed_with(TIMEMARK_IO, "absent.json"));
    CHECK(!timemark_profile_from_bytes("{", 1) && timemark_last_status() == TIMEMARK_FORMAT);
    CHECK(!timemark_profile_from_bytes(NULL, 1) && timemark_last_status() == TIMEMARK_MISUSE);
}

static void a_null_handle_does_nothing_and_keeps_the_first_cause(void) {
    timemark_queue *none = timemark_queue_new("abacus");
    timemark_track *blind = timemark_track_new(profiler, "gpu", none);
    CHECK(!none && !blind && timemark_begin(blind, "forces") == TIMEMARK_MISUSE);
    CHECK(timemark_end(blind) == TIMEMARK_MISUSE && failed_with(TIMEMARK_MISUSE, "abacus"));
    CHECK(holds(timemark_last_error(), "timemark_track is null"));
    CHECK(timemark_step(NULL) == TIMEMARK_MISUSE && !timemark_finish(NULL));
    CHECK(strcmp(timemark_profile_table(NULL), "") == 0 && timemark_profile_wall_ns(NULL) < 0);
    int64_t time_ns = 0;
    CHECK(timemark_mark_since(NULL, NULL, &time_ns) == TIMEMARK_MISUSE && time_ns < 0);
    timemark_region_close(NULL);
    timemark_region_cancel(NULL);
    timemark_track_free(NULL);
    timemark_profiler_free(NULL);
    timemark_profiler_free(timemark_profiler_global());
    CHECK(timemark_profiler_is_enabled(timemark_profiler_global()));
}

static int refuse(void *calls) {
    ++*(int *)calls;
    return 42;
}

static void a_benchmark_stops_at_work_that_fails(void) {
    timemark_bench *bench = timemark_bench_new(queue);
    int calls = 0;
    CHECK(!timemark_bench_run(bench, "refused", refuse, &calls));
    CHECK(calls == 1 && failed_with(TIMEMARK_WORK_FAILED, "42"));
    CHECK(!timemark_bench_run(bench, "none", NULL, NULL) && failed_with(TIMEMARK_MISUSE, "work"));
    CHECK(timemark_bench_cache(bench, 9) == TIMEMARK_MISUSE);
    timemark_bench_free(bench);
}

static void run(void (*test)(void)) {
    profiler = timemark_profiler_new();
    queue = timemark_queue_host();
    track = timemark_track_new(profiler, "cpu", queue);
    test();
    // Any order will do.
    timemark_profiler_free(profiler);
    timemark_queue_free(queue);
    timemark_track_free(track);
}

int main(void) {
    the_free_functions_record_once_something_asks();
    run(begin_and_end_nest_and_next_opens_a_sibling);
    run(each_track_has_a_stack_of_its_own);
    run(a_handle_ends_on_another_thread_or_is_cancelled);
    run(openmp_threads_share_a_track_and_keep_their_own_errors);
    run(a_region_that_its_thread_left_stays_open_and_adopts_nothing);
    run(odd_names_are_kept_as_text);
    run(a_begin_on_no_queue_still_pairs_with_its_end);
    run(ends_still_pair_past_the_limit_on_begins);
    run(the_table_names_a_begin_that_an_early_return_left_with_no_end);
    run(an_untimed_region_has_an_unknown_time);
    run(a_profile_is_saved_and_read_back);
    run(a_null_handle_does_nothing_and_keeps_the_first_cause);
    run(a_benchmark_stops_at_work_that_fails);
    timemark_profile_free(profile);
    return 0;
}
