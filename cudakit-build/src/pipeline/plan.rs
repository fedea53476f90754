//! The first stage: scans every unit, and works out what each area needs compiled.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use cudakit_core::target::{Arch, PtxTier};

use super::{
    failure::{Failure, first_failure},
    incremental::baseline,
    supervisor::Supervisor,
    tiers, translate,
};
use crate::{
    bundle::ArtifactId,
    config::ArchList,
    error::Result,
    frontend::{
        Context, FrontEnd, FrontEnds, Pass, Scan, TierRule, Unit, add_flag_files, cuda::Cuda,
    },
    project::{Area, Targets},
    support::{jobs, progress::Task, report::Stage, sync::Shared},
};

/// What to compile for one area.
pub(super) struct Plan<'a> {
    pub context: &'a Context<'a>,
    pub area: &'a Area,
    pub front_end: Box<dyn FrontEnd + 'a>,
    /// Compiles the host code, if there is any.
    pub cuda: Cuda<'a>,
    /// The architectures that get artifacts. Tiers are planned over those of `scans`, which may be more.
    pub built: ArchList,
    pub scans: BTreeMap<Arch, Scan>,
    /// The host code, with the settings of each architecture that has its own.
    pub host_scans: BTreeMap<Arch, Scan>,
    pub tiers: BTreeMap<Arch, PtxTier>,
}

/// Scans one area for some architectures, one after the other.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ScanJob {
    /// The index of the area's plan.
    area: usize,
    units: Vec<(Pass, Arch)>,
}

impl Plan<'_> {
    pub fn unit(&self, pass: Pass, arch: Arch) -> Unit<'_> {
        Unit {
            pass,
            ..self.context.unit(self.area, arch)
        }
    }

    pub fn task(&self, stage: Stage, arch: Arch) -> Task {
        Task {
            stage,
            area: self.area.name.clone(),
            target: match stage {
                Stage::Host | Stage::Types => self.context.project.triple.clone(),
                _ => arch.to_string(),
            },
        }
    }

    /// The task that scans one pass. For a front end other than C++'s, that is the whole compile.
    fn scan_task(&self, pass: Pass, arch: Arch) -> Task {
        let mut task = self.task(Stage::Preprocess, arch);
        if pass == Pass::Host {
            task.target += " (host)";
        }
        task
    }

    /// The [`Scan::weight`] of the area's largest scan.
    pub fn weight(&self) -> usize {
        self.all_scans().map(|it| it.1.weight).max().unwrap_or(0)
    }

    /// The scan of one pass for `arch`, if the cache has it.
    fn recall(&self, pass: Pass, arch: Arch) -> Option<Scan> {
        let unit = self.unit(pass, arch);
        Some(add_flag_files(&unit, self.front_end.recall(&unit)?))
    }

    /// The scan of one pass for `arch`, from the cache or from the front end.
    pub fn scan(&self, pass: Pass, arch: Arch) -> Result<Scan> {
        let unit = self.unit(pass, arch);
        let run = || Ok(add_flag_files(&unit, self.front_end.scan(&unit)?));
        self.recall(pass, arch).map_or_else(run, Ok)
    }

    fn insert(&mut self, pass: Pass, arch: Arch, scan: Scan) {
        match pass {
            Pass::Device => self.scans.insert(arch, scan),
            Pass::Host => self.host_scans.insert(arch, scan),
        };
    }

    /// The scans of both passes.
    pub fn all_scans(&self) -> impl Iterator<Item = (&Arch, &Scan)> {
        self.scans.iter().chain(&self.host_scans)
    }

    /// The artifacts that go into the bundle.
    pub fn artifacts(&self) -> BTreeSet<ArtifactId> {
        ArtifactId::wanted(&self.built, &self.tiers)
    }

    /// Each tier to compile, with the architectures whose cubins are assembled from it.
    ///
    /// An area that is built for none still compiles its lowest tier. Nothing of that is
    /// embedded, but its launchers exist, and loading them is an error that the program can handle.
    /// With `CUDAKIT_ARCHS=none` that goes for every tier.
    pub fn work(&self) -> BTreeMap<PtxTier, Vec<Arch>> {
        let mut work = BTreeMap::<_, Vec<_>>::new();
        for artifact in self.artifacts() {
            match artifact {
                ArtifactId::Cubin(arch) => work.entry(self.tiers[&arch]).or_default().push(arch),
                ArtifactId::Ptx(tier) => _ = work.entry(tier).or_default(),
            }
        }
        if work.is_empty() {
            let count = if self.context.project.archs.is_none {
                usize::MAX
            } else {
                1
            };
            work.extend(
                self.tiers
                    .values()
                    .take(count)
                    .map(|&tier| (tier, Vec::new())),
            );
        }
        work
    }

    /// Makes the area's tiers, which the cache has whole, the ones that the next edit is compared with.
    pub fn start_edits_from_here(&self) {
        if self.context.local.is_some() {
            self.work()
                .into_keys()
                .for_each(|tier| self.start_edits_from(tier));
        }
    }

    pub fn start_edits_from(&self, tier: PtxTier) {
        let (lead, scan) = self.lead(tier);
        let unit = &self.unit(Pass::Device, lead);
        baseline::start_from(unit, translate::identity(unit, scan));
    }

    /// The lowest architecture of `tier`, with the scan that the tier is compiled from.
    pub fn lead(&self, tier: PtxTier) -> (Arch, &Scan) {
        let found = self.tiers.iter().find(|it| *it.1 == tier);
        let arch = *found.expect("every tier is that of an architecture").0;
        (arch, &self.scans[&arch])
    }
}

/// The plan of each area, in the project's order.
pub(super) fn plan<'a>(
    supervisor: &Supervisor<'a>,
    front_ends: &'a FrontEnds,
) -> Result<Vec<Plan<'a>>> {
    let (context, mut plans, mut missing) = (supervisor.context, Vec::new(), Vec::new());
    for (index, area) in context.project.areas.iter().enumerate() {
        let Targets { planned, built } = context.targets(area);
        built
            .archs()
            .try_for_each(|arch| context.toolkit.require(arch))?;
        let mut plan = Plan {
            context,
            area,
            front_end: front_ends.of(area),
            cuda: front_ends.cuda(),
            built,
            scans: BTreeMap::new(),
            host_scans: BTreeMap::new(),
            tiers: BTreeMap::new(),
        };
        let of_host = plan
            .host_archs(planned.archs())
            .into_iter()
            .map(|it| (Pass::Host, it));
        let mut units = Vec::new();
        for (pass, arch) in planned.archs().map(|it| (Pass::Device, it)).chain(of_host) {
            match plan.recall(pass, arch) {
                Some(scan) => plan.insert(pass, arch, scan),
                None => units.push((pass, arch)),
            }
        }
        for &(pass, arch) in &units {
            supervisor.expect(plan.scan_task(pass, arch));
        }
        let per_job = if plan.front_end.scans_in_parallel() {
            1
        } else {
            usize::MAX
        };
        let job = |units: &[_]| {
            Reverse(ScanJob {
                area: index,
                units: units.into(),
            })
        };
        missing.extend(units.chunks(per_job).map(job));
        plans.push(plan);
    }

    let scanned = Shared::<Vec<_>>::default();
    let failures = jobs::run(missing, &|Reverse(ScanJob { area, units })| {
        for (pass, arch) in units {
            // A command that is not told the architecture runs for the first, and the rest recall that.
            let work = || {
                let scan = plans[area].scan(pass, arch)?;
                scanned.lock().push((area, pass, arch, scan));
                Ok(())
            };
            let result = supervisor.run(&plans[area].scan_task(pass, arch), 0, work);
            result.map_err(|error| Failure { area, arch, error })?;
        }
        Ok(Vec::new())
    });
    first_failure(&plans, failures)?;
    for (area, pass, arch, scan) in scanned.lock().drain(..) {
        plans[area].insert(pass, arch, scan);
    }
    plans.iter().try_for_each(Plan::check_host_scans)?;

    for Plan {
        area, scans, tiers, ..
    } in &mut plans
    {
        let code = |(&arch, scan): (&Arch, &Scan)| (arch, (scan.tier, area.options(arch).flags));
        *tiers = tiers::plan(&Vec::from_iter(scans.iter().map(code)));
        for (&arch, scan) in &*scans {
            if let TierRule::Fixed(target) = scan.tier {
                tiers.insert(arch, target.into());
            }
        }
    }
    Ok(plans)
}
