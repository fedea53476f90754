//! Runs the PTX and cubin jobs of every area, longest first.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use cudakit_core::target::{Arch, PtxTier};

use super::{Session, Subject, assemble::Cubin, plan::Plan, translate::Tier};
use crate::{Error, error::Result, jobs, nvcc::CompileError, sync::Shared};

/// What was compiled for one area.
#[derive(Default)]
pub(super) struct Compiled {
    pub tiers: BTreeMap<PtxTier, Arc<Tier>>,
    pub cubins: BTreeMap<Arch, Cubin>,
}

/// A tier comes before any cubin, since it takes longer and more jobs wait for it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Job {
    is_tier: bool,
    weight: u64,
    unit: Reverse<(usize, Arch)>,
}

/// The index of an area, an architecture, and what went wrong there.
type Failure = (usize, Arch, Error);

impl Session<'_> {
    pub(super) fn compile(&self, plans: &[Plan]) -> Result<Vec<Compiled>> {
        let results: Vec<Shared<Compiled>> = plans.iter().map(|_| Shared::default()).collect();
        let (mut first, mut count) = (Vec::new(), 0);
        for (index, plan) in plans.iter().enumerate() {
            for (tier, archs) in plan.work() {
                let weight = plan.lead(tier).1.weight as u64;
                first.push(Job {
                    is_tier: true,
                    weight,
                    unit: Reverse((index, tier.arch())),
                });
                count += 1 + archs.len();
            }
        }
        self.report.expect(count);
        let failures = jobs::run(first, &|job| {
            let Reverse((index, arch)) = job.unit;
            let (plan, result) = (&plans[index], &results[index]);
            let more = match job.is_tier {
                true => self.tier_job(index, plan, PtxTier::new(arch), result),
                false => self.cubin_job(plan, arch, result).map(|()| Vec::new()),
            };
            self.report.advance(&plan.subject.area.name);
            more.map_err(|error| (index, arch, error))
        });
        self.first_failure(plans, failures)?;
        Ok(results
            .iter()
            .map(|result| std::mem::take(&mut *result.lock()))
            .collect())
    }

    fn tier_job(
        &self,
        index: usize,
        plan: &Plan,
        tier: PtxTier,
        result: &Shared<Compiled>,
    ) -> Result<Vec<Job>> {
        let mut archs = plan.work()[&tier].clone();
        let (lead, scan) = plan.lead(tier);
        let first = archs.first().copied().unwrap_or(lead);
        let (compiled, cubin) = self.tier(&plan.subject, lead, scan, first)?;

        let weight = compiled.ptx.size;
        let mut result = result.lock();
        result.tiers.insert(tier, Arc::new(compiled));
        if let Some(cubin) = cubin.filter(|_| !archs.is_empty()) {
            result.cubins.insert(archs.remove(0), cubin);
            self.report.advance(&plan.subject.area.name);
        }
        Ok(archs
            .into_iter()
            .map(|arch| Job {
                is_tier: false,
                weight,
                unit: Reverse((index, arch)),
            })
            .collect())
    }

    fn cubin_job(&self, plan: &Plan, arch: Arch, result: &Shared<Compiled>) -> Result<()> {
        let tier = Arc::clone(&result.lock().tiers[&plan.tiers[&arch]]);
        let cubin = self.cubin(&plan.subject, arch, &tier.ptx)?;
        result.lock().cubins.insert(arch, cubin);
        Ok(())
    }

    /// Reports one failure, the same one whichever job ended first: the others are mostly that
    /// error again, for other architectures.
    pub(super) fn first_failure(&self, plans: &[Plan], failures: Vec<Failure>) -> Result<()> {
        let Some((index, arch, mut error)) = failures.into_iter().min_by_key(|it| (it.0, it.1))
        else {
            return Ok(());
        };
        if let Some(refusal) = error.downcast_mut::<CompileError>()
            && refusal.outside_cause().is_none()
        {
            refusal.compiles_from = self.lowest_that_compiles(&plans[index].subject, arch);
        }
        Err(error)
    }

    /// Looks for a `min-arch` that would cure a failure at `failed`. The highest candidate goes
    /// first, so that a plain mistake in the code costs one more try.
    fn lowest_that_compiles(&self, subject: &Subject, failed: Arch) -> Option<Arch> {
        let compiles = |&arch: &Arch| {
            let scan = self
                .recall_scan(subject, arch)
                .map_or_else(|| self.scan(subject, arch), Ok);
            scan.and_then(|scan| self.tier(subject, arch, &scan, arch))
                .is_ok()
        };
        let defaults = self.defaults();
        let higher: Vec<_> = defaults
            .archs()
            .filter(|it| it.capability() > failed.capability())
            .collect();
        higher.last().filter(|highest| compiles(highest))?;
        higher.into_iter().find(compiles)
    }
}
