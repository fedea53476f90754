//! The tier that host code takes for granted when it reads `__CUDA_ARCH_LIST__`.

use cudakit_core::target::{Arch, ComputeCapability, PtxTier, TierSet};

/// Each architecture of an area's `__CUDA_ARCH_LIST__`, and the tier that it was compiled to. It is
/// empty if the host code does not read that list.
pub(super) type ArchList = &'static [(Arch, PtxTier)];

/// The tiers of the highest listed compute capability that is not above `device`.
pub(super) fn assumed_tiers(list: &[(Arch, PtxTier)], device: ComputeCapability) -> TierSet {
    let capabilities = list.iter().map(|(arch, _)| arch.capability());
    let highest = capabilities.filter(|&it| it <= device).max();
    let assumed = list.iter().filter(|it| Some(it.0.capability()) == highest);
    assumed.map(|&(_, tier)| tier).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn host_code_assumes_the_highest_listed_capability_that_the_device_has() {
        let list =
            [("80", "80"), ("86", "80"), ("90", "90"), ("90a", "90a")].map(|(arch, tier)| {
                let parse = |text| format!("sm_{text}").parse::<Arch>().unwrap();
                (parse(arch), PtxTier::new(parse(tier)))
            });
        let on = |major, minor| -> Vec<_> {
            let tiers = assumed_tiers(&list, ComputeCapability::new(major, minor));
            tiers.iter().map(|it| it.to_string()).collect()
        };
        assert_eq!(on(7, 5), [""; 0]);
        assert_eq!(on(8, 9), ["compute_80"]);
        assert_eq!(on(9, 0), ["compute_90", "compute_90a"]);
        assert_eq!(on(12, 0), ["compute_90", "compute_90a"]);
    }
}
