//! From `nvrtc.h`.

api! {
    library: Nvrtc,
    preflight: [nvrtcVersion],
    plain {
        fn nvrtcGetErrorString(status: u32) -> *const c_char;
    }
    checked {
        fn nvrtcGetNumSupportedArchs(count: *mut c_int);
        fn nvrtcGetSupportedArchs(archs: *mut c_int);
        fn nvrtcCreateProgram(
            program: *mut Opaque, source: *const c_char, name: *const c_char, header_count: c_int,
            headers: *const *const c_char, header_names: *const *const c_char,
        );
        fn nvrtcDestroyProgram(program: *mut Opaque);
        fn nvrtcAddNameExpression(program: Opaque, expression: *const c_char);
        fn nvrtcCompileProgram(program: Opaque, count: c_int, options: *const *const c_char);
        fn nvrtcGetLoweredName(
            program: Opaque, expression: *const c_char, lowered: *mut *const c_char,
        );
        fn nvrtcGetProgramLogSize(program: Opaque, size: *mut usize);
        fn nvrtcGetProgramLog(program: Opaque, log: *mut u8);
        fn nvrtcGetPTXSize(program: Opaque, size: *mut usize);
        fn nvrtcGetPTX(program: Opaque, ptx: *mut u8);
        fn nvrtcGetCUBINSize(program: Opaque, size: *mut usize);
        fn nvrtcGetCUBIN(program: Opaque, cubin: *mut u8);
    }

    impl Api {
        fn describe(&self, code: u32) -> String {
            // SAFETY: it takes any status, and returns a static C string.
            unsafe { text((self.nvrtcGetErrorString)(code)) }
        }
    }
}
