//! Runs the PTX, cubin and host jobs of every area, longest first.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cudakit_core::target::{Arch, PtxTier};

use super::{
    assemble::{self, Cubin},
    failure::{Failure, first_failure},
    host,
    incremental::{self, Rebuilt},
    plan::Plan,
    supervisor::Supervisor,
    translate::{self, Tier},
};
use crate::{
    error::Result,
    frontend::{Pass, cuda::host::HostObject},
    support::{jobs, report::Stage, sync::Shared},
};

/// What was compiled for one area.
#[derive(Default)]
pub(super) struct Compiled {
    pub tiers: BTreeMap<PtxTier, Arc<Tier>>,
    pub cubins: BTreeMap<Arch, Cubin>,
    pub host: Option<HostObject>,
    /// If any tier was built incrementally, the kernels that were compiled for those.
    pub incremental: Option<BTreeSet<String>>,
}

/// The greatest job runs first. So a tier comes before any cubin, since it takes longer and more
/// jobs wait for it; then the largest input; then the first area and the lowest architecture.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Job {
    Assemble {
        ptx_size: u64,
        unit: Reverse<(usize, Arch)>,
    },
    /// It needs the stub of the lowest tier, which is that of the unit.
    CompileHost { unit: Reverse<(usize, Arch)> },
    Translate {
        weight: usize,
        unit: Reverse<(usize, Arch)>,
    },
}

/// Compiles all that `plans` ask for, and returns the results in their order.
pub(super) fn compile(supervisor: &Supervisor, plans: &[Plan]) -> Result<Vec<Compiled>> {
    let report = supervisor.context.report;
    report.phase("compile PTX and cubins", || run_jobs(supervisor, plans))
}

fn run_jobs(supervisor: &Supervisor, plans: &[Plan]) -> Result<Vec<Compiled>> {
    let results: Vec<Shared<Compiled>> = plans.iter().map(|_| Shared::default()).collect();
    let mut first = Vec::new();
    for (area, plan) in plans.iter().enumerate() {
        for (tier, archs) in plan.work() {
            let (weight, unit) = (plan.lead(tier).1.weight, Reverse((area, tier.arch())));
            first.push(Job::Translate { weight, unit });
            supervisor.expect(plan.task(Stage::Ptx, tier.arch()));
            // The tier's job assembles the first of them too.
            for &arch in archs.iter().skip(1) {
                supervisor.expect(plan.task(Stage::Cubin, arch));
            }
        }
        if let Some((arch, _)) = plan.host_scan() {
            let waits = plan.work().contains_key(&PtxTier::new(arch));
            first.extend((!waits).then_some(Job::CompileHost {
                unit: Reverse((area, arch)),
            }));
            supervisor.expect(plan.task(Stage::Host, arch));
        }
    }
    let failures = jobs::run(first, &|job| {
        let (Job::Assemble { unit, .. } | Job::CompileHost { unit } | Job::Translate { unit, .. }) =
            job;
        let Reverse((area, arch)) = unit;
        let (plan, result) = (&plans[area], &results[area]);
        let tier = PtxTier::new(arch);
        if let Job::Translate { .. } = job
            && let Some(rebuilt) = incremental::rebuild(supervisor, plan, tier, &plan.work()[&tier])
        {
            take_rebuilt(plan, tier, rebuilt, result);
            return Ok(Vec::from_iter(host_job(area, plan, tier)));
        }
        let stage = match job {
            Job::Translate { .. } => Stage::Ptx,
            Job::CompileHost { .. } => Stage::Host,
            Job::Assemble { .. } => Stage::Cubin,
        };
        let more = supervisor.run(&plan.task(stage, arch), plan.weight(), || match job {
            Job::Translate { .. } => run_translate(area, plan, tier, result),
            Job::CompileHost { .. } => run_host(plan, arch, result).map(|()| Vec::new()),
            Job::Assemble { .. } => run_assemble(plan, arch, result).map(|()| Vec::new()),
        });
        more.map_err(|error| Failure { area, arch, error })
    });
    first_failure(plans, failures)?;
    Ok(results
        .iter()
        .map(|it| std::mem::take(&mut *it.lock()))
        .collect())
}

/// Compiles `tier`, and returns the jobs that need it.
fn run_translate(
    area: usize,
    plan: &Plan,
    tier: PtxTier,
    result: &Shared<Compiled>,
) -> Result<Vec<Job>> {
    let mut archs = plan.work()[&tier].clone();
    let (lead, scan) = plan.lead(tier);
    let first = archs.first().copied().unwrap_or(lead);
    let (compiled, cubin) = translate::tier(
        &*plan.front_end,
        &plan.unit(Pass::Device, lead),
        scan,
        first,
    )?;

    plan.start_edits_from(tier);

    let ptx_size = compiled.ptx.size;
    let mut result = result.lock();
    result.tiers.insert(tier, Arc::new(compiled));
    if let Some(cubin) = cubin.filter(|_| !archs.is_empty()) {
        result.cubins.insert(archs.remove(0), cubin);
    }
    let job = |arch| Job::Assemble {
        ptx_size,
        unit: Reverse((area, arch)),
    };
    Ok(archs
        .into_iter()
        .map(job)
        .chain(host_job(area, plan, tier))
        .collect())
}

/// The job that compiles the host code, if it needs the stub of `tier`.
fn host_job(area: usize, plan: &Plan, tier: PtxTier) -> Option<Job> {
    let (arch, _) = plan.host_scan().filter(|it| it.0 == plan.lead(tier).0)?;
    Some(Job::CompileHost {
        unit: Reverse((area, arch)),
    })
}

/// Takes `rebuilt` in place of the jobs of `tier` and of its cubins.
fn take_rebuilt(plan: &Plan, tier: PtxTier, rebuilt: Rebuilt, result: &Shared<Compiled>) {
    let (archs, progress) = (&plan.work()[&tier], &plan.context.report.progress);
    progress.finish(&plan.task(Stage::Ptx, tier.arch()), None);
    for &arch in archs.iter().skip(1) {
        progress.finish(&plan.task(Stage::Cubin, arch), None);
    }
    let mut result = result.lock();
    result.tiers.insert(tier, Arc::new(rebuilt.tier));
    result
        .cubins
        .extend(archs.iter().copied().zip(rebuilt.cubins));
    result
        .incremental
        .get_or_insert_default()
        .extend(rebuilt.compiled);
}

fn run_host(plan: &Plan, arch: Arch, result: &Shared<Compiled>) -> Result<()> {
    let tier = result.lock().tiers.get(&PtxTier::new(arch)).cloned();
    let object = host::object(plan, tier.as_ref().map(|it| it.host_stub.as_str()))?;
    result.lock().host = Some(object);
    Ok(())
}

fn run_assemble(plan: &Plan, arch: Arch, result: &Shared<Compiled>) -> Result<()> {
    let tier = Arc::clone(&result.lock().tiers[&plan.tiers[&arch]]);
    let cubin = assemble::cubin(&plan.unit(Pass::Device, arch), &tier.ptx)?;
    result.lock().cubins.insert(arch, cubin);
    Ok(())
}
