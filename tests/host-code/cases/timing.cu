#include <time.h>

static __global__ void empty(float*, int) {}

// The nanoseconds that each of `count` launches takes to enqueue, or a negative error code.
extern "C" double time_launches(int count) {
    static cudaStream_t stream;
    if (!stream) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < count; i++) empty<<<1, 32, 0, stream>>>(nullptr, i);
    clock_gettime(CLOCK_MONOTONIC, &end);
    cudaStreamSynchronize(stream);
    if (cudaError_t error = cudaGetLastError()) return -static_cast<double>(error);
    return (1e9 * (end.tv_sec - start.tv_sec) + (end.tv_nsec - start.tv_nsec)) / count;
}
