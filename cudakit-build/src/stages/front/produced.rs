//! The cache of the front ends whose scan runs a program that makes the PTX.
//!
//! As with C++, it has two steps. The unit's settings lead to the paths and variables that its last
//! run read, and the settings with what those hold today lead to the result.

use std::{sync::Arc, time::Instant};

use cudakit_core::{
    ptx,
    target::{Arch, PtxIsa},
};

use super::{
    Scan,
    observed::{Observed, Paths},
};
use crate::{
    cache::{Digest, Key, State},
    error::Result,
    report::Stage,
    stages::{Session, Subject},
};

/// All that decides a run besides what it reads, each part named for the report.
pub(super) type Settings = Vec<(String, Digest)>;

/// What one run made, and what it read.
pub(super) struct Produced {
    pub ptx: String,
    pub warnings: String,
    pub paths: Paths,
    pub variables: Vec<String>,
}

impl Session<'_> {
    pub(super) fn recall_produced(&self, subject: &Subject, settings: &Settings) -> Option<Scan> {
        let key = self.produced_key(subject, settings);
        let [footprint, variables] = self.cache.get(key.finish())?;
        let project = self.recall_footprint(subject, footprint.parse().ok()?)?;
        let result = key.with(project.state).with(self.values(&variables));
        let [ptx, warnings] = self.cache.get(result.finish())?;
        Some(scan(ptx, warnings, project, &variables))
    }

    /// Runs a program for the unit, and records the result for the fast path.
    pub(super) fn produce(
        &self,
        subject: &Subject,
        arch: Arch,
        mut settings: Settings,
        run: &dyn Fn() -> Result<Produced>,
    ) -> Result<Scan> {
        let started = Instant::now();
        self.files.wait_for_clock();
        let made = run()?;
        let key = self.produced_key(subject, &settings);
        let project = self.record_footprint(subject, made.paths);
        let variables = made.variables.join("\0");
        let values = self.values(&variables);

        // If a file changed under the program, the PTX may belong to neither version.
        let is_settled = |path: &String| {
            let path = subject.places.real(path);
            !matches!(self.files.state(&path), State::File(_)) || self.files.is_settled(&path)
        };
        if project.paths.iter().all(is_settled) {
            let footprint = project.id.to_string();
            self.cache.put(key.finish(), &[&footprint, &variables]);
            let result = key.with(project.state).with(values);
            self.cache
                .put(result.finish(), &[&made.ptx, &made.warnings]);
        }
        settings.push(("a variable".into(), values));
        settings.extend(self.named_files(subject, &project));
        self.log(Stage::Ptx, subject, arch, started, &settings);
        Ok(scan(made.ptx, made.warnings, project, &variables))
    }

    fn produced_key(&self, subject: &Subject, settings: &Settings) -> Key {
        Key::new("produced")
            .with_all(settings.iter().map(|it| it.1))
            .with(&self.project.package)
            .with(&subject.area.source)
    }

    /// The hash of the variables whose names are between the NULs of `names`.
    fn values(&self, names: &str) -> Digest {
        let value = |name| format!("{name}={:?}", self.env.verbatim(name));
        let values = names.split_terminator('\0').map(value);
        Key::new("variables").with_all(values).finish()
    }
}

fn scan(ptx: String, warnings: String, project: Arc<Observed>, variables: &str) -> Scan {
    let code = Digest::of(&ptx);
    // Two architectures have the same code if only their headers differ.
    let body = ptx::with_target(&ptx::with_isa(&ptx, PtxIsa::new(1, 0)), Arch::new(1, 0));
    Scan {
        shape: Digest::of(body),
        code,
        exact: code,
        target: None,
        weight: ptx.len(),
        warnings,
        project,
        variables: variables.split_terminator('\0').map(Into::into).collect(),
        ptx: ptx.into(),
    }
}
