//! The front end for ready PTX: files that are each one tier.

mod interface;

use std::collections::BTreeMap;

use cudakit_core::target::Arch;
pub(crate) use interface::{Declarations, describe, interface};

use super::{
    FrontEnd, Scan, TierRule, Translation, Unit, changed,
    snapshot::{InputSnapshot, Paths},
};
use crate::{
    cache::{Digest, FileState},
    error::Result,
    project::read_ptx,
};

pub(super) struct ReadyPtx<'a> {
    /// The portable path of each file, by its target.
    pub files: &'a BTreeMap<Arch, String>,
}

impl FrontEnd for ReadyPtx<'_> {
    fn scan(&self, unit: &Unit) -> Result<Scan> {
        let (target, text) = read(unit)?;
        let code = Digest::of(&text);
        Ok(Scan {
            tier: TierRule::Fixed(target),
            code,
            exact: code,
            weight: text.len(),
            warnings: String::new(),
            // Every tier's file counts, so that all shards list the same inputs and can merge.
            inputs: InputSnapshot::take(unit, Paths::from_iter(self.files.values().cloned())),
        })
    }

    fn recall(&self, unit: &Unit) -> Option<Scan> {
        self.scan(unit).ok()
    }

    fn translate(&self, unit: &Unit, _: &Scan) -> Result<Translation> {
        Translation::of_ptx(unit.source(), read(unit)?.1)
    }
}

/// The target and the text of the unit's file, as they were when this build first read it.
fn read(unit: &Unit) -> Result<(Arch, String)> {
    let path = unit.path_map.real(unit.source());
    let (digest, target, text) = read_ptx(&path, unit.source())?;
    match unit.context.files.state(&path) == FileState::File(digest) {
        true => Ok((target, text)),
        false => Err(changed(unit.source())),
    }
}
