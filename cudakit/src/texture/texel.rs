//! The formats of arrays and textures.

use crate::{
    driver::texture::*,
    types::{Element, *},
};

/// An element of an array or a texture: one, two or four channels of an integer of up to 32 bits,
/// of `f32`, or of a 16-bit float.
///
/// Four 16-bit floats are `[F16; 4]`. Only cudakit implements this trait.
pub trait Texel: Element + Format {}

/// The workings of a [`Texel`].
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
