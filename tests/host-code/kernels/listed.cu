// Host code that takes the tier from the list of architectures, as ggml does.

extern "C" __global__ void tiled() {}

extern "C" int launch_tiled() {
    const int architectures[] = {__CUDA_ARCH_LIST__};
    tiled<<<sizeof architectures / sizeof(int), 1>>>();
    return cudaGetLastError();
}
