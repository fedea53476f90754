//! The untyped part of tensors and views, where their work is done.

use std::{mem::MaybeUninit, sync::Arc};

use cudarc::driver::CudaStream;

use crate::{
    device::Pools,
    driver::{Current, Segment, copy},
    error::Error,
    launch::arg::Pointer,
    memory::{Access, Allocation},
    stream::Target,
    transfer,
    transfer::Host,
};

/// Some bytes of an allocation.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Region<'a> {
    pub(crate) allocation: &'a Arc<Allocation>,
    pub(crate) address: u64,
    pub(crate) bytes: usize,
}

impl<'a> Region<'a> {
    /// The `len` values of `T` from index `first`, which lie within it.
    #[inline]
    pub(super) fn part<T>(self, first: usize, len: usize) -> Self {
        Self {
            allocation: self.allocation,
            address: self.address + (first * size_of::<T>()) as u64,
            bytes: len * size_of::<T>(),
        }
    }

    #[inline]
    pub(crate) fn pools(self) -> &'a Arc<Pools> {
        &self.allocation.pools
    }

    /// Calls `enqueue` with the context current, ordered with the allocation's other uses. If the
    /// region is empty, it is not called.
    #[inline]
    pub(crate) fn ordered(
        self,
        target: Target,
        access: Access,
        enqueue: impl FnOnce(&Current, &CudaStream) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let stream = target.stream();
        target.lend(&mut Use(self, access), |_| match self.bytes {
            0 => Ok(()),
            _ => enqueue(&Current::enter(stream.context())?, stream),
        })
    }

    pub(super) fn zero(self, target: Target) -> Result<(), Error> {
        self.ordered(target, Access::Write, |current, stream| {
            // SAFETY: the region is allocated until this use is over.
            Ok(unsafe { copy::zero(current, stream, self.address, self.bytes) }?)
        })
    }

    /// # Safety
    /// `source` must have as many bytes, apart from these.
    pub(super) unsafe fn copy_from(
        self,
        target: Target,
        source: &mut impl Pointer,
    ) -> Result<(), Error> {
        // SAFETY: the caller vouches for the source.
        unsafe { self.copy_device(target, source, Access::Write) }
    }

    /// # Safety
    /// `destination` must be borrowed exclusively, and have as many values of the same type, apart from these.
    #[cfg(feature = "tune")]
    pub(crate) unsafe fn copy_to(
        self,
        target: Target,
        destination: &mut impl Pointer,
    ) -> Result<(), Error> {
        // SAFETY: the caller vouches for the destination.
        unsafe { self.copy_device(target, destination, Access::Read) }
    }

    /// Copies from `other` if `access` is to write the region, and else to it.
    ///
    /// # Safety
    /// `other` must have as many bytes, apart from these.
    unsafe fn copy_device(
        self,
        target: Target,
        other: &mut impl Pointer,
        access: Access,
    ) -> Result<(), Error> {
        let (bytes, driver) = (self.bytes, self.pools().attributes.batch_driver());
        target.lend(other, |other| {
            let (to, from) = match access {
                Access::Write => (self.address, other),
                Access::Read => (other, self.address),
            };
            self.ordered(target, access, |current, stream| {
                let segments = [Segment { to, from, bytes }];
                // SAFETY: both ends are lent, and the caller vouches for the other's extent.
                Ok(unsafe { copy::enqueue(current, stream, driver, &segments) }?)
            })
        })
    }

    /// Fills it from `from`, which has as many bytes. `target` is not recording.
    #[inline]
    pub(crate) fn upload(self, target: Target, from: &[MaybeUninit<u8>]) -> Result<(), Error> {
        self.copy_host(target, Host::Source(from), false)
    }

    /// Fills `to`, which has as many bytes. `target` is not recording.
    #[inline]
    pub(crate) fn download(self, target: Target, to: &mut [MaybeUninit<u8>]) -> Result<(), Error> {
        self.copy_host(target, Host::Destination(to), false)
    }

    /// Copies to or from `host`. Unless that is known to be pinned, the driver is asked what it is.
    #[inline]
    pub(super) fn copy_host(
        self,
        target: Target,
        host: Host,
        is_pinned: bool,
    ) -> Result<(), Error> {
        assert!(host.len() == self.bytes && !target.is_recording());
        let (pools, counters) = (self.pools(), &self.pools().counters);
        let (access, counter) = match host {
            Host::Source(_) => (Access::Write, &counters.uploaded_bytes),
            Host::Destination(_) => (Access::Read, &counters.downloaded_bytes),
        };
        let copy_host = match is_pinned {
            true => transfer::copy_pinned,
            false => transfer::copy_host,
        };
        self.ordered(target, access, |current, stream| {
            // SAFETY: the region has as many bytes, and is allocated until this use is over.
            unsafe { copy_host(current, stream, pools, self.address, host) }
        })?;
        counter.add(self.bytes);
        Ok(())
    }
}

/// A region, as one piece of work uses it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Use<'a>(pub(super) Region<'a>, pub(super) Access);
