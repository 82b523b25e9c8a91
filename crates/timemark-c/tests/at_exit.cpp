// The global profiler at exit, on the CUDA stand-in. Each case runs in a child process.
#include <cuda_runtime.h>
#include <fstream>
#include <sys/wait.h>
#include <thread>
#include <timemark.hpp>
#include <unistd.h>

#include "check.h"

extern "C" void sim_set(const char *name, double value);

namespace {

void shut_the_driver_down() {
    const int deinitialized = 4;
    sim_set("FAIL_CODE", deinitialized);
    sim_set("FAIL_FROM", 1);
}

timemark::Track record() {
    auto gpu = timemark::Profiler::global().track("gpu", timemark::Queue::cuda(nullptr));
    TIMEMARK_SCOPE(gpu, "work");
    stand_in::spin(100'000'000, nullptr);
    return gpu;
}

void wait_for(pid_t child) {
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

// Runs `program` to its exit, and gives the region that it saved. It must have printed one table.
timemark::RegionStats saved_by(void (*program)()) {
    const pid_t child = fork();
    if (child == 0) {
        CHECK(freopen("at_exit.log", "w", stderr) != nullptr);
        setenv("TIMEMARK_SAVE", "at_exit.json", 1);
        setenv("TIMEMARK_PRINT", "on", 1);
        program();
        exit(0);
    }
    wait_for(child);
    std::ifstream log("at_exit.log");
    int tables = 0;
    for (std::string line; std::getline(log, line);) {
        puts(line.c_str());
        CHECK(!holds(line.c_str(), "panic"));
        tables += line.rfind("region ", 0) == 0 ? 1 : 0;
    }
    CHECK(tables == 1 && fflush(stdout) == 0);
    auto region = timemark::Profile::load("at_exit.json").region("work").value();
    CHECK(remove("at_exit.json") == 0);
    return region;
}

void it_waits_for_pending_work_before_any_driver_shuts_down() {
    const auto work = saved_by([] {
        record();
        CHECK(atexit(shut_the_driver_down) == 0);
    });
    CHECK(work.timed() == 1);
}

void it_does_so_too_if_a_thread_that_ended_asked_for_it() {
    const auto work = saved_by([] {
        std::thread([] { timemark::Profiler::global(); }).join();
        // Where a driver registers its own handler: as it starts.
        CHECK(atexit(shut_the_driver_down) == 0);
        record();
    });
    CHECK(work.timed() == 1);
}

void it_reports_though_the_driver_has_shut_down() {
    const auto work = saved_by([] {
        record();
        shut_the_driver_down();
    });
    CHECK(work.calls() == 1 && work.lost() + work.timed() == 1);
}

void it_does_not_repeat_the_last_finish() {
    const auto work = saved_by([] {
        record();
        timemark::Profiler::global().finish();
    });
    CHECK(work.timed() == 1);
}

void the_child_of_a_fork_is_silent() {
    const auto work = saved_by([] {
        record();
        if (const pid_t child = fork(); child != 0) {
            wait_for(child);
        }
    });
    CHECK(work.timed() == 1);
}

void a_region_in_a_static_destructor_does_no_harm() {
    const auto work = saved_by([] {
        static const struct Solver {
            timemark::Track gpu = record();
            ~Solver() { TIMEMARK_SCOPE(gpu, "too late"); }
        } solver;
    });
    CHECK(work.timed() == 1);
}

void a_region_of_the_host_in_a_static_destructor_is_saved() {
    const auto work = saved_by([] {
        static struct Solver {
            timemark::Track cpu;
            ~Solver() { TIMEMARK_SCOPE(cpu, "work"); }
        } solver;
        solver.cpu = timemark::Profiler::global().track("cpu", timemark::Queue::host());
        TIMEMARK_SCOPE(solver.cpu, "work");
    });
    CHECK(work.timed() == 2);
}

void it_is_ahead_of_a_late_runtime_when_a_worker_exits() {
    const auto work = saved_by([] {
        const auto gpu = record();
        std::thread([&] {
            gpu.time("other", [] {});
            CHECK(atexit(shut_the_driver_down) == 0);
            exit(0);
        }).join();
    });
    CHECK(work.timed() == 1);
}

} // namespace

int main() try {
    it_waits_for_pending_work_before_any_driver_shuts_down();
    it_does_so_too_if_a_thread_that_ended_asked_for_it();
    it_reports_though_the_driver_has_shut_down();
    it_does_not_repeat_the_last_finish();
    the_child_of_a_fork_is_silent();
    a_region_in_a_static_destructor_does_no_harm();
    a_region_of_the_host_in_a_static_destructor_is_saved();
    it_is_ahead_of_a_late_runtime_when_a_worker_exits();
} catch (const std::exception &error) {
    (void)fprintf(stderr, "%s\n", error.what());
    return 1;
}
