//! CUDA's small floats and vectors, as generated launchers name them.
//!
//! The floats here only store bits. To compute with them, turn on the feature `f16` or `f8`: then
//! they convert to and from the types of the crates `half` and `float8`, and buffers of those
//! types pass wherever a kernel wants these.

/// Makes each type passable by value, and lets cudarc allocate and copy it.
///
/// # Safety
/// Each must be `#[repr(C)]` or transparent, hold no host pointer, and be valid when all its bytes
/// are zero. It must hold only integers and floats, or list the types of its fields after `of`.
#[doc(hidden)]
#[macro_export]
macro_rules! __cudakit_value {
    (unsafe $($type:ident $(of [$($field:ty),*])?),*) => {$(
        // SAFETY: the type has a C layout, and holds no host pointer.
        unsafe impl $crate::Value for $type {}
        // SAFETY: the device sees the same layout.
        unsafe impl $crate::cudarc::driver::DeviceRepr for $type {}
        // SAFETY: each of its fields may be zero.
        unsafe impl $crate::cudarc::driver::ValidAsZeroBits for $type {}
        // Without a lifetime, a bound that does not hold would be an error.
        // SAFETY: any bits are a value of each of its fields.
        unsafe impl $crate::AnyBits for $type where $($(for<'a> $field: $crate::AnyBits),*)? {}
    )*};
}

pub(crate) mod artifact;
#[cfg(feature = "control")]
pub(crate) mod capability;
pub(crate) mod dim;
mod float;
mod handle;
mod known;
pub(crate) mod library;
#[doc(hidden)]
pub mod twins;
pub(crate) mod value;
mod vector;

pub(crate) use artifact::LoadedArtifact;
#[cfg(feature = "control")]
pub(crate) use capability::Capability;
pub(crate) use dim::{Count, Dim3};
pub use float::{Bf16, F8E4M3, F8E5M2, F16};
pub(crate) use handle::Names;
pub use handle::{SurfaceObject, TensorMapObject, TextureObject};
pub(crate) use known::{ArgType, NamedType, Type};
pub(crate) use library::{Library, LibraryVersion};
pub(crate) use value::{AnyBits, Element, Pointee, Value};
#[rustfmt::skip]
pub use vector::{
    Bf16x2, F16x2, F8E4M3x2, F8E4M3x4, F8E5M2x2, F8E5M2x4,
    F32x2, F32x3, F32x4, F64x2, F64x3, F64x4,
    I8x2, I8x3, I8x4, I16x2, I16x3, I16x4, I32x2, I32x3, I32x4, I64x2, I64x3, I64x4,
    U8x2, U8x3, U8x4, U16x2, U16x3, U16x4, U32x2, U32x3, U32x4, U64x2, U64x3, U64x4,
};

/// What a `void*` points to. A buffer of any element type passes for it.
#[derive(Debug)]
pub enum Void {}
