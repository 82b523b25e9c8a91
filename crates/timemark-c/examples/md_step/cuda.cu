#include "domain.hpp"

__global__ void repel(const float *x, float *forces, int first, int last) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    float force = 0;
    for (int j = first; j < last; j++) {
        const float r = x[i] - x[j];
        force += r / ((1 + r * r) * (1 + r * r));
    }
    forces[i] = force;
}

namespace {

void check(cudaError_t error) {
    if (error != cudaSuccess) {
        throw std::runtime_error(cudaGetErrorString(error));
    }
}

class CudaDomain : public Domain {
  public:
    explicit CudaDomain(int atoms) : atoms_(atoms), bytes_(atoms * sizeof(float)) {
        check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
        check(cudaMalloc(&positions_, bytes_));
        check(cudaMalloc(&forces_, bytes_));
        check(cudaMallocHost(&host_forces_, bytes_));
    }

    ~CudaDomain() override {
        cudaFreeHost(host_forces_);
        cudaFree(forces_);
        cudaFree(positions_);
        cudaStreamDestroy(stream_);
    }

    [[nodiscard]] timemark::Queue queue() const override { return timemark::Queue::cuda(stream_); }

    void copy_in(const std::vector<float> &positions) override {
        check(cudaMemcpyAsync(positions_, positions.data(), bytes_, cudaMemcpyDefault, stream_));
    }

    void nonbonded(int first, int last) override {
        repel<<<atoms_ / 128, 128, 0, stream_>>>(positions_, forces_, first, last);
        check(cudaGetLastError());
    }

    void copy_out() override {
        check(cudaMemcpyAsync(host_forces_, forces_, bytes_, cudaMemcpyDefault, stream_));
    }

    const float *wait() override {
        check(cudaStreamSynchronize(stream_));
        return host_forces_;
    }

  private:
    int atoms_;
    std::size_t bytes_;
    cudaStream_t stream_ = nullptr;
    float *positions_ = nullptr;
    float *forces_ = nullptr;
    float *host_forces_ = nullptr;
};

} // namespace

std::unique_ptr<Domain> make_domain(int atoms) { return std::make_unique<CudaDomain>(atoms); }
