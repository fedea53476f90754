constexpr unsigned ALL_LANES = 0xffffffff;
constexpr int WARP = 32;
constexpr int BLOCK = 8 * WARP;
// Each thread loops, so the grid need not grow with the input.
constexpr int MAX_BLOCKS = 1024;

// The sum over the warp, in its first lane.
template <typename T>
__device__ T shuffle_sum(T value) {
    for (int offset = WARP / 2; offset > 0; offset /= 2) {
        value += __shfl_down_sync(ALL_LANES, value, offset);
    }
    return value;
}

/// Adds the sum of `x` to `*total`.
#pragma cudakit contract grid(min(ceil_div(n, BLOCK), MAX_BLOCKS)) block(BLOCK) len(x, n) len(total, 1)
extern "C" __global__ void sum(const float* x, size_t n, float* total) {
    __shared__ float warps[WARP];
    float value = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        value += x[i];
    }
    value = shuffle_sum(value);
    if (threadIdx.x % WARP == 0) warps[threadIdx.x / WARP] = value;
    __syncthreads();
    if (threadIdx.x < WARP) {
        value = shuffle_sum(threadIdx.x < blockDim.x / WARP ? warps[threadIdx.x] : 0.0f);
        if (threadIdx.x == 0) atomicAdd(total, value);
    }
}

/// Adds the number of elements of `x` above `threshold` to `*count`.
#pragma cudakit contract grid(min(ceil_div(n, BLOCK), MAX_BLOCKS)) block(BLOCK) len(x, n) len(count, 1)
extern "C" __global__ void count_above(const float* x, size_t n, float threshold, unsigned* count) {
    unsigned found = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        found += x[i] > threshold;
    }
    // From sm_80 a warp adds integers in one instruction. Each GPU gets its own branch.
#if __CUDA_ARCH__ >= 800
    found = __reduce_add_sync(ALL_LANES, found);
#else
    found = shuffle_sum(found);
#endif
    if (threadIdx.x % WARP == 0) atomicAdd(count, found);
}

#pragma cudakit export WARP

/// The sum of each row of `x`, with a warp for each row.
#pragma cudakit instances T(float, double) COLUMNS(64, 128)
#pragma cudakit contract grid(rows) block(WARP) len(x, rows * COLUMNS) len(sums, rows)
template <typename T, int COLUMNS>
__global__ void row_sums(const T* x, T* sums, int rows) {
    const T* row = x + size_t(blockIdx.x) * COLUMNS;
    T value = 0;
    for (int column = threadIdx.x; column < COLUMNS; column += WARP) value += row[column];
    value = shuffle_sum(value);
    if (threadIdx.x == 0) sums[blockIdx.x] = value;
}
