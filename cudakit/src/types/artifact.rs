//! The identity of what was loaded.

use std::fmt;

use cudakit_core::{
    hash::ArtifactHash,
    select::Candidate,
    target::{Arch, ArtifactKind, PtxTier},
};

/// The identity of the artifact that a [`Module`](crate::Module) was loaded from.
///
/// It prints as `cubin sm_90 sha256:` and the hash, which a precision shortens.
///
/// The target can be older than the device: an area built for sm_89 and sm_90a runs its sm_89 code on a
/// 12.0 device. So host code that must agree with an `#if __CUDA_ARCH__` asks the module, not the device:
///
/// ```no_run
/// # fn f(module: cudakit::Module) {
/// use cudakit::ComputeCapability;
///
/// let is_hopper_code = module.artifact().target().capability() >= ComputeCapability::new(9, 0);
/// let tile = if is_hopper_code { 128 } else { 64 };
/// # }
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct LoadedArtifact {
    kind: ArtifactKind,
    target: Arch,
    tier: PtxTier,
    hash: ArtifactHash,
}

impl LoadedArtifact {
    pub(crate) fn new(candidate: &Candidate) -> Self {
        Self {
            kind: candidate.kind(),
            target: candidate.target(),
            tier: candidate.tier(),
            hash: candidate.hash(),
        }
    }

    /// Machine code or PTX.
    pub fn kind(&self) -> ArtifactKind {
        self.kind
    }

    /// What the code was compiled for, which can be below the device.
    ///
    /// Host code that must agree with an `#if __CUDA_ARCH__` in a kernel branches on this: a 12.0
    /// device that was given `compute_89` runs the code for 8.9.
    pub fn target(&self) -> Arch {
        self.target
    }

    /// The tier whose code it holds. For a cubin, that is the PTX that it was assembled from.
    pub fn tier(&self) -> PtxTier {
        self.tier
    }

    /// The hash of its uncompressed bytes, by which it can be
    /// [pinned](crate::ModuleRequest::pinned).
    pub fn hash(&self) -> ArtifactHash {
        self.hash
    }
}

impl fmt::Display for LoadedArtifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ", self.kind, self.target)?;
        fmt::Display::fmt(&self.hash, f)
    }
}
