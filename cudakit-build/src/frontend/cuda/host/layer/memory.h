// Allocating, freeing and describing memory.

namespace {

// The runtime gives a null pointer for no bytes, which the driver refuses.
template <class Allocate> cudaError_t allocate(void** pointer, size_t bytes, Allocate call) {
    TRY(enter());
    REQUIRE(pointer, cudaErrorInvalidValue);
    if (bytes) return report(call());
    *pointer = nullptr;
    return cudaSuccess;
}

}  // namespace

API cudaMalloc(void** pointer, size_t bytes) {
    return allocate(pointer, bytes, [=] {
        return DRIVER(cuMemAlloc)(address_out(pointer), bytes);
    });
}

API cudaMallocManaged(void** pointer, size_t bytes, unsigned flags) {
    return allocate(pointer, bytes, [=] {
        return DRIVER(cuMemAllocManaged)(address_out(pointer), bytes, flags);
    });
}

API cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
    return allocate(pointer, bytes, [=] { return DRIVER(cuMemHostAlloc)(pointer, bytes, flags); });
}

API cudaMallocHost(void** pointer, size_t bytes) {
    return cudaHostAlloc(pointer, bytes, cudaHostAllocDefault);
}

API cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
    FORWARD(cuMemAllocAsync, address_out(pointer), bytes, stream);
}

API cudaFree(void* pointer) {
    TRY(enter());
    return pointer ? report(DRIVER(cuMemFree)(address(pointer))) : cudaSuccess;
}

API cudaFreeHost(void* pointer) {
    TRY(enter());
    return pointer ? report(DRIVER(cuMemFreeHost)(pointer)) : cudaSuccess;
}

API cudaFreeAsync(void* pointer, cudaStream_t stream) {
    FORWARD(cuMemFreeAsync, address(pointer), stream);
}

API cudaMemGetInfo(size_t* free, size_t* total) { FORWARD(cuMemGetInfo, free, total); }

API cudaHostRegister(void* pointer, size_t bytes, unsigned flags) {
    FORWARD(cuMemHostRegister, pointer, bytes, flags);
}

API cudaHostUnregister(void* pointer) { FORWARD(cuMemHostUnregister, pointer); }

API cudaHostGetDevicePointer(void** device, void* host, unsigned flags) {
    FORWARD(cuMemHostGetDevicePointer, address_out(device), host, flags);
}

#if CUDART_VERSION < 13000
API cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice, int device) {
    FORWARD(cuMemAdvise, address(pointer), bytes, static_cast<CUmem_advise>(advice), device);
}
#else
API cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice,
                  cudaMemLocation location) {
    CUmemLocation place;
    static_assert(sizeof place == sizeof location);
    memcpy(&place, &location, sizeof place);
    FORWARD(cuMemAdvise, address(pointer), bytes, static_cast<CUmem_advise>(advice), place);
}
#endif

API cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
    TRY(enter());
    REQUIRE(attributes, cudaErrorInvalidValue);
    cudaPointerAttributes it{};
    unsigned type = 0, is_managed = 0;
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER,
    };
    void* values[] = {&type, &is_managed, &it.device, &it.devicePointer, &it.hostPointer};
    TRY(DRIVER(cuPointerGetAttributes)(5, names, values, address(pointer)));
    it.type = is_managed ? cudaMemoryTypeManaged : static_cast<cudaMemoryType>(type);
    *attributes = it;
    return cudaSuccess;
}
