//! Why no artifact was loaded.

use cudakit_core::{
    hash::ArtifactHash,
    probe::{DriverError, is_earlier_fault},
    select::Selection,
};

use crate::{types::LoadedArtifact, util::unwind_safe};

/// Why no artifact was loaded.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum ArtifactLoadError {
    /// None of the area's artifacts fits the device, the driver and the policy.
    #[error("cannot load the area `{area}`: {selection}")]
    #[non_exhaustive]
    NoArtifact {
        /// The area's name.
        area: String,
        /// Why each artifact was passed over. If a newer driver would do, it names the version.
        selection: Selection,
    },
    /// The program was built with `CUDAKIT_ARCHS=none`.
    #[error(
        "cannot load the area `{area}`: this program was built with CUDAKIT_ARCHS=none, which is for \
         editors and embeds no kernels; build it again without that"
    )]
    #[non_exhaustive]
    NoDeviceCode {
        /// The area's name.
        area: String,
    },
    /// The artifact of a [`ModuleRequest`](crate::ModuleRequest) does not fit this device or
    /// driver.
    #[error("cannot load the requested artifact of the area `{area}`: {selection}")]
    #[non_exhaustive]
    Incompatible {
        /// The area's name.
        area: String,
        /// The verdict on that one artifact.
        selection: Selection,
    },
    /// The area has no artifact with the pinned hash.
    #[error(
        "the area `{area}` has no artifact {hash}; its source, settings or toolkit changed since \
         the hash was pinned"
    )]
    #[non_exhaustive]
    UnknownHash {
        /// The area's name.
        area: String,
        /// The hash asked for.
        hash: ArtifactHash,
    },
    /// The driver would not load the artifact. No other was tried.
    #[error(
        "{} the {artifact:.12} of the area `{area}`: {error}{}{log}",
        if is_earlier_fault(error) { "cannot load" } else { "the driver refused" },
        if log.is_empty() { "" } else { "\n" }
    )]
    #[non_exhaustive]
    Refused {
        /// The area's name.
        area: String,
        /// What the driver was given.
        artifact: Box<LoadedArtifact>,
        /// The driver's error.
        error: DriverError,
        /// What its compiler wrote, if the artifact is PTX.
        log: String,
    },
    /// The artifact's bytes are not a whole cubin or PTX file. The driver never saw them.
    #[error("the {artifact:.12} of the area `{area}` is damaged; build it again")]
    #[non_exhaustive]
    Damaged {
        /// The area's name.
        area: String,
        /// What the bytes should have been.
        artifact: Box<LoadedArtifact>,
    },
    /// The launchers' `try_from` was given a module of another area, or with other signatures, contracts or
    /// constants.
    #[error("the module does not fit the launchers of the area `{area}`: {reason}")]
    #[non_exhaustive]
    OtherInterface {
        /// The name of the launchers' area.
        area: String,
        /// The first difference.
        reason: String,
    },
    /// The build's host code has no such area. Feature: `host-code`.
    #[cfg(feature = "host-code")]
    #[error(
        "the area `{area}` is not among this build's areas with host code; set `host-code = true` \
         for it, and turn on any Cargo feature that it depends on"
    )]
    #[non_exhaustive]
    NoHostCode {
        /// The area's name.
        area: String,
    },
    /// The area's host code reads `__CUDA_ARCH_LIST__`, and so assumes another tier than that of
    /// the artifact that fits. Feature: `host-code`.
    #[cfg(feature = "host-code")]
    #[error(
        "cannot load the area `{area}`: its host code reads __CUDA_ARCH_LIST__, and on compute \
         capability {device} assumes {}, but the {artifact:.12} that fits is of {}; build for this \
         GPU's architecture, and set no policy that passes over its artifact",
        if assumed.is_empty() { "no tier".to_owned() } else { assumed.to_string() },
        artifact.tier()
    )]
    #[non_exhaustive]
    OtherTier {
        /// The area's name.
        area: String,
        /// The artifact that fits the device, the driver and the policy.
        artifact: Box<LoadedArtifact>,
        /// The device's compute capability.
        device: cudakit_core::target::ComputeCapability,
        /// The tiers that the host code is right about.
        assumed: cudakit_core::target::TierSet,
    },
    /// The artifact could not be read from its bundle on disk. Feature: `bundle`.
    #[cfg(feature = "bundle")]
    #[error(transparent)]
    Bundle(#[from] cudakit_core::bundle::BundleError),
}

unwind_safe!(ArtifactLoadError);
