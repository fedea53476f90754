// Launches from a static object's constructor and destructor, if a variable asks for that.
#include <stdio.h>
#include <stdlib.h>

static __global__ void answer(int* result) { *result = 42; }

static void ask(const char* when) {
    if (!getenv("LAUNCH_OUTSIDE_MAIN")) return;
    int *device = nullptr, result = 0;
    cudaMalloc(&device, sizeof result);
    answer<<<1, 1>>>(device);
    cudaMemcpy(&result, device, sizeof result, cudaMemcpyDeviceToHost);
    cudaFree(device);
    printf("%s main: %d, %s\n", when, result, cudaGetErrorName(cudaGetLastError()));
    fflush(stdout);
}

static struct Early {
    Early() { ask("before"); }
    ~Early() { ask("after"); }
} early;
