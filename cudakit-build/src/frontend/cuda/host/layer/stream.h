// Streams and events, whose handles and flags are the driver's.

API cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
    FORWARD(cuStreamCreateWithPriority, stream, flags, priority);
}

API cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
    FORWARD(cuStreamCreate, stream, flags);
}

API cudaStreamCreate(cudaStream_t* stream) {
    return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

API cudaStreamDestroy(cudaStream_t stream) { FORWARD(cuStreamDestroy, stream); }

API cudaStreamSynchronize(cudaStream_t stream) { FORWARD(cuStreamSynchronize, stream); }

API cudaStreamQuery(cudaStream_t stream) { FORWARD(cuStreamQuery, stream); }

API cudaStreamGetPriority(cudaStream_t stream, int* priority) {
    FORWARD(cuStreamGetPriority, stream, priority);
}

API cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
    FORWARD(cuStreamGetFlags, stream, flags);
}

API cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    FORWARD(cuStreamWaitEvent, stream, event, flags);
}

API cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
    FORWARD(cuLaunchHostFunc, stream, function, data);
}

API cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
    FORWARD(cuEventCreate, event, flags);
}

API cudaEventCreate(cudaEvent_t* event) {
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

API cudaEventDestroy(cudaEvent_t event) { FORWARD(cuEventDestroy, event); }

API cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    FORWARD(cuEventRecord, event, stream);
}

API cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
    FORWARD(cuEventRecordWithFlags, event, stream, flags);
}

API cudaEventQuery(cudaEvent_t event) { FORWARD(cuEventQuery, event); }

API cudaEventSynchronize(cudaEvent_t event) { FORWARD(cuEventSynchronize, event); }

// cuda.h's name is that of a form which drivers before CUDA 12.8 lack.
API cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    TRY(enter());
    REQUIRE(milliseconds, cudaErrorInvalidValue);
    return report(DRIVER_AS(cuEventElapsedTime, "cuEventElapsedTime")(milliseconds, start, end));
}
