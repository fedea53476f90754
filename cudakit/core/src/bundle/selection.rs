//! Selection among the artifacts of a bundle's manifest.

use super::{Area, Artifact};
use crate::{
    select::{Candidate, Policy, Selection, candidate, select},
    target::{ComputeCapability, CudaVersion},
};

impl Artifact {
    /// What a selection needs to know of the artifact.
    pub fn candidate(&self) -> Candidate {
        candidate(
            self.kind,
            self.arch,
            self.tier(),
            self.min_driver,
            self.sha256,
        )
    }
}

impl Area {
    /// Which artifact `device` would get under `driver`, and why.
    pub fn select(
        &self,
        device: ComputeCapability,
        driver: CudaVersion,
        policy: &Policy,
    ) -> Selection {
        let candidates = self.artifacts.iter().map(Artifact::candidate);
        select(candidates.collect(), device, driver, policy)
    }
}
