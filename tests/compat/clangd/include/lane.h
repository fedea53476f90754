#pragma once

__device__ inline unsigned lane() { return threadIdx.x % THREADS; }
