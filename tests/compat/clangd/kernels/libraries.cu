// Uses the toolkit's libraries that kernels commonly do, and launches a kernel from host code.

#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <lane.h>
#include <mma.h>

#include <cassert>
#include <cstdio>
#include <cub/block/block_reduce.cuh>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ != 900
#error the architecture is not the one that CUDAKIT_ARCHS names
#endif
static_assert(__cplusplus >= 202002L && __CUDACC_VER_MAJOR__ >= 12);

__global__ void libraries(__half* halves, __nv_bfloat16* brains, float* floats) {
    using Reduce = cub::BlockReduce<float, THREADS>;
    __shared__ Reduce::TempStorage storage;
    floats[0] = Reduce(storage).Sum(floats[lane()]);
    cooperative_groups::this_thread_block().sync();

    nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> tile;
    nvcuda::wmma::fill_fragment(tile, 0.0f);
    atomicAdd(halves, __hadd(halves[1], halves[2]));
    brains[0] = brains[1] * brains[2];
    assert(floats);
    printf("%u\n", lane());
}

extern "C" void launch(cudaStream_t stream) {
    libraries<<<1, THREADS, 0, stream>>>(nullptr, nullptr, nullptr);
}
