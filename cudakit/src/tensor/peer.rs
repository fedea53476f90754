//! Copies between tensors of two devices.

use std::sync::Arc;

use super::{DeviceTensor, Region, TensorView, TensorViewMut};
use crate::{
    driver::{Current, Event, peer::*},
    error::Error,
    memory::Access,
    size::check_len,
    stream::{DirectQueue, Enqueue, Target},
    types::Element,
};

/// Copies between regions of equal size on `target`, with the source's own stream held meanwhile.
fn copy(target: Target, to: Region, from: Region) -> Result<(), Error> {
    let home = &from.allocation.home;
    let (ours, theirs) = (target.stream().context(), home.context());
    from.ordered(Arc::target(home), Access::Read, |current, home| {
        let written = Event::after(current, home)?;
        to.ordered(target, Access::Write, |current, stream| {
            written.block_stream(current, stream)?;
            let [here, there] = [ours, theirs].map(|it| it.cu_ctx().addr());
            let queue = stream.cu_stream().addr();
            // SAFETY: both regions have as many bytes, and are allocated until their streams pass.
            unsafe { cuMemcpyPeerAsync(to.address, here, from.address, there, to.bytes, queue) }?;
            let hold = |copied: Event| copied.block_stream(&Current::enter(theirs)?, home);
            let held = Event::after(current, stream).and_then(hold);
            // With nothing to hold the source's stream, the copy has to be over.
            Ok(held.inspect_err(|_| _ = current.finish_stream(stream))?)
        })
    })
}

macro_rules! writable {
    ($($type:ty),*) => {$(
        impl<T: Element> $type {
            /// Enqueues a copy from a tensor of any device or context, ordered with the other uses
            /// of both. Without peer access, the driver goes through the host. Feature: `control`.
            ///
            /// # Errors
            /// `source` has another length, `queue` is not of this tensor's context, or the driver
            /// refuses.
            #[doc(alias = "cudaMemcpyPeerAsync")]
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
