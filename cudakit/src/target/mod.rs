//! Devices, compilation targets and versions, and the rules for what runs where.

mod arch;
mod capability;
mod kind;
mod tier;
mod version;

pub use arch::{Arch, ArchVariant};
pub use capability::ComputeCapability;
pub use kind::ArtifactKind;
pub use tier::{PtxTier, TierSet};
pub use version::{CudaVersion, PtxIsa};

#[cfg(feature = "serde")]
crate::parse::stored_as_text!(Arch, ComputeCapability, CudaVersion, PtxIsa);
#[cfg(feature = "serde")]
crate::parse::stored_as_text!(PtxTier: tier => tier.arch());
