//! Copies of a box of elements, among tensors, pitched buffers, arrays and the host.

use std::ops::Range;

use cudarc::driver::CudaStream;

use super::{
    DeviceTensor, Region, TensorView, TensorViewMut,
    layout::{Layout, Part},
};
use crate::{
    driver::{Current, pitched::*, query::*},
    error::Error,
    memory::Access,
    stream::{Queue, Target},
    transfer::check_not_captured,
    types::Element,
};

/// Elements on the device with one, two or three axes: a tensor or its view, a
/// [`PitchedBuffer`](super::PitchedBuffer), or an array. Only cudakit implements this trait.
/// Feature: `storage`.
pub trait Raster<T>: Shaped<T> {}

/// A [`Raster`] that can be written. Feature: `storage`.
pub trait RasterMut<T>: Raster<T> + Writable<T> {}

impl<T, G: Raster<T> + Writable<T>> RasterMut<T> for G {}

/// Seals [`RasterMut`], which a user could otherwise give to a shared view of their own type.
pub trait Writable<T> {}

/// The private methods of [`Raster`], which also seal it.
pub trait Shaped<T> {
    fn place(&self) -> Result<RasterRef<'_>, Error>;
}

/// A raster's memory.
#[derive(Debug, Clone, Copy)]
pub struct RasterRef<'a> {
    pub(crate) region: Region<'a>,
    pub(crate) storage: Storage,
    pub(crate) layout: Layout,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Storage {
    /// Rows that start so many bytes apart.
    Rows(usize),
    #[cfg_attr(not(feature = "texture"), expect(dead_code))]
    Array(usize),
}

/// From depth, height and width to bytes, rows and planes.
fn for_driver([z, y, x]: [usize; 3], element: usize) -> [usize; 3] {
    [x.saturating_mul(element), y, z]
}

/// # Safety
/// The box must lie within both ends, which stay valid until the device is done.
unsafe fn copy(_: &Current, stream: &CudaStream, copy: Copy3) -> Result<(), Error> {
    if !copy.extent.contains(&0) {
        // SAFETY: the caller vouches for both ends.
        unsafe { cuMemcpy3DAsync_v2(&copy, stream.cu_stream().addr()) }?;
    }
    Ok(())
}

impl RasterRef<'_> {
    fn end(&self, part: Part) -> End {
        let origin = for_driver(part.origin, self.layout.element);
        let mut end = End {
            origin,
            ..End::default()
        };
        match self.storage {
            Storage::Rows(pitch) => {
                (end.kind, end.device) = (CU_MEMORYTYPE_DEVICE, self.region.address);
                (end.pitch, end.rows) = (pitch, self.layout.axes[1]);
            }
            Storage::Array(array) => (end.kind, end.array) = (CU_MEMORYTYPE_ARRAY, array),
        }
        end
    }

    /// Writes `part` from the host or reads it to there, and waits. `target` is not recording.
    ///
    /// # Safety
    /// `host` must be the exposed address of as many elements, which for a read may be written.
    pub(crate) unsafe fn copy_host(
        self,
        target: Target,
        part: Part,
        access: Access,
        host: usize,
    ) -> Result<(), Error> {
        let extent = for_driver(part.extent, self.layout.element);
        let (kind, [pitch, rows, _]) = (CU_MEMORYTYPE_HOST, extent);
        let host = End {
            kind,
            host,
            pitch,
            rows,
            ..End::default()
        };
        let (to, from) = match access {
            Access::Write => (self.end(part), host),
            Access::Read => (host, self.end(part)),
        };
        self.region.ordered(target, access, |current, stream| {
            check_not_captured(current, stream)?;
            current.await_callbacks(stream)?;
            // SAFETY: the part lies within both ends, and the host's is borrowed until the wait.
            let copied = unsafe { copy(current, stream, Copy3 { from, to, extent }) };
            copied.and(current.finish_stream(stream).map_err(Error::from))
        })
    }
}

/// Enqueues a copy of the box `part` of `from`, to the box of that size at `origin` of `to`.
/// Feature: `storage`.
///
/// The two may have different numbers of axes: a plane goes into a volume.
///
/// ```no_run
/// use cudakit::{DeviceTensor, Gpu, storage::{PitchedBuffer, copy_part}};
///
/// let gpu = Gpu::open(0)?;
/// let image = PitchedBuffer::<u8>::zeros(&gpu, [480, 640])?;
/// let mut patches = DeviceTensor::<u8>::zeros(&gpu, [4, 16, 16])?;
/// copy_part(&gpu, &mut patches, [3, 0, 0], &image, [100..116, 200..216])?;
/// # Ok::<(), cudakit::Error>(())
/// ```
///
/// # Errors
/// A box does not lie within its raster, a tensor has more than three axes, either is of another
/// context than `queue`, or the driver refuses.
#[doc(alias("cudaMemcpy2D", "cudaMemcpy3D"))]
pub fn copy_part<T: Element>(
    queue: &impl Queue,
    to: &mut impl RasterMut<T>,
    origin: impl AsRef<[usize]>,
    from: &impl Raster<T>,
    part: impl AsRef<[Range<usize>]>,
) -> Result<(), Error> {
    let (target, to, from) = (queue.target(), to.place()?, from.place()?);
    let source = from.layout.part(part.as_ref())?;
    let destination = to.layout.part_at(origin.as_ref(), source.extent)?;
    let extent = for_driver(source.extent, size_of::<T>());
    from.region.ordered(target, Access::Read, |_, _| {
        to.region.ordered(target, Access::Write, |current, stream| {
            let (from, to) = (from.end(source), to.end(destination));
            // SAFETY: each box lies within its raster, which is allocated until this use is over.
            unsafe { copy(current, stream, Copy3 { from, to, extent }) }
        })
    })
}

macro_rules! tensors {
    ($($type:ty),*) => {$(
        impl<T: Element> Shaped<T> for $type {
            fn place(&self) -> Result<RasterRef<'_>, Error> {
                let layout = Layout::new::<T>(self.shape())?;
                let storage = Storage::Rows(layout.axes[2].saturating_mul(size_of::<T>()));
                Ok(RasterRef { region: self.region(), storage, layout })
            }
        }
        impl<T: Element> Raster<T> for $type {}
    )*};
}
tensors!(DeviceTensor<T>, TensorView<'_, T>, TensorViewMut<'_, T>);
impl<T: Element> Writable<T> for DeviceTensor<T> {}
impl<T: Element> Writable<T> for TensorViewMut<'_, T> {}

/// The methods that copy between the host and a [`Shaped`] type with a field `layout`.
macro_rules! host_methods {
    () => {
        /// The length of each axis, with the width last.
        pub fn shape(&self) -> &[usize] {
            self.layout.shape()
        }

        /// Fills it from `values`, in row-major order, and waits until they have been read.
        ///
        /// # Errors
        /// `values` has another length, `queue` is of another context, or the copy or the work
        /// before it failed.
        pub fn upload(&mut self, queue: &impl DirectQueue, values: &[T]) -> Result<(), Error> {
            self.upload_part(queue, self.layout.ranges(), values)
        }

        /// As [`upload`](Self::upload), for the box that has a range of each axis.
        ///
        /// # Errors
        /// The box does not lie within it, or as for [`upload`](Self::upload).
        pub fn upload_part(
            &mut self,
            queue: &impl DirectQueue,
            part: impl AsRef<[std::ops::Range<usize>]>,
            values: &[T],
        ) -> Result<(), Error> {
            let part = self.layout.part(part.as_ref())?;
            $crate::size::check_len("the host's slice", part.len(), values.len())?;
            let host = values.as_ptr().expose_provenance();
            // SAFETY: the slice has as many elements, and is only read.
            unsafe {
                self.place()?
                    .copy_host(queue.target(), part, Access::Write, host)
            }
        }

        /// Its elements in row-major order, after the work on `queue` and its own last write.
        ///
        /// # Errors
        /// `queue` is of another context, the host is out of memory, or the copy or the work
        /// before it failed.
        pub fn to_vec(&self, queue: &impl DirectQueue) -> Result<Vec<T>, Error> {
            self.part_to_vec(queue, self.layout.ranges())
        }

        /// As [`to_vec`](Self::to_vec), for the box that has a range of each axis.
        ///
        /// # Errors
        /// The box does not lie within it, or as for [`to_vec`](Self::to_vec).
        pub fn part_to_vec(
            &self,
            queue: &impl DirectQueue,
            part: impl AsRef<[std::ops::Range<usize>]>,
        ) -> Result<Vec<T>, Error> {
            let part = self.layout.part(part.as_ref())?;
            let mut values = $crate::size::host_vec::<T>(part.len())?;
            let host = values.as_mut_ptr().expose_provenance();
            // SAFETY: the vector has room for as many elements.
            unsafe {
                self.place()?
                    .copy_host(queue.target(), part, Access::Read, host)
            }?;
            // SAFETY: the copy has filled them.
            unsafe { values.set_len(part.len()) };
            Ok(values)
        }
    };
}
pub(crate) use host_methods;
