//! Builds and merges the shards of `cargo cudakit build --areas`.
//!
//! Host code is linked from all areas at once, so such a shard cannot be a bundle. It holds the cache
//! entries of its compiles instead. The merge is then an ordinary build that finds them all.

use super::{BuildRunner, collect, plan::Plan, schedule};
use crate::{
    bundle::{ArtifactId, BuildOutput},
    cache::Key,
    error::{Error, ErrorKind, Result},
    support::words,
};

impl BuildRunner<'_> {
    /// Compiles the project's areas, and returns the shard's bytes. The cache must come from
    /// [`Cache::carrying`](crate::cache::Cache::carrying).
    pub fn build_shard(&self) -> Result<Vec<u8>> {
        self.with_plans(&|supervisor, plans| {
            schedule::compile(supervisor, plans)?;
            for plan in plans {
                for artifact in plan.artifacts() {
                    self.cache.put_carried(&key(plan, artifact), &true);
                }
            }
            Ok(self.cache.export())
        })
    }

    /// Builds the whole bundle from the shards that the cache has imported.
    pub fn merge_shards(&self) -> Result<BuildOutput> {
        self.with_plans(&|supervisor, plans| {
            check(plans)?;
            super::build(supervisor, plans, self.folder)
        })
    }
}

/// The key of an entry that says that a shard has `artifact`, built from these sources by these
/// compilers.
fn key(plan: &Plan, artifact: ArtifactId) -> Key<bool> {
    let toolkit = plan.context.toolkit.identity;
    let inputs = (toolkit, collect::area_inputs(plan), artifact.to_string());
    Key::new("in a shard", inputs)
}

/// Fails unless the shards have all that `plans` ask for. Otherwise the merge would compile what is
/// missing, which can take hours.
fn check(plans: &[Plan]) -> Result<()> {
    let lack = |plan: &Plan| {
        let mut lacking = plan.artifacts();
        lacking.retain(|&it| plan.context.cache.get(&key(plan, it)).is_none());
        let lacking = words::list(lacking);
        (!lacking.is_empty()).then(|| format!("  area `{}`: {lacking}\n", plan.area.name))
    };
    let lines = String::from_iter(plans.iter().filter_map(lack));
    if lines.is_empty() {
        return Ok(());
    }
    let message = format!(
        "no shard has these artifacts for the sources and compilers here:\n{lines}\
         Name every shard. Build and merge them all from one commit, with the same features and \
         profile, toolkit, host compiler and version of cudakit."
    );
    Err(Error::new(ErrorKind::Bundle, message))
}
