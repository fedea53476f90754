//! Texture objects and surface objects.

use std::sync::Arc;

use super::{
    Array, Sampling, Texel,
    argument::{Binding, arguments, check_context},
};
use crate::{
    device::Gpu,
    driver::texture::*,
    error::Error,
    tensor::{PitchedBuffer, Region, TensorView, raster::Shaped},
    types::{SurfaceObject, TextureObject},
};

/// A `cudaTextureObject_t`. Clones share it, and dropping the last waits for its memory's uses.
/// Feature: `texture`.
///
/// ```no_run
/// # fn f(gpu: cudakit::Gpu, blur: cudakit::Kernel) -> Result<(), cudakit::Error> {
/// use cudakit::{Launch, texture::{Array, Filter, Sampling, Surface, Texture}};
///
/// let image = Array::from_slice(&gpu, [2, 2], &[0.0_f32, 1.0, 2.0, 3.0])?;
/// let mut result = Array::<f32>::zeros(&gpu, [8, 8])?;
/// let from = Texture::new(&gpu, &image, Sampling::new().filter(Filter::Linear))?;
/// let mut to = Surface::new(&gpu, &mut result)?;
///
/// // __global__ void blur(cudaTextureObject_t from, cudaSurfaceObject_t to)
/// unsafe { blur.launch(&gpu, Launch::new(1, (8, 8)), (&from, &mut to)) }?;
/// println!("{:?}", result.to_vec(&gpu)?);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Texture(Arc<Binding<TextureObject>>);

arguments!(TextureObject: &Texture => Read);

impl Texture {
    /// A texture over an array.
    ///
    /// # Errors
    /// `sampling` contradicts itself or the format, the array is of another context, or the driver
    /// refuses.
    pub fn new<T: Texel>(gpu: &Gpu, array: &Array<T>, sampling: Sampling) -> Result<Self, Error> {
        Self::create::<T>(gpu, array.place()?.region, &array.resource(), sampling)
    }

    /// A texture over a buffer of two axes, for `tex2D`.
    ///
    /// # Errors
    /// The buffer has another number of axes, or as for [`new`](Self::new).
    pub fn pitched<T: Texel>(
        gpu: &Gpu,
        buffer: &PitchedBuffer<T>,
        sampling: Sampling,
    ) -> Result<Self, Error> {
        let &[height, width] = buffer.shape() else {
            let reason = "a texture needs one of two axes";
            return Err(Error::invalid("the buffer", reason));
        };
        let region = buffer.place()?.region;
        let resource = ResourceDescription {
            kind: CU_RESOURCE_TYPE_PITCH2D,
            width,
            height,
            pitch: buffer.pitch(),
            ..linear::<T>(region)
        };
        Self::create::<T>(gpu, region, &resource, sampling)
    }

    /// A texture over a tensor, for `tex1Dfetch`, which neither filters nor wraps.
    ///
    /// # Errors
    /// The view is empty or does not start at the device's texture alignment, which is usually 512
    /// bytes, or as for [`new`](Self::new).
    pub fn linear<T: Texel>(gpu: &Gpu, view: TensorView<'_, T>) -> Result<Self, Error> {
        let (region, device) = (view.region(), gpu.device().raw());
        let align = device.numbered_attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?;
        if view.is_empty() || !region.address.is_multiple_of(align as u64) {
            let reason = format!("it must have elements, and start at a multiple of {align} bytes");
            return Err(Error::invalid("the view", reason));
        }
        Self::create::<T>(gpu, region, &linear::<T>(region), Sampling::new())
    }

    /// `resource` describes `region`.
    fn create<T: Texel>(
        gpu: &Gpu,
        region: Region,
        resource: &ResourceDescription,
        sampling: Sampling,
    ) -> Result<Self, Error> {
        check_context(gpu, region)?;
        let sampling = sampling.describe(T::FORMAT)?;
        // SAFETY: both descriptions are whole, and the binding waits for the object's uses.
        let raw = unsafe {
            gpu.create(cuTexObjectDestroy, |raw| {
                cuTexObjectCreate(raw, resource, &sampling, 0)
            })
        }?;
        let object = TextureObject(raw.get());
        Ok(Self(Binding::new(object, Some(raw), region)))
    }

    /// The bare value, for a field of a struct. It is valid for as long as this is alive, and uses
    /// through it are neither ordered nor held by a graph.
    pub fn object(&self) -> TextureObject {
        self.0.value
    }
}

fn linear<T: Texel>(region: Region) -> ResourceDescription {
    ResourceDescription {
        kind: CU_RESOURCE_TYPE_LINEAR,
        handle: region.address,
        format: T::FORMAT,
        channels: T::CHANNELS,
        width: region.bytes,
        ..Default::default()
    }
}

/// A `cudaSurfaceObject_t`. Dropping it waits for its array's uses. Feature: `texture`.
///
/// Pass `&mut surface` to a kernel that writes, and `&surface` to one that only reads. See
/// [`Texture`] for an example.
#[derive(Debug)]
pub struct Surface(Arc<Binding<SurfaceObject>>);

arguments!(SurfaceObject: &Surface => Read, &mut Surface => Write);

impl Surface {
    /// A surface over an array.
    ///
    /// # Errors
    /// The array is of another context, or the driver refuses.
    pub fn new<T: Texel>(gpu: &Gpu, array: &mut Array<T>) -> Result<Self, Error> {
        let (region, resource) = (array.place()?.region, array.resource());
        check_context(gpu, region)?;
        // SAFETY: the description is whole, and the binding waits for the object's uses.
        let raw = unsafe {
            gpu.create(cuSurfObjectDestroy, |raw| {
                cuSurfObjectCreate(raw, &resource)
            })
        }?;
        let object = SurfaceObject(raw.get());
        Ok(Self(Binding::new(object, Some(raw), region)))
    }

    /// The bare value, as for [`Texture::object`].
    pub fn object(&self) -> SurfaceObject {
        self.0.value
    }
}
