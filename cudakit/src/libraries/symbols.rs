//! The functions that cudakit needs of each library.
//!
//! All are checked when the library loads, so that none turns out to be missing in the middle of
//! the work. [`ExtraSymbols`](crate::ExtraSymbols) adds an application's own.

use super::api;
use crate::types::Library;

/// The names of the functions that cudakit calls in `library`. A later release may add to them.
///
/// ```
/// use cudakit::{Library, symbols};
///
/// assert!(symbols::required(Library::Cublas).contains(&"cublasSgemm_v2"));
/// ```
pub const fn required(library: Library) -> &'static [&'static str] {
    match library {
        Library::Cublas => api::cublas::SYMBOLS,
        Library::CublasLt => api::cublaslt::SYMBOLS,
        Library::Cudnn => api::cudnn::SYMBOLS,
        Library::Nvrtc => api::nvrtc::SYMBOLS,
    }
}
