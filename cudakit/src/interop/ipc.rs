//! Tensors and events that another process opens by a handle.

use std::sync::Arc;

use super::{EventHandle, TensorHandle, handle::Token};
use crate::{
    device::Gpu,
    driver::{context::Current, ipc::*, owned::Owned, pool::cuMemAlloc_v2},
    error::Error,
    memory::{DeviceAddress, allocate_linear},
    stream::SharedEvent,
    tensor::DeviceTensor,
    types::{Capability, Element},
};

/// The driver cuts smaller allocations from one block, all of which a handle would open.
const BLOCK: usize = 2 << 20;

impl<T: Element> DeviceTensor<T> {
    /// A tensor of zeros, and the handle by which other processes open it. It takes whole blocks of
    /// 2 MiB, so that they see nothing else.
    ///
    /// ```no_run
    /// use cudakit::{DeviceTensor, Gpu, control::SharedEvent, interop::{EventHandle, TensorHandle}};
    ///
    /// // One process:
    /// let gpu = Gpu::open(0)?;
    /// let (mut x, handle) = DeviceTensor::<f32>::shareable_zeros(&gpu, [2])?;
    /// let (ready, ready_handle) = SharedEvent::shareable(&gpu)?;
    /// x.upload(&gpu, &[1.0, 2.0])?;
    /// ready.record(&gpu)?;
    /// let message = (handle.to_bytes(), ready_handle.to_bytes());
    ///
    /// // Another, while the first keeps `x` and `ready`:
    /// let ready = unsafe { EventHandle::from_bytes(&message.1)?.open(&gpu) }?;
    /// let x = unsafe { TensorHandle::from_bytes(&message.0)?.open::<f32>(&gpu, [2]) }?;
    /// ready.wait(&gpu)?;
    /// assert_eq!(x.to_vec(&gpu)?, [1.0, 2.0]);
    /// # Ok::<(), cudakit::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Unsupported`], the shape is too large, or [`Error::OutOfMemory`].
    pub fn shareable_zeros(
        gpu: &Gpu,
        shape: impl AsRef<[usize]>,
    ) -> Result<(Self, TensorHandle), Error> {
        gpu.require(Capability::Ipc)?;
        let (shape, _current) = (shape.as_ref(), Current::enter(gpu.context())?);
        let bytes = Self::bytes_for(shape)?;
        let size = bytes.max(1).next_multiple_of(BLOCK);
        // SAFETY: the call writes one address, and the tensor waits for its uses.
        let memory = unsafe { allocate_linear(gpu, size, |it| cuMemAlloc_v2(it, size)) }?;
        let (address, mut token) = (
            DeviceAddress::<u8>::new(memory.get()),
            MemoryToken::default(),
        );
        // SAFETY: the memory has this size, and is filled before anyone can read it.
        let mut whole = unsafe { DeviceTensor::from_raw(gpu, address, [size], memory) }?;
        whole.zero(gpu)?;
        // The other process has no way to wait for that.
        gpu.synchronize()?;
        // SAFETY: the address starts an allocation, and the call writes one token.
        unsafe { cuIpcGetMemHandle(&mut token, address.get()) }?;
        // SAFETY: the allocation holds at least as many zeros.
        let tensor = unsafe { Self::over(Arc::clone(whole.region().allocation), shape) }?;
        let (opaque, bytes) = (token.bytes, bytes as u64);
        Ok((tensor, TensorHandle(Token { opaque, bytes })))
    }
}

impl TensorHandle {
    /// Opens the start of the tensor. The process that made the handle cannot.
    ///
    /// # Errors
    /// [`Error::Unsupported`], the shape is larger than the tensor, or the driver refuses.
    ///
    /// # Safety
    /// The bytes must be those of a real handle, whose tensor stays alive until the result and all
    /// that holds it are dropped. The processes must order their uses of it, and leave only values
    /// that are valid for both.
    pub unsafe fn open<T: Element>(
        &self,
        gpu: &Gpu,
        shape: impl AsRef<[usize]>,
    ) -> Result<DeviceTensor<T>, Error> {
        let shape = shape.as_ref();
        gpu.require(Capability::Ipc)?;
        self.0.check_fit::<T>(shape)?;
        let (token, flags) = (
            MemoryToken {
                bytes: self.0.opaque,
            },
            CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS,
        );
        // SAFETY: the caller vouches for the token, and the tensor waits for its uses.
        let memory = unsafe {
            Owned::new(gpu.context(), cuIpcCloseMemHandle, |it| {
                cuIpcOpenMemHandle_v2(it, token, flags)
            })
        }?;
        // SAFETY: the shape fits, and the caller vouches for the content.
        unsafe { DeviceTensor::from_raw(gpu, DeviceAddress::new(memory.get()), shape, memory) }
    }
}

impl SharedEvent {
    /// A new event, and the handle by which other processes open it. It takes no time stamps.
    ///
    /// A wait is for the last record that has been made by then, so the processes still need a pipe
    /// or the like to say when there is one. See [`DeviceTensor::shareable_zeros`] for an example.
    ///
    /// # Errors
    /// [`Error::Unsupported`], or the driver refuses.
    pub fn shareable(gpu: &Gpu) -> Result<(Self, EventHandle), Error> {
        gpu.require(Capability::Ipc)?;
        let flags = CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING;
        // SAFETY: the call writes one handle, and waits that are enqueued outlive it.
        let raw = unsafe {
            Owned::new(gpu.context(), cuEventDestroy_v2, |it| {
                cuEventCreate(it, flags)
            })
        }?;
        let (_current, mut token) = (Current::enter(gpu.context())?, EventToken::default());
        // SAFETY: the event is live, and the call writes one token.
        unsafe { cuIpcGetEventHandle(&mut token, raw.get()) }?;
        let (opaque, bytes) = (token.bytes, 0);
        // SAFETY: it is the new event.
        Ok((
            unsafe { Self::own(raw) },
            EventHandle(Token { opaque, bytes }),
        ))
    }
}

impl EventHandle {
    /// Opens the event. The process that made the handle cannot.
    ///
    /// # Errors
    /// [`Error::Unsupported`], or the driver refuses.
    ///
    /// # Safety
    /// The bytes must be those of a real handle, whose event is alive whenever the result is used.
    pub unsafe fn open(&self, gpu: &Gpu) -> Result<SharedEvent, Error> {
        gpu.require(Capability::Ipc)?;
        let token = EventToken {
            bytes: self.0.opaque,
        };
        // SAFETY: the caller vouches for the token.
        let raw = unsafe {
            Owned::new(gpu.context(), cuEventDestroy_v2, |it| {
                cuIpcOpenEventHandle(it, token)
            })
        }?;
        // SAFETY: it is the event that was opened.
        Ok(unsafe { SharedEvent::own(raw) })
    }
}
