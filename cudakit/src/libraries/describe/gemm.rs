//! A matrix product in any element type.

use std::fmt;

use super::{Math, Sgemm, SgemmBatched};
use crate::{error::Error, types::LibraryVersion};

/// The product `C = activation(alpha * op(A) * op(B) + beta * C + bias)` of row-major matrices, with sums
/// in `f32`.
///
/// `op(A)` is `m` by `k`, `op(B)` is `k` by `n`, and `C` is `m` by `n`. Any of the three may be zero.
/// `Libraries::gemm` runs it, and takes the element types from its buffers.
///
/// ```
/// use cudakit::{Activation, Gemm};
///
/// // A linear layer: 32 inputs of 784 features, and weights stored as 10 rows of 784.
/// let linear = Gemm::new(32, 10, 784).transpose_b(true).activation(Activation::Relu);
/// assert_eq!(linear.lengths()?, [32 * 784, 10 * 784, 32 * 10]);
/// # Ok::<(), cudakit::Error>(())
/// ```
///
/// # Limits
/// - No size may be above `i32::MAX`. A buffer shorter than [`lengths`](Self::lengths) is an error, and so
///   is a leading dimension shorter than a row, or a stride at which results could overlap.
/// - On Ada and Hopper, fp8 needs `transpose_b(true)`, and every row to start at a multiple of 16 bytes. It
///   takes one scale for each of `A` and `B`. There are no fp8 results, and no scales for rows or blocks.
///
/// # Algorithms and workspaces
/// The first product of a shape takes the algorithm that cuBLASLt's heuristics rank highest, and later ones
/// on that stream reuse it. A tuner can pick another: see [`GemmAlgorithm`]. Algorithms that would round
/// partial sums to the type of `C` are left out.
///
/// Each stream gets a workspace once one of its algorithms needs it: 32 MiB from compute capability 9.0, and
/// 4 MiB before. Past 16 streams, they share. A graph has a workspace of its own, and so no node that
/// allocates. If you capture the `Gpu`'s stream yourself, run the product once before, since no workspace is
/// made during such a capture.
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Gemm {
    pub(crate) batch: SgemmBatched,
    pub(crate) activation: Activation,
    /// The algorithm's place in cuBLASLt's list.
    pub(crate) rank: u8,
}

impl Gemm {
    /// `C = A * B` for packed matrices.
    pub const fn new(m: usize, n: usize, k: usize) -> Self {
        Self {
            batch: SgemmBatched::new(Sgemm::new(m, n, k), 1),
            activation: Activation::None,
            rank: 0,
        }
    }

    /// Whether `A` is stored as `k` by `m`.
    pub const fn transpose_a(mut self, transposed: bool) -> Self {
        self.batch.each = self.batch.each.transpose_a(transposed);
        self
    }

    /// Whether `B` is stored as `n` by `k`, as the weights of a linear layer are.
    pub const fn transpose_b(mut self, transposed: bool) -> Self {
        self.batch.each = self.batch.each.transpose_b(transposed);
        self
    }

    /// Scales the product. The default is 1.
    pub const fn alpha(mut self, alpha: f32) -> Self {
        self.batch.each = self.batch.each.alpha(alpha);
        self
    }

    /// Scales what `C` held. With the default of 0, `C` is not read.
    pub const fn beta(mut self, beta: f32) -> Self {
        self.batch.each = self.batch.each.beta(beta);
        self
    }

    /// The elements from one stored row of `A` to the next. The default is the row's length.
    pub const fn lda(mut self, elements: usize) -> Self {
        self.batch.each = self.batch.each.lda(elements);
        self
    }

    /// As [`lda`](Self::lda), for `B`.
    pub const fn ldb(mut self, elements: usize) -> Self {
        self.batch.each = self.batch.each.ldb(elements);
        self
    }

    /// As [`lda`](Self::lda), for `C`. The elements between its rows are not written.
    pub const fn ldc(mut self, elements: usize) -> Self {
        self.batch.each = self.batch.each.ldc(elements);
        self
    }

    /// Whether matrices of `f32` may be rounded to TF32, with 10 bits of mantissa, for the tensor cores. By
    /// default they are not. NVIDIA's own variables, such as `NVIDIA_TF32_OVERRIDE`, still apply.
    pub const fn math(mut self, math: Math) -> Self {
        self.batch.each = self.batch.each.math(math);
        self
    }

    /// Makes it `count` products, with each matrix straight after the one before. They share the bias and
    /// the scales.
    pub const fn batch(mut self, count: usize) -> Self {
        self.batch.count = count;
        self
    }

    /// The elements from one `A` of the batch to the next. With 0, all products have the same `A`.
    pub const fn stride_a(mut self, elements: usize) -> Self {
        self.batch = self.batch.stride_a(elements);
        self
    }

    /// As [`stride_a`](Self::stride_a), for `B`.
    pub const fn stride_b(mut self, elements: usize) -> Self {
        self.batch = self.batch.stride_b(elements);
        self
    }

    /// As [`stride_a`](Self::stride_a), for `C`. The results must lie one after another, or side by side
    /// within one leading dimension.
    pub const fn stride_c(mut self, elements: usize) -> Self {
        self.batch = self.batch.stride_c(elements);
        self
    }

    /// The function that each result goes through before it is stored.
    pub const fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Uses another algorithm than the one that cuBLASLt expects to be the fastest.
    pub const fn algorithm(mut self, algorithm: GemmAlgorithm) -> Self {
        self.rank = algorithm.rank;
        self
    }

    /// The fewest elements that the buffers of `A`, `B` and `C` may have.
    ///
    /// They leave out the padding of the last row. The fastest kernels read up to 15 bytes of it, so they are
    /// chosen only for a buffer that holds it, or whose rows end at a multiple of 16 bytes.
    ///
    /// # Errors
    /// As for [`SgemmBatched::lengths`].
    pub fn lengths(&self) -> Result<[usize; 3], Error> {
        self.batch.lengths()
    }
}

/// A function that a [`Gemm`] applies to each result, in the same kernel.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// The result as it is.
    #[default]
    None,
    /// `max(x, 0)`.
    Relu,
    /// GELU, in its approximation by `tanh`.
    Gelu,
}

/// A place in the list of algorithms that cuBLASLt offers for a product, from
/// `Libraries::gemm_algorithms`.
///
/// It suits any product: where the list is shorter, it means the last one. It prints as
/// `cuBLASLt 13.1.0 #2`, so that a tuned choice is not kept for another version's list.
///
/// ```no_run
/// # #[cfg(feature = "libraries")]
/// # fn f(gpu: cudakit::Gpu, libraries: cudakit::Libraries, [x, weights, mut y]: [cudakit::DeviceTensor<f32>; 3],
/// #     [m, n, k]: [usize; 3]) -> Result<(), cudakit::Error> {
/// use cudakit::{Gemm, Tuner};
///
/// let product = Gemm::new(m, n, k).transpose_b(true);
/// let algorithms = Tuner::new().candidates("linear f32", &gpu, [], libraries.gemm_algorithms()?)?;
/// algorithms.run(&gpu, [m.next_power_of_two(), n, k], |_, &algorithm| {
///     libraries.gemm(&gpu, &product.algorithm(algorithm), &x, &weights, &mut y)
/// })?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct GemmAlgorithm {
    pub(crate) version: LibraryVersion,
    pub(crate) rank: u8,
}

impl fmt::Display for GemmAlgorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("cuBLASLt {} #{}", self.version, self.rank + 1))
    }
}
