//! The types that a kernel can take.

use core::{ffi::c_void, ptr, slice};

use crate::{Atomic, SliceMut, signature::Type};

/// Plain data that the host has a type for: a number, `bool`, a raw pointer, an array of values, or
/// a struct with [`#[derive(Value)]`](macro@crate::Value).
///
/// # Safety
/// Use the derive. What an implementation must provide is private to this crate.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    note = "for a struct, add `#[derive(Clone, Copy, cudakit_device::Value)]`",
    note = "for `&mut [T]`, which all threads would hold at once, take `cudakit_device::SliceMut<T>`"
)]
pub unsafe trait Value: Copy + 'static {
    #[doc(hidden)]
    const TYPE: Type;
}

/// An integer or a float. Only this crate implements it.
pub trait Number: Value + Sealed {}

/// The type of a kernel's parameter.
///
/// | The kernel takes | The host passes |
/// |---|---|
/// | a [`Value`] | the same |
/// | `&[T]` | `&` of a buffer of `T` |
/// | [`SliceMut<T>`], `&[`[`Atomic<T>`]`]` | `&mut` of a buffer of `T` |
/// | `*const T`, `*mut T` | what it would for a C++ pointer. `c_void` takes any buffer |
///
/// A slice is lent for one launch, so a kernel cannot keep it for the next:
///
/// ```compile_fail,E0597
/// #[cudakit_device::kernel]
/// fn keep(x: &'static [f32]) {}
/// ```
///
/// # Safety
/// Only this crate implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    note = "for a struct, add `#[derive(Clone, Copy, cudakit_device::Value)]`",
    note = "for `&mut [T]`, which all threads would hold at once, take `cudakit_device::SliceMut<T>`"
)]
pub unsafe trait Param {
    /// The two parameters that it is in PTX, where `()` is none.
    #[doc(hidden)]
    type First;
    #[doc(hidden)]
    type Second;
    /// Itself, borrowing for no longer than `'launch`.
    #[doc(hidden)]
    type Lent<'launch>;
    #[doc(hidden)]
    const TYPE: Type;

    /// # Safety
    /// The parts must be what the host passed for a parameter of this type, and `launch` a local of
    /// the entry point.
    #[doc(hidden)]
    unsafe fn join(first: Self::First, second: Self::Second, launch: &()) -> Self::Lent<'_>;
}

pub trait Sealed {}

macro_rules! numbers {
    ($($type:ident)*) => {$(
        // SAFETY: the manifest has the same name for it.
        unsafe impl Value for $type {
            const TYPE: Type = Type::Word(stringify!($type));
        }
        impl Sealed for $type {}
        impl Number for $type {}
    )*};
}
numbers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

// SAFETY: the manifest has the same name for it.
unsafe impl Value for bool {
    const TYPE: Type = Type::Word("bool");
}

// SAFETY: the host lays arrays out in the same way.
unsafe impl<T: Value, const LEN: usize> Value for [T; LEN] {
    const TYPE: Type = Type::Array(LEN, &T::TYPE);
}

macro_rules! pointers {
    ($($kind:tt $prefix:literal)*) => {$(
        // SAFETY: it is an address of 64 bits.
        unsafe impl<T: Value> Value for *$kind T {
            const TYPE: Type = Type::Around($prefix, &T::TYPE, "");
        }
        // SAFETY: so is this.
        unsafe impl Value for *$kind c_void {
            const TYPE: Type = Type::Word(concat!($prefix, "void"));
        }
    )*};
}
pointers!(const "*const " mut "*mut ");

// SAFETY: the host passes the value itself.
#[diagnostic::do_not_recommend]
unsafe impl<T: Value> Param for T {
    type First = T;
    type Second = ();
    type Lent<'launch> = T;
    const TYPE: Type = T::TYPE;

    #[inline]
    unsafe fn join(value: T, (): (), _: &()) -> T {
        value
    }
}

macro_rules! slices {
    ($($type:ty => $lent:ty where T: $bound:ident, $prefix:literal, $make:path;)*) => {$(
        // SAFETY: for a slice, the host passes an address and then a number of elements.
        unsafe impl<T: $bound> Param for $type {
            type First = *mut T;
            type Second = usize;
            type Lent<'a> = $lent;
            const TYPE: Type = Type::Around($prefix, &<T as Value>::TYPE, "]");

            #[inline]
            unsafe fn join(start: *mut T, len: usize, _: &()) -> Self::Lent<'_> {
                // An empty buffer has no address.
                let start = if len == 0 { ptr::dangling_mut() } else { start };
                // SAFETY: the host lends the buffer for the launch, with the access that `TYPE` asks.
                unsafe { $make(start.cast(), len) }
            }
        }
    )*};
}
slices! {
    &[T] => &'a [T] where T: Value, "&[", slice::from_raw_parts;
    &[Atomic<T>] => &'a [Atomic<T>] where T: Number, "&mut [", slice::from_raw_parts;
    SliceMut<'_, T> => SliceMut<'a, T> where T: Value, "&mut [", SliceMut::from_raw_parts;
}

/// The work of `#[derive(Value)]`.
#[doc(hidden)]
#[macro_export]
macro_rules! __value {
    (
        $(#[$outer:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$inner:meta])* $field_visibility:vis $field:ident: $type:ty),+ $(,)?
        }
    ) => {
        // SAFETY: the description is the compiler's own layout.
        unsafe impl $crate::Value for $name {
            const TYPE: $crate::__private::Type = $crate::__private::Type::Struct {
                path: ::core::concat!(::core::module_path!(), "::", ::core::stringify!($name)),
                size: ::core::mem::size_of::<Self>(),
                align: ::core::mem::align_of::<Self>(),
                fields: &[$($crate::__private::Field {
                    offset: ::core::mem::offset_of!(Self, $field),
                    name: ::core::stringify!($field),
                    ty: <$type as $crate::Value>::TYPE,
                }),+],
            };
        }
    };
    ($($other:tt)*) => {
        ::core::compile_error!("`Value` is for a struct that has named fields and is not generic");
    };
}
