//! The first stage: scans every unit, and works out what each area needs compiled.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use cudakit_core::target::{Arch, PtxTier};

use super::{
    failure::{Failure, first_failure},
    tiers,
};
use crate::{
    bundle::ArtifactId,
    config::{ArchList, Outputs},
    error::Result,
    frontend::{Context, FrontEnd, FrontEnds, Scan, TierRule, Unit, add_flag_files},
    project::{Area, Targets},
    support::{jobs, sync::Shared},
};

/// What to compile for one area.
pub(super) struct Plan<'a> {
    pub context: &'a Context<'a>,
    pub area: &'a Area,
    pub front_end: Box<dyn FrontEnd + 'a>,
    /// The architectures that get artifacts. Tiers are planned over those of `scans`, which may be more.
    pub built: ArchList,
    pub scans: BTreeMap<Arch, Scan>,
    pub tiers: BTreeMap<Arch, PtxTier>,
}

/// Scans one area for some architectures, one after the other.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ScanJob {
    /// The index of the area's plan.
    area: usize,
    archs: Vec<Arch>,
}

impl Plan<'_> {
    pub fn unit(&self, arch: Arch) -> Unit<'_> {
        self.context.unit(self.area, arch)
    }

    /// The scan for `arch`, from the cache or from the front end.
    pub fn scan(&self, arch: Arch) -> Result<Scan> {
        let unit = self.unit(arch);
        let scan = self
            .front_end
            .recall(&unit)
            .map_or_else(|| self.front_end.scan(&unit), Ok)?;
        Ok(add_flag_files(&unit, scan))
    }

    /// The artifacts that go into the bundle.
    pub fn artifacts(&self) -> BTreeSet<ArtifactId> {
        ArtifactId::wanted(&self.built, &self.tiers)
    }

    /// Each tier to compile, with the architectures whose cubins are assembled from it.
    ///
    /// An area that is built for none still compiles its lowest tier. Nothing of that is
    /// embedded, but its launchers exist, and loading them is an error that the program can handle.
    pub fn work(&self) -> BTreeMap<PtxTier, Vec<Arch>> {
        let mut work = BTreeMap::<_, Vec<_>>::new();
        for artifact in self.artifacts() {
            match artifact {
                ArtifactId::Cubin(arch) => work.entry(self.tiers[&arch]).or_default().push(arch),
                ArtifactId::Ptx(tier) => _ = work.entry(tier).or_default(),
            }
        }
        if work.is_empty() {
            work.extend(self.tiers.values().next().map(|&tier| (tier, Vec::new())));
        }
        work
    }

    /// The lowest architecture of `tier`, whose scan stands for it.
    pub fn lead(&self, tier: PtxTier) -> (Arch, &Scan) {
        let found = self.tiers.iter().find(|it| *it.1 == tier);
        let arch = *found.expect("every tier is that of an architecture").0;
        (arch, &self.scans[&arch])
    }
}

/// The plan of each area, in the project's order.
pub(super) fn plan<'a>(context: &'a Context, front_ends: &'a FrontEnds) -> Result<Vec<Plan<'a>>> {
    let (mut plans, mut missing, mut jobs_at_most) = (Vec::new(), Vec::new(), 0);
    for (index, area) in context.project.areas.iter().enumerate() {
        let Targets { planned, built } = targets(context, area)?;
        let (front_end, mut scans, mut archs) = (front_ends.of(area), BTreeMap::new(), Vec::new());
        for arch in planned.archs() {
            let unit = context.unit(area, arch);
            match front_end.recall(&unit) {
                Some(scan) => _ = scans.insert(arch, add_flag_files(&unit, scan)),
                None => archs.push(arch),
            }
        }
        // Until the tiers are known, each architecture may need one as well as a cubin.
        jobs_at_most += archs.len() + (2 * built.archs().count()).max(1);
        let per_job = if front_end.scans_in_parallel() {
            1
        } else {
            usize::MAX
        };
        let job = |archs: &[Arch]| {
            Reverse(ScanJob {
                area: index,
                archs: archs.into(),
            })
        };
        missing.extend(archs.chunks(per_job).map(job));
        plans.push(Plan {
            context,
            area,
            front_end,
            built,
            scans,
            tiers: BTreeMap::new(),
        });
    }

    context.report.expect(jobs_at_most);
    let scanned = Shared::<Vec<_>>::default();
    let failures = jobs::run(missing, &|Reverse(ScanJob { area, archs })| {
        for arch in archs {
            // A command without `{arch}` runs once, and the other architectures hit the cache.
            let scan = plans[area]
                .scan(arch)
                .map_err(|error| Failure { area, arch, error })?;
            scanned.lock().push((area, arch, scan));
            context.report.advance(&plans[area].area.name);
        }
        Ok(Vec::new())
    });
    first_failure(&plans, failures)?;
    for (area, arch, scan) in scanned.lock().drain(..) {
        plans[area].scans.insert(arch, scan);
    }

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

/// The architectures of `area`, as far as the toolkit has them.
fn targets(context: &Context, area: &Area) -> Result<Targets> {
    let supported = context.toolkit.archs();
    let Targets { mut planned, built } =
        context
            .project
            .targets(area, &area.default_archs(supported), supported);
    built
        .archs()
        .try_for_each(|arch| context.toolkit.require(arch))?;
    if planned.is_empty() {
        planned.extend(
            area.lowest_arch(supported)
                .map(|arch| (arch, Outputs::BOTH)),
        );
    }
    Ok(Targets {
        planned: planned.filtered(|arch| supported.contains(&arch)),
        built,
    })
}
