//! Chooses the error to show when jobs fail, and looks for a `min-arch` that would cure it.

use cudakit_core::target::Arch;

use super::{plan::Plan, translate};
use crate::{
    config::ArchList,
    error::{Error, Result},
    frontend::{CompileError, Pass},
};

/// A job that failed.
pub(super) struct Failure {
    /// The index of the area's plan.
    pub area: usize,
    pub arch: Arch,
    pub error: Error,
}

/// Reports one failure, the same one whichever job ended first: the others are mostly that error
/// again, for other architectures.
pub(super) fn first_failure(plans: &[Plan], failures: Vec<Failure>) -> Result<()> {
    let Some(mut first) = failures.into_iter().min_by_key(|it| (it.area, it.arch)) else {
        return Ok(());
    };
    if let Some(refusal) = first.error.downcast_mut::<CompileError>()
        && refusal.pass == Pass::Device
        && refusal.outside_cause().is_none()
    {
        refusal.compiles_from = lowest_that_compiles(&plans[first.area], first.arch);
    }
    Err(first.error)
}

/// The lowest default architecture above `failed` for which the area compiles. The highest is tried
/// first, so that a plain mistake in the code costs one more compile.
fn lowest_that_compiles(plan: &Plan, failed: Arch) -> Option<Arch> {
    let compiles = |&arch: &Arch| {
        let translate = |scan| {
            translate::tier(
                &*plan.front_end,
                &plan.unit(Pass::Device, arch),
                &scan,
                arch,
            )
        };
        plan.scan(Pass::Device, arch).and_then(translate).is_ok()
    };
    let supported = plan.context.toolkit.archs();
    let is_higher = |it: &Arch| supported.contains(it) && it.capability() > failed.capability();
    let higher = Vec::from_iter(ArchList::common().archs().filter(is_higher));
    higher.last().filter(|highest| compiles(highest))?;
    higher.into_iter().find(compiles)
}
