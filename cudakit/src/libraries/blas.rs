//! Products through cuBLAS, and the loan of a cuBLAS handle.

use std::{ffi::c_void, sync::Arc};

use super::{
    Libraries, Math, Sgemm, SgemmBatched,
    api::cublas::{bindings as cublas, bindings::Api},
    describe::sgemm::{Matrix, Product},
    handles::{HandleGuard, Handles},
    workspace::Workspace,
};
use crate::{
    error::{Error, LibraryError},
    launch::arg::{Buffer, BufferMut},
    stream::{DirectQueue, Queue, Target},
};

/// cuBLAS in one context.
pub(super) type Blas = Handles<Api>;

impl Libraries {
    /// Enqueues `product` on `queue`, which may be a [`Recorder`](crate::Recorder).
    ///
    /// # Errors
    /// Those of [`Sgemm::lengths`]; [`Error::Length`] if a buffer is shorter than that says;
    /// [`Error::Library`] if cuBLAS cannot be loaded or refuses; or the queue or a buffer is of
    /// another context.
    #[doc(alias("cublasSgemm", "matmul"))]
    #[inline]
    pub fn sgemm<Q: Queue>(
        &self,
        queue: &Q,
        product: &Sgemm,
        a: impl Buffer<f32, Q>,
        b: impl Buffer<f32, Q>,
        c: impl BufferMut<f32, Q>,
    ) -> Result<(), Error> {
        self.sgemm_batched(queue, &SgemmBatched::new(*product, 1), a, b, c)
    }

    /// Enqueues each product of `batch` on `queue`, in one call.
    ///
    /// # Errors
    /// Those of [`SgemmBatched::lengths`] and of [`sgemm`](Self::sgemm).
    #[inline]
    pub fn sgemm_batched<Q: Queue>(
        &self,
        queue: &Q,
        batch: &SgemmBatched,
        mut a: impl Buffer<f32, Q>,
        mut b: impl Buffer<f32, Q>,
        mut c: impl BufferMut<f32, Q>,
    ) -> Result<(), Error> {
        let product = batch.resolve()?;
        let spare = product.check([a.elements(), b.elements(), c.elements()])?;
        let overhangs =
            |index: usize| product.matrices[index].overhangs(size_of::<f32>(), spare[index]);
        let mode = match product.math {
            // cuBLAS cannot be asked for narrower loads. This mode has no tensor core kernels, whatever
            // NVIDIA's environment variables say.
            _ if (0..3).any(overhangs) => cublas::PEDANTIC_MATH,
            Math::Fp32 => cublas::DEFAULT_MATH,
            Math::Tf32 => cublas::TF32_TENSOR_OP_MATH,
        };
        let (_, blas) = self.cublas()?;
        if product.is_empty() {
            return Ok(());
        }
        let target = queue.target();
        let guard = blas.prepare(target, mode)?;
        target.lend(&mut a, |a| {
            target.lend(&mut b, |b| {
                target.lend(&mut c, |c| {
                    // SAFETY: each buffer holds its matrices, and is ordered with the stream.
                    Ok(unsafe { multiply(&guard, &product, [a, b, c]) }?)
                })
            })
        })
    }

    /// Lends a cuBLAS handle that enqueues on `queue`, for the calls that cudakit does not wrap.
    ///
    /// Those calls need the context, so it takes the place of any other that this thread has
    /// current, and stays after the guard is dropped.
    ///
    /// # Errors
    /// [`Error::Library`] if cuBLAS cannot be loaded or cannot make a handle, or the queue is of
    /// another context.
    pub fn blas<'a>(&'a self, queue: &'a impl DirectQueue) -> Result<BlasGuard<'a>, Error> {
        let (_, blas) = self.cublas()?;
        let mut guard = blas.prepare(queue.target(), cublas::DEFAULT_MATH)?;
        // The borrower may change anything, so the next user of the handle sets everything.
        (guard.handle.stream, guard.handle.math) = (None, None);
        guard.current.stay();
        Ok(BlasGuard(guard))
    }
}

impl Blas {
    /// A handle that enqueues on `target` with the math mode `mode`, and has its other modes at their defaults.
    #[inline]
    fn prepare(
        self: &Arc<Self>,
        target: Target<'_>,
        mode: u32,
    ) -> Result<HandleGuard<'_, Api>, Error> {
        let mut guard = self.take(target)?;
        if !guard.has_stream(target) || guard.handle.math != Some(mode) {
            self.adjust(&mut guard, target, mode)?;
        }
        Ok(guard)
    }

    #[cold]
    fn adjust(
        self: &Arc<Self>,
        guard: &mut HandleGuard<'_, Api>,
        target: Target<'_>,
        mode: u32,
    ) -> Result<(), Error> {
        let (api, handle) = (guard.api(), guard.handle.raw);
        // SAFETY: the handle is ours, and the stream is of its context. The call also takes back
        // any workspace that the handle was given.
        guard.set_stream(target, |handle, stream| unsafe {
            api.cublasSetStream_v2(handle, stream)
        })?;
        if guard.handle.math != Some(mode) {
            // SAFETY: the handle is ours, and each value is one that its function takes.
            unsafe {
                if guard.handle.math.take().is_none() {
                    api.cublasSetPointerMode_v2(handle, cublas::POINTER_MODE_HOST)?;
                    api.cublasSetAtomicsMode(handle, cublas::ATOMICS_NOT_ALLOWED)?;
                    api.cublasSetSmCountTarget(handle, 0)?;
                }
                api.cublasSetMathMode(handle, mode)?;
            }
            guard.handle.math = Some(mode);
        }
        if target.is_recording() {
            self.prepare_recording(target, guard)?;
        }
        Ok(())
    }

    /// Gives the handle the graph's own workspace. Without one cuBLAS records allocations, and a
    /// graph that has those cannot be updated.
    fn prepare_recording(
        self: &Arc<Self>,
        target: Target<'_>,
        guard: &HandleGuard<'_, Api>,
    ) -> Result<(), Error> {
        target.keep(|| Arc::clone(self));
        Workspace::lend_of_graph(&self.gpu, target, |address, bytes| {
            let handle = guard.handle.raw;
            // SAFETY: the graph now holds the memory, and the handle's next user sets its stream.
            Ok(unsafe { guard.api().cublasSetWorkspace_v2(handle, address, bytes) }?)
        })
    }
}

/// cuBLAS is column-major, and reads each row-major matrix as its transpose. So it is asked for
/// `Cᵀ = op(B)ᵀ op(A)ᵀ`, which swaps the operands and copies nothing.
///
/// # Safety
/// The addresses must hold `A`, `B` and `C` until the handle's stream has done the work.
#[inline]
unsafe fn multiply(
    guard: &HandleGuard<'_, Api>,
    product: &Product,
    [a, b, c]: [u64; 3],
) -> Result<(), LibraryError> {
    let (api, handle) = (guard.api(), guard.handle.raw);
    let (m, n, k, count) = (product.m, product.n, product.k, product.count);
    let (alpha, beta, matrices) = (product.alpha, product.beta, product.matrices);
    let [op_a, op_b, _] = matrices.map(|it| u32::from(it.transposed));
    let [lda, ldb, ldc] = matrices.map(|it| it.leading);
    let [stride_a, stride_b, stride_c] = matrices.map(|it| it.stride);
    // SAFETY: the caller vouches for the matrices, and the handle reads scalars from the host.
    unsafe {
        if count == 1 {
            api.cublasSgemm_v2(
                handle, op_b, op_a, n, m, k, &alpha, b, ldb, a, lda, &beta, c, ldc,
            )
        } else {
            api.cublasSgemmStridedBatched(
                handle, op_b, op_a, n, m, k, &alpha, b, ldb, stride_b, a, lda, stride_a, &beta, c,
                ldc, stride_c, count,
            )
        }
    }
}

/// A cuBLAS handle on loan from [`Libraries::blas`], which has made its context current.
/// Feature: `libraries`.
///
/// The handle has the queue's stream, strict FP32, and scalars on the host. The borrower may change
/// its stream, workspace, math mode, pointer mode, atomics mode and SM count: each is restored
/// before the handle is used again. Products that are enqueued meanwhile use another handle.
///
/// ```no_run
/// # fn f(gpu: cudakit::Gpu, libraries: cudakit::Libraries) -> Result<(), cudakit::Error> {
/// use std::ffi::c_void;
///
/// use cudakit::{DeviceTensor, Library, cudarc::driver::DevicePtrMut};
///
/// type Sscal = unsafe extern "system" fn(*mut c_void, i32, *const f32, u64, i32) -> u32;
/// let sscal = libraries.symbol(Library::Cublas, "cublasSscal_v2")?;
/// let sscal: Sscal = unsafe { std::mem::transmute(sscal) };
///
/// let mut x = DeviceTensor::from_slice(&gpu, [2], &[1.0_f32, 2.0])?;
/// let blas = libraries.blas(&gpu)?;
/// let (address, _in_use) = x.device_ptr_mut(gpu.stream());
/// assert_eq!(unsafe { sscal(blas.handle(), 2, &3.0, address, 1) }, 0);
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "dropping it ends the loan"]
pub struct BlasGuard<'a>(HandleGuard<'a, Api>);

impl BlasGuard<'_> {
    /// The `cublasHandle_t`. Do not destroy it, or use it once the guard is dropped.
    pub fn handle(&self) -> *mut c_void {
        self.0.handle.raw
    }
}

impl Product {
    /// Whether `C` has no elements.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.m == 0 || self.n == 0 || self.count == 0
    }

    /// Checks that buffers of these lengths hold `A`, `B` and `C`. Returns the elements that each has to spare.
    #[inline]
    pub(super) fn check(&self, actual: [usize; 3]) -> Result<[usize; 3], Error> {
        let expected = self.lengths()?;
        match (0..3).find(|&index| actual[index] < expected[index]) {
            None => Ok([0, 1, 2].map(|index| actual[index] - expected[index])),
            Some(index) => Err(Error::Length {
                what: Self::NAMES[index],
                expected: expected[index],
                actual: actual[index],
            }),
        }
    }
}

impl Matrix {
    /// Whether a load of 16 bytes at the end of the last row could leave a buffer that has `spare` elements of
    /// `size` bytes after it.
    ///
    /// The tensor core kernels of cuBLAS and cuBLASLt choose the width of their loads by the leading dimension,
    /// and read whole vectors. With rows of 47 `f16` that are 48 apart, they read the 48th of the last row too.
    #[inline]
    pub(super) fn overhangs(&self, size: usize, spare: usize) -> bool {
        let columns = self.columns as usize;
        self.leading > self.columns && columns.next_multiple_of(16 / size) - columns > spare
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_padded_row_overhangs_unless_the_buffer_holds_its_last_vector() {
        let rows = |columns, leading| Matrix {
            rows: 2,
            columns,
            transposed: false,
            leading,
            stride: 0,
        };
        assert!(rows(47, 48).overhangs(2, 0) && !rows(47, 48).overhangs(2, 1));
        assert!(rows(41, 64).overhangs(2, 6) && !rows(41, 64).overhangs(2, 7));
        assert!(!rows(44, 64).overhangs(4, 0) && !rows(47, 47).overhangs(2, 0));
    }
}
