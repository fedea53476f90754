//! cuBLAS, cuDNN and NVRTC, each loaded on first use if a policy allows it.
//!
//! What only describes (`policy`, `symbols`, `describe`) is always there. What loads or calls is
//! behind the feature `libraries`.

mod api;
mod describe;
mod policy;
pub mod symbols;

#[cfg(feature = "libraries")]
mod blas;
#[cfg(feature = "libraries")]
pub mod dnn;
#[cfg(feature = "libraries")]
mod gemm;
#[cfg(feature = "libraries")]
mod handles;
#[cfg(feature = "libraries")]
mod load;
#[cfg(feature = "libraries")]
mod nvrtc;
#[cfg(feature = "libraries")]
mod set;
#[cfg(feature = "libraries")]
mod workspace;

pub use describe::{Activation, Conv2d, Gemm, GemmAlgorithm, Math, Sgemm, SgemmBatched};
pub use policy::{ExtraSymbols, LibraryPolicy, Profile};
#[cfg(feature = "libraries")]
pub use {
    blas::BlasGuard,
    gemm::{GemmElement, GemmExtras},
    nvrtc::CudaSource,
    set::{Libraries, LibraryVersions},
};
