// The signature of the kernel whose launcher the manual ports.

template <int WARPS>
__global__ void row_sums(const float* x, float* sums, int columns) {}

template __global__ void row_sums<1>(const float*, float*, int);
template __global__ void row_sums<8>(const float*, float*, int);
