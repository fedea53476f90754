//! Borrowed parts of a tensor, and the methods that they share with it.

use std::{any, fmt, marker::PhantomData, ops::RangeBounds};

use super::{DeviceTensor, Region, shape::Shape};
use crate::{
    error::Error,
    launch::arg::Buffer,
    memory::DeviceAddress,
    size::{check_len, host_vec},
    stream::{DirectQueue, Queue},
    transfer::{bytes_of, bytes_of_mut},
    types::{AnyBits, Element},
};

/// `$life` is that of the views that it gives.
macro_rules! readable {
    ($($name:ident $(<$own:lifetime>)? for $life:lifetime),*) => {$(
        impl<$($own,)? T: Element> $name<$($own,)? T> {
            /// The length of each axis.
            pub fn shape(&self) -> &[usize] {
                self.shape.axes()
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.shape.len()
            }

            /// Whether it has no element.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The address of its first element. Launches through the address are not ordered with
            /// its other uses, unless a [`Recorder`](crate::Recorder) takes them, whose graph then
            /// holds and orders it.
            pub fn address(&self) -> DeviceAddress<T> {
                DeviceAddress::new(self.region().address)
            }

            /// Borrows all of it.
            pub fn view(&self) -> TensorView<$life, T> {
                TensorView::new(self.region(), (0, self.shape))
            }

            /// Borrows a range of its elements, as one axis.
            ///
            /// # Errors
            /// [`Error::OutOfRange`].
            pub fn slice(
                &self,
                range: impl RangeBounds<usize>,
            ) -> Result<TensorView<$life, T>, Error> {
                Ok(TensorView::new(self.region(), self.shape.slice(range)?))
            }

            /// Borrows a range of its first axis, with the other axes as they are.
            ///
            /// # Errors
            /// [`Error::OutOfRange`], or it has no axis.
            pub fn rows(
                &self,
                range: impl RangeBounds<usize>,
            ) -> Result<TensorView<$life, T>, Error> {
                Ok(TensorView::new(self.region(), self.shape.rows(range)?))
            }

            /// Copies it into `values`, after the work on `queue` and its own last write.
            ///
            /// # Errors
            /// `values` has another length, `queue` is of another context, or the copy or the work
            /// before it failed.
            #[doc(alias("cudaMemcpy", "cuMemcpyDtoH"))]
            #[inline]
            pub fn download(&self, queue: &impl DirectQueue, values: &mut [T]) -> Result<(), Error> {
                check_len("the host's slice", self.len(), values.len())?;
                // SAFETY: only values of `T` are written there.
                self.region().download(queue.target(), unsafe { bytes_of_mut(values) })
            }

            /// [Downloads](Self::download) it into a new vector.
            ///
            /// # Errors
            /// As for [`download`](Self::download), or the host is out of memory.
            pub fn to_vec(&self, queue: &impl DirectQueue) -> Result<Vec<T>, Error> {
                let mut values = host_vec(self.len())?;
                // SAFETY: spare capacity may hold any bytes.
                let room = unsafe { bytes_of_mut(&mut values.spare_capacity_mut()[..self.len()]) };
                self.region().download(queue.target(), room)?;
                // SAFETY: the download filled as many values.
                unsafe { values.set_len(self.len()) };
                Ok(values)
            }
        }

        impl<$($own,)? T> fmt::Debug for $name<$($own,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (name, element) = (stringify!($name), any::type_name::<T>());
                let (shape, address) = (self.shape.axes(), self.region().address);
                write!(f, "{name}<{element}>({shape:?} at {address:#x})")
            }
        }
    )*};
}
readable!(DeviceTensor for '_, TensorView<'a> for 'a, TensorViewMut<'a> for '_);

macro_rules! writable {
    ($($type:ty),*) => {$(
        impl<T: Element> $type {
            /// Borrows all of it for writing.
            pub fn view_mut(&mut self) -> TensorViewMut<'_, T> {
                TensorViewMut::new(self.region(), (0, self.shape))
            }

            /// As [`slice`](Self::slice), for writing.
            ///
            /// # Errors
            /// [`Error::OutOfRange`].
            pub fn slice_mut(
                &mut self,
                range: impl RangeBounds<usize>,
            ) -> Result<TensorViewMut<'_, T>, Error> {
                Ok(TensorViewMut::new(self.region(), self.shape.slice(range)?))
            }

            /// As [`rows`](Self::rows), for writing.
            ///
            /// # Errors
            /// [`Error::OutOfRange`], or it has no axis.
            pub fn rows_mut(
                &mut self,
                range: impl RangeBounds<usize>,
            ) -> Result<TensorViewMut<'_, T>, Error> {
                Ok(TensorViewMut::new(self.region(), self.shape.rows(range)?))
            }

            /// Fills it from `values`, after the work on `queue` and its own earlier uses. It
            /// returns once `values` has been read.
            ///
            /// # Errors
            /// `values` has another length, `queue` is of another context, or the copy or the work
            /// before it failed.
            #[doc(alias("cudaMemcpy", "cuMemcpyHtoD"))]
            #[inline]
            pub fn upload(&mut self, queue: &impl DirectQueue, values: &[T]) -> Result<(), Error> {
                check_len("the host's slice", self.len(), values.len())?;
                self.region().upload(queue.target(), bytes_of(values))
            }

            /// Enqueues filling it with zeros.
            ///
            /// # Errors
            /// `queue` is of another context, or the driver refuses.
            #[doc(alias = "cudaMemsetAsync")]
            pub fn zero(&mut self, queue: &impl Queue) -> Result<(), Error> {
                self.region().zero(queue.target())
            }

            /// Enqueues a copy from another buffer on the device, of any shape.
            ///
            /// # Errors
            /// `source` has another length, either is of another context than `queue`, or the
            /// driver refuses.
            #[doc(alias = "cuMemcpyDtoD")]
            pub fn copy_from<Q: Queue>(
                &mut self,
                queue: &Q,
                mut source: impl Buffer<T, Q>,
            ) -> Result<(), Error> {
                check_len("the source", self.len(), source.elements())?;
                // SAFETY: it has as many values of `T`, and `self` is borrowed exclusively.
                unsafe { self.region().copy_from(queue.target(), &mut source) }
            }
        }
    )*};
}
writable!(DeviceTensor<T>, TensorViewMut<'_, T>);

/// Contiguous elements of a [`DeviceTensor`], borrowed for reading.
///
/// A view is a few numbers: making one calls neither the driver nor the allocator. Streams are
/// ordered by whole tensors, so two views of one tensor count as the same buffer.
///
/// ```no_run
/// # let gpu = cudakit::Gpu::open(0)?;
/// let batch = cudakit::DeviceTensor::<f32>::zeros(&gpu, [8, 3])?;
/// let third_row: Vec<f32> = batch.rows(2..3)?.to_vec(&gpu)?;
/// # Ok::<(), cudakit::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct TensorView<'a, T> {
    region: Region<'a>,
    pub(super) shape: Shape,
    element: PhantomData<&'a [T]>,
}

/// Contiguous elements of a [`DeviceTensor`], borrowed for writing.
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

            fn split(self, rows: usize) -> Result<(Self, Self), Error> {
                let part = |shape| Self::new(self.region, shape);
                Ok((part(self.shape.rows(..rows)?), part(self.shape.rows(rows..)?)))
            }

            fn reinterpret<U>(self) -> Result<$view<'a, U>, Error> {
                let shape = self.shape.cast(size_of::<T>(), size_of::<U>())?;
                let (address, align) = (self.region.address, align_of::<U>());
                if !address.is_multiple_of(align as u64) {
                    let element = any::type_name::<U>();
                    let reason = format!(
                        "the view starts at {address:#x}, and `{element}` needs a multiple of \
                         {align}; copy it to a tensor of its own first"
                    );
                    return Err(Error::invalid("the cast", reason));
                }
                Ok($view::new(self.region, (0, shape)))
            }
        }
    )*};
}
views!(TensorView, TensorViewMut);

impl<'a, T: Element> TensorView<'a, T> {
    /// The first `rows` indices of its first axis, and the rest.
    ///
    /// # Errors
    /// [`Error::OutOfRange`], or it has no axis.
    pub fn split_at(self, rows: usize) -> Result<(Self, Self), Error> {
        self.split(rows)
    }

    /// The same bytes as elements of `U`.
    ///
    /// The last axis grows or shrinks to match. If its bytes are not a whole number of `U`, the result
    /// has one axis.
    ///
    /// ```no_run
    /// # fn f(gpu: cudakit::Gpu, file: Vec<u8>) -> Result<(), cudakit::Error> {
    /// use cudakit::{DeviceTensor, types::Bf16};
    ///
    /// let blob = DeviceTensor::from_slice(&gpu, [file.len()], &file)?;
    /// let weights = blob.slice(256..256 + 2 * 64 * 32)?.cast::<Bf16>()?.reshape([64, 32])?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] if its bytes are not a whole number of `U`, or do not start at a multiple of
    /// the alignment of `U`.
    #[doc(alias("reinterpret_cast", "transmute"))]
    pub fn cast<U: AnyBits>(self) -> Result<TensorView<'a, U>, Error> {
        self.reinterpret()
    }
}

impl<'a, T: Element> TensorViewMut<'a, T> {
    /// The first `rows` indices of its first axis, and the rest, which one launch can both write.
    ///
    /// Work on the two parts is still ordered as work on one tensor, so two streams may wait for each other.
    ///
    /// ```no_run
    /// # let gpu = cudakit::Gpu::open(0)?;
    /// let mut cache = cudakit::DeviceTensor::<f32>::zeros(&gpu, [2 * 512, 64])?;
    /// let (mut keys, values) = cache.view_mut().split_at_mut(512)?;
    /// keys.copy_from(&gpu, values)?;
    /// # Ok::<(), cudakit::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::OutOfRange`], or it has no axis.
    pub fn split_at_mut(self, rows: usize) -> Result<(Self, Self), Error> {
        self.region.allocation.order.split();
        self.split(rows)
    }

    /// As [`TensorView::cast`], for writing.
    ///
    /// # Errors
    /// As for [`TensorView::cast`].
    pub fn cast<U: AnyBits>(self) -> Result<TensorViewMut<'a, U>, Error>
    where
        T: AnyBits,
    {
        self.reinterpret()
    }
}
