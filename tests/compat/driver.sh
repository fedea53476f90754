# shellcheck shell=bash
# The part `driver` of tests/compat/run. Source it after tests/tools.sh.

check_driver() {
    cudakit_environment cuda-compat cuda-compat=12.9
    # shellcheck disable=SC2154 # from tests/tools.sh
    python3 tests/tools/resolve_entry_points.py "$cudakit_tools/cuda-compat/cuda-compat/libcuda.so.1" \
        "$CUDAKIT_TEST_TOOLKIT_12" "$CUDAKIT_TOOLKIT" "$CUDAKIT_TEST_TOOLKIT_NEWEST"
}
