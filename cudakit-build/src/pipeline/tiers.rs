//! Decides which architectures share PTX.

use std::collections::BTreeMap;

use cudakit_core::target::{Arch, ArchVariant, PtxTier};

/// The tier of each architecture, given in ascending order with all that shapes its code.
///
/// Architectures with equal code share the lowest one's PTX, so no `__CUDA_ARCH__` branch is
/// lost. An `a` or `f` target keeps its own, since PTX for one does not run on later GPUs.
pub(super) fn plan<C: PartialEq>(archs: &[(Arch, C)]) -> BTreeMap<Arch, PtxTier> {
    let is_plain = |arch: Arch| arch.variant() == ArchVariant::Base;
    let tier_of = |(arch, code): &(Arch, C)| {
        let shared = archs
            .iter()
            .find(|(other, its)| is_plain(*arch) && is_plain(*other) && its == code);
        (*arch, PtxTier::new(shared.map_or(*arch, |it| it.0)))
    };
    archs.iter().map(tier_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tiers(archs: &[(&str, char)]) -> String {
        let archs: Vec<_> = archs
            .iter()
            .map(|(arch, code)| (arch.parse().unwrap(), code))
            .collect();
        crate::support::words::list(plan(&archs).values()).replace("compute_", "")
    }

    #[test]
    fn equal_code_shares_the_lowest_tier() {
        assert_eq!(
            tiers(&[("75", 'a'), ("80", 'b'), ("86", 'b'), ("90", 'a')]),
            "75, 80, 80, 75"
        );
    }

    #[test]
    fn a_suffixed_target_neither_joins_nor_leads_a_tier() {
        assert_eq!(
            tiers(&[("80", 'a'), ("90a", 'a'), ("100f", 'b'), ("120", 'b')]),
            "80, 90a, 100f, 120"
        );
    }
}
