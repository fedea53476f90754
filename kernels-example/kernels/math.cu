#include <climits>

/// Adds `a * x` to `y`.
#pragma cudakit contract threads(n) len(x, n) len(y, n)
extern "C" __global__ void axpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

constexpr int TILE = 16;

// The sizes of a row-major product: (rows x inner) times (inner x columns).
struct Shape {
    int rows;
    int inner;
    int columns;
};

/// `c = a * b`, in blocks of threads that share their tiles of `a` and `b`.
#pragma cudakit contract threads(shape.columns, shape.rows) block(TILE, TILE)
#pragma cudakit contract len(a, shape.rows * shape.inner) len(b, shape.inner * shape.columns)
#pragma cudakit contract len(c, shape.rows * shape.columns)
#pragma cudakit contract require(max(max(len(a), len(b)), len(c)) <= INT_MAX - TILE)  // Indices are ints.
extern "C" __global__ void __launch_bounds__(TILE * TILE)
matmul(const float* a, const float* b, float* c, Shape shape) {
    __shared__ float a_tile[TILE][TILE];
    __shared__ float b_tile[TILE][TILE];
    int x = threadIdx.x, column = blockIdx.x * TILE + x;
    int y = threadIdx.y, row = blockIdx.y * TILE + y;

    float sum = 0;
    for (int start = 0; start < shape.inner; start += TILE) {
        bool in_a = row < shape.rows && start + x < shape.inner;
        bool in_b = column < shape.columns && start + y < shape.inner;
        a_tile[y][x] = in_a ? a[row * shape.inner + start + x] : 0;
        b_tile[y][x] = in_b ? b[(start + y) * shape.columns + column] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; ++k) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    if (row < shape.rows && column < shape.columns) c[row * shape.columns + column] = sum;
}
