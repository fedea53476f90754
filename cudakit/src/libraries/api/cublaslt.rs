//! From `cublasLt.h`. Device pointers are `u64`, as the driver has them.

api! {
    library: CublasLt,
    preflight: [cublasLtGetProperty],
    plain {
        fn cublasLtGetStatusName(status: u32) -> *const c_char;
    }
    checked {
        fn cublasLtCreate(handle: *mut Opaque);
        fn cublasLtDestroy(handle: Opaque);
        fn cublasLtMatmulDescCreate(operation: *mut Opaque, compute: u32, scale: u32);
        fn cublasLtMatmulDescSetAttribute(operation: Opaque, name: u32, value: *const u8, bytes: usize);
        fn cublasLtMatmulDescDestroy(operation: Opaque);
        fn cublasLtMatrixLayoutCreate(layout: *mut Opaque, element: u32, rows: u64, columns: u64, leading: i64);
        fn cublasLtMatrixLayoutSetAttribute(layout: Opaque, name: u32, value: *const u8, bytes: usize);
        fn cublasLtMatrixLayoutDestroy(layout: Opaque);
        fn cublasLtMatmulPreferenceCreate(preference: *mut Opaque);
        fn cublasLtMatmulPreferenceSetAttribute(preference: Opaque, name: u32, value: *const u8, bytes: usize);
        fn cublasLtMatmulPreferenceDestroy(preference: Opaque);
        fn cublasLtMatmulAlgoGetHeuristic(
            handle: Opaque, operation: Opaque, a: Opaque, b: Opaque, c: Opaque, d: Opaque,
            preference: Opaque, capacity: c_int, offers: *mut Offer, count: *mut c_int,
        );
        fn cublasLtMatmul(
            handle: Opaque, operation: Opaque, alpha: *const f32, a: u64, a_layout: Opaque,
            b: u64, b_layout: Opaque, beta: *const f32, c: u64, c_layout: Opaque, d: u64, d_layout: Opaque,
            algorithm: *const [u64; 8], workspace: u64, workspace_bytes: usize, stream: Opaque,
        );
    }

    /// `cublasLtMatmulHeuristicResult_t`.
    #[derive(Debug, Clone, Copy, Default)]
    #[repr(C)]
    pub(crate) struct Offer {
        pub(crate) algorithm: [u64; 8],
        pub(crate) workspace_bytes: usize,
        pub(crate) status: u32,
        waves: f32,
        reserved: [c_int; 4],
    }

    pub(crate) const STATUS_NOT_SUPPORTED: u32 = 15;

    pub(crate) const R_32F: u32 = 0;
    pub(crate) const R_16F: u32 = 2;
    pub(crate) const R_16BF: u32 = 14;
    pub(crate) const R_8F_E4M3: u32 = 28;
    pub(crate) const R_8F_E5M2: u32 = 29;
    pub(crate) const COMPUTE_32F: u32 = 68;
    pub(crate) const COMPUTE_32F_FAST_TF32: u32 = 77;

    pub(crate) const DESC_TRANSA: u32 = 3;
    pub(crate) const DESC_TRANSB: u32 = 4;
    pub(crate) const DESC_EPILOGUE: u32 = 7;
    pub(crate) const DESC_BIAS_POINTER: u32 = 8;
    pub(crate) const DESC_A_SCALE_POINTER: u32 = 17;
    pub(crate) const DESC_B_SCALE_POINTER: u32 = 18;
    pub(crate) const DESC_BIAS_DATA_TYPE: u32 = 26;

    pub(crate) const EPILOGUE_DEFAULT: u32 = 1;
    pub(crate) const EPILOGUE_RELU: u32 = 2;
    pub(crate) const EPILOGUE_BIAS: u32 = 4;
    pub(crate) const EPILOGUE_GELU: u32 = 32;

    pub(crate) const LAYOUT_BATCH_COUNT: u32 = 5;
    pub(crate) const LAYOUT_STRIDED_BATCH_OFFSET: u32 = 6;

    pub(crate) const PREF_MAX_WORKSPACE_BYTES: u32 = 1;
    pub(crate) const PREF_REDUCTION_SCHEME_MASK: u32 = 3;
    /// For `A`, `B`, `C` and `D`.
    pub(crate) const PREF_MIN_ALIGNMENT_BYTES: [u32; 4] = [5, 6, 7, 8];
    pub(crate) const REDUCTION_SCHEME_COMPUTE_TYPE: u32 = 2;

    impl Api {
        fn describe(&self, code: u32) -> String {
            // SAFETY: it takes any status, and returns a static C string.
            unsafe { text((self.cublasLtGetStatusName)(code)) }
        }
    }
}
