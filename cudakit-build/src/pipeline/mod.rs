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
//! [`schedule`] runs the compilers after the scan as parallel jobs.

pub(crate) mod addresses;
mod artifact;
mod assemble;
mod collect;
mod failure;
mod host;
mod plan;
mod runner;
mod schedule;
mod tiers;
mod translate;

pub(crate) use runner::BuildRunner;

use crate::{
    bundle::BuildOutput,
    error::Result,
    frontend::{Context, FrontEnds},
};

/// Builds the project into a bundle that will lie in a folder called `folder`.
fn build(context: &Context, folder: &str) -> Result<BuildOutput> {
    let (report, front_ends) = (context.report, FrontEnds::default());
    let plans = report.phase("preprocess and plan tiers", || {
        plan::plan(context, &front_ends)
    })?;
    let key = collect::key(context, &plans, folder);
    let recall = || Some(context.cache.get(&key)?.into_output(context));
    if let Some(output) = report.phase("look up the bundle", recall) {
        return Ok(output);
    }
    let compiled = report.phase("compile PTX and cubins", || {
        schedule::compile(context, &plans)
    })?;
    report.phase("make the bundle and the Rust", || {
        collect::collect(context, &key, &plans, compiled, folder)
    })
}
