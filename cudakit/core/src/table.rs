//! The tables by which the runtime finds an area's kernels and variables, and checks a launch.
//!
//! The build prints them as Rust, and the runtime makes them for a bundle on disk. A set of tiers
//! is a mask: bit `i` stands for the area's `i`th tier.

use crate::target::PtxTier;

/// The tables of one area. Rows are sorted by their link names.
#[derive(Debug)]
pub struct Tables {
    /// In ascending order.
    pub tiers: Vec<PtxTier>,
    /// A row for each kernel.
    pub kernels: Vec<Row>,
    /// A row for each variable.
    pub variables: Vec<Row>,
    /// The exported constants, as [lines](by_tier) such as `3 WARPS i32 4`.
    pub constants: String,
}

/// One kernel or variable.
#[derive(Debug)]
pub struct Row {
    /// The name that the driver knows, which may be mangled.
    pub link_name: String,
    /// The name in the source.
    pub name: String,
    /// The tiers that have it.
    pub tiers: u64,
    /// The types of a kernel's parameters, or the type of a variable.
    pub signature: String,
    /// A kernel's launch bounds, for each set of tiers that agree on some.
    pub bounds: Vec<Bounds>,
    /// A kernel's contract, as a [line](by_tier) for each set of tiers that agree on it.
    pub contracts: String,
}

/// The lines of `text`, each of which is a set of tiers, a space, and what those tiers have.
pub fn by_tier(text: &str) -> impl Iterator<Item = (u64, &str)> {
    text.lines().filter_map(|line| {
        let (tiers, rest) = line.split_once(' ')?;
        Some((tiers.parse().ok()?, rest))
    })
}

/// The launch bounds that the driver enforces but does not report.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bounds {
    /// `.reqntid`, or zeros.
    pub block: [u32; 3],
    /// `.maxclusterrank`, or zero.
    pub max_cluster: u32,
    /// `.blocksareclusters`: the driver's grid counts clusters.
    pub blocks_are_clusters: bool,
    /// The tiers that have these bounds.
    pub tiers: u64,
}

impl Bounds {
    /// The bounds in `tiers`.
    pub const fn new(
        tiers: u64,
        block: [u32; 3],
        max_cluster: u32,
        blocks_are_clusters: bool,
    ) -> Self {
        Self {
            block,
            max_cluster,
            blocks_are_clusters,
            tiers,
        }
    }
}
