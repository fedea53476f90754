//! Sharing memory and events with other processes, Vulkan and OpenGL.
//!
//! This is the feature `interop`. What other processes can open starts at
//! [`DeviceTensor::shareable_zeros`](crate::DeviceTensor::shareable_zeros) and
//! [`SharedEvent::shareable`](crate::control::SharedEvent::shareable). On Unix, a
//! [`MemoryPool`](crate::storage::MemoryPool) and [`PhysicalMemory`](crate::storage::PhysicalMemory)
//! can also be exported as file descriptors.
//!
//! Exporting is safe. Importing is `unsafe`, since cudakit cannot check that the exporter keeps the
//! object alive, or that the two sides order their uses of it.
//!
//! | Runtime API | Here | [Run on a GPU](crate::control#from-the-runtime-api) |
//! |---|---|---|
//! | `cudaIpc…` | [`TensorHandle`], [`EventHandle`] | yes, between two processes |
//! | external memory and semaphores | `ExternalMemory`, `ExternalSemaphore` | Vulkan's plain and dedicated memory, and its binary and timeline semaphores |
//! | `cudaGraphicsGL…` | [`GlResource`] | a buffer and a texture, through headless EGL |
//!
//! External handles are Unix file descriptors, and external memory maps only as a buffer.

#[cfg(unix)]
mod external;
#[cfg(unix)]
mod files;
mod ipc;
mod opengl;

pub use ipc::{EventHandle, TensorHandle};
pub use opengl::GlResource;
#[cfg(unix)]
pub use {
    external::{ExternalMemory, ExternalSemaphore, MemoryAllocation, SemaphoreKind},
    ipc::PoolTensorHandle,
};
