//! The element types of products, and which of them go together.

use std::fmt;

use cudakit_core::target::ComputeCapability;

use crate::{
    error::{Error, LibraryError, LibraryErrorKind},
    libraries::api::cublaslt::bindings as lt,
    types::{AnyBits, Bf16, F8E4M3, F8E5M2, F16, Library},
};

/// An element type of a [`Gemm`](crate::Gemm)'s matrices. Feature: `libraries`.
///
/// That is `f32`, the four small floats of [`types`](crate::types), and their twins in the crates `half`
/// and `float8`. Only cudakit implements this trait.
///
/// | `A` and `B` | `C` | Bias | Compute capability |
/// |---|---|---|---|
/// | `f32` | `f32` | as `C` | any |
/// | `f16` | `f16` or `f32` | as `C` | 5.3 |
/// | `bf16` | `bf16` or `f32` | as `C` | 8.0 |
/// | E4M3, or one of them E5M2 | `f16`, `bf16` or `f32` | as `C`, but `bf16` for `f32` | 8.9 |
#[diagnostic::on_unimplemented(
    message = "a matrix product cannot have elements of `{Self}`",
    note = "the types of `half` and `float8` need cudakit's feature `f16` or `f8`"
)]
pub trait GemmElement: AnyBits + Formatted {}

/// The private part of [`GemmElement`], which also seals it.
pub trait Formatted {
    /// How its bits encode a number.
    const FORMAT: Format;
}

macro_rules! elements {
    ($($(#[$condition:meta])? $type:ty => $format:ident),* $(,)?) => {$(
        $(#[$condition])?
        impl Formatted for $type {
            const FORMAT: Format = Format::$format;
        }
        $(#[$condition])?
        impl GemmElement for $type {}
    )*};
}
elements! {
    f32 => F32, F16 => F16, Bf16 => Bf16, F8E4M3 => E4M3, F8E5M2 => E5M2,
    #[cfg(feature = "f16")] half::f16 => F16,
    #[cfg(feature = "f16")] half::bf16 => Bf16,
    #[cfg(feature = "f8")] float8::F8E4M3 => E4M3,
    #[cfg(feature = "f8")] float8::F8E5M2 => E5M2,
}

/// An encoding of floats, numbered as `cudaDataType` has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
pub enum Format {
    F32 = lt::R_32F,
    F16 = lt::R_16F,
    Bf16 = lt::R_16BF,
    E4M3 = lt::R_8F_E4M3,
    E5M2 = lt::R_8F_E5M2,
}

impl Format {
    fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::E4M3 => "fp8 E4M3",
            Self::E5M2 => "fp8 E5M2",
        }
    }

    #[inline]
    pub(super) fn size(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
            Self::E4M3 | Self::E5M2 => 1,
        }
    }

    fn min_capability(self) -> ComputeCapability {
        match self {
            Self::F32 => ComputeCapability::new(5, 0),
            Self::F16 => ComputeCapability::new(5, 3),
            Self::Bf16 => ComputeCapability::new(8, 0),
            Self::E4M3 | Self::E5M2 => ComputeCapability::new(8, 9),
        }
    }

    pub(super) fn is_fp8(self) -> bool {
        matches!(self, Self::E4M3 | Self::E5M2)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The types of all that one product is given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Formats {
    /// `A`, `B` and `C`.
    pub(super) matrices: [Format; 3],
    pub(super) bias: Option<Format>,
    pub(super) has_scales: bool,
}

impl Formats {
    /// Checks them against the table of [`GemmElement`]. cuBLASLt may ignore a bias's type, and would then
    /// read past the end of a narrower one.
    #[inline]
    pub(super) fn check(self, device: ComputeCapability) -> Result<(), Error> {
        let a = self.matrices[0];
        match self.wanted_bias() {
            Some(wanted)
                if self.bias.is_none_or(|bias| bias == wanted)
                    && (a.is_fp8() || !self.has_scales)
                    && device >= a.min_capability() =>
            {
                Ok(())
            }
            _ => Err(self.refusal(device)),
        }
    }

    /// The type of a bias, if the matrices' types go together.
    #[inline]
    fn wanted_bias(self) -> Option<Format> {
        use Format::{Bf16, E4M3, E5M2, F16, F32};

        match self.matrices {
            [F32, F32, c @ F32] | [F16, F16, c @ (F16 | F32)] | [Bf16, Bf16, c @ (Bf16 | F32)] => {
                Some(c)
            }
            [E5M2, E5M2, _] => None,
            [E4M3 | E5M2, E4M3 | E5M2, c @ (F16 | Bf16)] => Some(c),
            [E4M3 | E5M2, E4M3 | E5M2, F32] => Some(Bf16),
            _ => None,
        }
    }

    #[cold]
    fn refusal(self, device: ComputeCapability) -> Error {
        let [a, b, c] = self.matrices;
        let Some(wanted) = self.wanted_bias() else {
            let reason = format!(
                "{a} times {b} cannot give {c}; `GemmElement` lists the types that go together"
            );
            return Error::invalid("the product", reason);
        };
        if let Some(bias) = self.bias.filter(|&bias| bias != wanted) {
            let reason = format!("it is of {bias}, and this product takes one of {wanted}");
            return Error::invalid("the bias", reason);
        }
        if self.has_scales && !a.is_fp8() {
            let reason = format!("scales are for fp8, and its matrices are of {a}; use `alpha`");
            return Error::invalid("the product", reason);
        }
        let (element, needed) = (a.name(), a.min_capability());
        let kind = LibraryErrorKind::UnsupportedType {
            element,
            device,
            needed,
        };
        LibraryError::new(Library::CublasLt, kind).into()
    }
}
