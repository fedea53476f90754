//! From `cublas_api.h`. Device pointers are `u64`, as the driver has them.

api! {
    library: Cublas,
    preflight: [cublasGetProperty],
    plain {
        fn cublasGetStatusName(status: u32) -> *const c_char;
    }
    checked {
        fn cublasCreate_v2(handle: *mut Opaque);
        fn cublasDestroy_v2(handle: Opaque);
        fn cublasSetStream_v2(handle: Opaque, stream: Opaque);
        fn cublasSetWorkspace_v2(handle: Opaque, workspace: u64, bytes: usize);
        fn cublasSetMathMode(handle: Opaque, mode: u32);
        fn cublasSetPointerMode_v2(handle: Opaque, mode: u32);
        fn cublasSetAtomicsMode(handle: Opaque, mode: u32);
        fn cublasSetSmCountTarget(handle: Opaque, count: c_int);
        fn cublasSgemm_v2(
            handle: Opaque, transpose_a: u32, transpose_b: u32, m: c_int, n: c_int, k: c_int,
            alpha: *const f32, a: u64, lda: c_int, b: u64, ldb: c_int,
            beta: *const f32, c: u64, ldc: c_int,
        );
        fn cublasSgemmStridedBatched(
            handle: Opaque, transpose_a: u32, transpose_b: u32, m: c_int, n: c_int, k: c_int,
            alpha: *const f32, a: u64, lda: c_int, stride_a: i64, b: u64, ldb: c_int, stride_b: i64,
            beta: *const f32, c: u64, ldc: c_int, stride_c: i64, count: c_int,
        );
    }

    pub(crate) const DEFAULT_MATH: u32 = 0;
    pub(crate) const PEDANTIC_MATH: u32 = 2;
    pub(crate) const TF32_TENSOR_OP_MATH: u32 = 3;
    pub(crate) const POINTER_MODE_HOST: u32 = 0;
    pub(crate) const ATOMICS_NOT_ALLOWED: u32 = 0;

    impl Api {
        fn describe(&self, code: u32) -> String {
            // SAFETY: it takes any status, and returns a static C string.
            unsafe { text((self.cublasGetStatusName)(code)) }
        }
    }
}
