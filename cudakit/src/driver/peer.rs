//! Access and copies between devices.

use std::ffi::{c_int, c_uint};

entry_points! {
    pub(crate) fn cuDeviceCanAccessPeer(can: *mut c_int, device: c_int, peer: c_int);
    pub(crate) fn cuCtxEnablePeerAccess(peer: usize, flags: c_uint);
    pub(crate) fn cuCtxDisablePeerAccess(peer: usize);
    pub(crate) fn cuMemcpyPeerAsync(
        to: u64, to_context: usize, from: u64, from_context: usize, bytes: usize, stream: usize,
    );
}

constants! {
    CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED = 704,
    CUDA_ERROR_PEER_ACCESS_NOT_ENABLED = 705,
}
