// Compiled with `--default-stream per-thread`.
#include "cases.cuh"

extern "C" int per_thread_cases(const char* name, const char* path) { return run_cases(name, path); }
