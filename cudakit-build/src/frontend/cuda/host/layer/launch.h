// Launching kernels, and asking about them.

namespace {

// What stands between `<<<` and `>>>`, while the launch's arguments are evaluated.
struct CallConfiguration {
    uint3 grid, block;
    size_t shared;
    cudaStream_t stream;
    // If this launch is made while the arguments of another are evaluated, that launch's configuration.
    CallConfiguration* outer;
};

__thread CallConfiguration pending;
__thread bool is_pending;

// The driver takes a size of shared memory in 32 bits. A larger one becomes UINT_MAX, which it refuses.
inline unsigned narrow(size_t bytes) {
    return bytes > UINT_MAX ? UINT_MAX : static_cast<unsigned>(bytes);
}

// CUDA 12 has a code of its own for a grid or block that the device cannot have.
inline cudaError_t launched(cudaError_t error, [[maybe_unused]] dim3 grid,
                            [[maybe_unused]] dim3 block) {
#if CUDART_VERSION < 13000
    if (error == cudaErrorInvalidValue) {
        // These limits are those of every device.
        auto fits = [](dim3 it, unsigned x, unsigned y, unsigned z) {
            return it.x - 1 < x && it.y - 1 < y && it.z - 1 < z;
        };
        bool is_valid = fits(grid, INT_MAX, 65535, 65535) && fits(block, 1024, 1024, 64) &&
                        block.x * block.y * block.z <= 1024;
        if (!is_valid) error = cudaErrorInvalidConfiguration;
    }
#endif
    return report(error);
}

// The attributes have the same numbers and layout in both APIs.
CUlaunchConfig for_driver(const cudaLaunchConfig_t& it) {
    static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute));
    static_assert(offsetof(cudaLaunchAttribute, val) == offsetof(CUlaunchAttribute, value));
    return {it.gridDim.x,  it.gridDim.y,  it.gridDim.z,
            it.blockDim.x, it.blockDim.y, it.blockDim.z,
            narrow(it.dynamicSmemBytes),  it.stream,
            reinterpret_cast<CUlaunchAttribute*>(it.attrs), it.numAttrs};
}

}  // namespace

// A result other than zero skips the launch.
extern "C" unsigned CUDARTAPI __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared,
                                                          cudaStream_t stream) {
    CallConfiguration* outer = nullptr;
    if (is_pending) REQUIRE(outer = keep(pending), cudaErrorMemoryAllocation);
    pending = {grid, block, shared, stream, outer};
    is_pending = true;
    return 0;
}

API __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, void* stream) {
    REQUIRE(is_pending, cudaErrorMissingConfiguration);
    *grid = pending.grid;
    *block = pending.block;
    *shared = pending.shared;
    *static_cast<cudaStream_t*>(stream) = pending.stream;
    CallConfiguration* outer = pending.outer;
    is_pending = outer;
    if (outer) {
        pending = *outer;
        free(outer);
    }
    return cudaSuccess;
}

API cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                     cudaStream_t stream) {
    CUfunction function;
    TRY(kernel_of(kernel, &function));
    cudaError_t error = DRIVER(cuLaunchKernel)(function, grid.x, grid.y, grid.z, block.x, block.y,
                                               block.z, narrow(shared), stream, arguments, nullptr);
    return launched(error, grid, block);
}

// A stub asks once, and keeps the answer for all threads and contexts. So the handle is only the
// stub's address, which is right even before the constructor of the stub's file has run.
API __cudaGetKernel(cudaKernel_t* handle, const void* kernel) {
    *handle = static_cast<cudaKernel_t>(const_cast<void*>(kernel));
    return cudaSuccess;
}

API __cudaLaunchKernel(cudaKernel_t handle, dim3 grid, dim3 block, void** arguments, size_t shared,
                       cudaStream_t stream) {
    return cudaLaunchKernel(handle, grid, block, arguments, shared, stream);
}

API cudaLaunchKernelExC(const cudaLaunchConfig_t* configuration, const void* kernel,
                        void** arguments) {
    CUfunction function;
    TRY(kernel_of(kernel, &function));
    REQUIRE(configuration, cudaErrorInvalidValue);
    CUlaunchConfig config = for_driver(*configuration);
    cudaError_t error = DRIVER(cuLaunchKernelEx)(&config, function, arguments, nullptr);
    return launched(error, configuration->gridDim, configuration->blockDim);
}

API cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                size_t shared, cudaStream_t stream) {
    CUfunction function;
    TRY(kernel_of(kernel, &function));
    cudaError_t error = DRIVER(cuLaunchCooperativeKernel)(
        function, grid.x, grid.y, grid.z, block.x, block.y, block.z, narrow(shared), stream,
        arguments);
    return launched(error, grid, block);
}

API cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
    CUfunction function;
    TRY(kernel_of(kernel, &function));
    auto numbered = static_cast<CUfunction_attribute>(attribute);
    return report(DRIVER(cuFuncSetAttribute)(function, numbered, value));
}

API cudaFuncSetCacheConfig(const void* kernel, cudaFuncCache preference) {
    CUfunction function;
    TRY(kernel_of(kernel, &function));
    return report(DRIVER(cuFuncSetCacheConfig)(function, static_cast<CUfunc_cache>(preference)));
}

API cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
    CUfunction function;
    TRY(kernel_of(kernel, &function));
    REQUIRE(attributes, cudaErrorInvalidValue);
    cudaError_t error = cudaSuccess;
    auto get = [&](CUfunction_attribute attribute) {
        int value = 0;
        if (!error) error = DRIVER(cuFuncGetAttribute)(&value, attribute, function);
        return value;
    };
    cudaFuncAttributes it{};
    it.sharedSizeBytes = get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    it.constSizeBytes = get(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES);
    it.localSizeBytes = get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
    it.maxThreadsPerBlock = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    it.numRegs = get(CU_FUNC_ATTRIBUTE_NUM_REGS);
    it.ptxVersion = get(CU_FUNC_ATTRIBUTE_PTX_VERSION);
    it.binaryVersion = get(CU_FUNC_ATTRIBUTE_BINARY_VERSION);
    it.cacheModeCA = get(CU_FUNC_ATTRIBUTE_CACHE_MODE_CA);
    it.maxDynamicSharedSizeBytes = get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    it.preferredShmemCarveout = get(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
    it.clusterDimMustBeSet = get(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET);
    it.requiredClusterWidth = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH);
    it.requiredClusterHeight = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT);
    it.requiredClusterDepth = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH);
    it.clusterSchedulingPolicyPreference =
        get(CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE);
    it.nonPortableClusterSizeAllowed = get(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
    TRY(error);
    *attributes = it;
    return cudaSuccess;
}

API cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel,
                                                           int threads, size_t shared,
                                                           unsigned flags) {
    CUfunction function;
    TRY(kernel_of(kernel, &function));
    return report(DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)(
        blocks, function, threads, shared, flags));
}

API cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int threads,
                                                  size_t shared) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, shared,
                                                                  cudaOccupancyDefault);
}

API cudaOccupancyMaxActiveClusters(int* clusters, const void* kernel,
                                   const cudaLaunchConfig_t* configuration) {
    CUfunction function;
    TRY(kernel_of(kernel, &function));
    REQUIRE(configuration, cudaErrorInvalidValue);
    CUlaunchConfig config = for_driver(*configuration);
    return report(DRIVER(cuOccupancyMaxActiveClusters)(clusters, function, &config));
}

API cudaOccupancyMaxPotentialClusterSize(int* size, const void* kernel,
                                         const cudaLaunchConfig_t* configuration) {
    CUfunction function;
    TRY(kernel_of(kernel, &function));
    REQUIRE(configuration, cudaErrorInvalidValue);
    CUlaunchConfig config = for_driver(*configuration);
    return report(DRIVER(cuOccupancyMaxPotentialClusterSize)(size, function, &config));
}
