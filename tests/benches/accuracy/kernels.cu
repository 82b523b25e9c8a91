// The kernels that every tool times. They share one signature, so that one launcher serves all.

#define KERNEL(name) \
    extern "C" __global__ void name(const float *a, const float *b, float *out, unsigned n)

constexpr unsigned TILE = 32;

__device__ unsigned column() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned row() { return blockIdx.y * blockDim.y + threadIdx.y; }

__device__ unsigned long long now_ns() {
    unsigned long long ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

// Makes the inputs. Zeros would draw less power than real data, and so run at higher clocks.
KERNEL(scatter) {
    if (column() < n) out[column()] = column() * 2654435761u / 4294967296.0f;
}

// The same for bf16, two to a word: any sign and digits, with a size between 0.5 and 2.
KERNEL(scatter_bf16) {
    unsigned bits = column() * 2654435761u;
    bits = (bits ^ bits >> 15) * 2246822519u;
    if (column() < n) out[column()] = __uint_as_float((bits ^ bits >> 13) & 0x80ff80ffu | 0x3f003f00u);
}

// Lasts n nanoseconds.
KERNEL(spin) {
    const unsigned long long start = now_ns();
    while (now_ns() - start < n) {}
}

KERNEL(saxpy) {
    if (column() < n) out[column()] = 2.0f * a[column()] + b[column()];
}

// One partial sum for each block of 256 threads.
KERNEL(reduction) {
    __shared__ float sums[256];
    float sum = 0;
    for (unsigned i = column(); i < n; i += gridDim.x * blockDim.x) sum += a[i];
    sums[threadIdx.x] = sum;
    for (unsigned half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

// The rest take n x n matrices, where n is a multiple of TILE, and a block for each tile.

KERNEL(stencil) {
    const unsigned x = column(), y = row(), i = y * n + x;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
        out[i] = 0.2f * (a[i] + a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
}

KERNEL(transpose) {
    __shared__ float tile[TILE][TILE + 1];
    tile[threadIdx.y][threadIdx.x] = a[row() * n + column()];
    __syncthreads();
    const unsigned x = blockIdx.y * TILE + threadIdx.x, y = blockIdx.x * TILE + threadIdx.y;
    out[y * n + x] = tile[threadIdx.x][threadIdx.y];
}

KERNEL(product) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    float sum = 0;
    for (unsigned first = 0; first < n; first += TILE) {
        left[threadIdx.y][threadIdx.x] = a[row() * n + first + threadIdx.x];
        right[threadIdx.y][threadIdx.x] = b[(first + threadIdx.y) * n + column()];
        __syncthreads();
        for (unsigned k = 0; k < TILE; k++) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
        __syncthreads();
    }
    out[row() * n + column()] = sum;
}
