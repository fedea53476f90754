//! PTX targets, and sets of them.

use std::{collections::BTreeSet, fmt, str::FromStr};

use super::{Arch, ArchVariant, ComputeCapability};
use crate::parse::ParseError;

/// One PTX target, such as `compute_80`.
///
/// ```
/// # mod cudakit { pub use cudakit_core::{hash::*, parse::*, select::*, target::*}; }
/// use cudakit::{ComputeCapability, PtxTier};
///
/// let blackwell = ComputeCapability::new(12, 0);
/// assert!("compute_89".parse::<PtxTier>()?.compiles_for(blackwell));
/// assert!(!"compute_90a".parse::<PtxTier>()?.compiles_for(blackwell));
/// # Ok::<(), cudakit::ParseError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PtxTier(Arch);

impl PtxTier {
    /// The tier whose `.target` is `arch`.
    pub const fn new(arch: Arch) -> Self {
        Self(arch)
    }

    /// The tier's `.target`.
    pub const fn arch(self) -> Arch {
        self.0
    }

    /// Whether PTX of this tier can be compiled, ahead of time or by the driver, for `device`.
    pub fn compiles_for(self, device: ComputeCapability) -> bool {
        // CUDA 13 renamed Thor from 10.1 to 11.0, and still compiles PTX with the old name for it.
        let names = [ComputeCapability::new(10, 1), ComputeCapability::new(11, 0)];
        if [self.0.capability(), device] == names {
            return true;
        }
        match self.0.variant() {
            ArchVariant::Base => self.0.capability() <= device,
            ArchVariant::Family | ArchVariant::Specific => self.0.runs_on(device),
        }
    }
}

impl From<Arch> for PtxTier {
    fn from(arch: Arch) -> Self {
        Self(arch)
    }
}

impl fmt::Display for PtxTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("compute_{}", self.0.short_name()))
    }
}

impl fmt::Debug for PtxTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for PtxTier {
    type Err = ParseError;

    /// Reads any spelling of an [`Arch`].
    fn from_str(text: &str) -> Result<Self, ParseError> {
        text.parse().map(Self)
    }
}

/// A set of PTX tiers, such as an area has or a policy allows.
///
/// ```
/// # mod cudakit { pub use cudakit_core::{hash::*, parse::*, select::*, target::*}; }
/// use cudakit::{Arch, PtxTier, TierSet};
///
/// let tiers = TierSet::from_iter([Arch::new(9, 0), Arch::new(7, 5)].map(PtxTier::new));
/// assert_eq!(tiers.to_string(), "compute_75, compute_90");
/// for tier in &tiers {
///     assert!(tiers.contains(tier));
/// }
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct TierSet(BTreeSet<PtxTier>);

impl TierSet {
    /// The empty set.
    pub const fn new() -> Self {
        Self(BTreeSet::new())
    }

    /// Adds `tier`, and says whether it was new.
    pub fn insert(&mut self, tier: PtxTier) -> bool {
        self.0.insert(tier)
    }

    /// Whether `tier` is in the set.
    pub fn contains(&self, tier: PtxTier) -> bool {
        self.0.contains(&tier)
    }

    /// The number of tiers.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the set holds no tier.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The tiers, lowest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = PtxTier> + '_ {
        self.0.iter().copied()
    }
}

impl FromIterator<PtxTier> for TierSet {
    fn from_iter<I: IntoIterator<Item = PtxTier>>(tiers: I) -> Self {
        Self(tiers.into_iter().collect())
    }
}

impl IntoIterator for &TierSet {
    type Item = PtxTier;
    type IntoIter = std::vec::IntoIter<PtxTier>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from_iter(self.iter()).into_iter()
    }
}

impl Extend<PtxTier> for TierSet {
    fn extend<I: IntoIterator<Item = PtxTier>>(&mut self, tiers: I) {
        self.0.extend(tiers);
    }
}

impl fmt::Display for TierSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.pad("no tier");
        }
        let names: Vec<_> = self.iter().map(|tier| tier.to_string()).collect();
        f.pad(&names.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_tiers_reach_other_families() {
        for (tier, device, compiles) in [
            ("80", "8.7", true),
            ("80", "13.0", true),
            ("90", "8.9", false),
            ("90a", "9.0", true),
            ("90a", "10.0", false),
            ("100a", "10.3", false),
            ("100f", "10.3", true),
            ("100f", "11.0", false),
            ("101a", "11.0", true),
            ("101f", "11.0", true),
            ("101f", "10.3", false),
            ("101a", "12.0", false),
            ("120f", "12.1", true),
        ] {
            let found = tier
                .parse::<PtxTier>()
                .unwrap()
                .compiles_for(device.parse().unwrap());
            assert_eq!(found, compiles, "{tier} for {device}");
        }
    }
}
