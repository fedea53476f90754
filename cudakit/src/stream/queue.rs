//! Where work goes.

use std::{any::Any, cell::RefCell, mem::MaybeUninit, slice, sync::Arc};

use cudarc::driver::CudaStream;

use crate::{
    device::Gpu,
    error::{KernelErrorKind, LaunchResult},
    memory,
    memory::{Access, Allocation, Retained, StreamRef},
};

/// Where work goes: a [`Gpu`], any cudarc stream of its context, or a [`Recorder`](crate::Recorder).
///
/// Only cudakit implements this trait.
///
/// ```no_run
/// use cudakit::{DeviceTensor, Gpu};
///
/// let gpu = Gpu::open(0)?;
/// let mut x = DeviceTensor::<f32>::zeros(&gpu, [1024])?;
/// let side = gpu.context().new_stream()?;
/// x.upload(&side, &[1.0; 1024])?;
/// x.zero(&gpu)?; // follows the upload
/// # Ok::<(), cudakit::Error>(())
/// ```
///
/// # The order of cudarc's buffers
/// A [`DeviceTensor`](crate::DeviceTensor#streams) orders its own uses. With one of cudarc's buffers too,
/// a launch waits for earlier uses, and later uses wait for the launch:
///
/// | When | The order is kept by |
/// |---|---|
/// | cudarc has created no stream, so there is only the default one | the stream |
/// | cudarc has created a stream | cudarc's own events, which make each launch slower |
/// | cudarc would order nothing: on a borrowed or per-thread stream, or with two `CudaContext` values for one device | cudakit, which makes the launch's stream and the buffer's wait for each other |
/// | after `disable_event_tracking` | the caller |
///
/// cudarc remembers only the last read of a buffer. If several streams read one at the same time, join
/// them before writing to it or dropping it.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot be launched on `{Self}`",
    note = "pass a reference to a `cudakit::Gpu`, or to a cudarc stream"
)]
#[doc(alias("stream", "cudaStream_t"))]
pub trait Queue: Enqueue {}

/// A [`Queue`] that runs its work once, as it is given, and so can take borrowed buffers.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot take work on borrowed memory",
    note = "a graph holds what it uses, so a `Recorder` takes only `DeviceTensor`s and their views"
)]
pub trait DirectQueue: Queue {}

/// The private methods of [`Queue`], which also seal it.
pub trait Enqueue {
    /// The stream to enqueue on and, while recording, what the graph retains.
    fn target(&self) -> Target<'_>;

    /// As `target`, with a stream that may be kept beyond the call.
    #[inline]
    fn shared_target(this: &Arc<Self>) -> Target<'_> {
        Self::target(this)
    }
}

/// A [`Queue`] without its type: the stream and, while recording, what the graph must keep alive.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    stream: StreamRef<'a>,
    pub(crate) retained: Option<&'a RefCell<Retained>>,
}

impl<'a> Target<'a> {
    #[inline]
    fn direct(stream: StreamRef<'a>) -> Self {
        Self {
            stream,
            retained: None,
        }
    }

    pub(crate) fn recording(stream: &'a CudaStream, retained: &'a RefCell<Retained>) -> Self {
        Self {
            stream: StreamRef::Borrowed(stream),
            retained: Some(retained),
        }
    }

    #[inline]
    pub(crate) fn stream_ref(self) -> StreamRef<'a> {
        self.stream
    }

    #[inline]
    pub(crate) fn stream(self) -> &'a CudaStream {
        self.stream.get()
    }

    #[inline]
    pub(crate) fn is_recording(self) -> bool {
        self.retained.is_some()
    }

    /// Has the graph, if there is one, hold `object` until its last replay is done.
    #[inline]
    pub(crate) fn keep<T: Any + Send + Sync>(self, object: impl FnOnce() -> Arc<T>) {
        if let Some(retained) = self.retained {
            retained.borrow_mut().object(object());
        }
    }

    /// Has the graph, if there is one, hold each allocation that `value` has an address in.
    #[inline]
    pub(crate) fn hold_addresses_in<T: Copy>(self, value: &T) {
        // SAFETY: any byte is a `MaybeUninit<u8>`, and a `Copy` type has no interior mutability.
        let bytes = unsafe { slice::from_raw_parts((&raw const *value).cast(), size_of::<T>()) };
        if let Some(retained) = self.retained {
            self.hold_pointed_to(retained, bytes);
        }
    }

    fn hold_pointed_to(self, retained: &RefCell<Retained>, value: &[MaybeUninit<u8>]) {
        for allocation in memory::pointed_to_by(value) {
            match allocation.order.shares_context(self.stream()) {
                true => retained.borrow_mut().addressed(allocation),
                // A peer's tensor is kept alive. Only its own context's streams are ordered.
                false => retained.borrow_mut().object(allocation),
            }
        }
    }

    /// Calls `enqueue` after the earlier uses of `allocation`, and makes its later uses wait. While
    /// recording, the graph holds the allocation instead, and orders each replay.
    pub(crate) fn ordered(
        self,
        allocation: &Arc<Allocation>,
        access: Access,
        enqueue: impl FnOnce() -> LaunchResult,
    ) -> LaunchResult {
        let order = &allocation.order;
        if !order.shares_context(self.stream()) {
            return Err(KernelErrorKind::ForeignBuffer.into());
        }
        let Some(retained) = self.retained else {
            return order.around(self.stream, access, enqueue)?;
        };
        retained.borrow_mut().buffer(allocation, access);
        enqueue()
    }
}

impl Enqueue for Gpu {
    #[inline]
    fn target(&self) -> Target<'_> {
        Target::direct(StreamRef::Shared(self.stream()))
    }
}
impl Queue for Gpu {}
impl DirectQueue for Gpu {}

impl Enqueue for CudaStream {
    #[inline]
    fn target(&self) -> Target<'_> {
        Target::direct(StreamRef::Borrowed(self))
    }

    #[inline]
    fn shared_target(this: &Arc<Self>) -> Target<'_> {
        Target::direct(StreamRef::Shared(this))
    }
}
impl Queue for CudaStream {}
impl DirectQueue for CudaStream {}

impl<Q: Queue> Enqueue for Arc<Q> {
    fn target(&self) -> Target<'_> {
        Q::shared_target(self)
    }
}
impl<Q: Queue> Queue for Arc<Q> {}
impl<Q: DirectQueue> DirectQueue for Arc<Q> {}

impl<Q: Queue> Enqueue for &Q {
    fn target(&self) -> Target<'_> {
        Q::target(self)
    }
}
impl<Q: Queue> Queue for &Q {}
impl<Q: DirectQueue> DirectQueue for &Q {}
