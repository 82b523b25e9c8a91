// SIGTERM at random moments of a loop that does nothing but record.
//
// Usage: signals [RUNS]
#include <csignal>
#include <fstream>
#include <iterator>
#include <random>
#include <sys/wait.h>
#include <thread>
#include <timemark.hpp>
#include <unistd.h>

#include "check.h"

namespace {

using namespace std::chrono_literals;

constexpr int steps_before_the_signal = 200;
constexpr int handlers_status = 7;
const char *const path = "signals.json";

// At exit it uses the profiler in each way that takes a lock.
struct Solver {
    timemark::Track cpu = timemark::Profiler::global().track("cpu", timemark::Queue::host());

    ~Solver() {
        TIMEMARK_SCOPE(cpu, "tear down");
        timemark_profile_free(timemark_profiler_snapshot(timemark_profiler_global()));
    }
};

void record_for_ever(int ready) {
    static const Solver solver;
    for (int step = 1;; step++) {
        solver.cpu.time("outer", [] { TIMEMARK_SCOPE(solver.cpu, "inner"); });
        timemark::Profiler::global().step();
        if (step == steps_before_the_signal) {
            CHECK(close(ready) == 0);
        }
    }
}

// Gives the wait status of a child that gets SIGTERM after `delay`. A hang ends as SIGALRM.
int terminated(std::chrono::microseconds delay, bool saves, void (*handler)(int)) {
    (void)remove(path);
    int ready[2] = {};
    CHECK(pipe(ready) == 0 && fflush(stdout) == 0);
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        setenv("TIMEMARK_SAVE", saves ? path : "off", 1);
        CHECK(signal(SIGTERM, handler) != SIG_ERR);
        record_for_ever(ready[1]);
    }
    char byte = 0;
    CHECK(close(ready[1]) == 0 && read(ready[0], &byte, 1) == 0 && close(ready[0]) == 0);
    std::this_thread::sleep_for(delay);
    int status = 0;
    CHECK(kill(child, SIGTERM) == 0 && waitpid(child, &status, 0) == child);
    return status;
}

bool is_whole() {
    std::ifstream file(path);
    const std::string text(std::istreambuf_iterator<char>(file), {});
    if (text.empty() || holds(text.c_str(), "\"interim\":true")) {
        return false;
    }
    const auto profile = timemark::Profile::load(path);
    return profile.steps() >= steps_before_the_signal &&
           profile.region("outer/inner").value().timed() >= steps_before_the_signal;
}

void leave(int /*signal*/) { exit(handlers_status); }

} // namespace

int main(int count, char **arguments) try {
    const int runs = count > 1 ? std::stoi(arguments[1]) : 6;
    std::seed_seq seed{runs};
    std::mt19937 random(seed);
    const auto delay = [&] { return 1us * (random() % 50'000); };
    int whole_after_exit = 0;
    for (int run = 0; run < runs; run++) {
        const int status = terminated(delay(), true, SIG_DFL);
        CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM && is_whole());
    }
    printf("%d of %d runs died of SIGTERM and left a whole file\n", runs, runs);
    for (int run = 0; run < runs; run++) {
        const int status = terminated(delay(), run % 2 == 0, leave);
        CHECK(WIFEXITED(status) && WEXITSTATUS(status) == handlers_status);
        whole_after_exit += is_whole() ? 1 : 0;
    }
    printf(
        "%d of %d runs left by their handler's exit; of the %d that saved, %d left a whole file\n",
        runs, runs, (runs + 1) / 2, whole_after_exit);
} catch (const std::exception &error) {
    (void)fprintf(stderr, "%s\n", error.what());
    return 1;
}
