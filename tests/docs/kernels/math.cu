// The manual's snippets are compiled against these signatures, and never run.

__constant__ float taps[4];

extern "C" __global__ void axpy(float a, const float* x, float* y, int n) {}
extern "C" __global__ void add(const float* a, const float* b, float* out, int n) {}
