//! Decides which architectures each area is built for.

use cudakit_core::target::{Arch, PtxTier};

use super::ProjectError;
use crate::{
    config::{ArchGroup, ArchList},
    support::words,
};

/// The project's lists of architectures.
#[derive(Debug, Clone, Default)]
pub(crate) struct Archs {
    /// The project's `archs`.
    pub written: Option<ArchList>,
    /// `CUDAKIT_ARCHS`.
    pub requested: Option<ArchList>,
    /// `CUDAKIT_ARCHS` where it is `all` or `all-major`, which only a toolkit can turn into a
    /// list. A prebuilt bundle is judged as if it were unset.
    pub requested_group: Option<ArchGroup>,
    /// Whether `CUDAKIT_ARCHS` is `none`. Tiers are planned as if it were unset, and nothing is built.
    pub is_none: bool,
    /// `keep-archs`: what is built beside `requested`, except in a shard.
    pub kept: ArchList,
    /// What areas list for themselves at capabilities that `written` lacks.
    pub of_areas_only: ArchList,
    /// Whether `requested` names one shard of a whole build. A shard for an architecture in
    /// `of_areas_only` then gives the other areas no artifact that the whole build would not.
    pub is_shard: bool,
}

/// The architectures of one area.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Targets {
    /// The architectures over which tiers are planned.
    pub planned: ArchList,
    /// The part of `planned` that gets artifacts.
    pub built: ArchList,
}

impl Archs {
    /// Refuses a `keep-archs` with an entry that a build with no variable set would not have.
    pub fn check_kept(&self) -> Result<(), ProjectError> {
        let all = self.written.clone().unwrap_or_else(ArchList::common);
        let adds = |&entry: &_| ArchList::from_iter(all.iter().chain([entry])) != all;
        let strays = ArchList::from_iter(self.kept.iter().filter(adds));
        match strays.is_empty() {
            true => Ok(()),
            false => Err(ProjectError::KeptStrays {
                strays: words::list(strays.names()),
                all: words::list(all.names()),
            }),
        }
    }

    /// The targets of an area with this `archs` and `min-arch`. `defaults` applies where nothing
    /// was written or requested.
    ///
    /// What a requested architecture adds does not depend on the others requested, which is why
    /// shards add up to one build.
    pub fn targets(
        &self,
        own: Option<&ArchList>,
        min: Option<Arch>,
        defaults: &ArchList,
    ) -> Targets {
        let admitted = |list: &ArchList| {
            list.filtered(|arch| min.is_none_or(|min| arch.capability() >= min.capability()))
        };
        let written = own.or(self.written.as_ref()).map(admitted);
        let built = match (&self.requested, &written) {
            (None, Some(written)) => written.clone(),
            (None, None) => admitted(defaults),
            (Some(requested), _) => {
                let mut built = ArchList::default();
                let kept = self.kept.iter().filter(|_| !self.is_shard);
                for (arch, outputs) in requested.iter().chain(kept) {
                    match &written {
                        Some(written)
                            if own.is_some()
                                || (self.is_shard && self.of_areas_only.contains(arch)) =>
                        {
                            built.extend(serving(written, arch).iter());
                        }
                        _ => built.extend([(arch, outputs)]),
                    }
                }
                admitted(&built)
            }
        };
        let planned = match written {
            Some(written) if built.archs().all(|arch| written.contains(arch)) => written,
            _ => built.clone(),
        };
        let built = built.filtered(|_| !self.is_none);
        Targets { planned, built }
    }
}

/// The entries of `list` for the capability of `device`, or else the highest that it can JIT.
fn serving(list: &ArchList, device: Arch) -> ArchList {
    let exact = list.filtered(|arch| arch.capability() == device.capability());
    let can_jit = |&(arch, _): &(Arch, _)| PtxTier::new(arch).compiles_for(device.capability());
    match exact.is_empty() {
        true => list
            .iter()
            .rev()
            .filter(|it| it.1.ptx)
            .find(can_jit)
            .into_iter()
            .collect(),
        false => exact,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns "planned / built".
    fn targets(written: &str, requested: &str, own: &str, min: &str) -> String {
        let list = |text: &str| ArchList::parse(text).ok();
        let archs = Archs {
            written: list(written),
            requested: list(requested),
            ..Archs::default()
        };
        let found = archs.targets(
            list(own).as_ref(),
            min.parse().ok(),
            &list("75 80").unwrap(),
        );
        format!(
            "{} / {}",
            found.planned.names().join(" "),
            found.built.names().join(" ")
        )
        .replace("sm_", "")
    }

    #[test]
    fn a_subset_of_the_written_list_is_planned_over_all_of_it() {
        assert_eq!(targets("80 86 90", "86", "", ""), "80 86 90 / 86");
        assert_eq!(targets("80 86 90", "89", "", ""), "89 / 89");
        assert_eq!(targets("", "80", "", ""), "80 / 80");
    }

    #[test]
    fn min_arch_trims_every_list() {
        assert_eq!(targets("", "", "", "80"), "80 / 80");
        assert_eq!(targets("75 90", "75", "", "80"), "90 / ");
    }

    #[test]
    fn an_areas_own_list_serves_what_is_requested() {
        assert_eq!(targets("80", "", "90a", ""), "90a / 90a");
        assert_eq!(targets("80 90", "90", "90a", ""), "90a / 90a");
        assert_eq!(targets("80 90", "80", "90a", ""), "90a / ");
        assert_eq!(targets("", "120", "75 80 90a", ""), "75 80 90a / 80");
    }

    #[test]
    fn only_what_the_written_or_default_list_builds_can_be_kept() {
        let check = |written, kept| {
            let archs = Archs {
                written: ArchList::parse(written).ok(),
                kept: ArchList::parse(kept).unwrap(),
                ..Archs::default()
            };
            archs.check_kept().map_err(|it| it.to_string())
        };
        assert_eq!(check("80 90", "90-virtual").and(check("", "90")), Ok(()));
        for (written, kept) in [
            ("80", "sm_90"),
            ("90-real", "sm_90-virtual"),
            ("", "sm_90a"),
        ] {
            let error = check(written, kept).unwrap_err();
            assert!(
                error.starts_with(&format!("`keep-archs` has {kept},")),
                "{error}"
            );
        }
    }
}
