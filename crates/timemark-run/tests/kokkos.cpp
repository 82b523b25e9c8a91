// A Kokkos program, which knows nothing of timemark.
#include <Kokkos_Core.hpp>
#include <cstdio>

int main(int count, char **arguments) {
    Kokkos::ScopeGuard kokkos(count, arguments);
    Kokkos::View<double *> from("from", 1000), to("to", 1000);
    std::uint32_t section = 0;
    Kokkos::Profiling::createProfileSection("tail", &section);
    double sum = 0;
    for (int step = 0; step < 6; step++) {
        Kokkos::Profiling::pushRegion("timestep");
        Kokkos::parallel_for("fill", 1000, KOKKOS_LAMBDA(int i) { from(i) = i; });
        Kokkos::deep_copy(to, from);
        Kokkos::Profiling::popRegion();
        Kokkos::Profiling::startSection(section);
        Kokkos::parallel_reduce("sum", 1000, KOKKOS_LAMBDA(int i, double &all) { all += to(i); }, sum);
        Kokkos::Profiling::stopSection(section);
    }
    std::printf("%g\n", sum);
}
