//! Where work goes.

use std::{any::Any, cell::RefCell, mem::MaybeUninit, slice, sync::Arc};

use cudarc::driver::CudaStream;

use crate::{
    device::Gpu,
    error::{KernelErrorKind, Outcome},
    memory,
    memory::{Access, Allocation, Holds, Lane},
};

/// Where work goes: a [`Gpu`], any cudarc stream of its context, or a [`Recorder`](crate::Recorder).
///
/// Only cudakit implements this trait.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot be launched on `{Self}`",
    note = "pass a reference to a `cudakit::Gpu`, or to a cudarc stream"
)]
pub trait Queue: Enqueue {}

/// A [`Queue`] that runs its work once, as it is given, and so can take borrowed buffers.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot take work on borrowed memory",
    note = "a graph holds what it uses, so a `Recorder` takes only `DeviceTensor`s and their views"
)]
pub trait DirectQueue: Queue {}

/// The workings of a [`Queue`].
pub trait Enqueue {
    /// What takes the work.
    fn target(&self) -> Target<'_>;

    /// The same, for a queue that can be kept.
    #[inline]
    fn counted_target(this: &Arc<Self>) -> Target<'_> {
        Self::target(this)
    }
}

/// A stream that takes work, and the holds of the graph that the work is for, if any.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    lane: Lane<'a>,
    pub(crate) holds: Option<&'a RefCell<Holds>>,
}

impl<'a> Target<'a> {
    #[inline]
    fn direct(lane: Lane<'a>) -> Self {
        Self { lane, holds: None }
    }

    pub(crate) fn recording(stream: &'a CudaStream, holds: &'a RefCell<Holds>) -> Self {
        Self {
            lane: Lane::Borrowed(stream),
            holds: Some(holds),
        }
    }

    #[inline]
    pub(crate) fn lane(self) -> Lane<'a> {
        self.lane
    }

    #[inline]
    pub(crate) fn stream(self) -> &'a CudaStream {
        self.lane.stream()
    }

    #[inline]
    pub(crate) fn is_recording(self) -> bool {
        self.holds.is_some()
    }

    /// Has the graph, if there is one, hold `object` until its last replay is done.
    #[inline]
    pub(crate) fn keep<T: Any + Send + Sync>(self, object: impl FnOnce() -> Arc<T>) {
        if let Some(holds) = self.holds {
            holds.borrow_mut().object(object());
        }
    }

    /// Has the graph, if there is one, hold each allocation that `value` has an address in.
    #[inline]
    pub(crate) fn hold_addresses_in<T: Copy>(self, value: &T) {
        // SAFETY: any byte is a `MaybeUninit<u8>`, and a `Copy` type has no interior mutability.
        let bytes = unsafe { slice::from_raw_parts((&raw const *value).cast(), size_of::<T>()) };
        if let Some(holds) = self.holds {
            self.hold_pointed_to(holds, bytes);
        }
    }

    fn hold_pointed_to(self, holds: &RefCell<Holds>, value: &[MaybeUninit<u8>]) {
        for allocation in memory::pointed_to_by(value) {
            match allocation.order().shares_context(self.stream()) {
                true => holds.borrow_mut().addressed(allocation),
                // A peer's tensor is kept alive. Only its own context's streams are ordered.
                false => holds.borrow_mut().object(allocation),
            }
        }
    }

    /// Calls `enqueue` in its turn among the uses of `allocation`, or has the graph hold that.
    pub(crate) fn touch(
        self,
        allocation: &Arc<Allocation>,
        access: Access,
        enqueue: impl FnOnce() -> Outcome,
    ) -> Outcome {
        let order = allocation.order();
        if !order.shares_context(self.stream()) {
            return Err(KernelErrorKind::ForeignBuffer.into());
        }
        let Some(holds) = self.holds else {
            return order.around(self.lane, access, enqueue)?;
        };
        holds.borrow_mut().buffer(allocation, access);
        enqueue()
    }
}

impl Enqueue for Gpu {
    #[inline]
    fn target(&self) -> Target<'_> {
        Target::direct(Lane::Counted(self.stream()))
    }
}
impl Queue for Gpu {}
impl DirectQueue for Gpu {}

impl Enqueue for CudaStream {
    #[inline]
    fn target(&self) -> Target<'_> {
        Target::direct(Lane::Borrowed(self))
    }

    #[inline]
    fn counted_target(this: &Arc<Self>) -> Target<'_> {
        Target::direct(Lane::Counted(this))
    }
}
impl Queue for CudaStream {}
impl DirectQueue for CudaStream {}

impl<Q: Queue> Enqueue for Arc<Q> {
    fn target(&self) -> Target<'_> {
        Q::counted_target(self)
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
