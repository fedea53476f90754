#include <thrust/execution_policy.h>
#include <thrust/scan.h>

#include <cub/device/device_radix_sort.cuh>

extern "C" int sort_keys(const unsigned* keys, unsigned* sorted, int count, cudaStream_t stream) {
    void* scratch = nullptr;
    size_t bytes = 0;
    auto sort = [&] {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, sorted, count, 0, 32, stream);
    };
    cudaError_t error = sort();
    if (!error) error = cudaMallocAsync(&scratch, bytes, stream);
    if (!error) error = sort();
    cudaFreeAsync(scratch, stream);
    return error;
}

extern "C" int scan_in_place(unsigned* values, int count) try {
    thrust::inclusive_scan(thrust::device, values, values + count, values);
    return 0;
} catch (const thrust::system_error& error) {
    return error.code().value();
}
