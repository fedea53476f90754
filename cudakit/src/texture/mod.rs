//! Arrays, textures, surfaces and tensor maps.
//!
//! This is the feature `texture`. A generated launcher takes `&texture` for a
//! `cudaTextureObject_t`, `&mut surface` for a `cudaSurfaceObject_t`, and `&map` for a
//! `CUtensorMap`. A shared reference counts as a read of the memory behind the object, and an
//! exclusive one as a write, so pass `&mut` to a kernel that stores.
//!
//! Each object keeps that memory alive without borrowing it, as a graph does, so you can upload new
//! content at any time. Shapes are row-major: a kernel's `x` runs along the last axis.
//!
//! A texture or surface that is a field of a struct, or has a typedef of your own, is a `u64`: pass
//! `texture.object().0`, and keep the texture alive yourself.
//!
//! | Runtime API | Here | [Run on a GPU](crate::control#from-the-runtime-api) |
//! |---|---|---|
//! | arrays, texture and surface objects | [`Array`], [`Texture`], [`Surface`] | yes |
//! | `cuTensorMapEncodeTiled` | [`TensorMap`], [`TensorMapMut`] | a TMA load with each swizzle, and a plain store |
//!
//! # Limits
//! - Arrays have no mipmaps, layers, cube maps or compressed formats, and the border colour is zero.
//! - Tensor maps are tiled, over contiguous tensors, with no element strides, interleaving or L2 promotion.

mod argument;
mod array;
mod objects;
mod sampling;
mod tensor_map;

pub use array::{Array, Texel};
pub use objects::{Surface, Texture};
pub use sampling::{Addressing, Filter, Sampling};
pub use tensor_map::{Swizzle, TensorMap, TensorMapMut, TileElement, Tiling};
