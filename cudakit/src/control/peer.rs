//! Reaching the memory of another device.

use std::sync::Arc;

use crate::{
    DeviceTensor, DirectQueue, Element, Error, Gpu, TensorView, TensorViewMut,
    arg::{Enqueue, Target},
    check_len,
    driver::{context::Current, control::*, event::Event},
    memory::Access,
    tensor::Region,
};

impl Gpu {
    /// Lets this context's kernels reach the memory of `peer`, by a [`DeviceAddress`]. It does
    /// nothing if they already can.
    ///
    /// That leaves out memory from a pool, as tensors are, and virtual memory: a `MemoryPool` and a
    /// `Mapping` of the feature `storage` grant access themselves.
    ///
    /// # Errors
    /// [`Error::Invalid`] if no link joins the two devices, or the driver refuses.
    ///
    /// [`DeviceAddress`]: crate::DeviceAddress
    pub fn enable_peer_access(&self, peer: &Self) -> Result<(), Error> {
        let (ours, theirs) = (self.device(), peer.device());
        if !ours.can_access(theirs)? {
            let (ours, theirs) = (ours.ordinal(), theirs.ordinal());
            let reason = format!(
                "GPU {ours} has no peer access to GPU {theirs}, which needs two devices joined by \
                 NVLink or PCIe; `copy_from_peer` works without"
            );
            return Err(Error::invalid("the peer", reason));
        }
        let _current = Current::enter(self.context())?;
        // SAFETY: the peer's context is live, and the flags must be zero.
        match unsafe { cuCtxEnablePeerAccess(peer.context().cu_ctx().addr(), 0) } {
            Err(error) if error.code() == Some(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) => Ok(()),
            other => Ok(other?),
        }
    }

    /// Takes that back, for every user of this context. It does nothing if it was not enabled.
    ///
    /// # Errors
    /// The driver refuses.
    ///
    /// # Safety
    /// No work of this context may be using the memory of `peer`, or come to use it.
    pub unsafe fn disable_peer_access(&self, peer: &Self) -> Result<(), Error> {
        let _current = Current::enter(self.context())?;
        // SAFETY: the peer's context is live, and the caller vouches for its memory.
        match unsafe { cuCtxDisablePeerAccess(peer.context().cu_ctx().addr()) } {
            Err(error) if error.code() == Some(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED) => Ok(()),
            other => Ok(other?),
        }
    }
}

/// Copies between regions of equal size on `target`, with the source's own stream held meanwhile.
fn copy(target: Target, to: Region, from: Region) -> Result<(), Error> {
    let home = from.allocation.home();
    let (ours, theirs) = (target.stream().context(), home.context());
    from.touch(Arc::target(home), Access::Read, |current, home| {
        let written = Event::after(current, home)?;
        to.touch(target, Access::Write, |current, stream| {
            written.precede(current, stream)?;
            let [here, there] = [ours, theirs].map(|it| it.cu_ctx().addr());
            let queue = stream.cu_stream().addr();
            // SAFETY: both regions have as many bytes, and are allocated until their streams pass.
            unsafe { cuMemcpyPeerAsync(to.address, here, from.address, there, to.bytes, queue) }?;
            let hold = |copied: Event| copied.precede(&Current::enter(theirs)?, home);
            let held = Event::after(current, stream).and_then(hold);
            // With nothing to hold the source's stream, the copy has to be over.
            Ok(held.inspect_err(|_| _ = current.settle(stream))?)
        })
    })
}

macro_rules! writable {
    ($($type:ty),*) => {$(
        impl<T: Element> $type {
            /// Enqueues a copy from a tensor of any device or context, in its turn among the uses of
            /// both. Without peer access, the driver goes through the host.
            ///
            /// # Errors
            /// `source` has another length, `queue` is not of this tensor's context, or the driver
            /// refuses.
            pub fn copy_from_peer(
                &mut self,
                queue: &impl DirectQueue,
                source: TensorView<'_, T>,
            ) -> Result<(), Error> {
                check_len("the source", self.len(), source.len())?;
                copy(queue.target(), self.region(), source.region())
            }
        }
    )*};
}
writable!(DeviceTensor<T>, TensorViewMut<'_, T>);
