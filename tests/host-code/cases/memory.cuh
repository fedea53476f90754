// Memory, copies, variables and textures.

const size_t too_much = size_t(1) << 50;
const auto no_direction = static_cast<cudaMemcpyKind>(7);

void describe(const void* pointer) {
    cudaPointerAttributes it = {};
    CALL(cudaPointerGetAttributes(&it, pointer)), SHOW(it.type), SHOW(it.device);
    SHOW(it.devicePointer == pointer), SHOW(it.hostPointer == pointer);
}

cudaError_t advise(const void* pointer, cudaMemoryAdvise advice, int device) {
#if CUDART_VERSION < 13000
    return cudaMemAdvise(pointer, 4, advice, device);
#else
    return cudaMemAdvise(pointer, 4, advice, cudaMemLocation{cudaMemLocationTypeDevice, device});
#endif
}

void memory() {
    alignas(4096) static char page[4096];
    void *pointer = page, *mapped = nullptr;
    CALL(cudaMalloc(&pointer, 0)), SHOW(pointer == nullptr);
    CALL(cudaMalloc(&pointer, too_much));
    CALL(cudaMalloc(static_cast<void**>(nullptr), 4));
    CALL(cudaMalloc(&pointer, 256)), describe(pointer);
    CALL(advise(pointer, cudaMemAdviseSetReadMostly, 0));
    CALL(cudaFreeHost(pointer));
    CALL(cudaFree(static_cast<char*>(pointer) + 4));
    CALL(cudaFree(pointer));
    CALL(cudaFree(pointer));
    CALL(cudaFree(nullptr));
    CALL(cudaFree(page)), describe(page);
    CALL(cudaPointerGetAttributes(nullptr, page));

    CALL(cudaMallocHost(&pointer, 0)), SHOW(pointer == nullptr);
    CALL(cudaMallocHost(static_cast<void**>(nullptr), 4));
    CALL(cudaMallocHost(&pointer, 256)), describe(pointer);
    CALL(cudaFree(pointer));
    CALL(cudaFreeHost(pointer));
    CALL(cudaFreeHost(nullptr));
    CALL(cudaHostAlloc(&pointer, 256, 1 << 10));
    CALL(cudaHostAlloc(&pointer, 256, cudaHostAllocMapped | cudaHostAllocPortable));
    CALL(cudaHostGetDevicePointer(&mapped, pointer, 0)), SHOW(mapped == pointer);
    CALL(cudaHostGetDevicePointer(&mapped, pointer, 1));
    CALL(cudaHostGetDevicePointer(&mapped, page, 0));
    CALL(cudaFreeHost(pointer));
    CALL(cudaHostRegister(page, sizeof page, cudaHostRegisterDefault));
    CALL(cudaHostRegister(page, sizeof page, cudaHostRegisterDefault));
    CALL(cudaHostRegister(nullptr, 0, cudaHostRegisterDefault));
    CALL(cudaHostUnregister(page));
    CALL(cudaHostUnregister(page));

    CALL(cudaMallocManaged(&pointer, 0)), SHOW(pointer == nullptr);
    CALL(cudaMallocManaged(&pointer, 256, 9));
    CALL(cudaMallocManaged(&pointer, 256)), describe(pointer);
    CALL(advise(pointer, cudaMemAdviseSetPreferredLocation, 0));
    CALL(advise(pointer, cudaMemAdviseSetPreferredLocation, 99));
    CALL(cudaFree(pointer));

    CALL(cudaMallocAsync(&pointer, 0, nullptr)), SHOW(pointer == nullptr);
    CALL(cudaMallocAsync(&pointer, too_much, nullptr));
    CALL(cudaMallocAsync(static_cast<void**>(nullptr), 4, nullptr));
    CALL(cudaMallocAsync(&pointer, 256, nullptr));
    CALL(cudaMemsetAsync(pointer, 1, 4)), SHOW(read(pointer));
    CALL(cudaFreeAsync(pointer, nullptr));
    CALL(cudaFreeAsync(nullptr, nullptr));
    CALL(cudaFreeAsync(page, nullptr));

    size_t free = 0, total = 0;
    CALL(cudaMemGetInfo(&free, &total)), SHOW(total), SHOW(0 < free && free < total);
    CALL(cudaMemGetInfo(nullptr, &total));
}

template <class Copy> void copies_by(Copy copy) {
    int *device = zeros(4), host[4] = {5, 6, 7, 8}, back = 0;
    CALL(copy(device, host, 8, cudaMemcpyHostToDevice)), SHOW(read(device + 1));
    CALL(copy(device + 2, device, 8, cudaMemcpyDeviceToDevice)), SHOW(read(device + 2));
    CALL(copy(&back, device + 3, 4, cudaMemcpyDeviceToHost)), cudaDeviceSynchronize(), SHOW(back);
    CALL(copy(&back, host + 2, 4, cudaMemcpyHostToHost)), cudaDeviceSynchronize(), SHOW(back);
    CALL(copy(device, host + 3, 4, cudaMemcpyDefault)), SHOW(read(device));
    CALL(copy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    CALL(copy(device, host, 0, no_direction));
    CALL(copy(device, host, 4, no_direction));
    CALL(copy(nullptr, host, 4, cudaMemcpyHostToDevice));
    CALL(copy(device, nullptr, 4, cudaMemcpyHostToDevice));
    CALL(copy(&back, host, 4, cudaMemcpyDeviceToHost));
    CALL(copy(device, host, 4, cudaMemcpyDeviceToHost));
    CALL(copy(device, host, 4, cudaMemcpyDeviceToDevice));
    CALL(copy(device, device + 1, 4, cudaMemcpyHostToDevice));
    CALL(copy(device, device + 1, 1 << 30, cudaMemcpyDeviceToDevice));
}

void copies() {
    copies_by([](void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
        return cudaMemcpy(to, from, bytes, kind);
    });
    copies_by([](void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
        return cudaMemcpyAsync(to, from, bytes, kind);
    });

    int *device = zeros(16), host[6] = {1, 2, 3, 4, 5, 6}, back[4] = {};
    CALL(cudaMemcpy2DAsync(device, 20, host, 12, 8, 2, cudaMemcpyHostToDevice));
    SHOW(read(device + 6));
    CALL(cudaMemcpy2DAsync(device + 8, 9, device, 20, 7, 2, cudaMemcpyDeviceToDevice));
    SHOW(read(device + 10));
    CALL(cudaMemcpy2DAsync(back, 8, device, 20, 8, 2, cudaMemcpyDeviceToHost));
    cudaDeviceSynchronize(), SHOW(back[2]);
    CALL(cudaMemcpy2DAsync(back, 4, host, 8, 4, 3, cudaMemcpyHostToHost));
    cudaDeviceSynchronize(), SHOW(back[2]);
    CALL(cudaMemcpy2DAsync(device, 4, host + 1, 8, 4, 3, cudaMemcpyDefault)), SHOW(read(device + 2));
    CALL(cudaMemcpy2DAsync(device, 4, host, 12, 8, 2, cudaMemcpyHostToDevice));
    CALL(cudaMemcpy2DAsync(device, 12, host, 4, 8, 2, cudaMemcpyHostToDevice));
    CALL(cudaMemcpy2DAsync(device, 4, host, 4, 8, 1, cudaMemcpyHostToDevice));
    CALL(cudaMemcpy2DAsync(device, 4, host, 4, 0, 2, cudaMemcpyHostToDevice));
    CALL(cudaMemcpy2DAsync(device, 8, host, 8, 8, 2, no_direction));
    CALL(cudaMemcpyPeerAsync(device + 9, 0, device + 1, 0, 4)), SHOW(read(device + 9));
    CALL(cudaMemcpyPeerAsync(device + 9, 99, device, 0, 4));
    CALL(cudaMemcpyPeerAsync(nullptr, 0, nullptr, 0, 0));

    CALL(cudaMemset(device, 0x1ab, 3)), SHOW(read(device));
    CALL(cudaMemset(nullptr, 0, 0));
    CALL(cudaMemset(nullptr, 0, 4));
    CALL(cudaMemset(device, 0, 1 << 30));
    CALL(cudaMemsetAsync(device, 2, 2)), SHOW(read(device));
    CALL(cudaMemsetAsync(nullptr, 0, 0));
    CALL(cudaMemsetAsync(host, 0, 4));
}

void symbols() {
    int value = 20, *device = zeros(1);
    void* pointer = nullptr;
    size_t size = 0;
    SHOW(shared_count);
    CALL(cudaMemcpyToSymbol(table, &value, 4, 4));
    LAUNCH(use_variables<<<1, 1>>>());
    CALL(cudaMemcpyFromSymbol(&value, counter, 4)), SHOW(value), SHOW(shared_count);
    CALL(cudaMemcpyToSymbolAsync(counter, device, 4, 0, cudaMemcpyDeviceToDevice));
    CALL(cudaMemcpyFromSymbolAsync(device, table, 4, 12, cudaMemcpyDefault)), SHOW(read(device));
    CALL(cudaGetSymbolAddress(&pointer, counter)), SHOW(read(pointer));
    CALL(cudaGetSymbolSize(&size, table)), SHOW(size);
    CALL(cudaGetSymbolAddress(&pointer, shared_count)), SHOW(pointer == &shared_count);
    CALL(cudaMemcpyToSymbol(shared_count, &value, 4)), cudaDeviceSynchronize(), SHOW(shared_count);

    CALL(cudaMemcpyToSymbol(table, &value, 4, 13));
    CALL(cudaMemcpyToSymbol(table, &value, 4, ~size_t(0)));
    CALL(cudaMemcpyToSymbol(table, &value, 4, 0, cudaMemcpyDeviceToHost));
    CALL(cudaMemcpyToSymbol(value, &value, 4));
    CALL(cudaMemcpyToSymbol(value, &value, 0));
    CALL(cudaMemcpyFromSymbol(&value, counter, 8));
    CALL(cudaMemcpyFromSymbol(&value, counter, 4, 0, cudaMemcpyHostToDevice));
    CALL(cudaMemcpyToSymbolAsync(table, &value, 4, 0, cudaMemcpyHostToHost));
    CALL(cudaMemcpyFromSymbolAsync(&value, value, 4));
    CALL(cudaGetSymbolAddress(&pointer, value));
    CALL(cudaGetSymbolAddress(&pointer, static_cast<const void*>(nullptr)));
    CALL(cudaGetSymbolAddress(&pointer, reinterpret_cast<const void*>(add)));
    CALL(cudaGetSymbolSize(&size, value));
}

__global__ void fetch(cudaTextureObject_t texture, int* result) {
    *result = tex1Dfetch<int2>(texture, 1).y;
}

__global__ void sample(cudaTextureObject_t texture, int* result) {
    *result = static_cast<int>(1000 * tex2D<float>(texture, 0.125f, 0.5f));
}

void textures() {
    int *device = zeros(1024), *result = zeros(1), host[4] = {0x40302010, 2, 3, 4};
    cudaMemcpy(device, host, sizeof host, cudaMemcpyDefault);
    cudaTextureObject_t object = 0;
    cudaResourceDesc resource = {};
    cudaTextureDesc texture = {};
    auto create = [&] { return cudaCreateTextureObject(&object, &resource, &texture, nullptr); };
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear = {device, cudaCreateChannelDesc<int2>(), 64};
    show_words("channels", cudaCreateChannelDesc(1, 2, 3, 4, cudaChannelFormatKindFloat));
    CALL(create());
    LAUNCH(fetch<<<1, 1>>>(object, result)), SHOW(read(result));
    CALL(cudaDestroyTextureObject(object));
    CALL(cudaDestroyTextureObject(0));
    CALL(cudaCreateTextureObject(&object, nullptr, &texture, nullptr));
    CALL(cudaCreateTextureObject(nullptr, &resource, &texture, nullptr));

    // Each format, good or bad, read in each way.
    const int sizes[][4] = {{8},     {16, 16},  {32, 32, 32, 32}, {8, 8, 8}, {8, 16},
                            {64},    {0},       {8, 0, 8, 8}};
    for (auto& bits : sizes) {
        for (int way = 0; way < 16; way++) {
            auto kind = static_cast<cudaChannelFormatKind>(way / 4);
            resource.res.linear.desc = {bits[0], bits[1], bits[2], bits[3], kind};
            texture.readMode = static_cast<cudaTextureReadMode>(way & 1);
            texture.filterMode = static_cast<cudaTextureFilterMode>(way >> 1 & 1);
            fprintf(out, "%d %d %d, way %d: ", bits[0], bits[1], bits[2], way), CALL(create());
        }
    }

    resource.resType = cudaResourceTypePitch2D;
    resource.res.pitch2D = {device, cudaCreateChannelDesc<unsigned char>(), 8, 1, 512};
    texture.readMode = cudaReadModeNormalizedFloat;
    texture.filterMode = cudaFilterModeLinear;
    texture.normalizedCoords = 1;
    texture.addressMode[0] = texture.addressMode[1] = cudaAddressModeClamp;
    CALL(create());
    LAUNCH(sample<<<1, 1>>>(object, result)), SHOW(read(result));
    resource.res.pitch2D.pitchInBytes = 9;
    CALL(create());

    CUarray array = nullptr;
    CUDA_ARRAY_DESCRIPTOR shape = {8, 1, CU_AD_FORMAT_UNSIGNED_INT8, 1};
    SHOW(DRIVER(cuArrayCreate)(&array, &shape));
    SHOW(DRIVER(cuMemcpyHtoA)(array, 0, host, 8));
    resource = {};
    resource.res.array.array = reinterpret_cast<cudaArray_t>(array);
    cudaResourceViewDesc view = {};
    view.format = cudaResViewFormatUnsignedChar1, view.width = 8, view.height = 1;
    CALL(cudaCreateTextureObject(&object, &resource, &texture, &view));
    LAUNCH(sample<<<1, 1>>>(object, result)), SHOW(read(result));
    resource.resType = static_cast<cudaResourceType>(9);
    CALL(create());
}
