//! Tells the timings report why a compiler ran.

use std::{collections::BTreeMap, time::Duration};

use super::{Context, Unit};
use crate::{
    cache::{Digest, Key},
    support::{
        report::{Job, Stage},
        words,
    },
};

/// The inputs of a stage, each under the name that a report gives it, such as "the flags".
#[derive(Hash)]
pub(crate) struct NamedInputs(BTreeMap<String, Digest>);

impl<const N: usize> From<[(&str, Digest); N]> for NamedInputs {
    fn from(inputs: [(&str, Digest); N]) -> Self {
        let mut named = Self(BTreeMap::new());
        for (name, digest) in inputs {
            named.insert(name, digest);
        }
        named
    }
}

impl NamedInputs {
    pub fn insert(&mut self, name: &str, digest: Digest) {
        self.0.insert(name.into(), digest);
    }

    /// Reports a run that missed the cache, with the inputs that differ from the unit's last run.
    pub fn report(&self, stage: Stage, unit: &Unit, took: Duration) {
        self.report_for(
            stage,
            unit.context,
            unit.area.name.clone(),
            unit.target(),
            took,
        );
    }

    /// Reports a run that belongs to no single unit, under the name `area`.
    pub fn report_for(
        &self,
        stage: Stage,
        context: &Context,
        area: String,
        target: String,
        took: Duration,
    ) {
        let key = Key::new(
            "last run",
            (&context.project.package, &area, stage, &target),
        );
        let reason = match context.cache.get(&key) {
            Some(before) => difference(&before, &self.0),
            None => "not built before".into(),
        };
        context.cache.put(&key, &self.0);
        context.report.job(Job {
            stage,
            area,
            target,
            took,
            reason,
        });
    }
}

fn difference(before: &BTreeMap<String, Digest>, now: &BTreeMap<String, Digest>) -> String {
    let gone = before.keys().filter(|name| !now.contains_key(*name));
    let changed = now
        .keys()
        .filter(|name| before.get(*name) != now.get(*name));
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
