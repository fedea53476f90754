//! One matrix product.

use std::ffi::c_int;

use super::{Math, SgemmBatched};
use crate::{error::Error, size::to_c_int};

/// The product `C = alpha * op(A) * op(B) + beta * C` of row-major `f32` matrices.
///
/// `op(A)` is `m` by `k`, `op(B)` is `k` by `n`, and `C` is `m` by `n`. Any of the three may be
/// zero; with `k` zero the product is `beta * C`.
///
/// `Libraries::sgemm` runs it through cuBLAS itself. [`Gemm`](crate::Gemm) does the same through cuBLASLt,
/// and also takes other element types, a bias and an activation.
///
/// ```
/// use cudakit::Sgemm;
///
/// // A linear layer: 32 inputs of 784 features, and weights stored as 10 rows of 784.
/// let linear = Sgemm::new(32, 10, 784).transpose_b(true);
/// assert_eq!(linear.lengths()?, [32 * 784, 10 * 784, 32 * 10]);
/// # Ok::<(), cudakit::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Sgemm {
    m: usize,
    n: usize,
    k: usize,
    transposed: [bool; 2],
    leading: [Option<usize>; 3],
    alpha: f32,
    beta: f32,
    math: Math,
}

impl Sgemm {
    /// `C = A * B` for packed matrices, in strict FP32.
    pub const fn new(m: usize, n: usize, k: usize) -> Self {
        Self {
            m,
            n,
            k,
            transposed: [false; 2],
            leading: [None; 3],
            alpha: 1.0,
            beta: 0.0,
            math: Math::Fp32,
        }
    }

    /// Whether `A` is stored as `k` by `m`.
    pub const fn transpose_a(mut self, transposed: bool) -> Self {
        self.transposed[0] = transposed;
        self
    }

    /// Whether `B` is stored as `n` by `k`.
    pub const fn transpose_b(mut self, transposed: bool) -> Self {
        self.transposed[1] = transposed;
        self
    }

    /// Scales the product. The default is 1.
    pub const fn alpha(self, alpha: f32) -> Self {
        Self { alpha, ..self }
    }

    /// Scales what `C` held. With the default of 0, `C` is not read.
    pub const fn beta(self, beta: f32) -> Self {
        Self { beta, ..self }
    }

    /// The elements from one stored row of `A` to the next. The default is the row's length.
    pub const fn lda(mut self, elements: usize) -> Self {
        self.leading[0] = Some(elements);
        self
    }

    /// As [`lda`](Self::lda), for `B`.
    pub const fn ldb(mut self, elements: usize) -> Self {
        self.leading[1] = Some(elements);
        self
    }

    /// As [`lda`](Self::lda), for `C`. The elements between its rows are not written.
    pub const fn ldc(mut self, elements: usize) -> Self {
        self.leading[2] = Some(elements);
        self
    }

    /// Strict FP32, which is the default, or TF32.
    pub const fn math(self, math: Math) -> Self {
        Self { math, ..self }
    }

    /// The fewest elements that the buffers of `A`, `B` and `C` may have.
    ///
    /// # Errors
    /// [`Error::Invalid`] if a leading dimension is shorter than its row, and [`Error::TooLarge`]
    /// if it or a size is above `i32::MAX`.
    pub fn lengths(&self) -> Result<[usize; 3], Error> {
        SgemmBatched::new(*self, 1).lengths()
    }

    /// One product, with no strides.
    #[inline]
    pub(super) fn resolve(&self) -> Result<Product, Error> {
        let (m, n) = (to_c_int("m", self.m)?, to_c_int("n", self.n)?);
        let k = to_c_int("k", self.k)?;
        let [transpose_a, transpose_b] = self.transposed;
        let [lda, ldb, ldc] = self.leading;
        Ok(Product {
            m,
            n,
            k,
            count: 1,
            matrices: [
                Matrix::new("lda", [m, k], transpose_a, lda)?,
                Matrix::new("ldb", [k, n], transpose_b, ldb)?,
                Matrix::new("ldc", [m, n], false, ldc)?,
            ],
            alpha: self.alpha,
            beta: self.beta,
            math: self.math,
        })
    }
}

/// A batch of products whose numbers have been checked, and are none of them negative.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(not(feature = "libraries"), expect(dead_code))]
pub(crate) struct Product {
    pub(crate) m: c_int,
    pub(crate) n: c_int,
    pub(crate) k: c_int,
    pub(crate) count: c_int,
    /// `A`, `B` and `C`.
    pub(crate) matrices: [Matrix; 3],
    pub(crate) alpha: f32,
    pub(crate) beta: f32,
    pub(crate) math: Math,
}

/// An operand as it is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Matrix {
    pub(crate) rows: c_int,
    pub(crate) columns: c_int,
    pub(crate) transposed: bool,
    /// At least 1, as cuBLAS wants even of an empty matrix.
    pub(crate) leading: c_int,
    pub(crate) stride: i64,
}

impl Matrix {
    #[inline]
    fn new(
        what: &'static str,
        [rows, columns]: [c_int; 2],
        transposed: bool,
        leading: Option<usize>,
    ) -> Result<Self, Error> {
        let (rows, columns) = match transposed {
            true => (columns, rows),
            false => (rows, columns),
        };
        let leading = leading.map_or(Ok(columns), |it| to_c_int(what, it))?;
        if leading < columns {
            let reason = format!("it is {leading}, and a stored row has {columns} elements");
            return Err(Error::invalid(what, reason));
        }
        Ok(Self {
            rows,
            columns,
            transposed,
            leading: leading.max(1),
            stride: 0,
        })
    }

    /// The elements from the first to the last of one matrix. It is below 2^62.
    #[inline]
    pub(super) fn span(&self) -> i64 {
        if self.rows == 0 || self.columns == 0 {
            return 0;
        }
        i64::from(self.rows - 1) * i64::from(self.leading) + i64::from(self.columns)
    }
}

impl Product {
    pub(crate) const NAMES: [&str; 3] = ["the matrix A", "the matrix B", "the matrix C"];

    #[inline]
    pub(crate) fn lengths(&self) -> Result<[usize; 3], Error> {
        let length = |index: usize| {
            let matrix = &self.matrices[index];
            if self.count == 0 || matrix.span() == 0 {
                return Ok(0);
            }
            let last = i128::from(self.count - 1) * i128::from(matrix.stride);
            usize::try_from(last + i128::from(matrix.span())).map_err(|_| Error::TooLarge {
                what: Self::NAMES[index],
                max: usize::MAX,
            })
        };
        Ok([length(0)?, length(1)?, length(2)?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_row_needs_no_padding() {
        let product = Sgemm::new(2, 3, 4).transpose_a(true).lda(5).ldb(7).ldc(3);
        assert_eq!(product.lengths().unwrap(), [3 * 5 + 2, 3 * 7 + 3, 6]);
    }

    #[test]
    fn a_leading_dimension_is_checked_against_the_stored_row() {
        let product = Sgemm::new(2, 3, 4).ldb(3);
        assert!(product.lengths().is_ok());
        let refused = product.transpose_b(true).lengths();
        assert!(matches!(refused, Err(Error::Invalid { what: "ldb", .. })));
    }

    #[test]
    fn an_empty_operand_needs_no_elements() {
        assert_eq!(Sgemm::new(2, 3, 0).lda(9).lengths().unwrap(), [0, 0, 6]);
    }

    #[test]
    fn a_size_that_cublas_cannot_take_is_refused() {
        let refused = Sgemm::new(1, 1 << 31, 1).lengths();
        assert!(matches!(refused, Err(Error::TooLarge { what: "n", .. })));
    }
}
