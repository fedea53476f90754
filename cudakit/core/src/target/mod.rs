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
pub use version::{CudaVersion, PtxIsa, first_isa};

#[cfg(feature = "serde")]
crate::parse::stored_as_text!(Arch, ComputeCapability, CudaVersion, PtxIsa);
#[cfg(feature = "serde")]
crate::parse::stored_as_text!(PtxTier: tier => tier.arch());

#[cfg(all(test, feature = "bundle"))]
mod tests {
    use super::*;

    #[test]
    fn each_value_is_serialised_as_its_text() {
        let arch = Arch::new(8, 9);
        let values = (
            arch,
            PtxTier::new(arch),
            arch.capability(),
            ArtifactKind::Ptx,
        );
        let stored = toml::Value::try_from(values).unwrap();
        assert_eq!(stored.to_string(), r#"["sm_89", "sm_89", "8.9", "ptx"]"#);
        assert_eq!(stored.try_into(), Ok(values));
    }
}
