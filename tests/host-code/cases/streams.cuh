// Streams, events and graphs.

void count_call(void* count) { ++*static_cast<int*>(count); }

void streams() {
    cudaStream_t stream, other;
    cudaEvent_t start, end, untimed;
    int value = 0, *flag = nullptr;
    unsigned flags = 9;
    float time = -1;
    CALL(cudaStreamCreate(nullptr));
    CALL(cudaStreamCreate(&stream));
    CALL(cudaStreamGetFlags(stream, &flags)), SHOW(flags);
    CALL(cudaStreamDestroy(stream));
    CALL(cudaStreamDestroy(nullptr));
    CALL(cudaStreamCreateWithFlags(&stream, 64));
    CALL(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CALL(cudaStreamGetFlags(stream, &flags)), SHOW(flags);
    CALL(cudaStreamGetFlags(stream, nullptr));
    CALL(cudaStreamCreateWithPriority(&other, 64, 0));
    CALL(cudaStreamCreateWithPriority(&other, cudaStreamNonBlocking, -99));
    CALL(cudaStreamGetPriority(other, &value)), SHOW(value);
    CALL(cudaStreamGetPriority(other, nullptr));

    CALL(cudaEventCreate(nullptr));
    CALL(cudaEventCreate(&start)), CALL(cudaEventCreateWithFlags(&end, cudaEventBlockingSync));
    CALL(cudaEventCreateWithFlags(&untimed, 64));
    CALL(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    CALL(cudaEventElapsedTime(&time, start, end));
    CALL(cudaEventRecord(nullptr));
    CALL(cudaEventRecordWithFlags(start, stream, 64));
    CALL(cudaEventQuery(nullptr));
    CALL(cudaEventSynchronize(nullptr));
    CALL(cudaStreamWaitEvent(stream, nullptr));
    CALL(cudaStreamWaitEvent(stream, start, 64));
    CALL(cudaLaunchHostFunc(stream, nullptr, nullptr));

    // `stream` is busy until the flag is set, and `other` waits for it.
    cudaMallocHost(&flag, sizeof *flag), *flag = value = 0;
    CALL(cudaEventRecord(start, stream));
    LAUNCH(wait_for<<<1, 1, 0, stream>>>(flag));
    CALL(cudaEventRecordWithFlags(end, stream, cudaEventRecordDefault));
    CALL(cudaStreamWaitEvent(other, end));
    CALL(cudaStreamQuery(stream));
    CALL(cudaEventQuery(end));
    CALL(cudaEventElapsedTime(&time, start, end));
    CALL(cudaLaunchHostFunc(other, count_call, &value)), SHOW(value);
    *static_cast<volatile int*>(flag) = 1;
    CALL(cudaEventSynchronize(end));
    CALL(cudaStreamSynchronize(other)), SHOW(value);
    CALL(cudaStreamQuery(stream));
    CALL(cudaEventQuery(end));
    CALL(cudaEventElapsedTime(&time, start, end)), SHOW(time > 0);
    CALL(cudaEventElapsedTime(nullptr, start, end));
    CALL(cudaEventRecord(untimed)), CALL(cudaStreamSynchronize(nullptr));
    CALL(cudaEventElapsedTime(&time, start, untimed));
    CALL(cudaEventDestroy(untimed));
    CALL(cudaEventDestroy(nullptr));

    // Which stream is the null one? Only the legacy stream waits for a blocking one.
    cudaStream_t blocking;
    int* device = zeros(1);
    cudaStreamCreate(&blocking), *flag = 0;
    wait_for<<<1, 1, 0, blocking>>>(flag);
    CALL(cudaStreamQuery(nullptr));
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    CALL(cudaMemset(device, 1, 4));
    CALL(cudaMemcpy(&value, device, 4, cudaMemcpyDeviceToHost)), SHOW(value);
    CALL(cudaStreamQuery(blocking));
#endif
    *static_cast<volatile int*>(flag) = 1;
    SHOW(read(device));
}

void graphs() {
    cudaStream_t stream;
    cudaGraph_t graph = nullptr, other = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamCaptureStatus status;
    cudaGraphExecUpdateResultInfo update = {};
    size_t count = 0;
    int* sum = zeros(1);
    cudaStreamCreate(&stream);

    CALL(cudaStreamEndCapture(stream, &graph));
    CALL(cudaStreamBeginCapture(stream, static_cast<cudaStreamCaptureMode>(9)));
    CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CALL(cudaStreamIsCapturing(stream, &status)), SHOW(status);
    CALL(cudaStreamIsCapturing(stream, nullptr));
    LAUNCH(add<<<1, 1, 0, stream>>>(sum, 1));
    CALL(cudaStreamEndCapture(stream, &graph));
    CALL(cudaGraphGetNodes(graph, nullptr, &count)), SHOW(count);
    CALL(cudaGraphGetNodes(nullptr, nullptr, &count));
    CALL(cudaGraphInstantiate(&executable, nullptr, 0));
    CALL(cudaGraphInstantiateWithFlags(&executable, graph, 1 << 20));
    CALL(cudaGraphInstantiate(&executable, graph, 0));
    CALL(cudaGraphLaunch(executable, nullptr)), SHOW(read(sum));
    CALL(launch_graph_per_thread(executable, nullptr)), SHOW(read(sum));
    CALL(cudaGraphLaunch(nullptr, stream));

    CALL(cudaGraphCreate(&other, 1));
    CALL(cudaGraphCreate(&other, 0));
    CALL(cudaGraphExecUpdate(executable, other, &update)), SHOW(update.result);
    const auto relaxed = cudaStreamCaptureModeRelaxed;
    CALL(cudaStreamBeginCaptureToGraph(stream, other, nullptr, nullptr, 1, relaxed));
    CALL(cudaStreamBeginCaptureToGraph(stream, other, nullptr, nullptr, 0, relaxed));
    LAUNCH(add<<<1, 1, 0, stream>>>(sum, 10));
    CALL(cudaStreamEndCapture(stream, &other));
    CALL(cudaGraphExecUpdate(executable, other, &update)), SHOW(update.result);
    CALL(cudaGraphLaunch(executable, stream)), SHOW(read(sum));
    CALL(cudaGraphExecDestroy(executable));
    CALL(cudaGraphExecDestroy(nullptr));
    CALL(cudaGraphDestroy(graph));
    CALL(cudaGraphDestroy(nullptr));

    // A call that a capture forbids ruins it.
    CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CALL(cudaStreamSynchronize(stream));
    LAUNCH(add<<<1, 1, 0, stream>>>(sum, 1));
    CALL(cudaStreamIsCapturing(stream, &status)), SHOW(status);
    CALL(cudaStreamEndCapture(stream, &graph)), SHOW(graph == nullptr);

    // Only the per-thread default stream can be captured, and each of these then becomes a node.
    cudaError_t begun = cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal);
    CALL(begun);
    if (begun != cudaSuccess) return;
    void *pointer, *arguments[] = {&sum, &count};
    cudaLaunchConfig_t config = configuration(1, 1);
    LAUNCH(nothing<<<1, 1>>>());
    CALL(cudaLaunchKernel(reinterpret_cast<const void*>(add), 1, 1, arguments, 0, nullptr));
    CALL(cudaLaunchCooperativeKernel(reinterpret_cast<const void*>(add), 1, 1, arguments));
    CALL(cudaLaunchKernelEx(&config, nothing));
    CALL(cudaLaunchHostFunc(nullptr, count_call, &count));
    CALL(cudaMallocAsync(&pointer, 4, nullptr));
    CALL(cudaMemsetAsync(pointer, 0, 4));
    CALL(cudaMemcpyAsync(sum, pointer, 4, cudaMemcpyDefault));
    CALL(cudaMemcpy2DAsync(sum, 4, pointer, 4, 4, 1, cudaMemcpyDefault));
    CALL(cudaMemcpyToSymbolAsync(counter, sum, 4, 0, cudaMemcpyDefault));
    CALL(cudaMemcpyFromSymbolAsync(sum, counter, 4, 0, cudaMemcpyDefault));
    CALL(cudaFreeAsync(pointer, nullptr));
    CALL(cudaStreamIsCapturing(nullptr, &status)), SHOW(status);
    CALL(cudaStreamEndCapture(nullptr, &graph));
    CALL(cudaGraphGetNodes(graph, nullptr, &count)), SHOW(count);
}
