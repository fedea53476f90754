// What calls do in each state of the process: with no device, in other contexts, after a fault.

void no_device() {
    int value = -1;
    void* pointer = nullptr;
    cudaDeviceProp properties;
    SHOW(cudaPeekAtLastError());
    SHOW(cudaGetLastError());
    SHOW(cudaGetLastError());
    CALL(cudaGetDeviceCount(&value)), SHOW(value);
    CALL(cudaDriverGetVersion(&value)), SHOW(value);
    CALL(cudaRuntimeGetVersion(&value)), SHOW(value);
    CALL(cudaGetDevice(&value));
    CALL(cudaSetDevice(0));
    CALL(cudaGetDeviceProperties(&properties, 0));
    CALL(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 0));
    CALL(cudaMalloc(&pointer, 4));
    CALL(cudaFree(nullptr));
    CALL(cudaMemcpyToSymbol(counter, &value, 4));
    CALL(cudaStreamSynchronize(nullptr));
    CALL(cudaGetDriverEntryPointByVersion("cuInit", &pointer, 12000, cudaEnableDefault));
    LAUNCH(nothing<<<1, 1>>>());
    cudaError_t error = cudaDeviceSynchronize();
    fprintf(out, "%s: %s\n", cudaGetErrorName(error), cudaGetErrorString(error));
}

CUcontext current() {
    CUcontext context = nullptr;
    DRIVER(cuCtxGetCurrent)(&context);
    return context;
}

int is_primary_active() {
    unsigned flags;
    int is_active = -1;
    DRIVER(cuDevicePrimaryCtxGetState)(0, &flags, &is_active);
    return is_active;
}

// Which calls create a context? And the first use of a kernel is in a capture.
void fresh() {
    int value = -1;
    cudaDeviceProp properties;
    SHOW(is_primary_active());
    CALL(cudaGetDeviceCount(&value));
    CALL(cudaGetDevice(&value)), SHOW(value);
    CALL(cudaGetDeviceProperties(&properties, 0));
    CALL(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 0));
    SHOW(is_primary_active()), SHOW(current() != nullptr);
    CALL(cudaFree(nullptr));
    SHOW(is_primary_active()), SHOW(current() != nullptr);

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    int* sum = zeros(1);
    cudaStreamCreate(&stream);
    CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    LAUNCH(add<<<1, 1, 0, stream>>>(sum, 4));
    CALL(cudaStreamEndCapture(stream, &graph));
    CALL(cudaGraphInstantiate(&executable, graph, 0));
    CALL(cudaGraphLaunch(executable, stream)), SHOW(read(sum));

    CUcontext primary = current();
    on_another_thread([&] {
        LAUNCH(add<<<1, 1>>>(sum, 1)), SHOW(current() == primary), SHOW(read(sum));
    });
}

void use_current_context() {
    int value = -1;
    CUcontext before = current();
    LAUNCH(use_variables<<<1, 1>>>());
    CALL(cudaMemcpyFromSymbol(&value, counter, 4)), SHOW(value);
    CALL(cudaDeviceSynchronize()), SHOW(shared_count);
    CALL(cudaGetDevice(&value)), SHOW(value);
    SHOW(current() == before);
}

CUcontext create_context() {
    void* create = nullptr;
    CUcontext context = nullptr;
    cudaGetDriverEntryPointByVersion("cuCtxCreate", &create, 4000, cudaEnableDefault);
    SHOW(reinterpret_cast<CUresult (*)(CUcontext*, unsigned, CUdevice)>(create)(&context, 0, 0));
    return context;
}

void contexts() {
    auto destroy = DRIVER(cuCtxDestroy);
    // The second one may well get the first one's handle.
    for (int round = 0; round < 2; round++) {
        CUcontext created = create_context();
        use_current_context(), use_current_context();
        SHOW(is_primary_active());
        SHOW(destroy(created));
    }
    CALL(cudaFree(nullptr)), use_current_context();
    CUcontext primary = current(), created = create_context();
    use_current_context();
    CALL(cudaSetDevice(0)), SHOW(current() == primary), use_current_context();

    // A context that another thread destroys stays current here.
    DRIVER(cuCtxSetCurrent)(created);
    on_another_thread([&] { SHOW(destroy(created)); });
    CALL(cudaDeviceSynchronize());
    LAUNCH(nothing<<<1, 1>>>());
    CALL(cudaSetDevice(0)), use_current_context();
}

void green() {
    CUdevResource whole, part;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUcontext context;
    CUstream stream;
    unsigned count = 1;
    int* sum = zeros(1);
    use_current_context();
    SHOW(DRIVER(cuDeviceGetDevResource)(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    SHOW(DRIVER(cuDevSmResourceSplitByCount)(&part, &count, &whole, nullptr, 0, 8));
    SHOW(DRIVER(cuDevResourceGenerateDesc)(&description, &part, 1));
    SHOW(DRIVER(cuGreenCtxCreate)(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    SHOW(DRIVER(cuGreenCtxStreamCreate)(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    LAUNCH(add<<<1, 1, 0, stream>>>(sum, 1));
    CALL(cudaStreamSynchronize(stream)), SHOW(read(sum));
    SHOW(DRIVER(cuCtxFromGreenCtx)(&context, green));
    SHOW(DRIVER(cuCtxSetCurrent)(context));
    use_current_context();
    LAUNCH(add<<<1, 1>>>(sum, 1)), SHOW(read(sum));
}

// The application retains, releases and resets the primary context.
void released() {
    auto retain = DRIVER(cuDevicePrimaryCtxRetain);
    auto release = DRIVER(cuDevicePrimaryCtxRelease);
    auto reset = DRIVER(cuDevicePrimaryCtxReset);
    auto bind = DRIVER(cuCtxSetCurrent);
    CUcontext primary;
    SHOW(retain(&primary, 0)), SHOW(bind(primary)), SHOW(release(0));
    use_current_context();
    SHOW(retain(&primary, 0)), SHOW(release(0)), SHOW(is_primary_active());
    use_current_context();
    SHOW(reset(0));
    use_current_context();
}

__global__ void stray() { *static_cast<volatile int*>(nullptr) = 1; }

void fault() {
    int value = 0, *sum = zeros(1);
    void* pointer;
    LAUNCH(stray<<<1, 1>>>());
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaPeekAtLastError());
    SHOW(cudaGetLastError());
    SHOW(cudaGetLastError());
    CALL(cudaMalloc(&pointer, 4));
    CALL(cudaFree(nullptr));
    LAUNCH(add<<<1, 1>>>(sum, 1));
    CALL(cudaMemcpy(&value, sum, 4, cudaMemcpyDefault));
    CALL(cudaMemcpyFromSymbol(&value, counter, 4));
    CALL(cudaGetDevice(&value));
    CALL(cudaSetDevice(0));
    CALL(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 0));
    on_another_thread([] {
        SHOW(cudaGetLastError());
        CALL(cudaDeviceSynchronize());
    });
}
