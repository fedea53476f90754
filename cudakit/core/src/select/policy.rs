//! What an application allows.

use crate::target::{PtxTier, TierSet};

/// Limits on which artifact is chosen.
///
/// The default takes a cubin made for the device where there is one, and otherwise PTX.
///
/// ```
/// # mod cudakit { pub use cudakit_core::{hash::*, parse::*, select::*, target::*}; }
/// use cudakit::{Jit, Policy};
///
/// // Never wait for the driver's compiler, even if that means code for an earlier GPU.
/// let policy = Policy::new().jit(Jit::Forbid).older_cubins(true);
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Policy {
    pub(super) jit: Jit,
    pub(super) older_cubins: bool,
    max_tier: Option<PtxTier>,
    tiers: Option<TierSet>,
}

/// Whether the driver may compile PTX.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Jit {
    /// Where no cubin fits.
    #[default]
    Allow,
    /// Never: only cubins are loaded.
    Forbid,
    /// Always: only PTX is loaded.
    Force,
}

impl Policy {
    /// The default policy.
    pub fn new() -> Self {
        Self::default()
    }

    /// Forbids or forces compiling PTX.
    pub fn jit(self, jit: Jit) -> Self {
        Self { jit, ..self }
    }

    /// Lets a cubin for an earlier device of the same generation, such as sm_80 on 8.9, win over
    /// PTX. It loads at once, but lacks whatever the source does for later devices.
    pub fn older_cubins(self, older_cubins: bool) -> Self {
        Self {
            older_cubins,
            ..self
        }
    }

    /// Passes over PTX above `tier`, and cubins assembled from it. `compute_90a` is above
    /// `compute_90`.
    pub fn max_tier(self, tier: PtxTier) -> Self {
        Self {
            max_tier: Some(tier),
            ..self
        }
    }

    /// Passes over PTX outside `tiers`, and cubins assembled from it.
    pub fn tiers(self, tiers: TierSet) -> Self {
        Self {
            tiers: Some(tiers),
            ..self
        }
    }

    pub(super) fn allows_tier(&self, tier: PtxTier) -> bool {
        self.max_tier.is_none_or(|max| tier <= max)
            && self.tiers.as_ref().is_none_or(|set| set.contains(tier))
    }
}
