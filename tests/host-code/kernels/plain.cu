// An area with no variables.

extern "C" __global__ void bump(int* sum, int by) { atomicAdd(sum, by); }

extern "C" int launch_bump(int* sum, int by, cudaStream_t stream) {
    bump<<<2, 32, 0, stream>>>(sum, by);
    return cudaGetLastError();
}

extern "C" int set_device(int device) { return cudaSetDevice(device), cudaGetLastError(); }

// The thread's device, or a negative error code.
extern "C" int get_device() {
    int device;
    return cudaGetDevice(&device) ? -cudaGetLastError() : device;
}

// What a `char` means to the host code.
extern "C" int widen(char value) { return value; }
