//! Scans every unit, and works out what each area needs compiled.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use cudakit_core::target::{Arch, PtxTier};

use super::{Session, Subject, front::Scan, tiers};
use crate::{
    bundle::Slot,
    config::{ArchList, Outputs},
    error::Result,
    jobs,
    project::{Area, Front, Targets},
    sync::Shared,
};

/// The index of an area and the architectures to scan it for, which run in ascending order.
type ScanJob = Reverse<(usize, Vec<Arch>)>;

/// What to compile for one area.
pub(super) struct Plan<'a> {
    pub subject: Subject<'a>,
    pub built: ArchList,
    pub scans: BTreeMap<Arch, Scan>,
    pub tiers: BTreeMap<Arch, PtxTier>,
}

impl Plan<'_> {
    /// The artifacts that go into the bundle.
    pub fn slots(&self) -> BTreeSet<Slot> {
        Slot::wanted(&self.built, &self.tiers)
    }

    /// Each tier to compile, with the architectures whose cubins are assembled from it.
    ///
    /// An area that is built for none still compiles its lowest tier. Nothing of that is
    /// embedded, but its launchers exist, and loading them is an error that the program can handle.
    pub fn work(&self) -> BTreeMap<PtxTier, Vec<Arch>> {
        let mut work = BTreeMap::<_, Vec<_>>::new();
        for slot in self.slots() {
            match slot {
                Slot::Cubin(arch) => work.entry(self.tiers[&arch]).or_default().push(arch),
                Slot::Ptx(tier) => _ = work.entry(tier).or_default(),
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

impl<'a> Session<'a> {
    pub(super) fn plan(&self) -> Result<Vec<Plan<'a>>> {
        let mut plans = Vec::new();
        let (mut missing, mut jobs_at_most) = (Vec::new(), 0);
        for (index, area) in self.project.areas.iter().enumerate() {
            let Targets { planned, built } = self.targets(area)?;
            let (subject, mut scans) = (self.subject(area), BTreeMap::new());
            let mut archs = Vec::new();
            for arch in planned.archs() {
                match self.recall_scan(&subject, arch) {
                    Some(scan) => _ = scans.insert(arch, scan),
                    None => archs.push(arch),
                }
            }
            // Until the tiers are known, each architecture may need one as well as a cubin.
            jobs_at_most += archs.len() + (2 * built.archs().count()).max(1);
            // The runs of Cargo or of a command share a folder, so they are one job.
            let together = if matches!(area.front, Front::Cuda) {
                1
            } else {
                usize::MAX
            };
            missing.extend(
                archs
                    .chunks(together)
                    .map(|it| Reverse((index, it.to_vec()))),
            );
            plans.push(Plan {
                subject,
                built,
                scans,
                tiers: BTreeMap::new(),
            });
        }

        self.report.expect(jobs_at_most);
        let scanned = Shared::<Vec<_>>::default();
        let failures = jobs::run(missing, &|Reverse((index, archs)): ScanJob| {
            let subject = &plans[index].subject;
            for (turn, arch) in archs.into_iter().enumerate() {
                // A command that is not told the architecture has run for all of them.
                let recalled = (turn > 0)
                    .then(|| self.recall_scan(subject, arch))
                    .flatten();
                let scan = recalled.map_or_else(|| self.scan(subject, arch), Ok);
                let scan = scan.map_err(|error| (index, arch, error))?;
                scanned.lock().push((index, arch, scan));
                self.report.advance(&subject.area.name);
            }
            Ok(Vec::new())
        });
        self.first_failure(&plans, failures)?;
        for (index, arch, scan) in scanned.lock().drain(..) {
            plans[index].scans.insert(arch, scan);
        }

        for Plan {
            subject,
            scans,
            tiers,
            ..
        } in &mut plans
        {
            let shape = |(&arch, scan): (&Arch, &Scan)| {
                (arch, (scan.shape, subject.area.options(arch).flags))
            };
            *tiers = tiers::plan(&scans.iter().map(shape).collect::<Vec<_>>());
            let dictated = scans
                .iter()
                .filter_map(|(&arch, scan)| Some((arch, scan.target?.into())));
            tiers.extend(dictated);
        }
        Ok(plans)
    }

    /// The default architectures that the toolkit has.
    pub(super) fn defaults(&self) -> ArchList {
        ArchList::common().filtered(|arch| self.toolkit.archs().contains(&arch))
    }

    fn targets(&self, area: &Area) -> Result<Targets> {
        let mut defaults = self.defaults();
        let mut lowest = area.min_arch;
        if let Front::Ready(files) = &area.front {
            // Each file is built by default, also one for a target such as sm_90a.
            let is_used = |target: &Arch| {
                defaults
                    .archs()
                    .any(|it| area.file_for(it).is_some_and(|it| it.0 == target))
            };
            let unused = files
                .keys()
                .filter(|it| !is_used(it) && self.toolkit.archs().contains(it));
            defaults.extend(Vec::from_iter(unused.map(|&it| (it, Outputs::BOTH))));
            lowest = self
                .toolkit
                .archs()
                .iter()
                .copied()
                .find(|&it| area.file_for(it).is_some());
        }
        let Targets { mut planned, built } =
            self.project.targets(area, &defaults, self.toolkit.archs());
        built
            .archs()
            .try_for_each(|arch| self.toolkit.require(arch))?;
        if planned.is_empty() {
            planned.extend(lowest.map(|arch| (arch, Outputs::BOTH)));
        }
        Ok(Targets {
            planned: planned.filtered(|arch| self.toolkit.archs().contains(&arch)),
            built,
        })
    }
}
