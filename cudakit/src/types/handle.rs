//! The bare values of textures, surfaces and tensor maps.

use super::NamedType;

/// A `cudaTextureObject_t`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct TextureObject(pub u64);

/// A `cudaSurfaceObject_t`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct SurfaceObject(pub u64);

/// A `CUtensorMap`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(C, align(128))]
pub struct TensorMapObject(pub [u64; 16]);

macro_rules! handles {
    ($($name:ident),*) => {
        __cudakit_value!(unsafe $($name),*);
        $(impl Names<Self> for $name {})*
        pub(super) const NAMED: &[NamedType] = &[$(NamedType::one::<$name>(stringify!($name))),*];
    };
}
handles!(TextureObject, SurfaceObject, TensorMapObject);

/// Keeps others from implementing [`Handle`](crate::Handle).
pub trait Names<T> {}
