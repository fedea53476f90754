//! The buffers that a product can take besides its matrices.

use std::{fmt, marker::PhantomData};

use super::element::{Format, GemmElement};
use crate::{
    error::Error,
    launch::arg::{Buffer, Null},
    size::check_len,
};

/// The bias and the scales of a product, for [`Libraries::gemm_with`](crate::Libraries::gemm_with).
/// Feature: `libraries`.
///
/// `Q` is the product's [`Queue`](crate::Queue), and the other parameters are the buffers that have been given.
///
/// ```no_run
/// # use cudakit::{DeviceTensor, Gemm, GemmExtras, types::Bf16};
/// # fn f(gpu: cudakit::Gpu, libraries: cudakit::Libraries, [x, weights, bias, mut y]: [DeviceTensor<Bf16>; 4],
/// # ) -> Result<(), cudakit::Error> {
/// let linear = Gemm::new(32, 1024, 4096).transpose_b(true);
/// libraries.gemm_with(&gpu, &linear, &x, &weights, &mut y, GemmExtras::new().bias(&bias))?;
/// # Ok(()) }
/// ```
#[must_use]
pub struct GemmExtras<Q, Bias = Null, ScaleA = Null, ScaleB = Null> {
    pub(super) buffers: (Bias, ScaleA, ScaleB),
    pub(super) sizes: Sizes,
    queue: PhantomData<fn(&Q)>,
}

/// What is known of the buffers without their types.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Sizes {
    pub(super) bias: Option<(Format, usize)>,
    pub(super) scales: Option<[usize; 2]>,
}

impl<Q> GemmExtras<Q> {
    /// No bias, and no scales.
    pub fn new() -> Self {
        Self::of((Null, Null, Null), Sizes::default())
    }
}

impl<Q> Default for GemmExtras<Q> {
    fn default() -> Self {
        Self::new()
    }
}

impl<Q, Bias, ScaleA, ScaleB> GemmExtras<Q, Bias, ScaleA, ScaleB> {
    fn of(buffers: (Bias, ScaleA, ScaleB), sizes: Sizes) -> Self {
        Self {
            buffers,
            sizes,
            queue: PhantomData,
        }
    }

    /// Adds the first `n` elements of `bias` to each row of the result. [`GemmElement`] gives its type. It
    /// must start at a multiple of 16 bytes, as a whole tensor does. Where the rows of `C` are padded, pad it
    /// too: the fastest kernels are chosen only if it reaches to the next multiple of 16 bytes.
    pub fn bias<T: GemmElement, B: Buffer<T, Q>>(
        mut self,
        bias: B,
    ) -> GemmExtras<Q, B, ScaleA, ScaleB> {
        self.sizes.bias = Some((T::FORMAT, bias.elements()));
        GemmExtras::of((bias, self.buffers.1, self.buffers.2), self.sizes)
    }

    /// Multiplies the fp8 matrices `A` and `B` by the one element of `a` and of `b`. These are read when the
    /// product runs, so an earlier kernel of the same graph can compute them. Each must start at a multiple of
    /// 16 bytes.
    pub fn scales<A: Buffer<f32, Q>, B: Buffer<f32, Q>>(
        mut self,
        a: A,
        b: B,
    ) -> GemmExtras<Q, Bias, A, B> {
        self.sizes.scales = Some([a.elements(), b.elements()]);
        GemmExtras::of((self.buffers.0, a, b), self.sizes)
    }
}

impl<Q, Bias, ScaleA, ScaleB> fmt::Debug for GemmExtras<Q, Bias, ScaleA, ScaleB> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GemmExtras").field(&self.sizes).finish()
    }
}

impl Sizes {
    /// Checks them for a result of `columns` columns. Returns the elements that the bias has to spare.
    pub(super) fn check(self, columns: usize) -> Result<usize, Error> {
        let bias = self.bias.map_or(columns, |(_, len)| len);
        check_len("the bias", columns, bias.min(columns))?;
        if let Some([a, b]) = self.scales {
            check_len("the scale of A", 1, a)?;
            check_len("the scale of B", 1, b)?;
        }
        Ok(bias - columns)
    }
}
