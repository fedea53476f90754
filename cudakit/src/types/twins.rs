//! The types of the crates `half` and `float8`, for generated code.
//!
//! A template's instance for `__half` is one for `half::f16` too, if cudakit has the feature `f16`. Only
//! cudakit knows whether it has, so it gives a macro for each feature that keeps its items or drops them.

#[doc(hidden)]
#[macro_export]
macro_rules! __cudakit_keep {
    ($($item:tt)*) => { $($item)* };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __cudakit_drop {
    ($($item:tt)*) => {};
}

#[cfg(feature = "f8")]
pub use float8::{F8E4M3, F8E5M2};
#[cfg(feature = "f16")]
pub use half::{bf16 as Bf16, f16 as F16};

#[cfg(not(feature = "f16"))]
pub use __cudakit_drop as if_f16;
#[cfg(not(feature = "f8"))]
pub use __cudakit_drop as if_f8;
#[cfg(feature = "f16")]
pub use __cudakit_keep as if_f16;
#[cfg(feature = "f8")]
pub use __cudakit_keep as if_f8;
