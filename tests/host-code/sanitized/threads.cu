// Eight threads that launch, make streams and events, and fail, all at once, in four contexts.
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <atomic>
#include <thread>
#include <vector>

// Of managed.cu.
cudaError_t launch_advance();
cudaError_t find_calls();

__device__ int total;

extern "C" __global__ void bump(int* sum, int by) { atomicAdd(sum, by + total); }

namespace {

constexpr int thread_count = 8;
// The code with which the test makes calls of the driver fail.
constexpr cudaError_t injected = cudaErrorUnknown;

std::atomic<int> injected_failures;

// Repeats `call` while it meets an injected failure. It must then return `expected`, and each of its
// results must be this thread's last error.
template <class Call> void expect(cudaError_t expected, const char* text, Call call) {
    cudaError_t result, last;
    while (result = call(), last = cudaGetLastError(), result == injected && last == injected) {
        // A stronger order would synchronise the threads, and so hide races.
        injected_failures.fetch_add(1, std::memory_order_relaxed);
    }
    if (result == expected && last == expected) return;
    fprintf(stderr, "%s: %s, and the last error is %s\n", text, cudaGetErrorString(result),
            cudaGetErrorName(last));
    abort();
}

#define EXPECT(expected, ...) expect(expected, #__VA_ARGS__, [&] { return __VA_ARGS__; })
#define SUCCEED(...) EXPECT(cudaSuccess, __VA_ARGS__)

template <class Function> Function* driver(const char* name) {
    return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

// Runs `work(device, is_first_context)` on each thread. Two of the threads take the primary context of
// device 0 by default, two choose it, two choose that of device 1, and two create a context each.
template <class Work> void on_all_threads(Work work) {
    pthread_barrier_t start;
    pthread_barrier_init(&start, nullptr, thread_count);
    auto run = [&](int kind) {
        CUcontext own = nullptr;
        if (kind == 3) driver<CUresult(CUcontext*, unsigned, int)>("cuCtxCreate_v2")(&own, 0, 0);
        pthread_barrier_wait(&start);
        if (kind == 1 || kind == 2) SUCCEED(cudaSetDevice(kind - 1));
        work(kind == 2, kind < 2);
        if (own) driver<CUresult(CUcontext)>("cuCtxDestroy_v2")(own);
    };
    std::vector<std::thread> threads;
    for (int at = 0; at < thread_count; at++) threads.emplace_back(run, at % 4);
    for (std::thread& thread : threads) thread.join();
    pthread_barrier_destroy(&start);
}

// Makes three launches, of which one is among the arguments of another.
void launch(int* sum, cudaStream_t stream) {
    int inner_launches = 0;
    auto inner = [&] {
        if (!inner_launches++) SUCCEED(bump<<<1, 32, 0, stream>>>(sum, 1), cudaPeekAtLastError());
        return 2;
    };
    SUCCEED(bump<<<2, 32, 0, stream>>>(sum, inner()), cudaPeekAtLastError());

    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeCooperative;
    cudaLaunchConfig_t configuration{1, 32, 0, stream, &attribute, 1};
    SUCCEED(cudaLaunchKernelEx(&configuration, bump, sum, 3));
}

void succeed(int device) {
    cudaStream_t stream;
    cudaEvent_t event;
    int *sum, value = 0;
    SUCCEED(cudaStreamCreate(&stream));
    SUCCEED(cudaEventCreate(&event));
    SUCCEED(cudaMalloc(&sum, sizeof value));
    SUCCEED(cudaMemsetAsync(sum, 0, sizeof value, stream));
    SUCCEED(cudaMemcpyToSymbolAsync(total, &value, sizeof value, 0, cudaMemcpyHostToDevice, stream));
    launch(sum, stream);
    SUCCEED(cudaEventRecord(event, stream));
    SUCCEED(cudaEventSynchronize(event));
    SUCCEED(cudaMemcpy(&value, sum, sizeof value, cudaMemcpyDeviceToHost));
    SUCCEED(cudaFree(sum));
    SUCCEED(cudaEventDestroy(event));
    SUCCEED(cudaStreamDestroy(stream));

    cudaDeviceProp properties;
    SUCCEED(cudaGetDeviceProperties(&properties, device));
}

void fail() {
    int value = 0;
    void* address;
    EXPECT(cudaErrorInvalidDevice, cudaSetDevice(7));
    EXPECT(cudaErrorInvalidResourceHandle, cudaLaunchKernel(&value, 1, 1, nullptr, 0, nullptr));
    EXPECT(cudaErrorInvalidSymbol, cudaGetSymbolAddress(&address, value));
    EXPECT(cudaErrorInvalidValue, cudaMemcpyFromSymbol(&value, total, sizeof value, 1));

    // The stand-in driver lacks the functions behind these two, which first translate their structs.
    constexpr cudaError_t missing = cudaErrorCallRequiresNewerDriver;
    EXPECT(missing, cudaMemcpy2DAsync(&address, 4, &value, 4, 4, 1, cudaMemcpyDefault));
    cudaTextureObject_t object;
    cudaResourceDesc resource{};
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear.desc = cudaCreateChannelDesc<float4>();
    cudaTextureDesc texture{};
    cudaResourceViewDesc view{};
    EXPECT(missing, cudaCreateTextureObject(&object, &resource, &texture, &view));
}

}  // namespace

// Returns how many injected failures the threads met. It aborts on any other surprise.
extern "C" int run_threads(int rounds) {
    on_all_threads([&](int device, bool) {
        for (int round = 0; round < rounds; round++) succeed(device), fail();
    });

    // nvcc's own code guards the first use of a managed variable with a plain flag, so one thread makes it.
    SUCCEED(find_calls());
    on_all_threads([&](int, bool is_first_context) {
        // The stand-in driver gives the variable another address in each context.
        cudaError_t expected = is_first_context ? cudaSuccess : cudaErrorNotSupported;
        for (int round = 0; round < rounds; round++) {
            EXPECT(expected, launch_advance());
            EXPECT(expected, find_calls());
        }
    });
    return injected_failures;
}
