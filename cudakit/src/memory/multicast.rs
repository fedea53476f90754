//! One address for the memory of several devices.

use std::{
    any::Any,
    sync::{Arc, Mutex},
};

use super::{PhysicalMemory, linear::round_up};
use crate::{
    device::{Device, Gpu},
    driver::{Current, Owned, reclaim, vmm::*},
    error::Error,
    types::Capability,
    util::lock,
};

/// Devices of one process whose memory a single `multimem` instruction writes or reduces.
/// Feature: `storage`.
///
/// Add every device, then bind memory of each, then [map](super::AddressRange::map_multicast) the
/// group. The driver would block for good on a step out of order, so here that is an error. A
/// mapping holds the group, and the group its memory.
///
/// ```no_run
/// use cudakit::{Gpu, storage::{AddressRange, Multicast, PhysicalMemory, Protection}};
///
/// let gpus = [Gpu::open(0)?, Gpu::open(1)?];
/// let mut group = Multicast::new(&gpus[0], 2, 1 << 20)?;
/// for gpu in &gpus {
///     group.add_device(gpu.device())?;
/// }
/// for gpu in &gpus {
///     group.bind(&PhysicalMemory::new(gpu, group.bytes())?)?;
/// }
/// let mut all = AddressRange::reserve(&gpus[0], group.bytes())?.map_multicast(0, &group)?;
/// all.set_access(gpus[1].device(), Protection::ReadWrite)?;
/// // Pass `all.address::<f32>()` to a kernel on either device.
/// # Ok::<(), cudakit::Error>(())
/// ```
#[derive(Debug)]
pub struct Multicast(Arc<Group>);

#[derive(Debug)]
struct Group {
    raw: Owned<u64>,
    size: usize,
    bytes: usize,
    members: Mutex<Vec<(Device, Option<PhysicalMemory>)>>,
}

impl Multicast {
    /// A group for so many `devices`, with at least `bytes` on each.
    ///
    /// # Errors
    /// [`Error::Unsupported`], there are not that many devices or fewer than two, the size is zero,
    /// or the driver refuses.
    pub fn new(gpu: &Gpu, devices: usize, bytes: usize) -> Result<Self, Error> {
        gpu.require(Capability::Multicast)?;
        let count = Gpu::count()?;
        if !(2..=count).contains(&devices) {
            let reason = format!("it must be from 2 to the {count} that the driver sees");
            return Err(Error::invalid("the number of devices", reason));
        }
        let mut properties = MulticastProperties {
            devices: devices as u32,
            bytes: round_up(bytes, 1)?,
            ..Default::default()
        };
        let (_current, mut unit) = (gpu.enter()?, 0);
        // SAFETY: the properties are whole, and the call writes one size.
        unsafe {
            cuMulticastGetGranularity(&mut unit, &properties, CU_MULTICAST_GRANULARITY_MINIMUM)
        }?;
        properties.bytes = round_up(bytes, unit)?;
        // SAFETY: the properties are whole, and each mapping holds the handle.
        let raw = unsafe { gpu.create(cuMemRelease, |raw| cuMulticastCreate(raw, &properties)) }?;
        Ok(Self(Arc::new(Group {
            raw,
            size: devices,
            bytes: properties.bytes,
            members: Mutex::default(),
        })))
    }

    /// The bytes that each device has in it.
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    /// Adds a device, for good.
    ///
    /// # Errors
    /// [`Error::Unsupported`], the group is full or has the device, or the driver refuses.
    pub fn add_device(&mut self, device: Device) -> Result<(), Error> {
        device.require(Capability::Multicast)?;
        let (_current, mut members) = (Current::enter(&self.0.raw.context)?, lock(&self.0.members));
        if members.len() == self.0.size || members.iter().any(|it| it.0 == device) {
            let reason = "the group is full, or has it already";
            return Err(Error::invalid("the device", reason));
        }
        // SAFETY: the handle is live.
        unsafe { cuMulticastAddDevice(self.cu_handle(), device.cu_device()) }?;
        members.push((device, None));
        Ok(())
    }

    /// Makes the start of `memory` its device's share.
    ///
    /// # Errors
    /// Not every device has been added, the memory is too small, its device is not of the group or
    /// has its share, or the driver refuses.
    pub fn bind(&mut self, memory: &PhysicalMemory) -> Result<(), Error> {
        let (raw, size, bytes) = (&self.0.raw, self.0.size, self.0.bytes);
        let (_current, mut members) = (Current::enter(&raw.context)?, lock(&self.0.members));
        if members.len() < size {
            let added = members.len();
            let reason = format!("it has {added} of its {size} devices; add the rest");
            return Err(Error::invalid("the group", reason));
        }
        if memory.bytes() < bytes {
            let reason = format!("it has {} bytes, and a share is {bytes}", memory.bytes());
            return Err(Error::invalid("the memory", reason));
        }
        let member = members.iter_mut().find(|it| it.0 == memory.device());
        let Some((_, share @ None)) = member else {
            let reason = "its device is not of the group, or has its share already";
            return Err(Error::invalid("the memory", reason));
        };
        // SAFETY: both handles are live, and have that many bytes.
        unsafe { cuMulticastBindMem(raw.get(), 0, memory.cu_handle(), 0, bytes, 0) }?;
        *share = Some(memory.clone());
        Ok(())
    }

    /// The driver's `CUmemGenericAllocationHandle`, which is valid for as long as this is alive.
    pub fn cu_handle(&self) -> u64 {
        self.0.raw.get()
    }

    /// Something that keeps it alive, if every device has its share.
    pub(super) fn whole(&self) -> Result<Arc<dyn Any + Send + Sync>, Error> {
        let (members, size) = (lock(&self.0.members), self.0.size);
        let bound = members.iter().filter(|it| it.1.is_some()).count();
        if bound < size {
            let reason = format!("{bound} of its {size} devices have memory; bind the rest");
            return Err(Error::invalid("the group", reason));
        }
        Ok(self.0.clone())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let (handle, bytes) = (self.raw.get(), self.bytes);
        let members = std::mem::take(&mut *lock(&self.members));
        reclaim::release(&self.raw.context, move |_| {
            for (device, _) in members.iter().filter(|it| it.1.is_some()) {
                // SAFETY: this is the range that was bound, and no mapping is left.
                let _ = unsafe { cuMulticastUnbind(handle, device.cu_device(), 0, bytes) };
            }
        });
    }
}
