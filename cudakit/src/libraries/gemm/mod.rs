//! Products through cuBLASLt.

mod descriptor;
mod element;
mod extras;
mod lanes;
mod plan;

use std::sync::Arc;

pub use element::GemmElement;
use element::{Format, Formats};
pub use extras::GemmExtras;
use extras::Sizes;
use lanes::Lanes;
use plan::Problem;

use super::{
    Gemm, GemmAlgorithm, Libraries,
    api::cublaslt::bindings::Api,
    describe::sgemm::{Matrix, Product},
    handles::Handles,
};
use crate::{
    device::Gpu,
    error::Error,
    launch::arg::{Argument, Buffer, BufferMut, Pointer},
    stream::{Queue, Target},
    tensor::DeviceTensor,
};

/// How many of cuBLASLt's offers a caller can choose among.
const ALGORITHMS: u8 = 8;

impl Libraries {
    /// Enqueues `product` on `queue`, which may be a [`Recorder`](crate::Recorder). The buffers give the
    /// element types: [`GemmElement`] lists those that go together.
    ///
    /// ```no_run
    /// # fn f(gpu: cudakit::Gpu, libraries: cudakit::Libraries) -> Result<(), cudakit::Error> {
    /// use cudakit::{DeviceTensor, Gemm, types::Bf16};
    ///
    /// let x = DeviceTensor::<Bf16>::zeros(&gpu, [32, 4096])?;
    /// let weights = DeviceTensor::<Bf16>::zeros(&gpu, [1024, 4096])?;
    /// let mut y = DeviceTensor::<Bf16>::zeros(&gpu, [32, 1024])?;
    /// libraries.gemm(&gpu, &Gemm::new(32, 1024, 4096).transpose_b(true), &x, &weights, &mut y)?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`Gemm::lengths`]; [`Error::Length`] if a buffer is shorter than that says; [`Error::Invalid`]
    /// if the types do not go together; [`Error::Library`] if the device lacks them, or cuBLASLt cannot be
    /// loaded or has no algorithm; or the queue or a buffer is of another context.
    #[doc(alias("cublasLtMatmul", "cublasGemmEx", "matmul", "linear"))]
    pub fn gemm<Q: Queue, A: GemmElement, B: GemmElement, C: GemmElement>(
        &self,
        queue: &Q,
        product: &Gemm,
        a: impl Buffer<A, Q>,
        b: impl Buffer<B, Q>,
        c: impl BufferMut<C, Q>,
    ) -> Result<(), Error> {
        self.gemm_with(queue, product, a, b, c, GemmExtras::new())
    }

    /// As [`gemm`](Self::gemm), with a bias, or with the scales of fp8 matrices.
    ///
    /// ```no_run
    /// # use cudakit::{DeviceTensor, types::{Bf16, F8E4M3}};
    /// # fn f(gpu: cudakit::Gpu, libraries: cudakit::Libraries, [x, weights]: [DeviceTensor<F8E4M3>; 2],
    /// #     [bias, mut y]: [DeviceTensor<Bf16>; 2], [x_scale, weight_scale]: [DeviceTensor<f32>; 2],
    /// # ) -> Result<(), cudakit::Error> {
    /// use cudakit::{Activation, Gemm, GemmExtras};
    ///
    /// let linear = Gemm::new(32, 1024, 4096).transpose_b(true).activation(Activation::Gelu);
    /// let extras = GemmExtras::new().bias(&bias).scales(&x_scale, &weight_scale);
    /// libraries.gemm_with(&gpu, &linear, &x, &weights, &mut y, extras)?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// As for [`gemm`](Self::gemm), and the bias or a scale has the wrong length or type.
    pub fn gemm_with<Q: Queue, A: GemmElement, B: GemmElement, C: GemmElement>(
        &self,
        queue: &Q,
        product: &Gemm,
        mut a: impl Buffer<A, Q>,
        mut b: impl Buffer<B, Q>,
        mut c: impl BufferMut<C, Q>,
        mut extras: GemmExtras<
            Q,
            impl Pointer + Argument,
            impl Pointer + Argument,
            impl Pointer + Argument,
        >,
    ) -> Result<(), Error> {
        let (bias, scale_a, scale_b) = &mut extras.buffers;
        let operands = Operands {
            formats: [A::FORMAT, B::FORMAT, C::FORMAT],
            lengths: [a.elements(), b.elements(), c.elements()],
            extras: extras.sizes,
            buffers: [&mut a, &mut b, &mut c, bias, scale_a, scale_b],
        };
        self.multiply(queue.target(), product, operands)
    }

    /// The first eight places in cuBLASLt's list of algorithms, as candidates for a [`Tuner`](crate::Tuner).
    ///
    /// # Errors
    /// [`Error::Library`] if cuBLASLt cannot be loaded.
    pub fn gemm_algorithms(&self) -> Result<Vec<GemmAlgorithm>, Error> {
        let version = self.cublas_lt()?.0.version();
        Ok(Vec::from_iter(
            (0..ALGORITHMS).map(|rank| GemmAlgorithm { version, rank }),
        ))
    }

    fn multiply(
        &self,
        target: Target<'_>,
        gemm: &Gemm,
        operands: Operands<'_>,
    ) -> Result<(), Error> {
        let mut product = gemm.batch.resolve()?;
        let [a, b, c] = product.check(operands.lengths)?;
        let spare = [a, b, c, operands.extras.check(product.n as usize)?];
        let formats = Formats {
            matrices: operands.formats,
            bias: operands.extras.bias.map(|(format, _)| format),
            has_scales: operands.extras.scales.is_some(),
        };
        formats.check(self.gpu().attributes().compute_capability())?;
        let (_, lt) = self.cublas_lt()?;
        if product.is_empty() {
            return Ok(());
        }
        let guard = lt.handles.take(target)?;
        target.keep(|| Arc::clone(&lt.handles));

        let zeros = (product.k == 0 || product.alpha == 0.0)
            .then(|| pad_with_zeros(self.gpu(), &mut product))
            .transpose()?;
        let mut zeros = zeros.as_ref().map(|zeros| [zeros; 2]);
        let mut buffers = operands
            .buffers
            .map(|buffer| &mut *buffer as &mut dyn Argument);
        if let Some([a, b]) = &mut zeros {
            (buffers[0], buffers[1]) = (a, b);
        }
        let enqueue = |addresses| {
            let problem = Problem::new(gemm, &product, formats, &addresses, spare);
            let mut lane = lt.lanes.lock(target)?;
            // SAFETY: each buffer has been checked against the product, and all are ordered with the stream.
            unsafe {
                lane.enqueue(
                    (self.gpu(), &guard),
                    target,
                    (&problem, &product),
                    &addresses,
                )
            }
        };
        // SAFETY: each of the operands is a buffer, or null.
        unsafe { target.lend_all(buffers, enqueue) }
    }
}

/// The buffers of one product, without their types.
struct Operands<'a> {
    formats: [Format; 3],
    lengths: [usize; 3],
    extras: Sizes,
    /// In the order of [`plan::Addresses`].
    buffers: [&'a mut dyn Argument; 6],
}

/// cuBLASLt does not say what it does where `k` is zero, and where `alpha` is, it may skip the bias and the
/// activation. So such a product becomes one of two narrow matrices of zeros, which the result holds.
#[cold]
fn pad_with_zeros(gpu: &Gpu, product: &mut Product) -> Result<DeviceTensor<f32>, Error> {
    const K: i32 = 16;

    let matrix = |rows, transposed| Matrix {
        rows,
        columns: K,
        transposed,
        leading: K,
        stride: 0,
    };
    (product.k, product.alpha) = (K, 1.0);
    product.matrices[0] = matrix(product.m, false);
    product.matrices[1] = matrix(product.n, true);
    DeviceTensor::zeros(gpu, [product.m.max(product.n) as usize, K as usize])
}

/// cuBLASLt in one context.
pub(super) struct Lt {
    handles: Arc<Handles<Api>>,
    lanes: Box<Lanes>,
}

impl Lt {
    pub(super) fn new(api: Api, gpu: &Gpu) -> Self {
        Self {
            handles: Arc::new(Handles::new(api, gpu)),
            lanes: Box::default(),
        }
    }
}
