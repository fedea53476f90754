#include <cuda.h>

// Copies the tile at (x, y) of one tensor to the start of another, by TMA. It has `bytes`, which are
// at most 1024. One thread.
extern "C" __global__ void copy_tile(const __grid_constant__ CUtensorMap from, int x, int y,
                                     int bytes, const __grid_constant__ CUtensorMap to) {
    __shared__ __align__(1024) int tile[256];
    __shared__ unsigned long long barrier;
    unsigned t = __cvta_generic_to_shared(tile), b = __cvta_generic_to_shared(&barrier);
    asm volatile(
        "{ .reg .pred done;\n"
        "mbarrier.init.shared.b64 [%1], 1;\n"
        "fence.proxy.async;\n"
        "mbarrier.arrive.expect_tx.shared.b64 _, [%1], %7;\n"
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%2, {%3, %4}], [%1];\n"
        "WAIT: mbarrier.try_wait.parity.shared.b64 done, [%1], 0;\n"
        "@!done bra WAIT;\n"
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%5, {%6, %6}], [%0];\n"
        "cp.async.bulk.commit_group;\n"
        "cp.async.bulk.wait_group 0; }\n"
        :: "r"(t), "r"(b), "l"(&from), "r"(x), "r"(y), "l"(&to), "r"(0), "r"(bytes)
        : "memory");
}
