//! The cache of the front ends whose scan runs a program that makes the PTX.

use std::{collections::HashMap, sync::Arc, time::Instant};

use cudakit_core::{
    ptx,
    target::{Arch, PtxIsa},
};

use super::{
    NamedInputs, Scan, TierRule, Unit,
    snapshot::{Footprint, InputSnapshot, ScanCache},
};
use crate::{
    cache::{Digest, FileState, record},
    error::Result,
    support::{report::Stage, sync::Shared},
};

/// What one run made, and what it read.
pub(super) struct ProgramOutput {
    pub ptx: String,
    pub warnings: String,
    pub footprint: Footprint,
}

record!(ProgramOutput: ptx, warnings, footprint);

/// Caches the runs of one area's program, and holds their PTX until it is translated.
#[derive(Default)]
pub(super) struct ProgramCache(Shared<HashMap<Digest, Arc<str>>>);

impl ProgramCache {
    /// The scan of an earlier run with these `settings`, if nothing that it read has changed.
    pub fn recall(&self, unit: &Unit, settings: &NamedInputs) -> Option<Scan> {
        let (output, [inputs]) = ScanCache::new(unit, settings).get()?;
        Some(self.scan_of(output, inputs))
    }

    /// Runs `program`, and caches its output for [`recall`](Self::recall).
    pub fn run(
        &self,
        unit: &Unit,
        mut settings: NamedInputs,
        program: &dyn Fn() -> Result<ProgramOutput>,
    ) -> Result<Scan> {
        let (started, files) = (Instant::now(), unit.context.files);
        files.wait_for_clock();
        let output = program()?;
        let inputs = InputSnapshot::record(unit, output.footprint.clone());

        // If a file changed under the program, the PTX may belong to neither version.
        let is_settled = |path: &String| {
            let path = unit.path_map.real(path);
            !matches!(files.state(&path), FileState::File(_)) || files.is_settled(&path)
        };
        if output.footprint.paths.iter().all(is_settled) {
            ScanCache::new(unit, &settings).put(&output, [&inputs]);
        }
        inputs.name_in(&mut settings, unit);
        settings.report(Stage::Ptx, unit, started.elapsed());
        Ok(self.scan_of(output, inputs))
    }

    /// The PTX of a `scan` that this cache gave.
    pub fn ptx(&self, scan: &Scan) -> Arc<str> {
        Arc::clone(&self.0.lock()[&scan.exact])
    }

    fn scan_of(
        &self,
        ProgramOutput { ptx, warnings, .. }: ProgramOutput,
        inputs: Arc<InputSnapshot>,
    ) -> Scan {
        let (code, weight) = (Digest::of(&ptx), ptx.len());
        // Two architectures have the same code if only their headers differ.
        let body = ptx::with_target(&ptx::with_isa(&ptx, PtxIsa::new(1, 0)), Arch::new(1, 0));
        self.0.lock().insert(code, ptx.into());
        Scan {
            tier: TierRule::SharedBy(Digest::of(body)),
            code,
            exact: code,
            weight,
            warnings,
            inputs,
        }
    }
}
