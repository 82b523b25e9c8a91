#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include "domain.hpp"

namespace {

constexpr const char *source = R"(
kernel void repel(global const float *x, global float *forces, int first, int last) {
    const size_t i = get_global_id(0);
    float force = 0;
    for (int j = first; j < last; j++) {
        const float r = x[i] - x[j];
        force += r / ((1 + r * r) * (1 + r * r));
    }
    forces[i] = force;
})";

class OpenClDomain : public Domain {
  public:
    explicit OpenClDomain(int atoms)
        : bytes_(atoms * sizeof(float)), positions_(CL_MEM_READ_ONLY, bytes_),
          forces_(CL_MEM_WRITE_ONLY, bytes_), host_forces_(atoms) {}

    [[nodiscard]] timemark::Queue queue() const override {
        return timemark::Queue::opencl(queue_());
    }

    void copy_in(const std::vector<float> &positions) override {
        queue_.enqueueWriteBuffer(positions_, CL_FALSE, 0, bytes_, positions.data());
    }

    void nonbonded(int first, int last) override {
        repel_(cl::EnqueueArgs(queue_, host_forces_.size()), positions_, forces_, first, last);
    }

    void copy_out() override {
        queue_.enqueueReadBuffer(forces_, CL_FALSE, 0, bytes_, host_forces_.data());
        queue_.flush();
    }

    const float *wait() override {
        queue_.finish();
        return host_forces_.data();
    }

  private:
    std::size_t bytes_;
    cl::CommandQueue queue_{cl::Context::getDefault(), cl::QueueProperties::Profiling};
    cl::KernelFunctor<cl::Buffer, cl::Buffer, int, int> repel_{cl::Program(source, true), "repel"};
    cl::Buffer positions_, forces_;
    std::vector<float> host_forces_;
};

} // namespace

std::unique_ptr<Domain> make_domain(int atoms) { return std::make_unique<OpenClDomain>(atoms); }
