//! cuBLASLt's descriptors, which are plain structs on the host.

use std::{ptr, sync::Arc};

use crate::{
    error::LibraryError,
    libraries::{api::cublaslt::bindings::Api, describe::sgemm::Matrix, load::Opaque},
};

use super::element::Format;

type Set = unsafe fn(&Api, Opaque, u32, *const u8, usize) -> Result<(), LibraryError>;
type Destroy = unsafe fn(&Api, Opaque) -> Result<(), LibraryError>;

/// An operation, a matrix's layout, or a preference among algorithms.
pub(super) struct Descriptor {
    api: Arc<Api>,
    raw: Opaque,
    set: Set,
    destroy: Destroy,
}

// SAFETY: it belongs to no thread.
unsafe impl Send for Descriptor {}

impl Descriptor {
    /// `compute` is a `cublasComputeType_t`.
    pub(super) fn operation(api: &Arc<Api>, compute: u32) -> Result<Self, LibraryError> {
        let mut raw = ptr::null_mut();
        // SAFETY: it writes one handle.
        unsafe { api.cublasLtMatmulDescCreate(&mut raw, compute, Format::F32 as u32) }?;
        Ok(Self {
            api: Arc::clone(api),
            raw,
            set: Api::cublasLtMatmulDescSetAttribute,
            destroy: Api::cublasLtMatmulDescDestroy,
        })
    }

    /// The column-major layout that has the bytes of the row-major `matrix`: that of its transpose.
    pub(super) fn layout(
        api: &Arc<Api>,
        format: Format,
        matrix: Matrix,
    ) -> Result<Self, LibraryError> {
        let [rows, columns] = [matrix.columns, matrix.rows].map(|it| it.unsigned_abs().into());
        let (mut raw, leading) = (ptr::null_mut(), matrix.leading.into());
        // SAFETY: it writes one handle.
        unsafe { api.cublasLtMatrixLayoutCreate(&mut raw, format as u32, rows, columns, leading) }?;
        Ok(Self {
            api: Arc::clone(api),
            raw,
            set: Api::cublasLtMatrixLayoutSetAttribute,
            destroy: Api::cublasLtMatrixLayoutDestroy,
        })
    }

    pub(super) fn preference(api: &Arc<Api>) -> Result<Self, LibraryError> {
        let mut raw = ptr::null_mut();
        // SAFETY: it writes one handle.
        unsafe { api.cublasLtMatmulPreferenceCreate(&mut raw) }?;
        Ok(Self {
            api: Arc::clone(api),
            raw,
            set: Api::cublasLtMatmulPreferenceSetAttribute,
            destroy: Api::cublasLtMatmulPreferenceDestroy,
        })
    }

    /// Sets the attribute `name` to the integer `value`. cuBLASLt refuses one of the wrong size.
    pub(super) fn set<T: Into<i128>>(&mut self, name: u32, value: T) -> Result<(), LibraryError> {
        let bytes = (&raw const value).cast();
        // SAFETY: the function is for this kind of descriptor, and copies as many bytes as it is told.
        unsafe { (self.set)(&self.api, self.raw, name, bytes, size_of::<T>()) }
    }

    pub(super) fn raw(&self) -> Opaque {
        self.raw
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours, and work that was enqueued with it does not refer to it.
        let _ = unsafe { (self.destroy)(&self.api, self.raw) };
    }
}
