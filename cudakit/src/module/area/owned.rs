//! The tables of an area that is not embedded.

use super::{Bounds, KernelInfo, Symbol};

pub(super) struct StoredKernel {
    pub(super) symbol: StoredSymbol,
    pub(super) signature: String,
    pub(super) bounds: Vec<Bounds>,
}

impl Bounds {
    /// What matters to a launch of the bounds that the PTX of `tiers` declares.
    pub(super) fn declared(tiers: u64, all: &cudakit_core::interface::Bounds) -> Self {
        let block = all.required_threads.unwrap_or_default();
        let cluster = all.max_cluster_blocks.unwrap_or_default();
        Self::new(tiers, block, cluster, all.blocks_are_clusters)
    }
}

impl StoredKernel {
    pub(super) fn borrow(&self) -> KernelInfo<'_> {
        KernelInfo {
            symbol: self.symbol.borrow(),
            signature: &self.signature,
            bounds: &self.bounds,
        }
    }
}

pub(super) struct StoredSymbol {
    pub(super) link_name: String,
    name: String,
    tiers: u64,
}

impl StoredSymbol {
    pub(super) fn new(link_name: &str, name: &str, tiers: u64) -> Result<Self, &'static str> {
        if link_name.contains('\0') {
            return Err("a name has a NUL in it");
        }
        Ok(Self {
            link_name: link_name.to_owned(),
            name: name.to_owned(),
            tiers,
        })
    }

    pub(super) fn borrow(&self) -> Symbol<'_> {
        Symbol {
            link_name: &self.link_name,
            name: &self.name,
            tiers: self.tiers,
        }
    }
}
