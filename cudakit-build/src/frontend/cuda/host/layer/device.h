// Devices, versions and the driver's entry points. A `CUdevice` is the device's number.

API cudaGetDeviceCount(int* count) { return report(DRIVER(cuDeviceGetCount)(count)); }

API cudaGetDevice(int* device) {
    TRY(start());
    REQUIRE(device, cudaErrorInvalidValue);
    return report(current_device(device));
}

API cudaSetDevice(int device) {
    CUcontext primary;
    TRY(primary_of(device, &primary));
    TRY(DRIVER(cuCtxSetCurrent)(primary));
    thread_device = device;
    return cudaSuccess;
}

API cudaSetDeviceFlags(unsigned flags) {
    CUdevice device;
    TRY(current_device(&device));
    // Every context can map host memory, and the driver refuses the flag that asks for it.
    return report(DRIVER(cuDevicePrimaryCtxSetFlags)(device, flags & ~cudaDeviceMapHost));
}

API cudaDeviceSynchronize() {
    TRY(enter());
    return report(DRIVER(cuCtxSynchronize)());
}

API cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
    TRY(check_device(device));
    auto numbered = static_cast<CUdevice_attribute>(attribute);
    return report(DRIVER(cuDeviceGetAttribute)(value, numbered, device));
}

API cudaDeviceGetPCIBusId(char* text, int capacity, int device) {
    TRY(check_device(device));
    return report(DRIVER(cuDeviceGetPCIBusId)(text, capacity, device));
}

API cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    FORWARD(cuCtxGetStreamPriorityRange, least, greatest);
}

API cudaDeviceCanAccessPeer(int* can, int device, int peer) {
    TRY(check_device(device));
    TRY(check_device(peer));
    return report(DRIVER(cuDeviceCanAccessPeer)(can, device, peer));
}

API cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    CUcontext context;
    TRY(primary_of(peer, &context));
    FORWARD(cuCtxEnablePeerAccess, context, flags);
}

API cudaRuntimeGetVersion(int* version) {
    REQUIRE(version, cudaErrorInvalidValue);
    *version = CUDART_VERSION;
    return cudaSuccess;
}

API cudaDriverGetVersion(int* version) {
    REQUIRE(version, cudaErrorInvalidValue);
    *version = 0;
    if (auto get = unstarted<decltype(cuDriverGetVersion)>("cuDriverGetVersion")) get(version);
    return cudaSuccess;
}

API cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                     unsigned long long flags,
                                     cudaDriverEntryPointQueryResult* status) {
    TRY(start());
    REQUIRE(name && function, cudaErrorInvalidValue);
    auto result = reinterpret_cast<CUdriverProcAddressQueryResult*>(status);
    return report(DRIVER(cuGetProcAddress)(name, function, version, flags, result));
}

API cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                            cudaDriverEntryPointQueryResult* status) {
    return cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, status);
}
