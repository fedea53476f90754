// Plays the `cudakit` crate for the layer: finds the driver's functions, and loads modules.
//
// The crate's own loader would do, but ThreadSanitizer does not see the locks of Rust code that was
// built without it.
#include <cuda.h>
#include <dlfcn.h>
#include <string.h>

#include <map>
#include <mutex>

struct HostLink {
    void* (*entry_point)(const char* name);
    CUresult (*module)(const HostLink* self, const char* area, CUmodule* module);
};

namespace {

// The stand-in driver lacks it, and cudaGetDeviceProperties needs it.
CUresult get_uuid(CUuuid* uuid, CUdevice device) {
    memset(uuid, device, sizeof *uuid);
    return CUDA_SUCCESS;
}

void* entry_point(const char* name) {
    if (!strcmp(name, "cuDeviceGetUuid_v2")) return reinterpret_cast<void*>(get_uuid);
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

// Plain nvcc passes the address of a fat binary where cudakit passes the area's name.
CUresult module_of(const HostLink*, const char* area, CUmodule* module) {
    auto get_id = reinterpret_cast<decltype(&cuCtxGetId)>(entry_point("cuCtxGetId"));
    auto load = reinterpret_cast<decltype(&cuModuleLoadData)>(entry_point("cuModuleLoadData"));
    unsigned long long context;
    if (CUresult error = get_id(nullptr, &context)) return error;

    static std::mutex lock;
    static std::map<std::pair<const char*, unsigned long long>, CUmodule> modules;
    std::lock_guard<std::mutex> held(lock);
    CUmodule& known = modules[{area, context}];
    CUresult error = known ? CUDA_SUCCESS : load(&known, "any image");
    *module = known;
    return error;
}

const HostLink link = {entry_point, module_of};

}  // namespace

extern "C" {
extern const HostLink* const cudakit_runtime;
const HostLink* const cudakit_runtime = &link;
}
