// The layers that neither cuDNN nor cuBLAS is asked for.

#include <climits>

/// Maps each pixel from 0..255 to -1..1.
#pragma cudakit contract threads(n) len(pixels, n) len(y, n)
extern "C" __global__ void normalize(const unsigned char* pixels, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = pixels[i] / 127.5f - 1;
}

/// The greatest of each 2 x 2 square. `x` has an even number of rows of `2 * width`.
#pragma cudakit contract threads(n) len(x, 4 * n) len(y, n) require(width > 0 && n % width == 0 && 4 * n <= INT_MAX)
extern "C" __global__ void max_pool(const float* x, float* y, int width, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    const float* top = x + i / width * 4 * width + i % width * 2;
    const float* bottom = top + 2 * width;
    y[i] = fmaxf(fmaxf(top[0], top[1]), fmaxf(bottom[0], bottom[1]));
}

/// Turns each row of `scores` into probabilities, in place. One thread takes one row.
#pragma cudakit contract threads(rows) len(scores, rows * columns) require(columns > 0 && rows * columns <= INT_MAX)
extern "C" __global__ void softmax(float* scores, int rows, int columns) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= rows) return;
    float* row = scores + i * columns;
    float greatest = row[0], sum = 0;
    for (int j = 1; j < columns; ++j) greatest = fmaxf(greatest, row[j]);
    for (int j = 0; j < columns; ++j) sum += row[j] = expf(row[j] - greatest);
    for (int j = 0; j < columns; ++j) row[j] /= sum;
}
