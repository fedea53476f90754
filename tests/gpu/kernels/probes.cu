// Kernels that show where they ran, and what memory holds.

__device__ int calls;

extern "C" __global__ void add(int* x, int n, int amount) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] += amount;
    if (i == 0) ++calls;
}

// Marks its multiprocessor, and lingers so that other blocks must go elsewhere.
extern "C" __global__ void mark_multiprocessor(int* seen) {
    unsigned id;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
    seen[id] = 1;
    __nanosleep(100000);
}

// Adds to each element its row's number. One block a row.
extern "C" __global__ void add_row(int* image, size_t pitch) {
    reinterpret_cast<int*>(reinterpret_cast<char*>(image) + blockIdx.x * pitch)[threadIdx.x] += blockIdx.x;
}

// Writes the texture's values at the points (x, 0.5) to the surface's first row. One thread a point.
extern "C" __global__ void sample(cudaTextureObject_t from, const float* x, cudaSurfaceObject_t to) {
    surf2Dwrite(tex2D<float>(from, x[threadIdx.x], 0.5f), to, threadIdx.x * sizeof(float), 0);
}

extern "C" __global__ void fetch(cudaTextureObject_t from, int* to) {
    to[threadIdx.x] = tex1Dfetch<int>(from, threadIdx.x);
}

struct Params {
    int value;
    int* y;
};

// Stores a value slowly, so that work which fails to wait for it gets there first. One thread.
extern "C" __global__ void slow_store(Params params) {
    for (int i = 0; i < 100; ++i) __nanosleep(200000);
    *params.y = params.value;
}

// Needs 8 KiB of local memory, which is more than a new context's stack.
extern "C" __global__ void fill_stack(int* y, int n) {
    volatile int local[2048];
    for (int i = 0; i < n; ++i) local[i] = i;
    if (y) *y = local[n / 2];
}
