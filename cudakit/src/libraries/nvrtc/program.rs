//! One compilation, as NVRTC's calls.

use std::{
    ffi::{CString, c_char},
    ptr,
};

use super::CudaSource;
use crate::{
    error::{Error, LibraryError},
    libraries::{api::nvrtc::bindings::Api, load, load::Opaque},
    size::to_c_int,
};

type Size = unsafe fn(&Api, Opaque, *mut usize) -> Result<(), LibraryError>;
type Read = unsafe fn(&Api, Opaque, *mut u8) -> Result<(), LibraryError>;

/// An `nvrtcProgram`.
pub(super) struct Program<'a> {
    api: &'a Api,
    raw: Opaque,
}

impl<'a> Program<'a> {
    pub(super) fn new(api: &'a Api, source: &CudaSource) -> Result<Self, Error> {
        let text = c_string("the source", &source.text)?;
        let name = c_string("the source's name", &source.name)?;
        let names = Strings::new("a header's name", source.headers.iter().map(|it| &it[0]))?;
        let headers = Strings::new("a header", source.headers.iter().map(|it| &it[1]))?;
        let count = to_c_int("the number of headers", source.headers.len())?;
        let mut raw = ptr::null_mut();
        // SAFETY: all are C strings, which it copies, and each list has `count` of them.
        unsafe {
            api.nvrtcCreateProgram(
                &mut raw,
                text.as_ptr(),
                name.as_ptr(),
                count,
                headers.as_ptr(),
                names.as_ptr(),
            )
        }?;
        let program = Self { api, raw };
        for instance in &source.instances {
            let instance = c_string("a kernel to instantiate", instance)?;
            // SAFETY: the program is live, and it copies the C string.
            unsafe { api.nvrtcAddNameExpression(raw, instance.as_ptr()) }?;
        }
        Ok(program)
    }

    pub(super) fn compile(&self, options: &[Vec<u8>]) -> Result<(), Error> {
        let count = to_c_int("the number of options", options.len())?;
        let options = Strings::new("an option", options)?;
        // SAFETY: the program is live, and the list has `count` C strings.
        Ok(unsafe {
            self.api
                .nvrtcCompileProgram(self.raw, count, options.as_ptr())
        }?)
    }

    /// The PTX name of a kernel that the source asked to instantiate.
    pub(super) fn lowered_name(&self, instance: &str) -> Result<String, Error> {
        let (instance, mut lowered) = (c_string("a kernel to instantiate", instance)?, ptr::null());
        // SAFETY: the program is live, and so is the C string that it gives.
        unsafe {
            self.api
                .nvrtcGetLoweredName(self.raw, instance.as_ptr(), &mut lowered)?;
            Ok(load::text(lowered))
        }
    }

    pub(super) fn log(&self) -> Result<String, LibraryError> {
        self.output(Api::nvrtcGetProgramLogSize, Api::nvrtcGetProgramLog)
            .map(text)
    }

    pub(super) fn ptx(&self) -> Result<String, LibraryError> {
        self.output(Api::nvrtcGetPTXSize, Api::nvrtcGetPTX)
            .map(text)
    }

    /// Empty where it was compiled for a `compute_` target.
    pub(super) fn cubin(&self) -> Result<Vec<u8>, LibraryError> {
        self.output(Api::nvrtcGetCUBINSize, Api::nvrtcGetCUBIN)
    }

    fn output(&self, size: Size, read: Read) -> Result<Vec<u8>, LibraryError> {
        let mut length = 0;
        // SAFETY: the program is live, and it writes one size.
        unsafe { size(self.api, self.raw, &mut length) }?;
        let mut bytes = vec![0; length];
        if length > 0 {
            // SAFETY: there is room for the size that the program gave for this output.
            unsafe { read(self.api, self.raw, bytes.as_mut_ptr()) }?;
        }
        Ok(bytes)
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        let _ = unsafe { self.api.nvrtcDestroyProgram(&mut self.raw) };
    }
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes)
        .trim_end_matches('\0')
        .to_owned()
}

fn c_string(what: &'static str, text: impl AsRef<[u8]>) -> Result<CString, Error> {
    CString::new(text.as_ref()).map_err(|error| Error::Invalid {
        what,
        reason: format!("it has a NUL at byte {}", error.nul_position()),
    })
}

/// An array of C strings.
struct Strings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl Strings {
    fn new(
        what: &'static str,
        texts: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Self, Error> {
        let owned = texts.into_iter().map(|text| c_string(what, text));
        let owned: Vec<_> = owned.collect::<Result<_, _>>()?;
        Ok(Self {
            pointers: owned.iter().map(|it| it.as_ptr()).collect(),
            _owned: owned,
        })
    }

    fn as_ptr(&self) -> *const *const c_char {
        if self.pointers.is_empty() {
            ptr::null()
        } else {
            self.pointers.as_ptr()
        }
    }
}
