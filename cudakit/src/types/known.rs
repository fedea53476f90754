//! The types that a signature can name, and the Rust types that pass for each.

use std::{any::TypeId, fmt};

use super::{Bf16, F8E4M3, F8E5M2, F16, handle, vector};

/// A type that a signature names, such as `f32`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct NamedType {
    name: &'static str,
    matches: fn(TypeId) -> bool,
}

macro_rules! scalars {
    ($($name:ident $(or #[$when:meta] $twin:ty)?),* $(,)?) => {&[$(NamedType {
        name: stringify!($name),
        matches: |id| {
            $(#[$when] if id == TypeId::of::<$twin>() { return true; })?
            id == TypeId::of::<$name>()
        },
    }),*]};
}

const SCALARS: &[NamedType] = scalars![
    bool, i8, i16, i32, i128, u8, u16, u32, u128, f32, f64,
    i64 or #[cfg(target_pointer_width = "64")] isize,
    u64 or #[cfg(target_pointer_width = "64")] usize,
    F16 or #[cfg(feature = "f16")] half::f16,
    Bf16 or #[cfg(feature = "f16")] half::bf16,
    F8E4M3 or #[cfg(feature = "f8")] float8::F8E4M3,
    F8E5M2 or #[cfg(feature = "f8")] float8::F8E5M2,
];

impl NamedType {
    pub(super) const fn one<T: 'static>(name: &'static str) -> Self {
        Self {
            name,
            matches: |id| id == TypeId::of::<T>(),
        }
    }

    /// The scalars and vectors. None of them has padding.
    pub(crate) fn numbers() -> impl Iterator<Item = &'static Self> {
        SCALARS.iter().chain(vector::NAMED)
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        let mut all = Self::numbers().chain(handle::NAMED);
        all.find(|known| known.name == name).copied()
    }

    pub(crate) fn matches(&self, id: TypeId) -> bool {
        (self.matches)(id)
    }
}

/// The type of an argument, at run time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ArgType {
    Value(Type),
    Shared(Type),
    Exclusive(Type),
    Null,
}

/// A Rust type, at run time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub(crate) id: TypeId,
    pub(crate) size: usize,
    name: &'static str,
}

impl Type {
    pub(crate) fn of<T: 'static>() -> Self {
        Self {
            id: TypeId::of::<T>(),
            size: size_of::<T>(),
            name: std::any::type_name::<T>(),
        }
    }
}

impl fmt::Display for ArgType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(it) => write!(f, "`{}` ({} bytes)", it.name, it.size),
            Self::Shared(it) => write!(f, "a shared borrow of a buffer of `{}`", it.name),
            Self::Exclusive(it) => write!(f, "an exclusive borrow of a buffer of `{}`", it.name),
            Self::Null => f.write_str("a null pointer"),
        }
    }
}
