//! Describing a tensor to the Tensor Memory Accelerator.

use std::sync::Arc;

use super::argument::{Binding, arguments, check_context};
use crate::{
    device::Gpu,
    driver::texture::*,
    error::Error,
    size::check_len,
    tensor::{TensorView, TensorViewMut},
    types::{Bf16, Capability, Element, F8E4M3, F8E5M2, F16, TensorMapObject},
};

/// A `CUtensorMap`, through which a kernel copies tiles between a tensor and shared memory.
/// Feature: `texture`.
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
#[doc(alias("TMA", "cuTensorMapEncodeTiled"))]
#[derive(Debug, Clone)]
pub struct TensorMap(Arc<Binding<TensorMapObject>>);

/// A [`TensorMap`] that a kernel may store through: pass it as `&mut map`. Feature: `texture`.
#[derive(Debug)]
pub struct TensorMapMut(Arc<Binding<TensorMapObject>>);

arguments!(TensorMapObject: &TensorMap => Read, &TensorMapMut => Read, &mut TensorMapMut => Write);

impl TensorMapMut {
    /// As [`TensorMap::new`], of a view that may be written.
    ///
    /// # Errors
    /// As for [`TensorMap::new`].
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
        let (_current, mut map) = (gpu.enter()?, TensorMapObject::default());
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
/// Feature: `texture`.
pub trait TileElement: Element + DataType {}

/// The private methods of [`TileElement`], which also seal it.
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

/// How the 16-byte pieces of a tile's rows are shuffled in shared memory, to avoid bank conflicts.
/// Feature: `texture`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Swizzle {
    /// No shuffle.
    #[default]
    None,
    /// Within 32 bytes, which a row of the tile must not exceed.
    Bytes32,
    /// Within 64 bytes, which a row of the tile must not exceed.
    Bytes64,
    /// Within 128 bytes, which a row of the tile must not exceed.
    Bytes128,
}

/// What one copy through a [`TensorMap`] moves. Outside the tensor it reads zeros.
/// Feature: `texture`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[must_use]
pub struct Tiling {
    tile: Vec<usize>,
    swizzle: Swizzle,
}

/// A tiling of one tensor, in the driver's terms: the innermost axis comes first.
#[derive(Debug, Default)]
pub(super) struct Encoding {
    pub(super) axes: [u64; 5],
    /// In bytes, from the second axis on.
    pub(super) strides: [u64; 5],
    pub(super) tile: [u32; 5],
    pub(super) swizzle: u32,
}

impl Tiling {
    /// Tiles of this shape, with from 1 to 256 elements along each axis of the tensor.
    pub fn new(tile: impl AsRef<[usize]>) -> Self {
        Self {
            tile: tile.as_ref().into(),
            swizzle: Swizzle::None,
        }
    }

    /// Sets the shuffle in shared memory.
    pub fn swizzle(self, swizzle: Swizzle) -> Self {
        Self { swizzle, ..self }
    }

    /// For a contiguous tensor at `address`, whose elements have `element` bytes.
    pub(super) fn encode(
        &self,
        address: u64,
        shape: &[usize],
        element: usize,
    ) -> Result<Encoding, Error> {
        let tensor = |reason: String| Err(Error::invalid("the tensor", reason));
        let tiling = |reason: String| Err(Error::invalid("the tiling", reason));
        let (rank, tile) = (shape.len(), &self.tile);
        let is_axis = |&len: &usize| (1..=1 << 32).contains(&(len as u64));
        if !(1..=5).contains(&rank) || !shape.iter().all(is_axis) {
            let reason = format!("{shape:?} is not 1 to 5 axes of 1 to 2^32 elements");
            return tensor(reason);
        }
        if !address.is_multiple_of(16) {
            return tensor("it must start at a multiple of 16 bytes".into());
        }
        let row = shape[rank - 1] * element;
        if rank > 1 && !row.is_multiple_of(16) {
            let reason = format!("its rows have {row} bytes; pad them to a multiple of 16");
            return tensor(reason);
        }
        check_len("the tile's shape", rank, tile.len())?;
        if tile.iter().any(|it| !(1..=256).contains(it)) {
            let reason = format!("the axes of the tile {tile:?} must be from 1 to 256");
            return tiling(reason);
        }
        let (swizzle, widest) = match self.swizzle {
            Swizzle::None => (CU_TENSOR_MAP_SWIZZLE_NONE, 256 * element),
            Swizzle::Bytes32 => (CU_TENSOR_MAP_SWIZZLE_32B, 32),
            Swizzle::Bytes64 => (CU_TENSOR_MAP_SWIZZLE_64B, 64),
            Swizzle::Bytes128 => (CU_TENSOR_MAP_SWIZZLE_128B, 128),
        };
        let row = tile[rank - 1] * element;
        if !row.is_multiple_of(16) || row > widest {
            return tiling(format!(
                "a row of the tile has {row} bytes, and must have a multiple of 16 up to {widest}"
            ));
        }
        let (mut encoding, mut stride) = (Encoding::default(), element as u64);
        encoding.swizzle = swizzle;
        for (at, axis) in (0..rank).rev().enumerate() {
            stride = stride.saturating_mul(shape[axis] as u64);
            (encoding.axes[at], encoding.strides[at]) = (shape[axis] as u64, stride);
            encoding.tile[at] = tile[axis] as u32;
        }
        Ok(encoding)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_broken_rule_is_named() {
        let tile = || Tiling::new([8, 16]);
        for (address, shape, tiling, words) in [
            (8, &[64, 64][..], tile(), "start at a multiple of 16"),
            (0, &[64, 0], tile(), "1 to 5 axes"),
            (0, &[64, 63], tile(), "rows have 252 bytes"),
            (0, &[64], tile(), "the tile's shape"),
            (0, &[64, 64], Tiling::new([257, 4]), "from 1 to 256"),
            (0, &[64, 64], Tiling::new([8, 3]), "has 12 bytes"),
            (0, &[64, 64], tile().swizzle(Swizzle::Bytes32), "up to 32"),
        ] {
            let error = tiling.encode(address, shape, 4).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
