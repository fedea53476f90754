//! Reserving addresses, mapping memory at them, and granting devices access to it.

use std::{
    any::Any,
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use cudakit_core::probe::DriverError;

use super::{DeviceAddress, Multicast, PhysicalMemory, linear::round_up};
use crate::{
    device::{Device, Gpu},
    driver::{Owned, reclaim, vmm::*},
    error::Error,
    size::within,
    util::lock,
};

/// Device addresses that are set aside, with no memory behind them until some is mapped.
/// Feature: `storage`.
///
/// Clones share them, and each mapping holds them. For a buffer that only grows, a
/// [`GrowableTensor`](crate::storage::GrowableTensor) does all this safely.
///
/// ```no_run
/// use cudakit::{Gpu, storage::{AddressRange, PhysicalMemory}};
///
/// // A ring: the same memory twice in a row.
/// let gpu = Gpu::open(0)?;
/// let memory = PhysicalMemory::new(&gpu, 1 << 20)?;
/// let range = AddressRange::reserve(&gpu, 2 * memory.bytes())?;
/// let (first, second) = (range.map(0, &memory)?, range.map(memory.bytes(), &memory)?);
/// let mut head = unsafe { first.into_tensor::<u8>([1024]) }?;
/// head.zero(&gpu)?;
/// # Ok::<(), cudakit::Error>(())
/// ```
#[doc(alias("cuMemAddressReserve", "cuMemMap"))]
#[derive(Debug, Clone)]
pub struct AddressRange(Arc<Reserved>);

#[derive(Debug)]
struct Reserved {
    raw: Owned<(u64, usize)>,
    granularity: usize,
    /// The end of each mapping, by its offset.
    mapped: Mutex<BTreeMap<usize, usize>>,
    gpu: Gpu,
}

/// Memory at some addresses of a range. Dropping it unmaps them at once, so keep it until the work
/// that uses its [`address`](Self::address) is done. A tensor [made of it](Self::into_tensor) sees
/// to that. Feature: `storage`.
#[derive(Debug)]
#[must_use = "dropping it unmaps the memory"]
pub struct Mapping {
    offset: usize,
    bytes: usize,
    _memory: Arc<dyn Any + Send + Sync>,
    range: AddressRange,
}

/// # Safety
/// The range must be reserved, with nothing mapped in it.
unsafe fn unreserve((address, bytes): (u64, usize)) -> Result<(), DriverError> {
    // SAFETY: the caller vouches for the range.
    unsafe { cuMemAddressFree(address, bytes) }
}

impl AddressRange {
    /// Sets at least `bytes` aside, which may be far more than the device has.
    ///
    /// # Errors
    /// [`Error::Unsupported`], the size is zero, or the driver refuses.
    pub fn reserve(gpu: &Gpu, bytes: usize) -> Result<Self, Error> {
        let granularity = PhysicalMemory::granularity(gpu)?;
        let bytes = round_up(bytes, granularity)?;
        // SAFETY: the call writes one address, and each mapping holds the range.
        let raw = unsafe {
            gpu.create(unreserve, |(address, size)| {
                *size = bytes;
                cuMemAddressReserve(address, bytes, granularity, 0, 0)
            })
        }?;
        Ok(Self(Arc::new(Reserved {
            raw,
            granularity,
            mapped: Mutex::default(),
            gpu: gpu.clone(),
        })))
    }

    /// Its first address.
    pub fn address<T>(&self) -> DeviceAddress<T> {
        DeviceAddress::new(self.0.raw.get().0)
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.0.raw.get().1
    }

    /// Maps all of `memory` from `offset`, and lets the range's own device read and write it.
    ///
    /// # Errors
    /// `offset` is not a multiple of the [granularity](PhysicalMemory::granularity), the memory
    /// would reach past the end or into another mapping, or the driver refuses.
    pub fn map(&self, offset: usize, memory: &PhysicalMemory) -> Result<Mapping, Error> {
        self.map_handle(offset, memory.cu_handle(), memory.bytes, memory.raw.clone())
    }

    /// As [`map`](Self::map), for addresses at which `multimem` instructions reach every device of
    /// `group`.
    ///
    /// # Errors
    /// A device of the group has no memory bound yet, or as for [`map`](Self::map).
    pub fn map_multicast(&self, offset: usize, group: &Multicast) -> Result<Mapping, Error> {
        self.map_handle(offset, group.cu_handle(), group.bytes(), group.whole()?)
    }

    fn map_handle(
        &self,
        offset: usize,
        handle: u64,
        bytes: usize,
        memory: Arc<dyn Any + Send + Sync>,
    ) -> Result<Mapping, Error> {
        let (gpu, granularity) = (&self.0.gpu, self.0.granularity);
        let end = within(offset..offset.saturating_add(bytes), self.bytes())?.end;
        if !offset.is_multiple_of(granularity) {
            let reason = format!("{offset} is not a multiple of {granularity}");
            return Err(Error::invalid("the offset", reason));
        }
        let (_current, mut mapped) = (gpu.enter()?, lock(&self.0.mapped));
        if let Some((start, stop)) = mapped.range(..end).next_back().filter(|it| *it.1 > offset) {
            let reason = format!("{offset}..{end} overlaps the mapping at {start}..{stop}");
            return Err(Error::invalid("the offset", reason));
        }
        // SAFETY: the addresses are reserved and free, and the handle has as many bytes.
        unsafe { cuMemMap(self.0.raw.get().0 + offset as u64, bytes, 0, handle, 0) }?;
        mapped.insert(offset, end);
        drop(mapped);
        let mut mapping = Mapping {
            offset,
            bytes,
            _memory: memory,
            range: self.clone(),
        };
        mapping.set_access(gpu.device(), Protection::ReadWrite)?;
        Ok(mapping)
    }
}

impl Mapping {
    /// Its first address.
    pub fn address<T>(&self) -> DeviceAddress<T> {
        DeviceAddress::new(self.range.address::<T>().get() + self.offset as u64)
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn gpu(&self) -> &Gpu {
        &self.range.0.gpu
    }

    /// Sets what the kernels of `device` may do at these addresses.
    ///
    /// # Errors
    /// The driver refuses, as it does a device with no link to the memory.
    pub fn set_access(&mut self, device: Device, protection: Protection) -> Result<(), Error> {
        let (_current, grant) = (self.gpu().enter()?, protection.for_device(device));
        // SAFETY: the addresses are mapped, and until it is a tensor only unsafe code uses them.
        Ok(unsafe { cuMemSetAccess(self.address::<u8>().get(), self.bytes, &grant, 1) }?)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let (address, offset, bytes) = (self.address::<u8>().get(), self.offset, self.bytes);
        let reserved = Arc::clone(&self.range.0);
        reclaim::release(&self.range.0.raw.context, move |_| {
            // SAFETY: these addresses are one whole mapping, and a tensor has waited for its uses.
            if unsafe { cuMemUnmap(address, bytes) }.is_ok() {
                lock(&reserved.mapped).remove(&offset);
            }
        });
    }
}

/// What a device's kernels may do with some memory. One that does more fails, with its context.
/// Feature: `storage`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protection {
    /// No access.
    None,
    /// Reads only.
    Read,
    /// Reads and writes.
    ReadWrite,
}

impl Protection {
    pub(crate) fn for_device(self, device: Device) -> Grant {
        let flags = match self {
            Self::None => CU_MEM_ACCESS_FLAGS_PROT_NONE,
            Self::Read => CU_MEM_ACCESS_FLAGS_PROT_READ,
            Self::ReadWrite => CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        let location = Location::device(device.cu_device());
        Grant { location, flags }
    }

    pub(super) fn from_flags(flags: u32) -> Self {
        match flags {
            CU_MEM_ACCESS_FLAGS_PROT_READWRITE => Self::ReadWrite,
            CU_MEM_ACCESS_FLAGS_PROT_READ => Self::Read,
            _ => Self::None,
        }
    }
}
