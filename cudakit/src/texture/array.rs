//! Memory in the layout of the texture units.

use std::{fmt, marker::PhantomData, sync::Arc};

use cudarc::driver::sys::CUarray;

use crate::{
    device::Gpu,
    driver::texture::*,
    error::Error,
    memory::{Access, Allocation, Backing},
    size::{check_len, element_count},
    stream::DirectQueue,
    tensor::{
        DeviceTensor, Raster, Region, copy_part,
        layout::Layout,
        raster::{RasterRef, Shaped, Storage, Writable, host_methods},
    },
    types::{Element, *},
};

/// Texels in a layout of the device's own, which kernels reach only through a
/// [`Texture`](super::Texture) or a [`Surface`](super::Surface). Feature: `texture`.
///
/// It has one, two or three axes. [`copy_part`] copies between it and other memory of the device.
#[doc(alias("CUarray", "cudaMallocArray"))]
pub struct Array<T> {
    /// It has no address, and is there to order the uses.
    memory: Arc<Allocation>,
    handle: usize,
    layout: Layout,
    element: PhantomData<T>,
}

impl<T: Texel> Array<T> {
    /// An array of zeros.
    ///
    /// # Errors
    /// The shape is empty or past the device's limits, or [`Error::OutOfMemory`].
    pub fn zeros(gpu: &Gpu, shape: impl AsRef<[usize]>) -> Result<Self, Error> {
        let mut array = Self::create(gpu, shape.as_ref())?;
        let ([depth, height, width], rank) = (array.layout.axes, array.shape().len());
        // The driver has no fill for arrays.
        let zeros = DeviceTensor::<T>::zeros(gpu, [height, width])?;
        for plane in 0..depth {
            let origin = &[plane, 0, 0][3 - rank..];
            copy_part(gpu, &mut array, origin, &zeros, [0..height, 0..width])?;
        }
        Ok(array)
    }

    /// An array that holds `values`, in row-major order.
    ///
    /// # Errors
    /// `values` does not fill the shape exactly, or as for [`zeros`](Self::zeros).
    pub fn from_slice(gpu: &Gpu, shape: impl AsRef<[usize]>, values: &[T]) -> Result<Self, Error> {
        let len = element_count(shape.as_ref())?;
        check_len("the host's slice", len, values.len())?;
        let mut array = Self::create(gpu, shape.as_ref())?;
        array.upload(gpu, values)?;
        Ok(array)
    }

    fn create(gpu: &Gpu, shape: &[usize]) -> Result<Self, Error> {
        let layout = Layout::occupied::<T>(shape)?;
        let description = ArrayDescription {
            // The driver takes zero for an axis that is not there.
            extent: std::array::from_fn(|axis| *shape.iter().nth_back(axis).unwrap_or(&0)),
            format: T::FORMAT,
            channels: T::CHANNELS,
            flags: CUDA_ARRAY3D_SURFACE_LDST,
        };
        let bytes = layout.whole().len() * size_of::<T>();
        // SAFETY: the description is whole, and the backing waits for the array's uses.
        let raw = gpu.pools().with_room(bytes, || unsafe {
            gpu.create(cuArrayDestroy, |raw| cuArray3DCreate_v2(raw, &description))
        });
        let raw = match raw {
            Err(Error::Driver(error)) if error.code() == Some(CUDA_ERROR_INVALID_VALUE) => {
                let reason = format!("{shape:?} is past the device's limits on textures");
                return Err(Error::invalid("the shape", reason));
            }
            other => other?,
        };
        // SAFETY: the array has this format and layout.
        unsafe { Self::adopt(gpu, raw.get(), layout, Backing::new(raw)) }
    }

    /// # Safety
    /// Until `backing` is released, `handle` must be an array of the context of `gpu`, with the
    /// format of `T` and this layout.
    pub(crate) unsafe fn adopt(
        gpu: &Gpu,
        handle: usize,
        layout: Layout,
        backing: Backing,
    ) -> Result<Self, Error> {
        // SAFETY: nothing uses the address.
        let memory = unsafe { Allocation::adopt(gpu, 0, backing) }?;
        Ok(Self {
            memory,
            handle,
            layout,
            element: PhantomData,
        })
    }

    host_methods!();

    /// The driver's handle, which is valid for as long as this is alive.
    pub fn cu_array(&self) -> CUarray {
        self.handle as CUarray
    }

    pub(super) fn resource(&self) -> ResourceDescription {
        ResourceDescription {
            kind: CU_RESOURCE_TYPE_ARRAY,
            handle: self.handle as u64,
            ..Default::default()
        }
    }
}

impl<T> Shaped<T> for Array<T> {
    fn place(&self) -> Result<RasterRef<'_>, Error> {
        let (allocation, layout) = (&self.memory, self.layout);
        let bytes = layout.whole().len() * size_of::<T>();
        let region = Region {
            allocation,
            address: 0,
            bytes,
        };
        Ok(RasterRef {
            region,
            storage: Storage::Array(self.handle),
            layout,
        })
    }
}
impl<T> Raster<T> for Array<T> {}
impl<T> Writable<T> for Array<T> {}

impl<T> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({:?})", self.layout.shape())
    }
}

/// An element of an array or a texture: one, two or four channels of an integer of up to 32 bits,
/// of `f32`, or of a 16-bit float. Feature: `texture`.
///
/// Four 16-bit floats are `[F16; 4]`. Only cudakit implements this trait.
pub trait Texel: Element + Format {}

/// The private methods of [`Texel`], which also seal it.
pub trait Format {
    /// A `CUarray_format`.
    const FORMAT: u32;
    const CHANNELS: u32;
}

macro_rules! texels {
    ($($format:ident: $($type:ty => $channels:literal),*;)*) => {$($(
        impl Texel for $type {}
        impl Format for $type {
            const FORMAT: u32 = $format;
            const CHANNELS: u32 = $channels;
        }
    )*)*};
}
texels! {
    CU_AD_FORMAT_UNSIGNED_INT8: u8 => 1, U8x2 => 2, U8x4 => 4;
    CU_AD_FORMAT_UNSIGNED_INT16: u16 => 1, U16x2 => 2, U16x4 => 4;
    CU_AD_FORMAT_UNSIGNED_INT32: u32 => 1, U32x2 => 2, U32x4 => 4;
    CU_AD_FORMAT_SIGNED_INT8: i8 => 1, I8x2 => 2, I8x4 => 4;
    CU_AD_FORMAT_SIGNED_INT16: i16 => 1, I16x2 => 2, I16x4 => 4;
    CU_AD_FORMAT_SIGNED_INT32: i32 => 1, I32x2 => 2, I32x4 => 4;
    CU_AD_FORMAT_HALF: F16 => 1, F16x2 => 2, [F16; 4] => 4;
    CU_AD_FORMAT_FLOAT: f32 => 1, F32x2 => 2, F32x4 => 4;
}
#[cfg(feature = "f16")]
texels!(CU_AD_FORMAT_HALF: half::f16 => 1;);
