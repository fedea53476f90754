//! Floats of 16 and 8 bits.

use super::Pointee;

/// An element type that no user can name.
#[derive(Debug)]
pub enum Never {}

macro_rules! floats {
    ($($name:ident($bits:ty) = $cuda:literal, with $feature:literal $twin:ty;)*) => {$(
        #[doc = concat!("The bits of CUDA's `", $cuda, "`.")]
        ///
        #[doc = concat!("With the feature `", $feature, "`, it converts to and from `")]
        #[doc = concat!(stringify!($twin), "`. Equality compares bits.")]
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name($bits);

        impl $name {
            /// The number with this encoding.
            pub const fn from_bits(bits: $bits) -> Self {
                Self(bits)
            }

            /// The number's encoding.
            pub const fn to_bits(self) -> $bits {
                self.0
            }
        }

        __cudakit_value!(unsafe $name);

        // Were the type its only pointee, element types would be inferred until some crate turned
        // the feature on.
        // SAFETY: no buffer holds a `Never`.
        #[doc(hidden)]
        unsafe impl Pointee<Never> for $name {}

        #[cfg(feature = $feature)]
        const _: () = {
            impl From<$twin> for $name {
                fn from(number: $twin) -> Self {
                    Self(number.to_bits())
                }
            }

            impl From<$name> for $twin {
                fn from(number: $name) -> Self {
                    Self::from_bits(number.0)
                }
            }

            // SAFETY: it is a transparent wrapper of its bits.
            unsafe impl super::Value for $twin {}
            // SAFETY: any bits encode a number, an infinity or a NaN.
            unsafe impl super::AnyBits for $twin {}
            // SAFETY: both wrap the same encoding.
            unsafe impl Pointee<$twin> for $name {}
        };
    )*};
}

floats! {
    F16(u16) = "__half", with "f16" half::f16;
    Bf16(u16) = "__nv_bfloat16", with "f16" half::bf16;
    F8E4M3(u8) = "__nv_fp8_e4m3", with "f8" float8::F8E4M3;
    F8E5M2(u8) = "__nv_fp8_e5m2", with "f8" float8::F8E5M2;
}
