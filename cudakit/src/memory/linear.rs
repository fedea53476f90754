//! Taking memory from the driver.

use std::any::Any;

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaStream;

use super::Backing;
use crate::{
    device::{Gpu, Pools},
    driver::{Current, Owned, pool::cuMemFree_v2},
    error::Error,
    size::byte_count,
};

/// `bytes` of linear memory from `attempt`, which dropping the result frees at once.
///
/// # Safety
/// If `attempt` succeeds, it must have written the address of new memory that `cuMemFree` takes.
/// The result must outlive that memory's uses.
pub(crate) unsafe fn allocate_linear(
    gpu: &Gpu,
    bytes: usize,
    mut attempt: impl FnMut(&mut u64) -> Result<(), DriverError>,
) -> Result<Owned<u64>, Error> {
    // SAFETY: the caller vouches for the memory.
    gpu.pools()
        .with_room(bytes, || unsafe { gpu.create(cuMemFree_v2, &mut attempt) })
}

/// `bytes`, which must be more than none, in whole `unit`s.
pub(super) fn round_up(bytes: usize, unit: usize) -> Result<usize, Error> {
    match byte_count::<u8>(bytes)? {
        0 => Err(Error::invalid("the size", "it must be at least one byte")),
        _ => Ok(bytes.next_multiple_of(unit.max(1))),
    }
}

impl Backing {
    /// Memory that `release` gives back on a stream which comes after its uses. The host does not
    /// wait, and then drops `owner`.
    pub(crate) fn in_order(
        owner: impl Any + Send + Sync,
        release: impl FnOnce(&Current, &CudaStream) + Send + Sync + 'static,
    ) -> Self {
        Self {
            in_order: Some(Box::new(release)),
            owner: Box::new(owner),
        }
    }
}

impl Pools {
    /// Calls `attempt`, which asks for `bytes` of the device's memory from elsewhere. Where there is
    /// too little, the device pool gives back what is idle, and it is called once more.
    pub(crate) fn with_room<R>(
        &self,
        bytes: usize,
        attempt: impl FnMut() -> Result<R, DriverError>,
    ) -> Result<R, Error> {
        let current = Current::enter(&self.context)?;
        let stream = self.context.default_stream();
        self.device.with_room(&current, &stream, bytes, attempt)
    }
}
