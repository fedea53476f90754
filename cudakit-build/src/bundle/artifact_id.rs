//! Which artifacts a list of architectures asks for, of a fresh build and of a prebuilt bundle.

use std::collections::{BTreeMap, BTreeSet};

use cudakit_core::{
    bundle::Artifact,
    target::{Arch, ArtifactKind, PtxTier},
};

use crate::config::ArchList;

/// What tells an artifact from the others of its area.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ArtifactId {
    Cubin(Arch),
    Ptx(PtxTier),
}

impl ArtifactId {
    pub fn of(artifact: &Artifact) -> Self {
        match artifact.kind {
            ArtifactKind::Ptx => Self::Ptx(artifact.tier()),
            _ => Self::Cubin(artifact.arch),
        }
    }

    /// The artifacts that `archs` asks for: each architecture's cubin, and the PTX of its tier. An
    /// architecture that `tiers` lacks counts as a tier of its own.
    pub fn wanted(archs: &ArchList, tiers: &BTreeMap<Arch, PtxTier>) -> BTreeSet<Self> {
        let mut ids = BTreeSet::new();
        for (arch, outputs) in archs.iter() {
            let tier = tiers.get(&arch).copied().unwrap_or(arch.into());
            ids.extend(outputs.cubin.then_some(Self::Cubin(arch)));
            ids.extend(outputs.ptx.then_some(Self::Ptx(tier)));
        }
        ids
    }
}

/// nvcc's name for it: `sm_90` or `compute_80`.
impl std::fmt::Display for ArtifactId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Cubin(arch) => arch.fmt(f),
            Self::Ptx(tier) => tier.fmt(f),
        }
    }
}
