//! What takes several devices: peer access, virtual memory and multicast.
//!
//! Devices are linked if they have the same compute capability. Each object is empty memory, so
//! that a leak or a second release shows.

use super::{INVALID_DEVICE, give};

const GRANULARITY: usize = 2 << 20;

exports! {
    fn cuDeviceCanAccessPeer(state, out: *mut u32, device: u32, peer: u32) {
        let is_linked = device != peer && state.capability(device)? == state.capability(peer)?;
        unsafe { give(out, is_linked.into()) }
    }

    fn cuCtxEnablePeerAccess(state, peer: usize, _flags: u32) {
        state.context()?;
        state.object(peer)?;
        // CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
        if state.count("cuCtxEnablePeerAccess") > 1 { Err(704) } else { Ok(()) }
    }

    fn cuMemcpyPeerAsync(
        state, to: usize, _to_context: usize, from: usize, _from_context: usize, bytes: usize,
        stream: usize,
    ) {
        state.enqueue(stream, None)?;
        let from = state.device(from, bytes)?.to_vec();
        state.device(to, bytes)?.copy_from_slice(&from);
        Ok(())
    }

    fn cuMemPoolSetAccess(state, pool: usize, grant: *const [u32; 3], _count: usize) {
        let [_kind, device, flags] = unsafe { *grant };
        let (_, own) = state.context()?;
        if state.capability(device)? != state.capability(own as u32)? {
            return Err(INVALID_DEVICE);
        }
        state.pool(pool)?.access.insert(device, flags);
        Ok(())
    }

    fn cuMemPoolGetAccess(state, out: *mut u32, pool: usize, location: *const [u32; 2]) {
        let [_kind, device] = unsafe { *location };
        unsafe { give(out, state.pool(pool)?.access.get(&device).copied().unwrap_or(0)) }
    }

    fn cuMemGetAllocationGranularity(state, out: *mut usize, _properties: usize, _option: u32) {
        unsafe { give(out, GRANULARITY) }
    }

    fn cuMulticastGetGranularity(state, out: *mut usize, _properties: usize, _option: u32) {
        unsafe { give(out, GRANULARITY) }
    }

    fn cuMemCreate(state, out: *mut usize, _bytes: usize, _properties: usize, _flags: u64) {
        unsafe { give(out, state.allocate(0)) }
    }

    fn cuMulticastCreate(state, out: *mut usize, _properties: usize) {
        unsafe { give(out, state.allocate(0)) }
    }

    fn cuMemAddressReserve(
        state, out: *mut usize, _bytes: usize, _align: usize, _wish: usize, _flags: u64,
    ) {
        unsafe { give(out, state.allocate(0)) }
    }

    fn cuMemRelease(state, memory: usize) {
        state.destroy(memory)
    }

    fn cuMemAddressFree(state, address: usize, _bytes: usize) {
        state.destroy(address)
    }

    fn cuMemMap(state, _address: usize, _bytes: usize, _offset: usize, memory: usize, _flags: u64) {
        state.object(memory).map(drop)
    }

    fn cuMemUnmap(state, address: usize, _bytes: usize) {
        state.object(address).map(drop)
    }

    fn cuMemSetAccess(state, _address: usize, _bytes: usize, grant: *const [u32; 3], _count: usize) {
        state.capability(unsafe { *grant }[1]).map(drop)
    }

    fn cuMulticastAddDevice(state, group: usize, device: u32) {
        state.capability(device)?;
        state.object(group).map(drop)
    }

    fn cuMulticastBindMem(
        state, group: usize, _offset: usize, memory: usize, _from: usize, _bytes: usize, _flags: u64,
    ) {
        state.object(memory)?;
        state.object(group).map(drop)
    }

    fn cuMulticastUnbind(state, group: usize, _device: u32, _offset: usize, _bytes: usize) {
        state.object(group).map(drop)
    }
}
