//! Reaching the memory of another device.

use super::Gpu;
use crate::{driver::peer::*, error::Error};

impl Gpu {
    /// Lets this context's kernels reach the memory of `peer`, by a [`DeviceAddress`]. It does
    /// nothing if they already can. Feature: `control`.
    ///
    /// Peer access does not cover memory from a pool, as tensors are, and virtual memory: a
    /// `MemoryPool` and a `Mapping` of the feature `storage` grant access themselves.
    ///
    /// # Errors
    /// [`Error::Invalid`] if no link joins the two devices, or the driver refuses.
    ///
    /// [`DeviceAddress`]: crate::DeviceAddress
    #[doc(alias("cuCtxEnablePeerAccess", "cudaDeviceEnablePeerAccess"))]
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
        let _current = self.enter()?;
        // SAFETY: the peer's context is live, and the flags must be zero.
        match unsafe { cuCtxEnablePeerAccess(peer.context().cu_ctx().addr(), 0) } {
            Err(error) if error.code() == Some(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) => Ok(()),
            other => Ok(other?),
        }
    }

    /// Ends this context's access to the memory of `peer`, for every user of the context. It does
    /// nothing if it was not enabled. Feature: `control`.
    ///
    /// # Errors
    /// The driver refuses.
    ///
    /// # Safety
    /// No work of this context may be using the memory of `peer`, or come to use it.
    pub unsafe fn disable_peer_access(&self, peer: &Self) -> Result<(), Error> {
        let _current = self.enter()?;
        // SAFETY: the peer's context is live, and the caller vouches for its memory.
        match unsafe { cuCtxDisablePeerAccess(peer.context().cu_ctx().addr()) } {
            Err(error) if error.code() == Some(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED) => Ok(()),
            other => Ok(other?),
        }
    }
}
