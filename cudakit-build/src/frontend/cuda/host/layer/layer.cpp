// The CUDA Runtime API over the driver, for the host code of one build.
//
// The build compiles this file with the user's toolkit, so that structs match those of the host
// code, links the two, and makes every symbol here local. docs/host-code.md describes it.
//
// All state is plain data that starts as zero and is never freed. So there is no constructor or
// destructor here, and those of the host code may call in any order. Nothing needs libstdc++.

// Both forms of each function are defined here, under their own names.
#undef CUDA_API_PER_THREAD_DEFAULT_STREAM

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if CUDART_VERSION < 12090
#error "host-code needs CUDA 12.9 or later"
#endif

// Each file uses only those above it.
#include "driver.h"
#include "context.h"
#include "symbols.h"

#include "error_names.h"
#include "errors.h"
#include "device.h"
#include "properties.h"
#include "launch.h"
#include "memory.h"
#include "copy.h"
#include "stream.h"
#include "graph.h"
#include "texture.h"
#include "per_thread.h"
