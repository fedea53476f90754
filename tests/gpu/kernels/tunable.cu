// Kernels that can run in several ways.

// Adds each row of `x` to its element of `sums`, with THREADS threads for a row.
#pragma cudakit instances THREADS(32, 64, 128, 256, 512, 1024)
#pragma cudakit contract grid(rows) block(THREADS) len(x, rows * columns) len(sums, rows)
template <int THREADS>
__global__ void add_rows(const float* x, float* sums, size_t rows, size_t columns) {
    float sum = 0;
    for (size_t i = threadIdx.x; i < columns; i += THREADS) sum += x[blockIdx.x * columns + i];
    for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(~0u, sum, offset);
    if (threadIdx.x % 32 == 0) atomicAdd(&sums[blockIdx.x], sum);
}

// Adds `amount` to `*x` after about so many microseconds.
#pragma cudakit contract grid(1) block(1) len(x, 1) require(microseconds < 1000000)
extern "C" __global__ void add_late(int* x, int amount, unsigned microseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    } while (now - start < microseconds * 1000ull);
    *x += amount;
}
