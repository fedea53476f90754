#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <climits>
#include <cstdint>

#ifndef WARP_COUNT
#define WARP_COUNT 4
#endif
#ifndef MOST_LANES
#define MOST_LANES 64
#endif
#define THREADS (WARPS * 32)
#define WIDEST 128

enum class Step { Up = 1, Down = -1 };

constexpr int WARPS = WARP_COUNT;
constexpr float EPSILON = 1e-5f;
constexpr double ENDLESS = -__builtin_huge_val();
constexpr size_t LARGEST = SIZE_MAX;
constexpr Step FIRST_STEP = Step::Down;
#pragma cudakit export WARPS THREADS, EPSILON ENDLESS LARGEST FIRST_STEP

namespace tuning {
#if __CUDA_ARCH__ >= 900
constexpr unsigned short LANES = MOST_LANES;
#else
constexpr unsigned short LANES = 32;
#endif
}  // namespace tuning
#pragma cudakit export tuning::LANES

/// Adds `a * x` to `y`.
///
/// ```
/// panic!("neither a doctest nor a [link]");
/// ```
#pragma cudakit contract threads(n) len(x, n) len(y, n)
extern "C" __global__ void axpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

/** Stores the launch's shape, and adds `bias` if there is one. */
#pragma cudakit contract grid(ceil_div(size.x, 8), size.y) block(tuning::LANES, 2) shared(size.x * sizeof(double))
#pragma cudakit contract len(out, 4) align(out, 16) len(bias, 1) nullable(bias) \
    require(size.x % 4 == 0 && step != Step::Down)
extern "C" __global__ void shape(int* out, const int* bias, uint3 size, Step step) {
    unsigned shared;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared));
    if (threadIdx.x + threadIdx.y + blockIdx.x + blockIdx.y > 0) return;
    *reinterpret_cast<int4*>(out) = make_int4(gridDim.x, blockDim.x, shared, int(step) + (bias ? *bias : 0));
}

#pragma cudakit contract threads(width, height) len(image, width * height)
extern "C" __global__ void paint(uint8_t* image, uint16_t width, int64_t height) {
    int64_t x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) image[y * width + x] = uint8_t(x + y);
}

template <class T>
struct Span {
    const T* data;
    int len;
};

struct Blend {
    float weights[2];
    Span<float> inputs[2];
    float* out;
    char first;
};

#pragma cudakit contract threads(blend.inputs[0].len) len(blend.out, blend.first + blend.inputs[0].len) \
    len(blend.inputs[0].data, blend.inputs[0].len) len(blend.inputs[1].data, blend.inputs[1].len) \
    require(blend.inputs[1].len > 0 && blend.first >= 0)
extern "C" __global__ void mix(Blend blend) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    const Span<float>&a = blend.inputs[0], &b = blend.inputs[1];
    if (i < a.len) blend.out[size_t(blend.first) + i] = blend.weights[0] * a.data[i] + blend.weights[1] * b.data[i % b.len];
}

/// The sum of each row.
#pragma cudakit instances T(float, __half, __nv_bfloat16) COLUMNS(64, WIDEST)
#pragma cudakit instances T(double) COLUMNS(3)
#pragma cudakit contract grid(rows) block(WARPS * 32) len(x, rows * COLUMNS) len(sums, rows)
template <class T, int COLUMNS>
__global__ void __launch_bounds__(THREADS) row_sums(const T* x, T* sums, float scale, int rows) {
    float sum = 0;
    for (int column = 0; column < COLUMNS; ++column) sum += float(x[size_t(blockIdx.x) * COLUMNS + column]);
    if (threadIdx.x == 0) sums[blockIdx.x] = T(scale * sum);
}

struct Twice {
    template <class T>
    __device__ static T of(T value) { return value + value; }
};

namespace {

#pragma cudakit instances Op(Twice) T(int, float) NEGATE(false, true)
#pragma cudakit contract threads(span.len) len(span.data, span.len) len(out, span.len)
template <class Op, class T, bool NEGATE>
__global__ void apply(Span<T> span, T offset, T* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < span.len) out[i] = offset + (NEGATE ? -Op::of(span.data[i]) : Op::of(span.data[i]));
}

}  // namespace

// No contract and no type. Its generic launcher must not hide `Module::kernel`.
#pragma cudakit instances N(-1, 2)
template <int N>
__global__ void kernel(int* out) { *out = N; }

// Overloads that one line defines, each with a contract of its own.
#define FILL(T, CONTRACT) _Pragma(#CONTRACT) __global__ void fill(T* out) { for (int i = 0; i < int(sizeof(T)); ++i) out[i] = 1; }
FILL(short, cudakit contract threads(1) block(1) len(out, 2)) FILL(int, cudakit contract threads(1) block(1) len(out, 4))
