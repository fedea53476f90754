//! A stream-ordered pool of the application's own.

use std::sync::Arc;

use cudakit_core::probe::DriverError;
use cudarc::driver::sys::CUmemoryPool;

use super::Protection;
use crate::{
    device::{Device, Gpu},
    driver::{pool::*, vmm::*},
    error::Error,
    types::Capability,
};

/// A pool of device memory, apart from the [`Pools`](crate::Pools) that tensors usually come from.
/// Feature: `storage`.
///
/// Clones share it, and each of its tensors holds it.
///
/// ```no_run
/// use cudakit::{Gpu, storage::MemoryPool};
///
/// let gpu = Gpu::open(0)?;
/// let pool = MemoryPool::new(&gpu)?;
/// pool.set_release_threshold(1 << 30)?;
/// let x = pool.zeros::<f32>([1024, 1024])?;
/// assert_eq!(pool.usage()?.used, 4 << 20);
/// # Ok::<(), cudakit::Error>(())
/// ```
#[doc(alias("CUmemoryPool", "cudaMemPoolCreate"))]
#[derive(Debug, Clone)]
pub struct MemoryPool {
    pub(crate) raw: Arc<RawPool>,
    pub(crate) gpu: Gpu,
}

/// The bytes of a pool. Feature: `storage`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolUsage {
    /// The bytes that are allocated now.
    pub used: usize,
    /// The most bytes that have been allocated at once.
    pub peak_used: usize,
    /// The bytes that the pool has from the system, used or idle.
    pub reserved: usize,
    /// The most bytes that it has reserved at once.
    pub peak_reserved: usize,
}

impl MemoryPool {
    /// An empty pool on the device of `gpu`, whose stream allocates from it.
    ///
    /// # Errors
    /// [`Error::Unsupported`], or the driver refuses.
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        Self::exporting(gpu, 0)
    }

    pub(crate) fn exporting(gpu: &Gpu, handle_types: u32) -> Result<Self, Error> {
        gpu.require(Capability::MemoryPools)?;
        let current = gpu.enter()?;
        let raw = Arc::new(RawPool::new(&current, gpu.context(), handle_types)?);
        Ok(Self {
            raw,
            gpu: gpu.clone(),
        })
    }

    /// Its bytes, now and at their peak.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn usage(&self) -> Result<PoolUsage, DriverError> {
        Ok(PoolUsage {
            used: self.bytes(CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?,
            peak_used: self.bytes(CU_MEMPOOL_ATTR_USED_MEM_HIGH)?,
            reserved: self.bytes(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?,
            peak_reserved: self.bytes(CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)?,
        })
    }

    /// The reserved bytes above which it gives idle memory back when the host waits: at first, 0.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn release_threshold(&self) -> Result<usize, DriverError> {
        self.bytes(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    }

    /// Sets [`release_threshold`](Self::release_threshold).
    ///
    /// # Errors
    /// The driver refuses.
    pub fn set_release_threshold(&self, bytes: usize) -> Result<(), DriverError> {
        self.raw.set_threshold(&self.gpu.enter()?, bytes as u64)
    }

    /// Gives back memory that the host has seen to be idle, but keeps at least `keep` bytes.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn trim_to(&self, keep: usize) -> Result<(), DriverError> {
        self.raw.trim_to(&self.gpu.enter()?, keep)
    }

    /// What the kernels of `device` may do with its memory.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn access(&self, device: Device) -> Result<Protection, DriverError> {
        let (_current, mut flags) = (self.gpu.enter()?, 0);
        let location = Location::device(device.cu_device());
        // SAFETY: the pool is live, and the call writes one integer.
        unsafe { cuMemPoolGetAccess(&mut flags, self.raw.handle(), &location) }?;
        Ok(Protection::from_flags(flags))
    }

    /// Sets [`access`](Self::access) for another device, to tensors that exist and those to come.
    ///
    /// # Errors
    /// `device` is the pool's own or has no link to it, or the driver refuses.
    pub fn set_access(&self, device: Device, protection: Protection) -> Result<(), Error> {
        if device == self.gpu.device() {
            let reason = "a pool's own device always reads and writes it";
            return Err(Error::invalid("the device", reason));
        }
        let (_current, grant) = (self.gpu.enter()?, protection.for_device(device));
        // SAFETY: the pool is live, and work of another device that loses its access only fails.
        Ok(unsafe { cuMemPoolSetAccess(self.raw.handle(), &grant, 1) }?)
    }

    /// The driver's handle, which is valid for as long as this or a clone is alive.
    pub fn cu_memory_pool(&self) -> CUmemoryPool {
        self.raw.handle().cast()
    }

    fn bytes(&self, attribute: u32) -> Result<usize, DriverError> {
        Ok(self.raw.bytes(&self.gpu.enter()?, attribute)? as usize)
    }
}
