// Variables that both host code and typed launchers use.

__constant__ int step;
__device__ int total;
__managed__ int calls;

extern "C" __global__ void advance() { total += step, calls += 1; }

extern "C" int launch_advance() {
    advance<<<1, 1>>>();
    return cudaGetLastError();
}

extern "C" int set_step(int value) { return cudaMemcpyToSymbol(step, &value, sizeof value); }

extern "C" int get_total(int* value) { return cudaMemcpyFromSymbol(value, total, sizeof *value); }

extern "C" int add_to_calls(int value) { return cudaDeviceSynchronize(), calls += value; }
