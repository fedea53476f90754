//! Memory and semaphores that another API has exported as opaque file descriptors.

use std::{
    mem,
    os::fd::{AsRawFd, OwnedFd},
    sync::{Arc, Mutex},
};

use cudakit_core::probe::DriverError;
use cudarc::driver::sys::{CUexternalMemory, CUexternalSemaphore};

use crate::{
    device::Gpu,
    driver::{Event, Owned, callback, external::*, pool::cuMemFree_v2, reclaim},
    error::Error,
    memory::DeviceAddress,
    size::{byte_count, within},
    stream::{DirectQueue, stream_of},
    tensor::DeviceTensor,
    types::{Capability, Element},
    util::lock,
};

/// How the exporter allocated its memory. Feature: `interop`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryAllocation {
    /// As an ordinary allocation, which several resources may share.
    Plain,
    /// For one buffer or image, as with `VkMemoryDedicatedAllocateInfo`.
    Dedicated,
}

/// Memory of another API, as from `vkGetMemoryFdKHR`. Clones share it, and its tensors hold it.
/// Feature: `interop`.
///
/// ```no_run
/// # use std::os::fd::OwnedFd;
/// # fn f(gpu: cudakit::Gpu, memory: OwnedFd, semaphore: OwnedFd) -> Result<(), cudakit::Error> {
/// use cudakit::interop::{ExternalMemory, ExternalSemaphore, MemoryAllocation, SemaphoreKind};
///
/// let memory = unsafe { ExternalMemory::import(&gpu, memory, 1 << 20, MemoryAllocation::Plain) }?;
/// let turn = unsafe { ExternalSemaphore::import(&gpu, semaphore, SemaphoreKind::Timeline) }?;
/// let mut vertices = unsafe { memory.map::<f32>(0, [1024, 4]) }?;
///
/// turn.wait(&gpu, 1)?;
/// vertices.zero(&gpu)?;
/// turn.signal(&gpu, 2)?;
/// # Ok(()) }
/// ```
#[doc(alias = "cudaImportExternalMemory")]
#[derive(Debug, Clone)]
pub struct ExternalMemory {
    /// All of it as one buffer, and then the import, which must outlive that. NVIDIA advises against
    /// mapping parts, whose overlaps need not be coherent.
    raw: Arc<(Owned<u64>, Owned)>,
    bytes: usize,
    gpu: Gpu,
}

impl ExternalMemory {
    /// Imports the memory, and takes the descriptor.
    ///
    /// # Errors
    /// The driver refuses, as it does the memory of another device.
    ///
    /// # Safety
    /// `file` must be an opaque descriptor of memory that has `bytes`, and was allocated so.
    pub unsafe fn import(
        gpu: &Gpu,
        file: OwnedFd,
        bytes: usize,
        allocation: MemoryAllocation,
    ) -> Result<Self, Error> {
        let source = MemorySource {
            kind: CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
            file: file.as_raw_fd(),
            bytes: byte_count::<u8>(bytes)? as u64,
            flags: match allocation {
                MemoryAllocation::Plain => 0,
                MemoryAllocation::Dedicated => CUDA_EXTERNAL_MEMORY_DEDICATED,
            },
            ..Default::default()
        };
        // SAFETY: the caller vouches for the source, and the handle outlives the buffer.
        let raw = unsafe {
            gpu.create(cuDestroyExternalMemory, |raw| {
                cuImportExternalMemory(raw, &source)
            })
        }?;
        // On success the driver closes it.
        mem::forget(file);
        let whole = MemoryPart {
            bytes: source.bytes,
            ..Default::default()
        };
        // SAFETY: the memory has this size, and each tensor holds the buffer.
        let buffer = unsafe {
            gpu.create(cuMemFree_v2, |it| {
                cuExternalMemoryGetMappedBuffer(it, raw.get(), &whole)
            })
        }?;
        Ok(Self {
            raw: Arc::new((buffer, raw)),
            bytes,
            gpu: gpu.clone(),
        })
    }

    /// A tensor that starts `offset` bytes into the memory.
    ///
    /// # Errors
    /// It does not lie within the memory or is not aligned for `T`.
    ///
    /// # Safety
    /// Each element must be valid when it is read. Uses by the other API, and through tensors that
    /// overlap this one, must be ordered with its own.
    pub unsafe fn map<T: Element>(
        &self,
        offset: usize,
        shape: impl AsRef<[usize]>,
    ) -> Result<DeviceTensor<T>, Error> {
        let shape = shape.as_ref();
        let bytes = DeviceTensor::<T>::bytes_for(shape)?;
        within(offset..offset.saturating_add(bytes), self.bytes)?;
        let address = DeviceAddress::new(self.raw.0.get() + offset as u64);
        // SAFETY: the tensor lies within the buffer, and the caller vouches for its content.
        unsafe { DeviceTensor::from_raw(&self.gpu, address, shape, Arc::clone(&self.raw)) }
    }

    /// The driver's handle, which is valid for as long as this or a clone is alive.
    pub fn cu_external_memory(&self) -> CUexternalMemory {
        self.raw.1.get() as _
    }
}

/// What an [`ExternalSemaphore`] holds. Feature: `interop`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SemaphoreKind {
    /// One signal, which a wait takes away. Values are ignored.
    Binary,
    /// A number that only rises.
    Timeline,
}

/// A semaphore of another API, as from `vkGetSemaphoreFdKHR`. Dropping it waits for its signals and
/// waits. See [`ExternalMemory`] for an example. Feature: `interop`.
#[derive(Debug)]
pub struct ExternalSemaphore {
    /// Counted, so that it can outlive this value until its uses are over.
    raw: Arc<Owned>,
    /// An event after each use that may be pending. No use may be made to wait for another, since
    /// a wait on one stream can be for a signal on the next.
    uses: Mutex<Vec<Event>>,
}

impl ExternalSemaphore {
    /// Imports the semaphore, and takes the descriptor.
    ///
    /// # Errors
    /// [`Error::Unsupported`], or the driver refuses.
    ///
    /// # Safety
    /// `file` must be an opaque descriptor of a semaphore of this kind, and every use of the result
    /// must keep to the exporter's rules: a timeline's signals rise, and a binary semaphore is
    /// signalled only when clear, and waited for only once its signal has been submitted.
    pub unsafe fn import(gpu: &Gpu, file: OwnedFd, kind: SemaphoreKind) -> Result<Self, Error> {
        let kind = match kind {
            SemaphoreKind::Binary => CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD,
            SemaphoreKind::Timeline => {
                gpu.require(Capability::TimelineSemaphores)?;
                CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD
            }
        };
        let source = SemaphoreSource {
            kind,
            file: file.as_raw_fd(),
            ..Default::default()
        };
        // SAFETY: the caller vouches for the source, and dropping waits for the uses.
        let raw = unsafe {
            gpu.create(cuDestroyExternalSemaphore, |raw| {
                cuImportExternalSemaphore(raw, &source)
            })
        }?;
        // On success the driver closes it.
        mem::forget(file);
        Ok(Self {
            raw: Arc::new(raw),
            uses: Mutex::default(),
        })
    }

    /// Signals it with `value`, after the work that is on `queue`.
    ///
    /// # Errors
    /// `queue` is of another context, or the driver refuses.
    pub fn signal(&self, queue: &impl DirectQueue, value: u64) -> Result<(), Error> {
        let signal = Signal {
            value,
            ..Default::default()
        };
        self.enqueue(queue, |raw, stream| {
            // SAFETY: both handles are live, and the importer vouched for the order of signals.
            unsafe { cuSignalExternalSemaphoresAsync(raw, &signal, 1, stream) }
        })
    }

    /// Makes later work on `queue` wait until it has reached `value`.
    ///
    /// # Errors
    /// `queue` is of another context, or the driver refuses.
    pub fn wait(&self, queue: &impl DirectQueue, value: u64) -> Result<(), Error> {
        let wait = Wait {
            value,
            ..Default::default()
        };
        self.enqueue(queue, |raw, stream| {
            // SAFETY: both handles are live, and the importer vouched that it may be waited for.
            unsafe { cuWaitExternalSemaphoresAsync(raw, &wait, 1, stream) }
        })
    }

    fn enqueue(
        &self,
        queue: &impl DirectQueue,
        call: impl FnOnce(&usize, usize) -> Result<(), DriverError>,
    ) -> Result<(), Error> {
        let (handle, current) = stream_of(queue, &self.raw.context)?;
        let stream = queue.target().stream();
        let mut uses = callback::lock_or_refuse(&self.uses, "cuEventQuery")?;
        uses.retain(|it| it.is_done(&current) != Ok(true));
        call(&self.raw.get(), handle)?;
        let event = Event::after(&current, stream);
        uses.push(event.inspect_err(|_| _ = current.finish_stream(stream))?);
        Ok(())
    }

    /// The driver's handle, which is valid for as long as this is alive.
    pub fn cu_external_semaphore(&self) -> CUexternalSemaphore {
        self.raw.get() as _
    }
}

impl Drop for ExternalSemaphore {
    fn drop(&mut self) {
        let (uses, raw) = (mem::take(&mut *lock(&self.uses)), Arc::clone(&self.raw));
        reclaim::after_events(&self.raw.context, uses, move |_| drop(raw));
    }
}
