//! Ready PTX: files that are each one tier.

use cudakit_core::target::Arch;

use super::{Scan, changed, observed::footprint_id};
use crate::{
    cache::{Digest, State},
    error::Result,
    project::{Front, read_ptx},
    stages::{Session, Subject},
};

impl Session<'_> {
    pub(super) fn scan_ready(&self, subject: &Subject, arch: Arch) -> Result<Scan> {
        let file = subject.area.source_for(arch);
        let path = subject.places.real(file);
        let (digest, target, text) = read_ptx(&path, file)?;
        if self.files.state(&path) != State::File(digest) {
            return Err(changed(file));
        }
        // Every shard has them all, so that shards have one origin.
        let list = match &subject.area.front {
            Front::Ready(files) => Vec::from_iter(files.values().map(String::as_str)).join("\0"),
            _ => file.into(),
        };
        let project = self.observe(subject, footprint_id(&list), &list);
        let code = Digest::of(&text);
        Ok(Scan {
            shape: code,
            code,
            exact: code,
            target: Some(target),
            weight: text.len(),
            warnings: String::new(),
            project,
            variables: Vec::new(),
            ptx: text.into(),
        })
    }
}
