// The only part of the program that depends on the vendor. cuda.cu and opencl.cpp each supply it.
#ifndef MD_STEP_DOMAIN_HPP
#define MD_STEP_DOMAIN_HPP

#include <memory>
#include <timemark.hpp>
#include <vector>

// A stream with its buffers, for the forces that the atoms `first` to `last` exert on every atom.
// Only wait() blocks.
class Domain {
  public:
    virtual ~Domain() = default;

    [[nodiscard]] virtual timemark::Queue queue() const = 0;
    virtual void copy_in(const std::vector<float> &positions) = 0;
    virtual void nonbonded(int first, int last) = 0;
    virtual void copy_out() = 0;
    virtual const float *wait() = 0;
};

std::unique_ptr<Domain> make_domain(int atoms);

#endif
