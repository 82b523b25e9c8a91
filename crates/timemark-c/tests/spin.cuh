// A kernel whose time is known.
#ifndef SPIN_CUH
#define SPIN_CUH

#include <cstdint>

static __device__ std::uint64_t now_ns() {
    std::uint64_t now = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Launch it with one thread.
static __global__ void spin(std::uint64_t time_ns) {
    const std::uint64_t end_ns = now_ns() + time_ns;
    while (now_ns() < end_ns) {
    }
}

#endif
