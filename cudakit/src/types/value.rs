//! The traits of what a kernel takes by value, and of what buffers hold.

use cudarc::driver::{DeviceRepr, ValidAsZeroBits};

use super::{ArgType, Type, Void};

/// A type that a tensor or a pinned buffer can hold: a number, a type of [`types`](crate::types), a
/// generated struct, or any other plain data that has cudarc's two marker traits.
pub trait Element: DeviceRepr + ValidAsZeroBits + Copy + Send + Sync + 'static {}

impl<T: DeviceRepr + ValidAsZeroBits + Copy + Send + Sync + 'static> Element for T {}

/// An [`Element`] of which every pattern of bits is a value, so that other memory can be
/// [viewed](crate::TensorView::cast) as it.
///
/// Numbers, arrays of them, the types of [`types`](crate::types), and generated structs without a `bool`
/// have it.
///
/// ```no_run
/// use cudakit::{AnyBits, DeviceTensor, Error, TensorView};
///
/// fn weights<T: AnyBits>(file: &DeviceTensor<u8>) -> Result<TensorView<'_, T>, Error> {
///     file.view().cast()
/// }
/// ```
///
/// # Safety
/// Any bytes of the type's size must be a valid value of it.
#[diagnostic::on_unimplemented(
    message = "not every pattern of bits is known to be a `{Self}`",
    note = "generic code needs the bound `T: cudakit::AnyBits`"
)]
pub unsafe trait AnyBits: Element {}

macro_rules! any_bits {
    ($($number:ty)*) => {$(
        // SAFETY: any bits are a number.
        unsafe impl AnyBits for $number {}
    )*};
}
any_bits!(f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

// SAFETY: an array is its elements, and nothing else.
unsafe impl<T: AnyBits, const N: usize> AnyBits for [T; N] {}

/// A type that a kernel can take by value, or that a device variable can have.
///
/// Numbers, arrays of them, the types of [`types`](crate::types) and generated structs have it.
///
/// ```
/// #[derive(Clone, Copy)]
/// #[repr(C)]
/// struct Range {
///     start: u32,
///     end: u32,
/// }
///
/// // SAFETY: it has a C layout, and holds only numbers.
/// unsafe impl cudakit::Value for Range {}
/// ```
///
/// # Safety
/// The type must have a C layout, and hold no reference to host memory.
pub unsafe trait Value: Copy + 'static {
    #[doc(hidden)]
    fn as_argument() -> ArgType {
        ArgType::Value(Type::of::<Self>())
    }

    /// Its value, if it is an integer that a size can be.
    #[doc(hidden)]
    #[inline(always)]
    fn as_contract_count(self) -> Option<i64> {
        None
    }
}

macro_rules! values {
    ($($other:ty)*; $($integer:ty)*) => {
        $(
            // SAFETY: C has the same scalar.
            unsafe impl Value for $other {}
        )*
        $(
            // SAFETY: C has the same integer.
            unsafe impl Value for $integer {
                #[inline(always)]
                fn as_contract_count(self) -> Option<i64> {
                    i64::try_from(i128::try_from(self).ok()?).ok()
                }
            }
        )*
    };
}
values!(bool f32 f64; i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

// SAFETY: C lays arrays out in the same way.
unsafe impl<T: Value, const N: usize> Value for [T; N] {}

/// What a kernel's pointer points to, where a buffer of `E` passes for that pointer.
///
/// `E` is the type itself, any type for [`Void`], `usize` and `u64` for each other, and the types
/// of the crates `half` and `float8` for their twins in [`types`](crate::types).
///
/// # Safety
/// `E` must have the size and meaning of this type, and at least its alignment.
// With the kernel's type as `Self`, the compiler infers a buffer's element type from a launch.
#[diagnostic::on_unimplemented(
    message = "the kernel wants a buffer of `{Self}`, and this is one of `{E}`",
    label = "wrong element type",
    note = "buffers of the types of `half` and `float8` need cudakit's feature `f16` or `f8`"
)]
pub unsafe trait Pointee<E> {}

// SAFETY: it is the same type.
unsafe impl<T: Value> Pointee<T> for T {}
// SAFETY: a `void*` says nothing of its elements.
unsafe impl<E> Pointee<E> for Void {}

macro_rules! twins {
    ($($given:ty => $wanted:ty),*) => {$(
        // SAFETY: with pointers of 64 bits, they are one integer type.
        #[cfg(target_pointer_width = "64")]
        unsafe impl Pointee<$given> for $wanted {}
    )*};
}
twins!(usize => u64, u64 => usize, isize => i64, i64 => isize);
