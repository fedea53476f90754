//! Tells the report why a job ran.

use std::{collections::BTreeMap, time::Instant};

use cudakit_core::target::Arch;

use super::{Session, Subject};
use crate::{
    cache::{Digest, Key},
    report::{Job, Stage},
    words,
};

impl Session<'_> {
    /// Logs a job that missed the cache, comparing its named `inputs` with those of its last run.
    pub(super) fn log(
        &self,
        stage: Stage,
        subject: &Subject,
        arch: Arch,
        started: Instant,
        inputs: &[(String, Digest)],
    ) {
        let area = subject.area.name.clone();
        let slot = Key::new("last run")
            .with(&self.project.package)
            .with(&area)
            .with_text(stage)
            .with_text(arch)
            .finish();
        let now: String = inputs
            .iter()
            .map(|(name, digest)| format!("{digest} {name}\n"))
            .collect();
        let reason = match self.cache.get(slot) {
            Some([before]) => difference(&before, &now),
            None => "not built before".into(),
        };
        self.cache.put(slot, &[&now]);
        self.report.job(Job {
            stage,
            area,
            arch,
            took: started.elapsed(),
            reason,
        });
    }
}

fn difference(before: &str, now: &str) -> String {
    fn by_name(text: &str) -> BTreeMap<&str, &str> {
        text.lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(digest, name)| (name, digest))
            .collect()
    }
    let (before, now) = (by_name(before), by_name(now));
    let gone = before.keys().filter(|name| !now.contains_key(*name));
    let changed = now
        .iter()
        .filter(|(name, digest)| before.get(*name) != Some(digest))
        .map(|it| it.0);
    match changed.chain(gone).collect::<Vec<_>>().as_slice() {
        [] => "no usable cache entry".into(),
        few @ ([_] | [_, _] | [_, _, _]) => format!("changed: {}", words::list(few)),
        many => format!(
            "changed: {} and {} more",
            words::list(&many[..3]),
            many.len() - 3
        ),
    }
}
