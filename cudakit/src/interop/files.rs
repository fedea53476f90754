//! Pools and physical memory as file descriptors, which a Unix socket or a child process can take.

use std::{
    os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
    ptr,
    sync::Arc,
};

use super::{PoolTensorHandle, ipc::Token};
use crate::{
    device::Gpu,
    driver::{
        Current, external::*, pool::RawPool,
        query::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR as FILE, vmm::*,
    },
    error::Error,
    memory::{MemoryPool, PhysicalMemory, Protection},
    tensor::DeviceTensor,
    types::{Capability, Element},
};

/// A copy of `file` that is not descriptor 0, which the driver would take for a null pointer.
fn above_zero(file: BorrowedFd<'_>) -> Result<OwnedFd, Error> {
    file.try_clone_to_owned().map_err(|error| Error::Io {
        action: "duplicate a file descriptor".into(),
        error,
    })
}

impl PhysicalMemory {
    /// As [`new`](Self::new), for memory that can be [exported](Self::export). Feature: `interop`.
    ///
    /// # Errors
    /// [`Error::Unsupported`], the size is zero, or [`Error::OutOfMemory`].
    pub fn shareable(gpu: &Gpu, bytes: usize) -> Result<Self, Error> {
        gpu.require(Capability::ShareableMemory)?;
        Self::exporting(gpu, bytes, FILE)
    }

    /// A descriptor that keeps the memory alive for whoever has it. Feature: `interop`.
    ///
    /// # Errors
    /// The driver refuses, as it does memory that is not [`shareable`](Self::shareable).
    pub fn export(&self) -> Result<OwnedFd, Error> {
        let (_current, mut file) = (Current::enter(&self.raw.context)?, -1);
        // SAFETY: the handle is live, and the call writes one descriptor.
        unsafe { cuMemExportToShareableHandle(&mut file, self.cu_handle(), FILE, 0) }?;
        // SAFETY: the descriptor is new.
        Ok(unsafe { OwnedFd::from_raw_fd(file) })
    }

    /// The memory that `file` was exported from. The descriptor can be closed afterwards.
    /// Feature: `interop`.
    ///
    /// # Errors
    /// [`Error::Unsupported`], or the driver refuses.
    ///
    /// # Safety
    /// `bytes` must be that memory's size, and `file` a descriptor that CUDA exported.
    pub unsafe fn import(gpu: &Gpu, file: BorrowedFd<'_>, bytes: usize) -> Result<Self, Error> {
        gpu.require(Capability::ShareableMemory)?;
        let copy = above_zero(file)?;
        let file = copy.as_raw_fd() as usize;
        // SAFETY: the caller vouches for the descriptor, and each mapping holds the handle.
        let raw = unsafe {
            gpu.create(cuMemRelease, |raw| {
                cuMemImportFromShareableHandle(raw, file, FILE)
            })
        }?;
        Ok(Self {
            raw: Arc::new(raw),
            bytes,
        })
    }
}

impl MemoryPool {
    /// As [`new`](Self::new), for a pool that can be [exported](Self::export). Feature: `interop`.
    ///
    /// ```no_run
    /// use std::os::fd::AsFd;
    /// use cudakit::{Gpu, storage::MemoryPool};
    ///
    /// let gpu = Gpu::open(0)?;
    /// let pool = MemoryPool::shareable(&gpu)?;
    /// let x = pool.zeros::<f32>([1024])?;
    /// let (file, handle) = (pool.export()?, pool.export_tensor(&x)?);
    /// // In the process that is sent the two, while the first keeps `x`:
    /// let pool = unsafe { MemoryPool::import(&gpu, file.as_fd()) }?;
    /// let same = unsafe { pool.import_tensor::<f32>(&handle, [1024]) }?;
    /// # Ok::<(), cudakit::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Unsupported`], or the driver refuses.
    pub fn shareable(gpu: &Gpu) -> Result<Self, Error> {
        gpu.require(Capability::ShareablePools)?;
        Self::exporting(gpu, FILE)
    }

    /// A descriptor by which another process imports the pool, and with it all its memory.
    /// Feature: `interop`.
    ///
    /// # Errors
    /// The driver refuses, as it does a pool that is not [`shareable`](Self::shareable).
    pub fn export(&self) -> Result<OwnedFd, Error> {
        let (_current, mut file) = (self.gpu.enter()?, -1);
        // SAFETY: the pool is live, and the call writes one descriptor.
        unsafe { cuMemPoolExportToShareableHandle(&mut file, self.raw.handle(), FILE, 0) }?;
        // SAFETY: the descriptor is new.
        Ok(unsafe { OwnedFd::from_raw_fd(file) })
    }

    /// The pool that `file` was exported from, which the device of `gpu` may then read and write.
    /// It only imports tensors, and makes none. The descriptor can be closed afterwards.
    /// Feature: `interop`.
    ///
    /// # Errors
    /// [`Error::Unsupported`], or the driver refuses.
    ///
    /// # Safety
    /// `file` must be a descriptor that CUDA exported from a pool.
    pub unsafe fn import(gpu: &Gpu, file: BorrowedFd<'_>) -> Result<Self, Error> {
        gpu.require(Capability::ShareablePools)?;
        let (_current, mut handle) = (gpu.enter()?, ptr::null_mut());
        let copy = above_zero(file)?;
        let file = copy.as_raw_fd() as usize;
        // SAFETY: the caller vouches for the descriptor, and the call writes one handle.
        unsafe { cuMemPoolImportFromShareableHandle(&mut handle, file, FILE, 0) }?;
        // SAFETY: the driver has just given us the pool.
        let raw = Arc::new(unsafe { RawPool::own(gpu.context(), handle) });
        // SAFETY: the pool is live.
        unsafe { cuMemPoolSetAccess(handle, &Protection::ReadWrite.for_device(gpu.device()), 1) }?;
        Ok(Self {
            raw,
            gpu: gpu.clone(),
        })
    }

    /// A handle to one of its tensors. It waits for the tensor's uses so far, since the other
    /// process must not touch it before it is allocated. Feature: `interop`.
    ///
    /// # Errors
    /// The tensor is not of this pool, or the driver refuses.
    pub fn export_tensor<T: Element>(
        &self,
        tensor: &DeviceTensor<T>,
    ) -> Result<PoolTensorHandle, Error> {
        let region = tensor.region();
        let backing = region.allocation.backing.as_ref();
        let owner = backing.and_then(|it| it.owner.downcast_ref::<Arc<RawPool>>());
        if !owner.is_some_and(|pool| Arc::ptr_eq(pool, &self.raw)) {
            return Err(Error::invalid("the tensor", "it is not of this pool"));
        }
        region.allocation.order.wait_on_host()?;
        let (_current, mut token) = (self.gpu.enter()?, PoolToken::default());
        // SAFETY: the address starts an allocation of the pool, and the call writes one token.
        unsafe { cuMemPoolExportPointer(&mut token, region.address) }?;
        let (opaque, bytes) = (token.bytes, region.bytes as u64);
        Ok(PoolTensorHandle(Token { opaque, bytes }))
    }

    /// Opens the start of a tensor that was exported from this pool. Feature: `interop`.
    ///
    /// # Errors
    /// The shape is larger than the tensor, or the driver refuses.
    ///
    /// # Safety
    /// As for [`TensorHandle::open`](super::TensorHandle::open). The result is freed in stream
    /// order, so the exporter must keep its tensor until those streams have been waited for too.
    pub unsafe fn import_tensor<T: Element>(
        &self,
        handle: &PoolTensorHandle,
        shape: impl AsRef<[usize]>,
    ) -> Result<DeviceTensor<T>, Error> {
        let shape = shape.as_ref();
        handle.0.check_fit::<T>(shape)?;
        let (_current, mut address) = (self.gpu.enter()?, 0);
        let mut token = PoolToken {
            bytes: handle.0.opaque,
        };
        // SAFETY: the caller vouches for the token, and the call writes one address.
        unsafe { cuMemPoolImportPointer(&mut address, self.raw.handle(), &mut token) }?;
        // SAFETY: the import is ours to free, the shape fits, and the caller vouches for the
        // content.
        unsafe { self.adopt(address, shape) }
    }
}
