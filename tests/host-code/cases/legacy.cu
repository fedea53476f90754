#include "cases.cuh"

extern "C" int legacy_cases(const char* name, const char* path) { return run_cases(name, path); }
