//! Products and convolutions as plain data, with their checks as pure functions.

mod batched;
pub(super) mod conv;
mod gemm;
pub(super) mod sgemm;

pub use batched::SgemmBatched;
pub use conv::Conv2d;
pub use gemm::{Activation, Gemm, GemmAlgorithm};
pub use sgemm::Sgemm;

/// The arithmetic of a product or a convolution on `f32`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Math {
    /// Strict FP32: no input is rounded.
    #[default]
    Fp32,
    /// The library may round inputs to TF32, which keeps 10 bits of mantissa, and use tensor cores.
    /// Sums stay in FP32. Before compute capability 8.0 it is the same as [`Fp32`](Self::Fp32).
    ///
    /// An [`Sgemm`] with padded rows also runs in FP32 if a buffer ends before the next multiple of 16 bytes in its last
    /// row, since the TF32 kernels read that far. A buffer that holds the padding of that row avoids this.
    Tf32,
}
