//! What a runtime has loaded.

use std::fmt;

use super::Module;
use crate::types::LoadedArtifact;

/// What a [`Runtime`](crate::Runtime) had in its cache at one moment. It keeps nothing loaded.
///
/// It prints a line for each module, such as `math: cubin sm_90 sha256:3f9a…, 4096 bytes`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoadedKernels(Vec<LoadedArea>);

impl LoadedKernels {
    pub(super) fn new(areas: impl Iterator<Item = LoadedArea>) -> Self {
        let mut areas = Vec::from_iter(areas);
        areas.sort_by(|a, b| (&a.name, a.artifact.hash()).cmp(&(&b.name, b.artifact.hash())));
        Self(areas)
    }

    /// Each module, in the order of the areas' names.
    pub fn areas(&self) -> &[LoadedArea] {
        &self.0
    }

    /// The first module of the area called `name`.
    pub fn area(&self, name: &str) -> Option<&LoadedArea> {
        self.0.iter().find(|area| area.name == name)
    }

    /// The size of them all, as the budget counts it.
    pub fn bytes(&self) -> usize {
        self.0.iter().map(LoadedArea::bytes).sum()
    }
}

impl fmt::Display for LoadedKernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut areas = self.0.iter();
        areas.try_for_each(|it| writeln!(f, "{}: {}, {} bytes", it.name, it.artifact, it.bytes))
    }
}

/// One module of [`LoadedKernels`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoadedArea {
    name: String,
    artifact: LoadedArtifact,
    bytes: usize,
    in_use: bool,
}

impl LoadedArea {
    pub(super) fn new(module: &Module) -> Self {
        Self {
            name: module.area().name().to_owned(),
            artifact: *module.artifact(),
            bytes: module.size(),
            in_use: module.is_in_use(),
        }
    }

    /// The area's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Which artifact was loaded.
    pub fn artifact(&self) -> &LoadedArtifact {
        &self.artifact
    }

    /// The artifact's size, uncompressed.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether it could not be evicted: a module, launcher, kernel or graph held it, or the host
    /// had looked up one of its variables, whose values a reload would reset.
    pub fn is_in_use(&self) -> bool {
        self.in_use
    }
}
