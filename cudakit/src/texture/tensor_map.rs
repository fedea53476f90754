//! Describing a tensor to the Tensor Memory Accelerator.

use std::sync::Arc;

use super::{
    Tiling,
    argument::{Binding, arguments, check_context},
};
use crate::{
    device::Gpu,
    driver::{context::Current, texture::*},
    error::Error,
    tensor::{TensorView, TensorViewMut},
    types::{Bf16, Capability, Element, F8E4M3, F8E5M2, F16, TensorMapObject},
};

/// A `CUtensorMap`, through which a kernel copies tiles between a tensor and shared memory.
///
/// Pass `&map` to a kernel that loads through it; one that stores takes a [`TensorMapMut`]. The
/// kernel's coordinates start with the last axis.
///
/// ```no_run
/// # fn f(gpu: cudakit::Gpu, sum_tiles: cudakit::Kernel) -> Result<(), cudakit::Error> {
/// use cudakit::{DeviceTensor, Launch, texture::{Swizzle, TensorMap, Tiling}};
///
/// let x = DeviceTensor::<f32>::zeros(&gpu, [1024, 512])?;
/// let map = TensorMap::new(&gpu, x.view(), &Tiling::new([64, 32]).swizzle(Swizzle::Bytes128))?;
///
/// // __global__ void sum_tiles(const __grid_constant__ CUtensorMap map)
/// unsafe { sum_tiles.launch(&gpu, Launch::new((16, 16), 128), (&map,)) }?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct TensorMap(Arc<Binding<TensorMapObject>>);

/// A [`TensorMap`] that a kernel may store through: pass it as `&mut map`.
#[derive(Debug)]
pub struct TensorMapMut(Arc<Binding<TensorMapObject>>);

arguments!(TensorMapObject: &TensorMap => Read, &TensorMapMut => Read, &mut TensorMapMut => Write);

impl TensorMapMut {
    /// As [`TensorMap::new`], of a view that may be written.
    ///
    /// # Errors
    /// As for that.
    pub fn new<T: TileElement>(
        gpu: &Gpu,
        view: TensorViewMut<'_, T>,
        tiling: &Tiling,
    ) -> Result<Self, Error> {
        TensorMap::new(gpu, view.view(), tiling).map(|map| Self(map.0))
    }

    /// The bare value, for a field of a struct. It keeps nothing alive and orders nothing.
    pub fn object(&self) -> TensorMapObject {
        self.0.value
    }
}

impl TensorMap {
    /// A map of `view`, which has up to five axes and rows of a multiple of 16 bytes.
    ///
    /// # Errors
    /// [`Error::Unsupported`], the tensor is of another context, or it or the tiling breaks a rule,
    /// which the error names.
    pub fn new<T: TileElement>(
        gpu: &Gpu,
        view: TensorView<'_, T>,
        tiling: &Tiling,
    ) -> Result<Self, Error> {
        gpu.require(Capability::TensorMaps)?;
        let (region, shape) = (view.region(), view.shape());
        check_context(gpu, region)?;
        let it = tiling.encode(region.address, shape, size_of::<T>())?;
        let (_current, mut map) = (Current::enter(gpu.context())?, TensorMapObject::default());
        // SAFETY: each list has an item for each axis, and the call writes one aligned map.
        unsafe {
            cuTensorMapEncodeTiled(
                &mut map,
                T::TYPE,
                shape.len() as u32,
                region.address,
                it.axes.as_ptr(),
                it.strides.as_ptr(),
                it.tile.as_ptr(),
                [1; 5].as_ptr(),
                CU_TENSOR_MAP_INTERLEAVE_NONE,
                it.swizzle,
                CU_TENSOR_MAP_L2_PROMOTION_NONE,
                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        }?;
        Ok(Self(Binding::new(map, None, region)))
    }

    /// The bare value, as for [`Texture::object`](super::Texture::object).
    pub fn object(&self) -> TensorMapObject {
        self.0.value
    }
}

/// A number that a [`TensorMap`] can describe. Only cudakit implements this trait.
pub trait TileElement: Element + DataType {}

/// The workings of a [`TileElement`].
pub trait DataType {
    /// A `CUtensorMapDataType`.
    const TYPE: u32;
}

macro_rules! elements {
    ($($constant:ident: $($type:ty),*;)*) => {$($(
        impl TileElement for $type {}
        impl DataType for $type {
            const TYPE: u32 = $constant;
        }
    )*)*};
}
elements! {
    CU_TENSOR_MAP_DATA_TYPE_UINT8: u8, i8, F8E4M3, F8E5M2;
    CU_TENSOR_MAP_DATA_TYPE_UINT16: u16, i16;
    CU_TENSOR_MAP_DATA_TYPE_UINT32: u32;
    CU_TENSOR_MAP_DATA_TYPE_INT32: i32;
    CU_TENSOR_MAP_DATA_TYPE_UINT64: u64;
    CU_TENSOR_MAP_DATA_TYPE_INT64: i64;
    CU_TENSOR_MAP_DATA_TYPE_FLOAT16: F16;
    CU_TENSOR_MAP_DATA_TYPE_FLOAT32: f32;
    CU_TENSOR_MAP_DATA_TYPE_FLOAT64: f64;
    CU_TENSOR_MAP_DATA_TYPE_BFLOAT16: Bf16;
}
#[cfg(feature = "f16")]
elements! {
    CU_TENSOR_MAP_DATA_TYPE_FLOAT16: half::f16;
    CU_TENSOR_MAP_DATA_TYPE_BFLOAT16: half::bf16;
}
