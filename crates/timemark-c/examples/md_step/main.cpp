// A molecular dynamics step, laid out as GROMACS lays out its own: the GPU computes the nonbonded
// forces of the local and the non-local atoms on a stream each, while the CPU computes the bonded
// ones, waits, and integrates. The atoms are a chain on a line.
//
// All the timing is in this file, which is the same for both vendors:
//
//   flags=$(pkg-config --cflags --libs timemark)
//   nvcc -std=c++17 main.cpp cuda.cu $flags -o md_step
//   c++ -std=c++17 main.cpp opencl.cpp $flags -lOpenCL -o md_step
#include <iostream>

#include "domain.hpp"

namespace {

constexpr int atoms = 1024;
constexpr int local_atoms = 768;
constexpr float time_step = 0.01F;

class Simulation {
  public:
    explicit Simulation(const timemark::Profiler &profiler)
        : profiler_(profiler), cpu_(profiler.track("cpu", timemark::Queue::host())),
          local_track_(profiler.track("local", local_->queue())),
          nonlocal_track_(profiler.track("non-local", nonlocal_->queue())) {
        for (int i = 0; i < atoms; i++) {
            positions_[i] = static_cast<float>(i);
        }
    }

    // The streams are borrowed, so the profiler lets go of them before they are destroyed.
    ~Simulation() {
        profiler_.forget(local_->queue());
        profiler_.forget(nonlocal_->queue());
    }

    void step() {
        TIMEMARK_FUNCTION(cpu_);
        auto region = cpu_.region("launch");
        launch(*nonlocal_, nonlocal_track_, local_atoms, atoms);
        launch(*local_, local_track_, 0, local_atoms);
        region.next("bonded");
        for (int i = 1; i < atoms; i++) {
            const float stretch = positions_[i] - positions_[i - 1] - 1;
            velocities_[i - 1] += time_step * stretch;
            velocities_[i] -= time_step * stretch;
        }
        region.next("wait for GPU");
        const float *far = nonlocal_->wait();
        const float *near = local_->wait();
        region.next("integrate");
        for (int i = 0; i < atoms; i++) {
            velocities_[i] += time_step * (near[i] + far[i]);
            positions_[i] += time_step * velocities_[i];
        }
    }

  private:
    void launch(Domain &domain, const timemark::Track &track, int first, int last) {
        auto region = track.region("copy in");
        domain.copy_in(positions_);
        region.next("nonbonded");
        domain.nonbonded(first, last);
        region.add_items(std::uint64_t{atoms} * (last - first));
        region.next("copy out");
        domain.copy_out();
    }

    std::vector<float> positions_ = std::vector<float>(atoms);
    std::vector<float> velocities_ = std::vector<float>(atoms);
    std::unique_ptr<Domain> local_ = make_domain(atoms);
    std::unique_ptr<Domain> nonlocal_ = make_domain(atoms);
    timemark::Profiler profiler_;
    timemark::Track cpu_, local_track_, nonlocal_track_;
};

} // namespace

int main() try {
    const auto profiler = timemark::Profiler::from_env();
    Simulation simulation(profiler);
    simulation.step();
    profiler.reset(); // The first step loaded the kernel.
    for (int step = 0; step < 50; step++) {
        simulation.step();
        profiler.step();
    }
    std::cout << profiler.finish() << '\n';
} catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
