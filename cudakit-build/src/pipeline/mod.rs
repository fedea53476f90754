//! The stages from sources to a bundle.
//!
//! | Stage | Turns | Into |
//! |---|---|---|
//! | [`plan`] | each area's source | a scan for each architecture, and the tiers that they share |
//! | [`translate`] | a tier's scan | PTX, and the interface of its kernels |
//! | [`assemble`] | a tier's PTX | one architecture's cubin |
//! | [`host`] | an area's host code, and its lowest tier's stub | an object, and with the others an archive |
//! | [`collect`] | all of those | the manifest and the generated Rust |
//!
//! Each is a function of content, and its result is cached under the hash of all that it reads.
//! [`schedule`] runs the compilers after the scan as parallel jobs, and [`supervisor`] holds each
//! job back until there is memory for it. After an edit, [`incremental`] may stand in for the second
//! and the third.

pub(crate) mod addresses;
mod artifact;
mod assemble;
mod collect;
mod failure;
mod host;
mod incremental;
mod plan;
mod runner;
mod schedule;
#[cfg(feature = "cli")]
mod shard;
mod supervisor;
mod tiers;
mod translate;
mod watch;

#[cfg(any(test, cudakit_fuzz))]
pub(crate) use incremental::split_and_join;
use plan::Plan;
pub(crate) use runner::BuildRunner;
#[cfg(feature = "cli")]
pub(crate) use supervisor::Cost;
use supervisor::Supervisor;
pub(crate) use watch::LOG_INTERVAL;

use crate::{
    bundle::BuildOutput,
    error::Result,
    frontend::{Context, FrontEnds},
};

/// Scans the project, and hands its plans to `then`.
fn with_plans<T>(context: &Context, then: &dyn Fn(&Supervisor, &[Plan]) -> Result<T>) -> Result<T> {
    let (supervisor, front_ends) = (Supervisor::new(context)?, FrontEnds::default());
    let plan = || plan::plan(&supervisor, &front_ends);
    then(
        &supervisor,
        &context.report.phase("preprocess and plan tiers", plan)?,
    )
}

/// Builds `plans` into a bundle that will lie in a folder called `folder`.
fn build(supervisor: &Supervisor, plans: &[Plan], folder: &str) -> Result<BuildOutput> {
    let context @ Context { report, cache, .. } = supervisor.context;
    let key = collect::key(context, plans, folder);
    let recall = || Some(cache.get(&key)?.into_output(context));
    if let Some(output) = report.phase("look up the bundle", recall) {
        plans.iter().for_each(Plan::start_edits_from_here);
        return Ok(output);
    }
    let compiled = schedule::compile(supervisor, plans)?;
    report.phase("make the bundle and the Rust", || {
        collect::collect(supervisor, &key, plans, compiled, folder)
    })
}
