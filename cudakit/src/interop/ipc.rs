//! Tensors and events that another process opens by a handle.

use std::sync::Arc;

use crate::{
    device::Gpu,
    driver::{
        Owned,
        event::{CU_EVENT_DISABLE_TIMING, cuEventCreate, cuEventDestroy_v2},
        ipc::*,
        pool::cuMemAlloc_v2,
    },
    error::Error,
    memory::{DeviceAddress, allocate_linear},
    size::{at_most, check_len},
    stream::SharedEvent,
    tensor::DeviceTensor,
    types::{Capability, Element},
};

/// The driver cuts smaller allocations from one block, all of which a handle would open.
const BLOCK: usize = 2 << 20;

impl<T: Element> DeviceTensor<T> {
    /// A tensor of zeros, and the handle by which other processes open it. It takes whole blocks of
    /// 2 MiB, so that they see nothing else. Feature: `interop`.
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
    #[doc(alias = "cudaIpcGetMemHandle")]
    pub fn shareable_zeros(
        gpu: &Gpu,
        shape: impl AsRef<[usize]>,
    ) -> Result<(Self, TensorHandle), Error> {
        gpu.require(Capability::Ipc)?;
        let (shape, _current) = (shape.as_ref(), gpu.enter()?);
        let bytes = Self::bytes_for(shape)?;
        let size = bytes.max(1).next_multiple_of(BLOCK);
        // SAFETY: the call writes one address, and the tensor waits for its uses.
        let memory = unsafe { allocate_linear(gpu, size, |it| cuMemAlloc_v2(it, size)) }?;
        let address = DeviceAddress::<u8>::new(memory.get());
        let mut token = MemoryToken::default();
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
        let (bytes, flags) = (self.0.opaque, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
        let token = MemoryToken { bytes };
        // SAFETY: the caller vouches for the token, and the tensor waits for its uses.
        let memory = unsafe {
            gpu.create(cuIpcCloseMemHandle, |it| {
                cuIpcOpenMemHandle_v2(it, token, flags)
            })
        }?;
        // SAFETY: the shape fits, and the caller vouches for the content.
        unsafe { DeviceTensor::from_raw(gpu, DeviceAddress::new(memory.get()), shape, memory) }
    }
}

impl SharedEvent {
    /// # Safety
    /// `event` must be an event.
    unsafe fn own(event: Owned) -> Self {
        Self {
            handle: event.get(),
            context: Arc::clone(&event.context),
            _owner: Some(Arc::new(event)),
        }
    }

    /// A new event, and the handle by which other processes open it. It takes no time stamps.
    /// Feature: `interop`.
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
        let raw = unsafe { gpu.create(cuEventDestroy_v2, |it| cuEventCreate(it, flags)) }?;
        let (_current, mut token) = (gpu.enter()?, EventToken::default());
        // SAFETY: the event is live, and the call writes one token.
        unsafe { cuIpcGetEventHandle(&mut token, raw.get()) }?;
        let (opaque, bytes) = (token.bytes, 0);
        let handle = EventHandle(Token { opaque, bytes });
        // SAFETY: it is the new event.
        Ok((unsafe { Self::own(raw) }, handle))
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
        let raw = unsafe { gpu.create(cuEventDestroy_v2, |it| cuIpcOpenEventHandle(it, token)) }?;
        // SAFETY: it is the event that was opened.
        Ok(unsafe { SharedEvent::own(raw) })
    }
}

/// The driver's 64 bytes, and the size of what they name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Token {
    pub(super) opaque: [u8; 64],
    pub(super) bytes: u64,
}

/// A tag of four bytes, the size, and the driver's part.
const LEN: usize = 4 + 8 + 64;

impl Token {
    fn read(tag: &[u8; 4], bytes: &[u8]) -> Result<Self, Error> {
        check_len("the handle", LEN, bytes.len())?;
        let token = bytes.strip_prefix(tag).and_then(|rest| {
            let (size, opaque) = rest.split_first_chunk()?;
            Some(Self {
                opaque: opaque.try_into().ok()?,
                bytes: u64::from_le_bytes(*size),
            })
        });
        token.ok_or_else(|| Error::invalid("the handle", "it is not of this kind"))
    }

    /// Checks that a tensor of `shape` lies within what it names.
    pub(super) fn check_fit<T: Element>(&self, shape: &[usize]) -> Result<(), Error> {
        let bytes = DeviceTensor::<T>::bytes_for(shape)?;
        at_most("the tensor's size in bytes", bytes, self.bytes as usize).map(drop)
    }
}

macro_rules! handles {
    ($($(#[$meta:meta])* $name:ident $tag:literal;)*) => {$(
        $(#[$meta])*
        ///
        /// It means something only on this machine. Feature: `interop`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name(pub(super) Token);

        impl $name {
            /// The bytes to send. Every handle of one kind has as many.
            pub fn to_bytes(&self) -> Vec<u8> {
                [&$tag[..], &self.0.bytes.to_le_bytes(), &self.0.opaque].concat()
            }

            /// Reads what [`to_bytes`](Self::to_bytes) wrote.
            ///
            /// # Errors
            /// They have another length, or are of another kind of handle.
            pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
                Token::read($tag, bytes).map(Self)
            }
        }
    )*};
}

handles! {
    /// Names a tensor from [`DeviceTensor::shareable_zeros`] to another process.
    TensorHandle b"ckT1";
    /// Names a [shareable](crate::control::SharedEvent::shareable) event to another process.
    EventHandle b"ckE1";
}
#[cfg(unix)]
handles! {
    /// Names a tensor of a shareable pool to a process that has imported the pool.
    PoolTensorHandle b"ckP1";
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_back_only_whole_and_as_their_own_kind() {
        let handle = TensorHandle(Token {
            opaque: [7; 64],
            bytes: 1024,
        });
        let bytes = handle.to_bytes();
        assert_eq!(TensorHandle::from_bytes(&bytes).unwrap(), handle);
        assert!(EventHandle::from_bytes(&bytes).is_err());
        assert!(TensorHandle::from_bytes(&bytes[1..]).is_err());
    }
}
