// What the free functions cost while nothing records. Build it with -O2, and set no TIMEMARK_*.
#include <algorithm>
#include <cstdio>
#include <timemark.hpp>

template <class Work> static void report(const char *name, Work work) {
    const int calls = 100'000;
    std::vector<double> rounds(201);
    for (double &ns : rounds) {
        const auto start = std::chrono::steady_clock::now();
        for (int call = 0; call < calls; call++) {
            work();
        }
        const auto time = std::chrono::steady_clock::now() - start;
        ns = std::chrono::duration<double, std::nano>(time).count() / calls;
    }
    std::sort(rounds.begin(), rounds.end());
    printf("%s: %.2f ns\n", name, rounds[rounds.size() / 2]);
}

int main() {
    report("timemark_push and timemark_pop", [] { timemark_push("forces"), timemark_pop(); });
    report("timemark::step", [] { timemark::step(); });
    report("TIMEMARK_REGION", [] { TIMEMARK_REGION("forces"); });
}
