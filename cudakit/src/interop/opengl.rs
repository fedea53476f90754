//! OpenGL's buffers and images. cudakit calls no OpenGL itself, and links none.

#[cfg(feature = "texture")]
mod image;

use std::sync::Arc;

use cudakit_core::probe::DriverError;
use cudarc::driver::sys::CUgraphicsResource;

use crate::{
    device::Gpu,
    driver::{Owned, opengl::*},
    error::Error,
    memory::{Allocation, Backing},
    tensor::DeviceTensor,
    types::Element,
};

/// An OpenGL buffer, texture or renderbuffer that CUDA can map. Feature: `interop`.
///
/// Registering is slow, so do it once and map for each frame. A mapping follows OpenGL's earlier
/// commands. It ends once the tensor or array and all that holds it are dropped, and OpenGL's later
/// commands then follow their work. Images also need the feature `texture`.
///
/// ```no_run
/// # fn f(gpu: cudakit::Gpu, name: u32) -> Result<(), cudakit::Error> {
/// let buffer = unsafe { cudakit::interop::GlResource::buffer(&gpu, name) }?;
/// let mut vertices = unsafe { buffer.map_buffer::<f32>() }?;
/// vertices.zero(&gpu)?;
/// drop(vertices); // OpenGL may draw from it again.
/// # Ok(()) }
/// ```
#[doc(alias = "cudaGraphicsGLRegisterBuffer")]
#[derive(Debug)]
pub struct GlResource {
    raw: Arc<Owned>,
    gpu: Gpu,
}

impl GlResource {
    /// Registers the buffer called `name`.
    ///
    /// # Errors
    /// The driver refuses, as it does where the OpenGL context is not on the device of `gpu`.
    ///
    /// # Safety
    /// The buffer must keep its storage until the result and all that is mapped from it are
    /// dropped. Its OpenGL context must be current wherever those are made or dropped. While it is
    /// mapped, OpenGL must not use it.
    pub unsafe fn buffer(gpu: &Gpu, name: u32) -> Result<Self, Error> {
        let flags = CU_GRAPHICS_REGISTER_FLAGS_NONE;
        // SAFETY: the caller vouches for the buffer, and the call writes one handle.
        unsafe { Self::register(gpu, |raw| cuGraphicsGLRegisterBuffer(raw, name, flags)) }
    }

    /// # Safety
    /// If `register` succeeds, it must have written the handle of a new resource.
    unsafe fn register(
        gpu: &Gpu,
        register: impl FnOnce(&mut usize) -> Result<(), DriverError>,
    ) -> Result<Self, Error> {
        // SAFETY: the caller vouches for the handle, and each mapping holds it.
        let raw = unsafe { gpu.create(cuGraphicsUnregisterResource, register) }?;
        Ok(Self {
            raw: Arc::new(raw),
            gpu: gpu.clone(),
        })
    }

    /// Maps a buffer, with as many elements as it holds.
    ///
    /// # Errors
    /// It is mapped already, or is an image.
    ///
    /// # Safety
    /// Each element must be valid when it is read, as any number is.
    pub unsafe fn map_buffer<T: Element>(&self) -> Result<DeviceTensor<T>, Error> {
        let ((address, bytes), backing) = self.map(|raw| {
            let (mut address, mut bytes) = (0, 0);
            // SAFETY: the resource is mapped, and the call writes an address and a size.
            unsafe { cuGraphicsResourceGetMappedPointer_v2(&mut address, &mut bytes, raw) }?;
            Ok((address, bytes))
        })?;
        let len = bytes.checked_div(size_of::<T>()).unwrap_or(0);
        // SAFETY: the memory is mapped until the backing is released, and has that many elements.
        unsafe { DeviceTensor::over(Allocation::adopt(&self.gpu, address, backing)?, &[len]) }
    }

    /// Maps it, and has `locate` find its memory. Releasing the backing unmaps it.
    fn map<R>(
        &self,
        locate: impl FnOnce(usize) -> Result<R, Error>,
    ) -> Result<(R, Backing), Error> {
        let (_current, raw) = (self.gpu.enter()?, self.raw.get());
        let home = self.gpu.stream().cu_stream().addr();
        // SAFETY: both handles are live, and the driver refuses a resource that is mapped.
        unsafe { cuGraphicsMapResources(1, &raw, home) }?;
        let unmap = move |stream| {
            // SAFETY: the resource is mapped, and the stream comes after every use of its memory.
            let _ = unsafe { cuGraphicsUnmapResources(1, &raw, stream) };
        };
        let found = locate(raw).inspect_err(|_| unmap(home))?;
        let owner = Arc::clone(&self.raw);
        Ok((
            found,
            Backing::in_order(owner, move |_, last| unmap(last.cu_stream().addr())),
        ))
    }

    /// The driver's handle, which is valid for as long as this is alive.
    pub fn cu_graphics_resource(&self) -> CUgraphicsResource {
        self.raw.get() as _
    }
}
