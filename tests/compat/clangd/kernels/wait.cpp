// Plain C++ finds the toolkit's headers too.

#include <cuda_runtime.h>

extern "C" int wait_for(cudaStream_t stream) { return cudaStreamSynchronize(stream); }
