//! From `cudnn_graph.h`, `cudnn_ops.h` and `cudnn_cnn.h`. Device pointers are `u64`.

api! {
    library: Cudnn,
    preflight: [cudnnGetProperty, cudnnGetCudartVersion],
    plain {
        fn cudnnGetErrorString(status: u32) -> *const c_char;
        fn cudnnGetLastErrorString(message: *mut c_char, capacity: usize);
    }
    checked {
        fn cudnnCreate(handle: *mut Opaque);
        fn cudnnDestroy(handle: Opaque);
        fn cudnnSetStream(handle: Opaque, stream: Opaque);

        fn cudnnCreateTensorDescriptor(tensor: *mut Opaque);
        fn cudnnDestroyTensorDescriptor(tensor: Opaque);
        fn cudnnSetTensor4dDescriptor(
            tensor: Opaque, format: u32, data: u32, n: c_int, c: c_int, h: c_int, w: c_int,
        );
        fn cudnnCreateFilterDescriptor(filter: *mut Opaque);
        fn cudnnDestroyFilterDescriptor(filter: Opaque);
        fn cudnnSetFilter4dDescriptor(
            filter: Opaque, data: u32, format: u32, k: c_int, c: c_int, h: c_int, w: c_int,
        );
        fn cudnnCreateConvolutionDescriptor(convolution: *mut Opaque);
        fn cudnnDestroyConvolutionDescriptor(convolution: Opaque);
        fn cudnnSetConvolution2dDescriptor(
            convolution: Opaque, padding_h: c_int, padding_w: c_int, stride_h: c_int,
            stride_w: c_int, dilation_h: c_int, dilation_w: c_int, mode: u32, compute: u32,
        );
        fn cudnnSetConvolutionGroupCount(convolution: Opaque, groups: c_int);
        fn cudnnSetConvolutionMathType(convolution: Opaque, math: u32);
        fn cudnnCreateActivationDescriptor(activation: *mut Opaque);
        fn cudnnDestroyActivationDescriptor(activation: Opaque);
        fn cudnnSetActivationDescriptor(activation: Opaque, mode: u32, nan: u32, ceiling: f64);

        fn cudnnGetConvolutionForwardAlgorithm_v7(
            handle: Opaque, input: Opaque, filter: Opaque, convolution: Opaque, output: Opaque,
            capacity: c_int, count: *mut c_int, ranked_algos: *mut AlgoPerf,
        );
        fn cudnnGetConvolutionForwardWorkspaceSize(
            handle: Opaque, input: Opaque, filter: Opaque, convolution: Opaque, output: Opaque,
            algorithm: u32, bytes: *mut usize,
        );
        fn cudnnConvolutionForward(
            handle: Opaque, alpha: *const f32, input: Opaque, x: u64, filter: Opaque, w: u64,
            convolution: Opaque, algorithm: u32, workspace: u64, workspace_bytes: usize,
            beta: *const f32, output: Opaque, y: u64,
        );
        fn cudnnConvolutionBiasActivationForward(
            handle: Opaque, alpha: *const f32, input: Opaque, x: u64, filter: Opaque, w: u64,
            convolution: Opaque, algorithm: u32, workspace: u64, workspace_bytes: usize,
            residual_scale: *const f32, residual: Opaque, z: u64, bias: Opaque, b: u64,
            activation: Opaque, output: Opaque, y: u64,
        );
        fn cudnnSetTensor(handle: Opaque, output: Opaque, y: u64, value: *const f32);
        fn cudnnAddTensor(
            handle: Opaque, alpha: *const f32, addend: Opaque, a: u64,
            beta: *const f32, output: Opaque, y: u64,
        );
        fn cudnnActivationForward(
            handle: Opaque, activation: Opaque, alpha: *const f32, input: Opaque, x: u64,
            beta: *const f32, output: Opaque, y: u64,
        );
    }

    pub(crate) const TENSOR_NCHW: u32 = 0;
    pub(crate) const DATA_FLOAT: u32 = 0;
    pub(crate) const CROSS_CORRELATION: u32 = 1;
    /// It allows TF32, and no narrower type.
    pub(crate) const DEFAULT_MATH: u32 = 0;
    pub(crate) const FMA_MATH: u32 = 3;
    pub(crate) const ACTIVATION_RELU: u32 = 1;
    pub(crate) const ACTIVATION_IDENTITY: u32 = 5;
    pub(crate) const PROPAGATE_NAN: u32 = 1;
    pub(crate) const DETERMINISTIC: u32 = 1;
    /// The categories `BAD_PARAM` and `NOT_SUPPORTED`, with which an algorithm declines a problem.
    pub(crate) const DECLINED: std::ops::Range<u32> = 2000..4000;

    /// The names of `cudnnConvolutionFwdAlgo_t`, by value.
    pub(crate) const ALGORITHMS: [&str; 8] = [
        "IMPLICIT_GEMM", "IMPLICIT_PRECOMP_GEMM", "GEMM", "DIRECT",
        "FFT", "FFT_TILING", "WINOGRAD", "WINOGRAD_NONFUSED",
    ];
    pub(crate) const IMPLICIT_PRECOMP_GEMM: u32 = 1;

    /// `cudnnConvolutionFwdAlgoPerf_t`.
    #[derive(Debug, Clone, Copy, Default)]
    #[repr(C)]
    pub(crate) struct AlgoPerf {
        pub(crate) algorithm: u32,
        pub(crate) status: u32,
        time: f32,
        memory: usize,
        pub(crate) determinism: u32,
        math: u32,
        reserved: [u32; 3],
    }

    impl Api {
        /// The status's name, and the detail that cuDNN keeps for this thread's last failure.
        fn describe(&self, code: u32) -> String {
            let mut detail = [0; 512];
            // SAFETY: the first call writes within the capacity, which leaves a closing NUL. The
            // second takes any status, and returns a static C string.
            let (detail, name) = unsafe {
                (self.cudnnGetLastErrorString)(detail.as_mut_ptr(), detail.len() - 1);
                (
                    text(detail.as_ptr()),
                    text((self.cudnnGetErrorString)(code)),
                )
            };
            match detail.trim() {
                "" => name,
                detail => format!("{name} ({detail})"),
            }
        }
    }
}
