//! The choice among an area's artifacts, with its reasons.

use std::fmt;

use super::{Candidate, Policy, Rejection};
use crate::target::{ArtifactKind, ComputeCapability, CudaVersion};

/// Which artifact a device and driver get, and why each of the others lost.
///
/// In order, the choice is:
/// 1. an `a` cubin for the device;
/// 2. a cubin for exactly the device, or an `f` cubin of its family;
/// 3. if the [`Policy`] allows, a cubin for an earlier device that runs on this one;
/// 4. the highest PTX tier that device and driver can compile.
///
/// It prints as a line for the outcome, then a line for each artifact.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection {
    device: ComputeCapability,
    driver: CudaVersion,
    candidates: Vec<Candidate>,
}

/// Chooses among `candidates` for a `device` under a `driver`.
pub fn select(
    mut candidates: Vec<Candidate>,
    device: ComputeCapability,
    driver: CudaVersion,
    policy: &Policy,
) -> Selection {
    for candidate in &mut candidates {
        let obstacle = candidate.obstacle(device, driver, policy);
        candidate.rejection = obstacle.or(Some(Rejection::Outranked));
    }
    let best = candidates
        .iter_mut()
        .filter(|candidate| candidate.rejection == Some(Rejection::Outranked))
        .max_by_key(|candidate| candidate.rank(device));
    if let Some(best) = best {
        best.rejection = None;
    }
    Selection {
        device,
        driver,
        candidates,
    }
}

impl Selection {
    /// The artifact to load, if any fits.
    pub fn chosen(&self) -> Option<&Candidate> {
        self.candidates.iter().find(|it| it.rejection.is_none())
    }

    /// Every artifact that was considered, the chosen one included.
    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates
    }

    /// Where nothing fits only because of the driver, the oldest driver with which something would.
    pub fn driver_needed(&self) -> Option<CudaVersion> {
        self.rejected_for(Rejection::DriverTooOld)
            .map(Candidate::min_driver)
            .min()
            .filter(|_| self.chosen().is_none())
    }

    fn rejected_for(&self, rejection: Rejection) -> impl Iterator<Item = &Candidate> {
        self.candidates
            .iter()
            .filter(move |it| it.rejection == Some(rejection))
    }

    fn way_out(&self) -> String {
        if let Some(driver) = self.driver_needed() {
            format!("update the driver to one for CUDA {driver} or later")
        } else if self.rejected_for(Rejection::WrongDevice).count() < self.candidates.len() {
            "relax the selection policy".to_owned()
        } else {
            let arch = crate::target::Arch::from(self.device);
            format!("build for {arch}, if the area's `archs` and `min-arch` can allow it")
        }
    }

    fn verdict(&self, candidate: &Candidate) -> String {
        let Some(rejection) = candidate.rejection else {
            return "chosen".to_owned();
        };
        match rejection {
            Rejection::WrongDevice if candidate.kind() == ArtifactKind::Ptx => {
                format!("cannot be compiled for {}", self.device)
            }
            Rejection::WrongDevice => format!("does not run on {}", self.device),
            Rejection::JitForbidden => "the policy forbids compiling PTX".to_owned(),
            Rejection::JitForced => "the policy forces compiling PTX".to_owned(),
            Rejection::TierExcluded => format!("the policy excludes {}", candidate.tier()),
            Rejection::OlderCubin => {
                "made for an earlier GPU; `Policy::older_cubins` allows it".to_owned()
            }
            Rejection::DriverTooOld => {
                format!("needs a driver for CUDA {}", candidate.min_driver())
            }
            Rejection::Outranked => "would work, but another fits better".to_owned(),
        }
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "compute capability {} with a driver for CUDA {} gets ",
            self.device, self.driver
        )?;
        match self.chosen() {
            Some(chosen) => write!(f, "{chosen}")?,
            None => write!(f, "no artifact; {}", self.way_out())?,
        }
        self.candidates
            .iter()
            .try_for_each(|it| write!(f, "\n  {it:<13}  {}", self.verdict(it)))
    }
}
