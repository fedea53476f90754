//! The tiles of a tensor map, and the rules that they must meet.

use crate::{driver::texture::*, error::Error, size::check_len};

/// How the 16-byte pieces of a tile's rows are shuffled in shared memory, to avoid bank conflicts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Swizzle {
    /// Not at all.
    #[default]
    None,
    /// Within 32 bytes, which a row of the tile must not exceed.
    Bytes32,
    /// Within 64 bytes, likewise.
    Bytes64,
    /// Within 128 bytes, likewise.
    Bytes128,
}

/// What one copy through a [`TensorMap`](super::TensorMap) moves. Outside the tensor it reads zeros.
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
        if !(1..=5).contains(&rank)
            || shape
                .iter()
                .any(|&it| !(1..=1 << 32).contains(&(it as u64)))
        {
            return tensor(format!(
                "{shape:?} is not 1 to 5 axes of 1 to 2^32 elements"
            ));
        }
        if !address.is_multiple_of(16) {
            return tensor("it must start at a multiple of 16 bytes".into());
        }
        let row = shape[rank - 1] * element;
        if rank > 1 && !row.is_multiple_of(16) {
            return tensor(format!(
                "its rows have {row} bytes; pad them to a multiple of 16"
            ));
        }
        check_len("the tile's shape", rank, tile.len())?;
        if tile.iter().any(|it| !(1..=256).contains(it)) {
            return tiling(format!(
                "the axes of the tile {tile:?} must be from 1 to 256"
            ));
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
        let (mut encoding, mut stride) = (
            Encoding {
                swizzle,
                ..Encoding::default()
            },
            element as u64,
        );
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
