// Errors, devices and versions.

void errors() {
    for (int code = 0; code <= 10000; code++) {
        auto error = static_cast<cudaError_t>(code);
        // The layer also knows the codes that toolkits after 13.0 added.
        bool is_later = code == 10 || code == 227 || (code > 915 && code < 999);
        if (is_later || (code > 1000 && code < 10000)) continue;
        fprintf(out, "%d %s: %s\n", code, cudaGetErrorName(error), cudaGetErrorString(error));
    }
    void* pointer;
    SHOW(cudaSetDevice(-1));
    SHOW(cudaFree(nullptr));
    SHOW(cudaPeekAtLastError());
    on_another_thread([] { SHOW(cudaGetLastError()); });
    SHOW(cudaMalloc(&pointer, size_t(1) << 50));
    SHOW(cudaPeekAtLastError());
    SHOW(cudaGetLastError());
    SHOW(cudaGetLastError());
}

void entry_points() {
    void *function = nullptr, *other = nullptr;
    auto status = cudaDriverEntryPointVersionNotSufficent;
    CALL(cudaGetDriverEntryPoint("cuMemsetD8", &function, cudaEnableDefault, &status));
    SHOW(status);
    CALL(cudaGetDriverEntryPointByVersion("cuMemsetD8", &other, 12000, cudaEnableLegacyStream));
    SHOW(function == other);
    CALL(cudaGetDriverEntryPointByVersion("cuMemsetD8", &other, 12000, cudaEnableDefault));
    SHOW(function == other);
    CALL(cudaGetDriverEntryPoint("cuNoSuchFunction", &function, cudaEnableDefault, &status));
    SHOW(status), SHOW(function == nullptr);
    CALL(cudaGetDriverEntryPointByVersion("cuCtxGetId", &other, 11000, 0, &status));
    SHOW(status), SHOW(other == nullptr);
    CALL(cudaGetDriverEntryPointByVersion("cuInit", &other, 99000, 0, &status));
    CALL(cudaGetDriverEntryPoint("cuInit", &function, 77));
}

void devices() {
    int count = -1, value = -1, other = -1;
    CALL(cudaGetDeviceCount(&count)), SHOW(count);
    CALL(cudaGetDeviceCount(nullptr));
    CALL(cudaRuntimeGetVersion(&value)), SHOW(value);
    CALL(cudaRuntimeGetVersion(nullptr));
    CALL(cudaDriverGetVersion(&value)), SHOW(value);
    CALL(cudaDriverGetVersion(nullptr));
    CALL(cudaSetDevice(0));
    CALL(cudaSetDevice(count));
    CALL(cudaGetDevice(&value)), SHOW(value);
    CALL(cudaGetDevice(nullptr));
    CALL(cudaSetDeviceFlags(cudaDeviceScheduleYield | cudaDeviceMapHost));
    unsigned flags = 0;
    SHOW(DRIVER(cuCtxGetFlags)(&flags)), SHOW(flags);
    CALL(cudaSetDeviceFlags(cudaDeviceScheduleAuto));
    CALL(cudaSetDeviceFlags(3));
    CALL(cudaSetDeviceFlags(1u << 20));
    CALL(cudaDeviceSynchronize());

    for (int attribute = 0; attribute < 160; attribute++) {
        value = -1;
        int result = cudaDeviceGetAttribute(&value, static_cast<cudaDeviceAttr>(attribute), 0);
        fprintf(out, "attribute %d -> %d, %d\n", attribute, result, value);
    }
    CALL(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, count));
    CALL(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, -1));
    CALL(cudaDeviceGetAttribute(nullptr, cudaDevAttrWarpSize, 0));
    for (int round = 0; round < 2; round++) {
        cudaDeviceProp properties;
        memset(&properties, 0, sizeof properties);
        CALL(cudaGetDeviceProperties(&properties, 0)), show_words("properties", properties);
        CALL(cudaGetDeviceProperties(&properties, count));
    }
    CALL(cudaGetDeviceProperties(nullptr, 0));

    char id[32] = "";
    CALL(cudaDeviceGetPCIBusId(id, sizeof id, 0)), fprintf(out, "%s\n", id);
    CALL(cudaDeviceGetPCIBusId(id, sizeof id, count));
    CALL(cudaDeviceGetPCIBusId(id, 0, 0));
    CALL(cudaDeviceGetStreamPriorityRange(&value, &other)), SHOW(value), SHOW(other);
    CALL(cudaDeviceGetStreamPriorityRange(nullptr, nullptr));
    CALL(cudaDeviceCanAccessPeer(&value, 0, 0)), SHOW(value);
    CALL(cudaDeviceCanAccessPeer(&value, 0, count));
    CALL(cudaDeviceEnablePeerAccess(0, 0));
    CALL(cudaDeviceEnablePeerAccess(count, 0));
    entry_points();
}
