//! Many products of one shape.

use super::{Sgemm, sgemm::Product};
use crate::{error::Error, size::to_c_int};

/// Several products of one shape, whose matrices lie at fixed strides in three buffers.
///
/// ```
/// use cudakit::{Sgemm, SgemmBatched};
///
/// // Eight inputs, each times the same weights.
/// let batch = SgemmBatched::new(Sgemm::new(2, 3, 4), 8).shared_b();
/// assert_eq!(batch.lengths()?, [8 * 2 * 4, 4 * 3, 8 * 2 * 3]);
/// # Ok::<(), cudakit::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct SgemmBatched {
    pub(super) each: Sgemm,
    pub(super) count: usize,
    strides: [Option<usize>; 3],
}

impl SgemmBatched {
    /// `count` products like `each`, with each matrix straight after the one before.
    pub const fn new(each: Sgemm, count: usize) -> Self {
        Self {
            each,
            count,
            strides: [None; 3],
        }
    }

    /// The elements from one `A` to the next. The default is its rows times its leading dimension.
    pub const fn stride_a(mut self, elements: usize) -> Self {
        self.strides[0] = Some(elements);
        self
    }

    /// As [`stride_a`](Self::stride_a), for `B`.
    pub const fn stride_b(mut self, elements: usize) -> Self {
        self.strides[1] = Some(elements);
        self
    }

    /// As [`stride_a`](Self::stride_a), for `C`.
    ///
    /// The results must lie one after another, or side by side within one leading dimension.
    pub const fn stride_c(mut self, elements: usize) -> Self {
        self.strides[2] = Some(elements);
        self
    }

    /// Uses one `A` for every product: a stride of 0.
    pub const fn shared_a(self) -> Self {
        self.stride_a(0)
    }

    /// Uses one `B` for every product: a stride of 0.
    pub const fn shared_b(self) -> Self {
        self.stride_b(0)
    }

    /// The fewest elements that the buffers of `A`, `B` and `C` may have.
    ///
    /// # Errors
    /// Those of [`Sgemm::lengths`], and [`Error::Invalid`] if the results could overlap.
    pub fn lengths(&self) -> Result<[usize; 3], Error> {
        self.resolve()?.lengths()
    }

    #[inline]
    pub(crate) fn resolve(&self) -> Result<Product, Error> {
        let mut product = self.each.resolve()?;
        product.count = to_c_int("the batch's count", self.count)?;
        if product.count > 1 {
            self.space_out(&mut product)?;
        }
        Ok(product)
    }

    /// Gives each matrix its stride, and checks that the results lie apart.
    fn space_out(&self, product: &mut Product) -> Result<(), Error> {
        for (matrix, stride) in product.matrices.iter_mut().zip(self.strides) {
            matrix.stride = match stride {
                None => i64::from(matrix.rows) * i64::from(matrix.leading),
                Some(stride) => stride.try_into().map_err(|_| Error::TooLarge {
                    what: "a stride",
                    max: isize::MAX.unsigned_abs(),
                })?,
            };
        }
        let c = &product.matrices[2];
        let columns = i64::from(c.columns);
        let last = i64::from(product.count - 1).saturating_mul(c.stride);
        let side_by_side = c.stride >= columns && last <= i64::from(c.leading) - columns;
        if c.stride < c.span() && !side_by_side {
            let reason = format!(
                "results of {} elements could overlap at a stride of {}; lay them one after \
                 another, or side by side within `ldc`",
                c.span(),
                c.stride
            );
            return Err(Error::invalid("stride_c", reason));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn results_may_lie_side_by_side_as_attention_heads_do() {
        let heads = |count| SgemmBatched::new(Sgemm::new(5, 4, 2).ldc(12), count).stride_c(4);
        assert_eq!(heads(3).lengths().unwrap()[2], 5 * 12);
        let refused = heads(4).lengths();
        assert!(matches!(
            refused,
            Err(Error::Invalid {
                what: "stride_c",
                ..
            })
        ));
    }

    #[test]
    fn a_length_that_overflows_is_refused() {
        let batch = SgemmBatched::new(Sgemm::new(1, 1, 1), 9);
        for stride in [usize::MAX, usize::MAX / 4] {
            let refused = batch.stride_c(stride).lengths();
            assert!(matches!(refused, Err(Error::TooLarge { .. })));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn accepted_results_are_disjoint_and_end_at_the_length(
            [m, n, count] in [0..4_usize, 0..4, 0..4], ldc in 0..12_usize, stride in 0..16_usize,
        ) {
            let batch = SgemmBatched::new(Sgemm::new(m, n, 1).ldc(ldc), count).stride_c(stride);
            if let Ok([.., length]) = batch.lengths() {
                let place = |at| at / (m * n) * stride + at / n % m * ldc + at % n;
                let written = BTreeSet::from_iter((0..count * m * n).map(place));
                prop_assert_eq!(written.len(), count * m * n);
                prop_assert_eq!(written.last().map_or(0, |last| last + 1), length);
            }
        }
    }
}
