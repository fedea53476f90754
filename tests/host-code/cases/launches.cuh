// Launches, and questions about kernels.

__global__ void __launch_bounds__(64) bounded() {}

__global__ void last_shared_word(int* result, int words) {
    extern __shared__ int dynamic[];
    dynamic[words - 1] = words;
    *result = dynamic[words - 1];
}

template <int Factor> __global__ void scaled(int* sum) { *sum *= Factor; }

// A launch in the arguments of another, `depth` deep.
int nested(int* sum, int depth) {
    if (depth) add<<<depth, 1>>>(sum, nested(sum, depth - 1));
    return depth + 1;
}

const void* const no_kernel = &out;

cudaLaunchConfig_t configuration(dim3 grid, dim3 block, size_t shared = 0) {
    cudaLaunchConfig_t it = {};
    it.gridDim = grid, it.blockDim = block, it.dynamicSmemBytes = shared;
    return it;
}

cudaLaunchAttribute cluster_of(unsigned blocks) {
    cudaLaunchAttribute it = {};
    it.id = cudaLaunchAttributeClusterDimension;
    it.val.clusterDim = {blocks, 1, 1};
    return it;
}

void launches() {
    int *sum = zeros(1), value = 3;
    void* arguments[] = {&sum, &value};
    auto kernel = reinterpret_cast<const void*>(add);
    LAUNCH(add<<<dim3(2, 3, 4), dim3(5, 6, 7)>>>(sum, 1)), SHOW(read(sum));
    LAUNCH(scaled<2><<<1, 1>>>(sum), scaled<3><<<1, 1>>>(sum)), SHOW(read(sum));
    LAUNCH(nested(sum, 40)), SHOW(read(sum));
    LAUNCH(nothing<<<1, 1>>>());
    LAUNCH(nothing<<<0, 1>>>());
    LAUNCH(nothing<<<1, 0>>>());
    LAUNCH(nothing<<<1, 1025>>>());
    LAUNCH(nothing<<<1, dim3(32, 32, 2)>>>());
    LAUNCH(nothing<<<1, dim3(1, 1, 65)>>>());
    LAUNCH(nothing<<<dim3(1, 65536), 1>>>());
    LAUNCH(nothing<<<1u << 31, 1>>>());
    LAUNCH(nothing<<<1, 1, 1 << 20>>>());
    LAUNCH(bounded<<<1, 128>>>());
    // A stub that is called like a function has no configuration.
    void (*volatile stub)() = nothing;
    LAUNCH(stub());

    CALL(cudaLaunchKernel(kernel, 2, 2, arguments, 0, nullptr)), SHOW(read(sum));
    CALL(cudaLaunchKernel(kernel, 1, 2048, arguments, 0, nullptr));
    CALL(cudaLaunchKernel(kernel, 1, 1, nullptr, 0, nullptr));
    CALL(cudaLaunchKernel(static_cast<const void*>(nullptr), 1, 1, arguments, 0, nullptr));
    CALL(cudaLaunchKernel(no_kernel, 1, 1, arguments, 0, nullptr));
    CALL(cudaLaunchCooperativeKernel(kernel, 2, 2, arguments, 0, nullptr)), SHOW(read(sum));
    CALL(cudaLaunchCooperativeKernel(kernel, 1 << 20, 1024, arguments, 0, nullptr));
    CALL(cudaLaunchCooperativeKernel(kernel, 0, 1, arguments, 0, nullptr));

    cudaLaunchConfig_t config = configuration(4, 2);
    CALL(cudaLaunchKernelEx(&config, add, sum, 5)), SHOW(read(sum));
    cudaLaunchAttribute cluster = cluster_of(2);
    config.attrs = &cluster, config.numAttrs = 1;
    CALL(cudaLaunchKernelExC(&config, kernel, arguments)), SHOW(read(sum));
    cluster = cluster_of(3);
    CALL(cudaLaunchKernelExC(&config, kernel, arguments));
    config = configuration(1, 2048);
    CALL(cudaLaunchKernelExC(&config, kernel, arguments));

    const int bytes = 60 << 10;
    config = configuration(1, 1, bytes);
    CALL(cudaLaunchKernelEx(&config, last_shared_word, sum, bytes / 4));
    CALL(cudaFuncSetAttribute(last_shared_word, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    CALL(cudaLaunchKernelEx(&config, last_shared_word, sum, bytes / 4)), SHOW(read(sum));
}

void kernels() {
    cudaFuncAttributes attributes;
    memset(&attributes, 0, sizeof attributes);
    CALL(cudaFuncSetAttribute(bounded, cudaFuncAttributePreferredSharedMemoryCarveout, 50));
    CALL(cudaFuncSetAttribute(bounded, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    CALL(cudaFuncSetAttribute(bounded, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    CALL(cudaFuncSetAttribute(bounded, static_cast<cudaFuncAttribute>(0), 1));
    CALL(cudaFuncSetAttribute(no_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 1));
    CALL(cudaFuncSetCacheConfig(bounded, cudaFuncCachePreferShared));
    CALL(cudaFuncSetCacheConfig(bounded, static_cast<cudaFuncCache>(9)));
    CALL(cudaFuncGetAttributes(&attributes, bounded)), show_words("attributes", attributes);
    CALL(cudaFuncGetAttributes(&attributes, use_variables)), show_words("attributes", attributes);
    CALL(cudaFuncGetAttributes(nullptr, bounded));
    CALL(cudaFuncGetAttributes(&attributes, no_kernel));
    CALL(cudaFuncGetAttributes(&attributes, static_cast<const void*>(nullptr)));

    int count = -1, grid = -1;
    cudaFunction_t function = nullptr;
    CALL(cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(bounded)));
    SHOW(DRIVER(cuFuncGetAttribute)(&count, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
    SHOW(count);
    CALL(cudaGetFuncBySymbol(&function, no_kernel));

    auto kernel = reinterpret_cast<const void*>(add);
    CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, 256, 40000)), SHOW(count);
    CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, 2048, 0)), SHOW(count);
    CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, 0, 0));
    CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(nullptr, kernel, 32, 0));
    CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, no_kernel, 32, 0));
    CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&count, add, 96, 0, 1)), SHOW(count);
    CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&count, add, 96, 0, 8));
    CALL(cudaOccupancyMaxPotentialBlockSize(&grid, &count, add)), SHOW(grid), SHOW(count);

    cudaLaunchConfig_t config = configuration(16, 128);
    CALL(cudaOccupancyMaxPotentialClusterSize(&count, add, &config)), SHOW(count);
    CALL(cudaOccupancyMaxPotentialClusterSize(nullptr, add, &config));
    CALL(cudaOccupancyMaxActiveClusters(&count, add, &config));
    cudaLaunchAttribute cluster = cluster_of(4);
    config.attrs = &cluster, config.numAttrs = 1;
    CALL(cudaOccupancyMaxActiveClusters(&count, add, &config)), SHOW(count);
}
