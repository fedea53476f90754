// Calling Rust and the driver, and remembering the last error.

// What Rust provides. Prebuilt archives depend on it, so it is part of the bundle format.
struct HostLink {
    // The driver's export `name`, or null if there is no driver or it has no such export.
    void* (*entry_point)(const char* name);
    // The module of `area` in the current context, which is loaded on first use.
    CUresult (*module)(const HostLink* self, const char* area, CUmodule* module);
};

extern "C" __attribute__((visibility("hidden"))) const HostLink* const cudakit_runtime;

namespace {

__thread cudaError_t last_error;

// Returns `error`, and keeps it for cudaGetLastError if it is a failure.
inline cudaError_t report(cudaError_t error) {
    if (error != cudaSuccess && error != cudaErrorNotReady) last_error = error;
    return error;
}

// Starts the driver, and stores its export `name` in `slot`. After a failure, the next call tries again.
__attribute__((noinline, cold)) cudaError_t resolve(const char* name, void** slot) {
    auto init = reinterpret_cast<decltype(&cuInit)>(cudakit_runtime->entry_point("cuInit"));
    // Contexts are told apart by their IDs, which drivers before CUDA 12.0 lack.
    if (!init || !cudakit_runtime->entry_point("cuCtxGetId")) return cudaErrorInsufficientDriver;
    if (CUresult error = init(0)) return static_cast<cudaError_t>(error);
    void* function = cudakit_runtime->entry_point(name);
    if (!function) return cudaErrorCallRequiresNewerDriver;
    __atomic_store_n(slot, function, __ATOMIC_RELEASE);
    return cudaSuccess;
}

// One call site of a driver function, which caches the function's address. `Use` numbers the call sites.
// A `CUresult` has the same number as the `cudaError_t` of its meaning.
template <class Signature, int Use> struct Entry;

template <class... Parameters, int Use> struct Entry<CUresult(Parameters...), Use> {
    static inline void* slot;
    const char* name;

    cudaError_t operator()(Parameters... arguments) const {
        if (__builtin_expect(!__atomic_load_n(&slot, __ATOMIC_ACQUIRE), 0)) {
            if (cudaError_t error = resolve(name, &slot)) return error;
        }
        auto function = reinterpret_cast<CUresult (*)(Parameters...)>(
            __atomic_load_n(&slot, __ATOMIC_RELAXED));
        return static_cast<cudaError_t>(function(arguments...));
    }
};

// An export that has no need of a started driver, or null.
template <class Function> Function* unstarted(const char* name) {
    return reinterpret_cast<Function*>(cudakit_runtime->entry_point(name));
}

inline CUdeviceptr address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

// The driver's out-parameter for a pointer of the runtime's.
inline CUdeviceptr* address_out(void** pointer) { return reinterpret_cast<CUdeviceptr*>(pointer); }

}  // namespace

#define TEXT_OF(name) #name

// The driver's export `name`, which has the signature of `function`.
#define DRIVER_AS(function, name) (Entry<decltype(function), __COUNTER__>{name})
// The driver's `function`, under the versioned name that cuda.h gives it.
#define DRIVER(function) DRIVER_AS(function, TEXT_OF(function))

// Returns from a function of the API if `call` fails.
#define TRY(call)                                                   \
    do {                                                            \
        if (cudaError_t failure = (call)) return report(failure);   \
    } while (0)

// Returns `error` from a function of the API unless `condition` holds.
#define REQUIRE(condition, error) TRY((condition) ? cudaSuccess : (error))

#define API extern "C" cudaError_t CUDARTAPI
