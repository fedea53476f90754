//! OpenGL's textures and renderbuffers, as arrays.

use super::GlResource;
use crate::{
    device::Gpu,
    driver::{gl_image::*, texture::*},
    error::Error,
    tensor::layout::Layout,
    texture::{Array, Texel},
};

impl GlResource {
    /// Registers the image called `name`, of a `target` such as `GL_TEXTURE_2D`.
    /// Feature: `texture`.
    ///
    /// # Errors
    /// The driver refuses, as it does a format of three channels.
    ///
    /// # Safety
    /// As for a [`buffer`](Self::buffer).
    pub unsafe fn image(gpu: &Gpu, name: u32, target: u32) -> Result<Self, Error> {
        let flags = CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST;
        let register = |raw: &mut _| {
            // SAFETY: the caller vouches for the image, and the call writes one handle.
            unsafe { cuGraphicsGLRegisterImage(raw, name, target, flags) }
        };
        // SAFETY: that registers it.
        unsafe { Self::register(gpu, register) }
    }

    /// Maps one layer or cube face of one mipmap level of an image. Feature: `texture`.
    ///
    /// # Errors
    /// It is mapped already, is a buffer, has no such layer or level, or has another format.
    pub fn map_image<T: Texel>(&self, layer: u32, level: u32) -> Result<Array<T>, Error> {
        let ((array, layout), backing) = self.map(|raw| {
            let (mut array, mut found) = (0, ArrayDescription::default());
            // SAFETY: the resource is mapped, and the call writes one handle.
            unsafe { cuGraphicsSubResourceGetMappedArray(&mut array, raw, layer, level) }?;
            // SAFETY: the array is live, and the call writes one description.
            unsafe { cuArray3DGetDescriptor_v2(&mut found, array) }?;
            let (format, channels) = (found.format, found.channels);
            if (format, channels) != (T::FORMAT, T::CHANNELS) {
                let reason = format!("the image has {channels} channels of format {format:#x}");
                return Err(Error::invalid("the type of the texels", reason));
            }
            let shape = Vec::from_iter(found.extent.into_iter().rev().skip_while(|&it| it == 0));
            Ok((array, Layout::occupied::<T>(&shape)?))
        })?;
        // SAFETY: the array is mapped until the backing is released, and has this format and layout.
        unsafe { Array::adopt(&self.gpu, array, layout, backing) }
    }
}
