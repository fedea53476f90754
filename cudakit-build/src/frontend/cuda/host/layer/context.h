// The context that a call works in: the current one, or else the thread's device's primary one.

namespace {

using ContextId = unsigned long long;

// Adds `node` to a list that is read without a lock, and never shrinks.
template <class Node> void push(Node** list, Node* node) {
    node->next = __atomic_load_n(list, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(list, &node->next, node, true, __ATOMIC_ACQ_REL,
                                        __ATOMIC_RELAXED)) {
    }
}

template <class Node> Node* first(Node** list) { return __atomic_load_n(list, __ATOMIC_ACQUIRE); }

// A copy of `value` on the heap, or null if there is no memory.
template <class T> T* keep(const T& value) {
    T* copy = static_cast<T*>(malloc(sizeof(T)));
    if (copy) *copy = value;
    return copy;
}

struct KnownContext {
    ContextId id;
    CUdevice device;
    // Its handle if it is a primary context, or else null.
    CUcontext primary;
    KnownContext* next;
};

KnownContext* known_contexts;

// The device of the thread's last cudaSetDevice.
__thread int thread_device;
// The context of the thread's last call, if `has_entered`.
__thread ContextId thread_context;
__thread bool has_entered;

// Whether the driver is there and starts.
cudaError_t start() {
    int count;
    return DRIVER(cuDeviceGetCount)(&count);
}

cudaError_t check_device(int device) {
    int count;
    TRY(DRIVER(cuDeviceGetCount)(&count));
    return device >= 0 && device < count ? cudaSuccess : cudaErrorInvalidDevice;
}

// Whether asking for a context's ID failed because there is no such context.
inline bool is_absent(cudaError_t error) {
    return error == cudaErrorDeviceUninitialized || error == cudaErrorContextIsDestroyed;
}

cudaError_t note(KnownContext context) {
    KnownContext* kept = keep(context);
    REQUIRE(kept, cudaErrorMemoryAllocation);
    push(&known_contexts, kept);
    return cudaSuccess;
}

// The primary context of `device`, started if need be. As cudart does, it keeps that context alive
// from then on, so that what host code allocated outlasts the application's own hold on it.
cudaError_t primary_of(int device, CUcontext* primary) {
    KnownContext* known = first(&known_contexts);
    while (known && !(known->primary && known->device == device)) known = known->next;
    ContextId id;
    // The application may have reset it since.
    if (known && !is_absent(DRIVER(cuCtxGetId)(known->primary, &id))) {
        *primary = known->primary;
        return cudaSuccess;
    }
    TRY(check_device(device));
    TRY(DRIVER(cuDevicePrimaryCtxRetain)(primary, device));
    TRY(DRIVER(cuCtxGetId)(*primary, &id));
    return note({id, device, *primary, nullptr});
}

// Notes the current context. A primary one is kept alive, and any other is only borrowed.
cudaError_t adopt(ContextId id) {
    for (KnownContext* it = first(&known_contexts); it; it = it->next) {
        if (it->id == id) return cudaSuccess;
    }
    CUcontext current, primary = nullptr;
    CUdevice device;
    unsigned flags;
    int is_active;
    TRY(DRIVER(cuCtxGetCurrent)(&current));
    TRY(DRIVER(cuCtxGetDevice)(&device));
    TRY(DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &is_active));
    if (is_active) {
        TRY(DRIVER(cuDevicePrimaryCtxRetain)(&primary, device));
        if (primary != current) TRY(DRIVER(cuDevicePrimaryCtxRelease)(device));
    }
    return note({id, device, primary == current ? primary : nullptr, nullptr});
}

// The device of the current context, or else the thread's. It creates no context.
cudaError_t current_device(CUdevice* device) {
    cudaError_t error = DRIVER(cuCtxGetDevice)(device);
    if (error != cudaErrorDeviceUninitialized) return error;
    *device = thread_device;
    return cudaSuccess;
}

// The slow path of `enter`, for a thread whose context has changed. `id` and `error` are from cuCtxGetId.
__attribute__((noinline, cold)) cudaError_t enter_other(ContextId id, cudaError_t error) {
    if (is_absent(error)) {
        // No context is current, or one that is gone. A primary one that was released starts again.
        CUcontext current, primary;
        CUdevice device;
        TRY(DRIVER(cuCtxGetCurrent)(&current));
        if (current_device(&device)) device = thread_device;
        TRY(primary_of(device, &primary));
        REQUIRE(!current || current == primary, cudaErrorDeviceUninitialized);
        TRY(DRIVER(cuCtxSetCurrent)(primary));
        error = DRIVER(cuCtxGetId)(nullptr, &id);
    }
    TRY(error);
    TRY(adopt(id));
    thread_context = id;
    has_entered = true;
    return cudaSuccess;
}

// Makes sure that a context is current, and sets `thread_context`.
inline cudaError_t enter() {
    ContextId id = 0;
    cudaError_t error = DRIVER(cuCtxGetId)(nullptr, &id);
    if (__builtin_expect(!error && has_entered && id == thread_context, 1)) return cudaSuccess;
    return enter_other(id, error);
}

}  // namespace

// The whole body of a function that is one call of the driver in the thread's context.
#define FORWARD(function, ...) \
    TRY(enter());              \
    return report(DRIVER(function)(__VA_ARGS__))
