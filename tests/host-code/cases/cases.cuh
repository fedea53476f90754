// Calls of the Runtime API that write down what they return. Built against cudart and against
// cudakit's layer, they must write the same.
#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

// The headers give this form only to plain C++, since device code has a function of its name.
extern "C" cudaError_t launch_graph_per_thread(cudaGraphExec_t, cudaStream_t) asm(
    "cudaGraphLaunch_ptsz");

namespace {

FILE* out;

void write_call(const char* text, int result) {
    fprintf(out, "%s -> %d, last %d\n", text, result, static_cast<int>(cudaGetLastError()));
}

// Writes a call's result, and the last error after it.
#define CALL(...) write_call(#__VA_ARGS__, (__VA_ARGS__))
// The same for a launch, which has no result.
#define LAUNCH(...) write_call(#__VA_ARGS__, ((__VA_ARGS__), 0))
// Writes a number, and leaves the last error alone.
#define SHOW(...) fprintf(out, "%s = %lld\n", #__VA_ARGS__, static_cast<long long>(__VA_ARGS__))
// One of the driver's functions, by its name without a version.
#define DRIVER(name) driver<decltype(name)>(#name)

template <class Function> Function* driver(const char* name) {
    void* function = nullptr;
    cudaGetDriverEntryPointByVersion(name, &function, CUDART_VERSION, cudaEnableLegacyStream);
    return reinterpret_cast<Function*>(function);
}

// Writes a struct as its 32-bit words.
template <class T> void show_words(const char* name, const T& value) {
    for (size_t at = 0; at < sizeof value; at += 4) {
        int word;
        memcpy(&word, reinterpret_cast<const char*>(&value) + at, 4);
        if (word) fprintf(out, "%s at %zu = %d\n", name, at, word);
    }
}

template <class Work> void on_another_thread(Work work) {
    pthread_t thread;
    auto run = [](void* it) -> void* { return (*static_cast<Work*>(it))(), nullptr; };
    pthread_create(&thread, nullptr, run, &work);
    pthread_join(thread, nullptr);
}

int* zeros(size_t count) {
    int* pointer = nullptr;
    cudaMalloc(&pointer, count * sizeof(int));
    cudaMemset(pointer, 0, count * sizeof(int));
    cudaDeviceSynchronize();
    return pointer;
}

int read(const void* device) {
    int value = -1;
    cudaDeviceSynchronize();
    cudaMemcpy(&value, device, sizeof value, cudaMemcpyDefault);
    return value;
}

__constant__ int table[4] = {1, 2, 3, 4};
__device__ int counter = 7;
__managed__ int shared_count = 11;

__global__ void add(int* sum, int value) { atomicAdd(sum, value); }
__global__ void nothing() {}
__global__ void use_variables() { counter += table[1], shared_count += 1; }
__global__ void wait_for(volatile int* flag) {
    for (long long start = clock64(); !*flag && clock64() - start < 4000000000ll;) {}
}

#include "devices.cuh"
#include "launches.cuh"
#include "memory.cuh"
#include "streams.cuh"
#include "states.cuh"

// These leave the process fit for the next one.
const struct {
    const char* name;
    void (*run)();
} calls[] = {
    {"errors", errors},   {"devices", devices},   {"launches", launches}, {"kernels", kernels},
    {"memory", memory},   {"copies", copies},     {"symbols", symbols},   {"streams", streams},
    {"graphs", graphs},   {"textures", textures},
},
// Each of these needs a process of its own.
  states[] = {
    {"no_device", no_device}, {"fresh", fresh},     {"contexts", contexts},
    {"green", green},         {"released", released}, {"fault", fault},
};

// Runs the cases called `name`, or for "calls" all of that table. Returns how many groups ran.
int run_cases(const char* name, const char* path) {
    if (!(out = fopen(path, "w"))) return 0;
    setvbuf(out, nullptr, _IOLBF, 0);
    int count = 0;
    for (auto& it : calls) {
        if (!strcmp(name, it.name) || !strcmp(name, "calls")) it.run(), count++;
    }
    for (auto& it : states) {
        if (!strcmp(name, it.name)) it.run(), count++;
    }
    fclose(out);
    return count;
}

}  // namespace
