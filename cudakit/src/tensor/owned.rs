//! The tensor that owns its memory.

use std::{marker::PhantomData, sync::Arc};

use super::{Region, shape::Shape};
use crate::{
    device::Gpu,
    error::Error,
    memory::Allocation,
    size::{byte_count, check_len},
    types::Element,
};

/// A contiguous, row-major buffer on the device, with a shape of up to eight axes.
///
/// Generated launchers take it, and so does each call of cudarc that takes a `DevicePtr`. Its uses
/// are ordered on whichever streams they run, and cost no event while it stays on one. Its memory
/// comes from the context's [`Pools`](crate::Pools), and goes back after its last use, once neither
/// the tensor nor a graph or transfer holds it.
///
/// cudarc tells no buffer, its own slices included, of a copy to another context. Use
/// `copy_from_peer`, of the feature `control`, for that.
///
/// ```no_run
/// use cudakit::{DeviceTensor, Gpu};
///
/// let gpu = Gpu::open(0)?;
/// let x = DeviceTensor::from_slice(&gpu, [2, 3], &[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// let mut y = DeviceTensor::zeros(&gpu, [3])?;
/// y.copy_from(&gpu, x.rows(1..)?)?;
/// assert_eq!(y.to_vec(&gpu)?, [4.0, 5.0, 6.0]);
/// # Ok::<(), cudakit::Error>(())
/// ```
#[doc(alias("cudaMalloc", "cudaMallocAsync", "cuMemAlloc"))]
pub struct DeviceTensor<T> {
    pub(super) allocation: Arc<Allocation>,
    pub(super) shape: Shape,
    /// While this is held, [`Temporaries`](super::Temporaries) gives the allocation to no other tensor.
    pub(super) _lease: Option<Arc<()>>,
    pub(super) element: PhantomData<T>,
}

impl<T: Element> DeviceTensor<T> {
    /// A tensor of zeros.
    ///
    /// Inside a capture it is zeroed once, at once, and the graph holds its memory for good. For a
    /// temporary of the graph, use [`Recorder::zeros`](crate::Recorder::zeros).
    ///
    /// # Errors
    /// The shape is too large, or [`Error::OutOfMemory`].
    pub fn zeros(gpu: &Gpu, shape: impl AsRef<[usize]>) -> Result<Self, Error> {
        // SAFETY: it is filled before anyone can read it.
        let mut tensor = unsafe { Self::uninit(gpu, shape) }?;
        tensor.zero(gpu)?;
        Ok(tensor)
    }

    /// A tensor that holds `values`.
    ///
    /// # Errors
    /// `values` does not fill the shape exactly, or as for [`zeros`](Self::zeros).
    pub fn from_slice(gpu: &Gpu, shape: impl AsRef<[usize]>, values: &[T]) -> Result<Self, Error> {
        let shape = shape.as_ref();
        let len = Shape::new(shape)?.len();
        check_len("the host's slice", len, values.len())?;
        // SAFETY: it is filled before anyone can read it.
        let mut tensor = unsafe { Self::uninit(gpu, shape) }?;
        tensor.upload(gpu, values)?;
        Ok(tensor)
    }

    /// A tensor that holds whatever its memory held before.
    ///
    /// # Errors
    /// As for [`zeros`](Self::zeros).
    ///
    /// # Safety
    /// Each element must be written before it is read.
    pub unsafe fn uninit(gpu: &Gpu, shape: impl AsRef<[usize]>) -> Result<Self, Error> {
        const { assert!(align_of::<T>() <= 256, "memory is aligned to 256 bytes") };
        let shape = Shape::new(shape.as_ref())?;
        let bytes = byte_count::<T>(shape.len())?;
        Ok(Self {
            allocation: Allocation::new(&gpu.pools, gpu.stream(), bytes)?,
            shape,
            _lease: None,
            element: PhantomData,
        })
    }

    /// Gives the same elements another shape. To borrow them in one, reshape a
    /// [`view`](Self::view).
    ///
    /// # Errors
    /// The new shape has another number of elements. The tensor is left as it was.
    pub fn reshape(&mut self, shape: impl AsRef<[usize]>) -> Result<(), Error> {
        self.shape = self.shape.reshape(shape.as_ref())?;
        Ok(())
    }
}

impl<T> DeviceTensor<T> {
    #[inline]
    pub(crate) fn region(&self) -> Region<'_> {
        Region {
            allocation: &self.allocation,
            address: self.allocation.address,
            bytes: self.shape.len() * size_of::<T>(),
        }
    }
}
