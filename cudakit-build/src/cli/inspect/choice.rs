//! Which artifact a GPU would get.

use std::fmt;

use cudakit_core::{
    bundle::Area,
    hash::ArtifactHash,
    select::Policy,
    target::{Arch, ArtifactKind, ComputeCapability, CudaVersion},
};
use serde::Serialize;

use crate::cli::shell::STRONG;

#[derive(Serialize)]
pub(super) struct Choices<'a> {
    gpu: String,
    driver: CudaVersion,
    areas: Vec<Choice<'a>>,
}

#[derive(Serialize)]
struct Choice<'a> {
    name: &'a str,
    chosen: Option<Candidate>,
    candidates: Vec<Candidate>,
    explanation: String,
}

#[derive(Serialize)]
struct Candidate {
    kind: ArtifactKind,
    arch: Arch,
    sha256: ArtifactHash,
    rejection: Option<String>,
}

impl<'a> Choices<'a> {
    /// Asks the code that chooses at run time, with the default policy.
    pub fn new(areas: &'a [Area], gpu: ComputeCapability, driver: Option<CudaVersion>) -> Self {
        let needed = areas
            .iter()
            .flat_map(|area| &area.artifacts)
            .map(|it| it.min_driver)
            .max();
        let driver = driver.or(needed).unwrap_or(CudaVersion::new(12, 0));
        let describe = |it: &cudakit_core::select::Candidate| Candidate {
            kind: it.kind(),
            arch: it.target(),
            sha256: it.hash(),
            rejection: it.rejection().map(|reason| format!("{reason:?}")),
        };
        let choose = |area: &'a Area| {
            let selection = area.select(gpu, driver, &Policy::new());
            Choice {
                name: &area.name,
                chosen: selection.chosen().map(describe),
                candidates: selection.candidates().iter().map(describe).collect(),
                explanation: selection.to_string(),
            }
        };
        Self {
            gpu: gpu.to_string(),
            driver,
            areas: areas.iter().map(choose).collect(),
        }
    }
}

impl fmt::Display for Choices<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.areas.iter().try_for_each(
            |Choice {
                 name, explanation, ..
             }| { writeln!(f, "{STRONG}{name}{STRONG:#}: {}", explanation.trim_end()) },
        )
    }
}
