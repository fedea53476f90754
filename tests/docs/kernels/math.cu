// The manual's snippets are compiled against these signatures, and never run.

__constant__ float taps[4];

#pragma cudakit contract threads(n) len(x, n) len(y, n)
extern "C" __global__ void axpy(float a, const float* x, float* y, int n) {}
extern "C" __global__ void add(const float* a, const float* b, float* out, int n) {}

struct Span { const float* data; int n; };

#pragma cudakit contract threads(from.n) len(from.data, from.n) len(to, from.n)
extern "C" __global__ void copy(Span from, float* to) {}

constexpr int WARPS = 4;
#pragma cudakit export WARPS

#pragma cudakit instances T(float, double) COLUMNS(64, 128)
#pragma cudakit contract grid(rows) block(WARPS * 32) len(x, rows * COLUMNS) len(sums, rows)
template <class T, int COLUMNS>
__global__ void row_sums(const T* x, T* sums, int rows) {}
