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
/// It may be empty. Generated launchers take it, and so does each call of cudarc that is generic over
/// `DevicePtr`, such as its copies and its cuBLAS; its `launch_builder` takes only its own slices. Its
/// memory comes from the context's [`Pools`](crate::Pools), and goes back after its last use, once
/// neither the tensor nor a graph or transfer holds it. Any thread may drop it.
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
///
/// # Streams
/// A tensor orders its own uses, on any streams of its context: a read follows the last write, and a write
/// follows all uses.
///
/// | A tensor that | Costs |
/// |---|---|
/// | stays on one stream | no event |
/// | moves to another stream | one wait, and an event after each of its next few uses |
/// | is read on several streams | a lock at each use; the readers do not wait for each other |
/// | is used on a bare `&CudaStream`, or the per-thread stream | an event after each use, since cudakit cannot keep that stream; pass a `Gpu` or an `Arc<CudaStream>` |
/// | has been split for writing, and then leaves its first stream | a wait for that stream at each use |
/// | is given to cudarc on a stream where it was neither made nor last used | a wait on the host at the end of that call |
///
/// cudarc tells no buffer, its own slices included, of a copy to another context. Use
/// `copy_from_peer`, of the feature `control`, for that.
///
/// # Copies to and from the host
/// [`upload`](Self::upload) and [`download`](Self::download) take any slice, and first ask the driver what
/// memory it is. Ordinary host memory is *pageable*; *pinned* memory is locked in place, so that the device
/// can copy it by itself.
///
/// | The slice is | The copy | The call returns |
/// |---|---|---|
/// | pageable, under 16 MiB | goes straight to the driver | when a download is done, or the driver has read an upload |
/// | pageable, larger | is staged through pinned blocks by up to 12 threads, with at most 48 MiB pinned | when the copy is done |
/// | pinned, registered or managed | is direct | when the copy is done |
///
/// The threads last for the one call. With one core, or no memory to pin, the copy goes straight to the
/// driver. Where the GPU shares the host's page tables, as on Grace Hopper, every slice counts as pinned.
///
/// So a small pageable upload does not wait for its stream. It assumes, as cudarc does, that `cuMemcpyAsync`
/// has read the slice when it returns. NVIDIA's
/// [notes on synchronisation](https://docs.nvidia.com/cuda/cuda-driver-api/api-sync-behavior.html) describe
/// that staging, and promise it only for the synchronous calls. A GPU test checks it at five sizes, behind a
/// slow kernel. `cuMemcpyBatchAsync` can be told to read its source during the call, and is not used for
/// this: on an H100 under driver 580, it read sources of 256 KiB and more after it had returned.
///
/// Copies among pinned and device memory do use `cuMemcpyBatchAsync`, in stream order, where the driver is
/// for CUDA 12.8 or later. They use `cuMemcpyAsync` on older drivers, on the default and per-thread streams,
/// in a capture, and for a lone copy under 1 MiB, which a batch would slow. They also use it where the device
/// has registered memory at another address than the host, as under WSL 2, since a batch would fault there.
/// That case has run only on the stand-in driver.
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
    /// Inside a capture it is zeroed once, at once, so a replay starts from what the last one left, and
    /// the graph holds its memory for good. For a temporary of the graph, use
    /// [`Recorder::zeros`](crate::Recorder::zeros).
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
