// The kernels of gpu-kernels/src/lib.rs, step for step, in CUDA C++.

constexpr unsigned BLOCK = 256;

#pragma cudakit contract threads(n) len(x, n) len(y, n)
extern "C" __global__ void axpy(float a, const float* __restrict__ x, float* __restrict__ y, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

#pragma cudakit contract grid(min(ceil_div(n, BLOCK), 2048)) block(BLOCK) len(x, n) len(total, 1)
extern "C" __global__ void sum(const float* __restrict__ x, size_t n, float* total) {
    __shared__ float partial[BLOCK];
    unsigned me = threadIdx.x;
    float own = 0;
    for (size_t i = size_t(blockIdx.x) * blockDim.x + me; i < n; i += size_t(gridDim.x) * blockDim.x) own += x[i];
    partial[me] = own;

    for (unsigned half = BLOCK / 2; half > 0; half /= 2) {
        __syncthreads();
        if (me < half) partial[me] += partial[me + half];
    }
    if (me == 0) atomicAdd(total, partial[0]);
}

template <typename Combine>
__device__ float reduce_block(float value, Combine combine) {
    __shared__ float of_warps[BLOCK / 32];
    for (int mask = 16; mask > 0; mask /= 2) value = combine(value, __shfl_xor_sync(~0u, value, mask));
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warps[0];
    for (int warp = 1; warp < BLOCK / 32; ++warp) value = combine(value, of_warps[warp]);
    __syncthreads();
    return value;
}

#pragma cudakit contract grid(len(x) / columns) block(BLOCK) len(x, 0) len(y, len(x)) require(len(x) % columns == 0)
extern "C" __global__ void softmax(const float* __restrict__ x, float* __restrict__ y, size_t columns) {
    x += blockIdx.x * columns;
    y += blockIdx.x * columns;

    float peak = -INFINITY, total = 0;
    for (size_t i = threadIdx.x; i < columns; i += BLOCK) peak = fmaxf(peak, x[i]);
    peak = reduce_block(peak, [](float a, float b) { return fmaxf(a, b); });
    for (size_t i = threadIdx.x; i < columns; i += BLOCK) total += expf(x[i] - peak);
    float scale = 1 / reduce_block(total, [](float a, float b) { return a + b; });
    for (size_t i = threadIdx.x; i < columns; i += BLOCK) y[i] = expf(x[i] - peak) * scale;
}
