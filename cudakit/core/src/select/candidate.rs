//! One artifact, and the rules that pass it over.

use std::fmt;

use super::{Jit, Policy};
use crate::{
    hash::ArtifactHash,
    target::{Arch, ArchVariant, ArtifactKind, ComputeCapability, CudaVersion, PtxTier},
};

/// One artifact of an area, as a [`Selection`](super::Selection) judged it.
///
/// It prints as `cubin sm_90`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Candidate {
    kind: ArtifactKind,
    target: Arch,
    tier: PtxTier,
    min_driver: CudaVersion,
    hash: ArtifactHash,
    pub(super) rejection: Option<Rejection>,
}

/// Why an artifact was not chosen. Where several reasons hold, it is the first of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rejection {
    /// The device cannot run it.
    WrongDevice,
    /// It is PTX, and the policy is [`Jit::Forbid`].
    JitForbidden,
    /// It is a cubin, and the policy is [`Jit::Force`].
    JitForced,
    /// The policy does not allow its tier.
    TierExcluded,
    /// It is a cubin for an earlier device, which takes [`Policy::older_cubins`].
    OlderCubin,
    /// The driver is older than [`Candidate::min_driver`].
    DriverTooOld,
    /// It would work, and another fits better.
    Outranked,
}

/// An artifact that no selection has judged yet.
pub const fn candidate(
    kind: ArtifactKind,
    target: Arch,
    tier: PtxTier,
    min_driver: CudaVersion,
    hash: ArtifactHash,
) -> Candidate {
    Candidate {
        kind,
        target,
        tier,
        min_driver,
        hash,
        rejection: None,
    }
}

impl Candidate {
    /// Machine code or PTX.
    pub fn kind(&self) -> ArtifactKind {
        self.kind
    }

    /// What a cubin was assembled for, or the `.target` of PTX.
    pub fn target(&self) -> Arch {
        self.target
    }

    /// The tier whose code it holds.
    pub fn tier(&self) -> PtxTier {
        self.tier
    }

    /// The oldest driver that loads it.
    pub fn min_driver(&self) -> CudaVersion {
        self.min_driver
    }

    /// The hash of its uncompressed bytes.
    pub fn hash(&self) -> ArtifactHash {
        self.hash
    }

    /// Why it lost, or `None` if it was chosen.
    pub fn rejection(&self) -> Option<Rejection> {
        self.rejection
    }

    /// What rules it out, whatever the other artifacts are.
    pub(super) fn obstacle(
        &self,
        device: ComputeCapability,
        driver: CudaVersion,
        policy: &Policy,
    ) -> Option<Rejection> {
        let is_cubin = self.kind == ArtifactKind::Cubin;
        let runs = match self.kind {
            ArtifactKind::Cubin => self.target.runs_on(device),
            ArtifactKind::Ptx => PtxTier::new(self.target).compiles_for(device),
        };
        [
            (!runs, Rejection::WrongDevice),
            (
                !is_cubin && policy.jit == Jit::Forbid,
                Rejection::JitForbidden,
            ),
            (is_cubin && policy.jit == Jit::Force, Rejection::JitForced),
            (!policy.allows_tier(self.tier), Rejection::TierExcluded),
            (
                self.fit(device) == Fit::OlderCubin && !policy.older_cubins,
                Rejection::OlderCubin,
            ),
            (driver < self.min_driver, Rejection::DriverTooOld),
        ]
        .into_iter()
        .find_map(|(holds, rejection)| holds.then_some(rejection))
    }

    /// Of the artifacts that `device` can run, the greatest is the best.
    pub(super) fn rank(&self, device: ComputeCapability) -> impl Ord + use<> {
        // For one capability, `a` sorts above `f`, and `f` above no suffix.
        (self.fit(device), self.target)
    }

    fn fit(&self, device: ComputeCapability) -> Fit {
        let made_for_it =
            self.target.capability() == device || self.target.variant() == ArchVariant::Family;
        match self.kind {
            ArtifactKind::Ptx => Fit::Ptx,
            ArtifactKind::Cubin if made_for_it => Fit::Cubin,
            ArtifactKind::Cubin => Fit::OlderCubin,
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Ptx,
    OlderCubin,
    Cubin,
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} {}", self.kind, self.target))
    }
}
