//! Borrowed parts of a tensor.

use std::marker::PhantomData;

use super::{Region, shape::Shape};
use crate::error::Error;

/// Contiguous elements of a [`DeviceTensor`](crate::DeviceTensor), borrowed for reading.
///
/// A view is a few numbers: making one calls neither the driver nor the allocator. Streams are
/// ordered by whole tensors, so two views of one tensor count as the same buffer.
#[derive(Clone, Copy)]
pub struct TensorView<'a, T> {
    region: Region<'a>,
    pub(super) shape: Shape,
    element: PhantomData<&'a [T]>,
}

/// Contiguous elements of a [`DeviceTensor`](crate::DeviceTensor), borrowed for writing.
///
/// ```no_run
/// # let gpu = cudakit::Gpu::open(0)?;
/// let mut batch = cudakit::DeviceTensor::<f32>::zeros(&gpu, [8, 3])?;
/// batch.rows_mut(2..3)?.upload(&gpu, &[1.0, 2.0, 3.0])?;
/// # Ok::<(), cudakit::Error>(())
/// ```
pub struct TensorViewMut<'a, T> {
    region: Region<'a>,
    pub(super) shape: Shape,
    element: PhantomData<&'a mut [T]>,
}

macro_rules! views {
    ($($view:ident),*) => {$(
        impl<'a, T> $view<'a, T> {
            /// The elements of `whole` from index `first`.
            #[inline]
            pub(super) fn new(whole: Region<'a>, (first, shape): (usize, Shape)) -> Self {
                let region = whole.part::<T>(first, shape.len());
                Self { region, shape, element: PhantomData }
            }

            #[inline]
            pub(crate) fn region(&self) -> Region<'a> {
                self.region
            }

            /// The same elements in another shape.
            ///
            /// # Errors
            /// The new shape has another number of elements.
            pub fn reshape(self, shape: impl AsRef<[usize]>) -> Result<Self, Error> {
                let shape = self.shape.reshape(shape.as_ref())?;
                Ok(Self { shape, ..self })
            }
        }
    )*};
}
views!(TensorView, TensorViewMut);
