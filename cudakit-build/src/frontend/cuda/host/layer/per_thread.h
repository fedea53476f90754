// The names that the headers give functions under `--default-stream per-thread`, where the null
// stream is the thread's own.

namespace {

inline cudaStream_t own(cudaStream_t stream) { return stream ? stream : cudaStreamPerThread; }

inline unsigned long long own(unsigned long long flags) {
    if (flags == cudaEnableDefault) flags = cudaEnablePerThreadDefaultStream;
    return flags;
}

}  // namespace

API cudaMemcpy_ptds(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
    return copy(Default::per_thread, to, from, bytes, kind);
}

API cudaMemcpyToSymbol_ptds(const void* symbol, const void* from, size_t bytes, size_t offset,
                            cudaMemcpyKind kind) {
    return copy_to_symbol(Default::per_thread, symbol, from, bytes, offset, kind);
}

API cudaMemcpyFromSymbol_ptds(void* to, const void* symbol, size_t bytes, size_t offset,
                              cudaMemcpyKind kind) {
    return copy_from_symbol(Default::per_thread, to, symbol, bytes, offset, kind);
}

API cudaMemset_ptds(void* to, int value, size_t bytes) {
    return fill(Default::per_thread, to, value, bytes);
}

API cudaGetDriverEntryPointByVersion_ptsz(const char* name, void** function, unsigned version,
                                          unsigned long long flags,
                                          cudaDriverEntryPointQueryResult* status) {
    return cudaGetDriverEntryPointByVersion(name, function, version, own(flags), status);
}

API cudaGetDriverEntryPoint_ptsz(const char* name, void** function, unsigned long long flags,
                                 cudaDriverEntryPointQueryResult* status) {
    return cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, own(flags), status);
}

API cudaLaunchKernelExC_ptsz(const cudaLaunchConfig_t* configuration, const void* kernel,
                             void** arguments) {
    if (!configuration) return cudaLaunchKernelExC(configuration, kernel, arguments);
    cudaLaunchConfig_t changed = *configuration;
    changed.stream = own(changed.stream);
    return cudaLaunchKernelExC(&changed, kernel, arguments);
}

API cudaLaunchKernel_ptsz(const void* kernel, dim3 grid, dim3 block, void** arguments,
                          size_t shared, cudaStream_t stream) {
    return cudaLaunchKernel(kernel, grid, block, arguments, shared, own(stream));
}

API __cudaLaunchKernel_ptsz(cudaKernel_t handle, dim3 grid, dim3 block, void** arguments,
                            size_t shared, cudaStream_t stream) {
    return __cudaLaunchKernel(handle, grid, block, arguments, shared, own(stream));
}

API cudaLaunchCooperativeKernel_ptsz(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                     size_t shared, cudaStream_t stream) {
    return cudaLaunchCooperativeKernel(kernel, grid, block, arguments, shared, own(stream));
}

API cudaMallocAsync_ptsz(void** pointer, size_t bytes, cudaStream_t stream) {
    return cudaMallocAsync(pointer, bytes, own(stream));
}

API cudaFreeAsync_ptsz(void* pointer, cudaStream_t stream) {
    return cudaFreeAsync(pointer, own(stream));
}

API cudaMemcpyAsync_ptsz(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                         cudaStream_t stream) {
    return cudaMemcpyAsync(to, from, bytes, kind, own(stream));
}

API cudaMemcpy2DAsync_ptsz(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                           size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
    return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, own(stream));
}

API cudaMemcpyToSymbolAsync_ptsz(const void* symbol, const void* from, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind, cudaStream_t stream) {
    return cudaMemcpyToSymbolAsync(symbol, from, bytes, offset, kind, own(stream));
}

API cudaMemcpyFromSymbolAsync_ptsz(void* to, const void* symbol, size_t bytes, size_t offset,
                                   cudaMemcpyKind kind, cudaStream_t stream) {
    return cudaMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind, own(stream));
}

API cudaMemsetAsync_ptsz(void* to, int value, size_t bytes, cudaStream_t stream) {
    return cudaMemsetAsync(to, value, bytes, own(stream));
}

API cudaStreamSynchronize_ptsz(cudaStream_t stream) {
    return cudaStreamSynchronize(own(stream));
}

API cudaStreamQuery_ptsz(cudaStream_t stream) {
    return cudaStreamQuery(own(stream));
}

API cudaStreamGetPriority_ptsz(cudaStream_t stream, int* priority) {
    return cudaStreamGetPriority(own(stream), priority);
}

API cudaStreamGetFlags_ptsz(cudaStream_t stream, unsigned* flags) {
    return cudaStreamGetFlags(own(stream), flags);
}

API cudaStreamWaitEvent_ptsz(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    return cudaStreamWaitEvent(own(stream), event, flags);
}

API cudaLaunchHostFunc_ptsz(cudaStream_t stream, cudaHostFn_t function, void* data) {
    return cudaLaunchHostFunc(own(stream), function, data);
}

API cudaEventRecord_ptsz(cudaEvent_t event, cudaStream_t stream) {
    return cudaEventRecord(event, own(stream));
}

API cudaEventRecordWithFlags_ptsz(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
    return cudaEventRecordWithFlags(event, own(stream), flags);
}

API cudaStreamBeginCapture_ptsz(cudaStream_t stream, cudaStreamCaptureMode mode) {
    return cudaStreamBeginCapture(own(stream), mode);
}

API cudaStreamBeginCaptureToGraph_ptsz(cudaStream_t stream, cudaGraph_t graph,
                                       const cudaGraphNode_t* dependencies,
                                       const cudaGraphEdgeData* edges, size_t count,
                                       cudaStreamCaptureMode mode) {
    return cudaStreamBeginCaptureToGraph(own(stream), graph, dependencies, edges, count, mode);
}

API cudaStreamEndCapture_ptsz(cudaStream_t stream, cudaGraph_t* graph) {
    return cudaStreamEndCapture(own(stream), graph);
}

API cudaStreamIsCapturing_ptsz(cudaStream_t stream, cudaStreamCaptureStatus* status) {
    return cudaStreamIsCapturing(own(stream), status);
}

API cudaGraphLaunch_ptsz(cudaGraphExec_t executable, cudaStream_t stream) {
    return cudaGraphLaunch(executable, own(stream));
}
