// Copying and filling memory.

namespace {

// Which default stream a call that takes no stream uses.
enum class Default { legacy, per_thread };

// Calls `function`, or the form of it that uses the per-thread default stream.
#define CALL_ON(stream, function, ...)                             \
    ((stream) == Default::legacy ? DRIVER(function)(__VA_ARGS__)   \
                                 : DRIVER_AS(function, TEXT_OF(function) "_ptds")(__VA_ARGS__))

cudaError_t copy(Default stream, void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
    TRY(enter());
    if (!bytes) return cudaSuccess;
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return report(CALL_ON(stream, cuMemcpyHtoD, address(to), from, bytes));
    case cudaMemcpyDeviceToHost:
        return report(CALL_ON(stream, cuMemcpyDtoH, to, address(from), bytes));
    case cudaMemcpyDeviceToDevice:
        return report(CALL_ON(stream, cuMemcpyDtoD, address(to), address(from), bytes));
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return report(CALL_ON(stream, cuMemcpy, address(to), address(from), bytes));
    }
    return report(cudaErrorInvalidMemcpyDirection);
}

cudaError_t fill(Default stream, void* to, int value, size_t bytes) {
    TRY(enter());
    if (!bytes) return cudaSuccess;
    auto byte = static_cast<unsigned char>(value);
    return report(CALL_ON(stream, cuMemsetD8, address(to), byte, bytes));
}

// The place of `bytes` at `offset` in a variable. `host_kind` is the direction of a copy between
// the variable and the host.
cudaError_t place_in(const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind,
                     cudaMemcpyKind host_kind, void** place) {
    *place = nullptr;
    if (!bytes) return enter();
    const Binding* variable;
    TRY(variable_of(symbol, &variable));
    REQUIRE(offset <= variable->size && bytes <= variable->size - offset, cudaErrorInvalidValue);
    REQUIRE(kind == host_kind || kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault,
            cudaErrorInvalidMemcpyDirection);
    *place = static_cast<char*>(variable->pointer) + offset;
    return cudaSuccess;
}

cudaError_t copy_to_symbol(Default stream, const void* symbol, const void* from, size_t bytes,
                           size_t offset, cudaMemcpyKind kind) {
    void* to;
    TRY(place_in(symbol, bytes, offset, kind, cudaMemcpyHostToDevice, &to));
    return copy(stream, to, from, bytes, kind);
}

cudaError_t copy_from_symbol(Default stream, void* to, const void* symbol, size_t bytes,
                             size_t offset, cudaMemcpyKind kind) {
    void* from;
    TRY(place_in(symbol, bytes, offset, kind, cudaMemcpyDeviceToHost, &from));
    return copy(stream, to, from, bytes, kind);
}

}  // namespace

API cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
    return copy(Default::legacy, to, from, bytes, kind);
}

API cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                    cudaStream_t stream) {
    TRY(enter());
    if (!bytes) return cudaSuccess;
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return report(DRIVER(cuMemcpyHtoDAsync)(address(to), from, bytes, stream));
    case cudaMemcpyDeviceToHost:
        return report(DRIVER(cuMemcpyDtoHAsync)(to, address(from), bytes, stream));
    case cudaMemcpyDeviceToDevice:
        return report(DRIVER(cuMemcpyDtoDAsync)(address(to), address(from), bytes, stream));
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return report(DRIVER(cuMemcpyAsync)(address(to), address(from), bytes, stream));
    }
    return report(cudaErrorInvalidMemcpyDirection);
}

API cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                      size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
    TRY(enter());
    if (!width || !height) return cudaSuccess;
    REQUIRE(height == 1 || (width <= to_pitch && width <= from_pitch), cudaErrorInvalidPitchValue);
    REQUIRE(static_cast<unsigned>(kind) <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    auto type = [kind](cudaMemcpyKind if_host) {
        if (kind == cudaMemcpyDefault) return CU_MEMORYTYPE_UNIFIED;
        bool is_host = kind == if_host || kind == cudaMemcpyHostToHost;
        return is_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    };
    CUDA_MEMCPY2D it{};
    it.srcMemoryType = type(cudaMemcpyHostToDevice);
    it.srcHost = from;
    it.srcDevice = address(from);
    it.srcPitch = from_pitch;
    it.dstMemoryType = type(cudaMemcpyDeviceToHost);
    it.dstHost = to;
    it.dstDevice = address(to);
    it.dstPitch = to_pitch;
    it.WidthInBytes = width;
    it.Height = height;
    return report(DRIVER(cuMemcpy2DAsync)(&it, stream));
}

API cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t bytes,
                        cudaStream_t stream) {
    TRY(enter());
    if (!bytes) return cudaSuccess;
    CUcontext to_context, from_context;
    TRY(primary_of(to_device, &to_context));
    TRY(primary_of(from_device, &from_context));
    return report(DRIVER(cuMemcpyPeerAsync)(address(to), to_context, address(from), from_context,
                                            bytes, stream));
}

API cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                       cudaMemcpyKind kind) {
    return copy_to_symbol(Default::legacy, symbol, from, bytes, offset, kind);
}

API cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                         cudaMemcpyKind kind) {
    return copy_from_symbol(Default::legacy, to, symbol, bytes, offset, kind);
}

API cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                            cudaMemcpyKind kind, cudaStream_t stream) {
    void* to;
    TRY(place_in(symbol, bytes, offset, kind, cudaMemcpyHostToDevice, &to));
    return cudaMemcpyAsync(to, from, bytes, kind, stream);
}

API cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                              cudaMemcpyKind kind, cudaStream_t stream) {
    void* from;
    TRY(place_in(symbol, bytes, offset, kind, cudaMemcpyDeviceToHost, &from));
    return cudaMemcpyAsync(to, from, bytes, kind, stream);
}

API cudaMemset(void* to, int value, size_t bytes) {
    return fill(Default::legacy, to, value, bytes);
}

API cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
    TRY(enter());
    if (!bytes) return cudaSuccess;
    auto byte = static_cast<unsigned char>(value);
    return report(DRIVER(cuMemsetD8Async)(address(to), byte, bytes, stream));
}
