// Parameters whose lowered form, or whose size, is not the same on Windows as on Linux.

#include <cuda_fp16.h>

#include <cstdint>

struct __align__(16) Quad {
    float weight;
    int count;
};

struct Base {
    char tag;
};

struct Derived : Base {
    alignas(8) short small;
    const Quad* __restrict__ quads;
};

enum class Mode : unsigned char { Add, Subtract };

__constant__ Quad origin;

extern "C" __global__ void mix(Quad quad, Derived derived, Mode mode, cudaTextureObject_t texture, size_t size,
                               int64_t exact, long narrow_on_windows, __half* out) {
    *out = quad.weight + origin.weight + derived.quads->count + int(mode) + tex1Dfetch<float>(texture, size) + exact +
           narrow_on_windows;
}
