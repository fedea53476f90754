//! Taking memory from the driver.

use cudakit_core::probe::DriverError;

use crate::{
    Error, Gpu,
    driver::{owned::Owned, pool::cuMemFree_v2},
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
    gpu.pools().with_room(bytes, || unsafe {
        Owned::new(gpu.context(), cuMemFree_v2, &mut attempt)
    })
}

/// `bytes`, which must be more than none, in whole `unit`s.
pub(super) fn round_up(bytes: usize, unit: usize) -> Result<usize, Error> {
    match byte_count::<u8>(bytes)? {
        0 => Err(Error::invalid("the size", "it must be at least one byte")),
        _ => Ok(bytes.next_multiple_of(unit.max(1))),
    }
}
