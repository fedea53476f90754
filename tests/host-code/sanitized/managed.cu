// An area of its own, since a `__managed__` variable ties its area to the contexts that share its address.

__managed__ int calls;

extern "C" __global__ void advance() { calls += 1; }

cudaError_t launch_advance() {
    advance<<<1, 1>>>();
    return cudaPeekAtLastError();
}

// To name the variable, host code reads the pointer that the layer sets on each load of the area.
cudaError_t find_calls() {
    void* address;
    return cudaGetSymbolAddress(&address, calls);
}
