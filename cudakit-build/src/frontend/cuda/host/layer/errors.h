// The last error, and the name and description of each code.

namespace {

constexpr char unrecognized[] = "unrecognized error code";

const ErrorName* name_of(cudaError_t error) {
    for (const ErrorName& it : error_names) {
        if (it.code == error) return &it;
    }
    return nullptr;
}

}  // namespace

// A driver that is missing or will not start is an error that no call clears.
API cudaPeekAtLastError() {
    if (!has_entered) TRY(start());
    return last_error;
}

API cudaGetLastError() {
    cudaError_t error = cudaPeekAtLastError();
    last_error = cudaSuccess;
    return error;
}

extern "C" const char* CUDARTAPI cudaGetErrorName(cudaError_t error) {
    const ErrorName* known = name_of(error);
    return known ? known->name : unrecognized;
}

extern "C" const char* CUDARTAPI cudaGetErrorString(cudaError_t error) {
    const ErrorName* known = name_of(error);
    if (!known) return unrecognized;
    if (known->description) return known->description;
    const char* description = nullptr;
    auto describe = unstarted<decltype(cuGetErrorString)>("cuGetErrorString");
    if (describe && !describe(static_cast<CUresult>(error), &description)) return description;
    return known->name;
}
