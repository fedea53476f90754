// The kernels and variables that nvcc's constructors register, and their handles in each context.
//
// Registering calls neither Rust nor the driver.

namespace {

// A kernel's or variable's handle in one context.
struct Binding {
    ContextId context;
    CUfunction function;
    void* pointer;
    size_t size;
    Binding* next;
};

// A `__managed__` variable, which host code reaches through the pointer at `host`.
struct Managed {
    void** host;
    const char* name;
    Managed* next;
};

struct Area {
    const char* name;
    Managed* managed;
};

enum class Kind { kernel, variable, managed };

struct Symbol {
    // The address by which host code names it.
    const void* host;
    const char* name;
    Kind kind;
    Area* area;
    Binding* bindings;
    Symbol* next;
};

constexpr int bucket_bits = 10;
Symbol* buckets[1 << bucket_bits];

inline Symbol** bucket_of(const void* host) {
    uint64_t hash = reinterpret_cast<uintptr_t>(host) * 0x9e3779b97f4a7c15ull;
    return &buckets[hash >> (64 - bucket_bits)];
}

inline Symbol* find(const void* host) {
    Symbol* symbol = first(bucket_of(host));
    while (symbol && symbol->host != host) symbol = symbol->next;
    return symbol;
}

// A symbol that cannot be added is unknown to later calls, which then fail.
void add(Area* area, const void* host, const char* name, Kind kind) {
    // Two files can share a template's stub, and either one's kernel then serves.
    if (!area || find(host)) return;
    Symbol* symbol = keep(Symbol{host, name, kind, area, nullptr, nullptr});
    if (symbol) push(bucket_of(host), symbol);
}

// Gets the area's module in the current context. The first load sets the pointers through which host
// code reaches the area's managed variables.
cudaError_t load(Area* area, CUmodule* module) {
    TRY(static_cast<cudaError_t>(cudakit_runtime->module(cudakit_runtime, area->name, module)));
    for (Managed* it = first(&area->managed); it; it = it->next) {
        void* pointer;
        size_t size;
        TRY(DRIVER(cuModuleGetGlobal)(address_out(&pointer), &size, *module, it->name));
        // Host code reads the pointer without atomics, and even an exchange that fails may write.
        void* former = __atomic_load_n(it->host, __ATOMIC_ACQUIRE);
        if (!former) {
            __atomic_compare_exchange_n(it->host, &former, pointer, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE);
        }
        // A device that gets another artifact has its own copy, which the host would never see.
        REQUIRE(!former || former == pointer, cudaErrorNotSupported);
    }
    return cudaSuccess;
}

// Looks `symbol` up in the thread's context. Two threads may both add an equal binding, which is harmless.
__attribute__((noinline, cold)) cudaError_t bind_anew(Symbol* symbol, const Binding** result) {
    Binding binding{thread_context, nullptr, nullptr, 0, nullptr};
    CUmodule module;
    TRY(load(symbol->area, &module));
    if (symbol->kind == Kind::kernel) {
        TRY(DRIVER(cuModuleGetFunction)(&binding.function, module, symbol->name));
    } else {
        CUdeviceptr* pointer = address_out(&binding.pointer);
        TRY(DRIVER(cuModuleGetGlobal)(pointer, &binding.size, module, symbol->name));
    }
    Binding* kept = keep(binding);
    REQUIRE(kept, cudaErrorMemoryAllocation);
    push(&symbol->bindings, kept);
    *result = kept;
    return cudaSuccess;
}

// The thread must have entered its context.
inline cudaError_t bind(Symbol* symbol, const Binding** result) {
    for (*result = first(&symbol->bindings); *result; *result = (*result)->next) {
        if ((*result)->context == thread_context) return cudaSuccess;
    }
    return bind_anew(symbol, result);
}

// Enters the thread's context, and finds there the kernel whose stub is `host`.
inline cudaError_t kernel_of(const void* host, CUfunction* function) {
    TRY(enter());
    REQUIRE(host, cudaErrorInvalidDeviceFunction);
    Symbol* symbol = find(host);
    REQUIRE(symbol && symbol->kind == Kind::kernel, cudaErrorInvalidResourceHandle);
    const Binding* binding;
    TRY(bind(symbol, &binding));
    *function = binding->function;
    return cudaSuccess;
}

// Host code names a managed variable by its own address, which is known only once it is loaded.
Symbol* find_managed(const void* pointer) {
    for (Symbol*& bucket : buckets) {
        for (Symbol* it = first(&bucket); it; it = it->next) {
            auto host = static_cast<void* const*>(it->host);
            if (it->kind == Kind::managed && __atomic_load_n(host, __ATOMIC_ACQUIRE) == pointer) {
                return it;
            }
        }
    }
    return nullptr;
}

// Enters the thread's context, and finds there the variable whose shadow is `host`.
cudaError_t variable_of(const void* host, const Binding** binding) {
    TRY(enter());
    REQUIRE(host, cudaErrorInvalidSymbol);
    Symbol* symbol = find(host);
    if (!symbol) symbol = find_managed(host);
    REQUIRE(symbol && symbol->kind != Kind::kernel, cudaErrorInvalidSymbol);
    return bind(symbol, binding);
}

Area* area_of(void** handle) { return reinterpret_cast<Area*>(handle); }

}  // namespace

// The build puts the area's name where nvcc would put a fat binary.
extern "C" void** CUDARTAPI __cudaRegisterFatBinary(void* name) {
    return reinterpret_cast<void**>(keep(Area{static_cast<const char*>(name), nullptr}));
}

extern "C" void CUDARTAPI __cudaRegisterFatBinaryEnd(void**) {}

// Kernels stay usable in whatever else runs at exit.
extern "C" void CUDARTAPI __cudaUnregisterFatBinary(void**) {}

extern "C" void CUDARTAPI __cudaRegisterFunction(void** area, const char* host, char*,
                                                 const char* name, int, uint3*, uint3*, dim3*,
                                                 dim3*, int*) {
    add(area_of(area), host, name, Kind::kernel);
}

extern "C" void CUDARTAPI __cudaRegisterVar(void** area, char* host, char*, const char* name, int,
                                            size_t, int, int) {
    add(area_of(area), host, name, Kind::variable);
}

extern "C" void CUDARTAPI __cudaRegisterManagedVar(void** area, void** host, char*,
                                                   const char* name, int, size_t, int, int) {
    if (!area || find(host)) return;
    add(area_of(area), host, name, Kind::managed);
    Managed* managed = keep(Managed{host, name, nullptr});
    if (managed) push(&area_of(area)->managed, managed);
}

// Host code calls it before it first touches a managed variable.
extern "C" char CUDARTAPI __cudaInitModule(void** area) {
    CUmodule module;
    return area && !report(enter()) && !load(area_of(area), &module);
}

API cudaGetSymbolAddress(void** pointer, const void* symbol) {
    const Binding* variable;
    TRY(variable_of(symbol, &variable));
    REQUIRE(pointer, cudaErrorInvalidValue);
    *pointer = variable->pointer;
    return cudaSuccess;
}

API cudaGetSymbolSize(size_t* size, const void* symbol) {
    const Binding* variable;
    TRY(variable_of(symbol, &variable));
    REQUIRE(size, cudaErrorInvalidValue);
    *size = variable->size;
    return cudaSuccess;
}

API cudaGetFuncBySymbol(cudaFunction_t* function, const void* kernel) {
    CUfunction found;
    cudaError_t error = kernel_of(kernel, &found);
    TRY(error == cudaErrorInvalidResourceHandle ? cudaErrorInvalidDeviceFunction : error);
    REQUIRE(function, cudaErrorInvalidValue);
    *function = found;
    return cudaSuccess;
}
