//! Makes the runtime's [`Tables`] from an area of a manifest.

use std::collections::BTreeMap;

use super::Area;
use crate::{
    interface::{self, Interface, Kernel},
    table::{Bounds, Row, Tables},
    target::PtxTier,
};

impl Area {
    /// The tables of the area's kernels and variables.
    pub fn tables(&self) -> Tables {
        let (tiers, interface) = (self.tiers(), &self.interface);
        let bit = |tier: &PtxTier| tiers.binary_search(tier).map_or(0, |at| 1 << at);
        let kernels = interface.kernels.iter().map(|kernel| Row {
            link_name: kernel.entry.clone(),
            name: kernel.name.clone(),
            tiers: kernel.tiers.iter().map(bit).sum(),
            signature: interface.signature(kernel),
            bounds: Bounds::declared(kernel.bounds.iter().map(|(tier, it)| (bit(tier), it))),
            contracts: contracts(interface, kernel, &bit),
        });
        // The interface lists a variable once for each type that it has in some tier.
        let by_symbol = interface.variables.chunk_by(|a, b| a.symbol == b.symbol);
        let variables = by_symbol.map(|forms| Row {
            link_name: forms[0].symbol.clone(),
            name: forms[0].name.clone(),
            tiers: forms
                .iter()
                .flat_map(|it| &it.tiers)
                .fold(0, |mask, it| mask | bit(it)),
            signature: interface.variable_signature(forms),
            bounds: Vec::new(),
            contracts: String::new(),
        });
        let mut constants = String::new();
        for it in &interface.constants {
            let tiers: u64 = it.tiers.iter().map(bit).sum();
            constants += &format!("{tiers} {} {} {}\n", it.name, it.scalar.name(), it.value());
        }
        let (kernels, variables) = (kernels.collect(), variables.collect());
        Tables {
            tiers,
            kernels,
            variables,
            constants,
        }
    }
}

/// The kernel's contracts, bound to its arguments. In a valid interface, each of them can be.
fn contracts(interface: &Interface, kernel: &Kernel, bit: &dyn Fn(&PtxTier) -> u64) -> String {
    let mut forms = Vec::<(u64, String)>::new();
    for (tier, contract) in &kernel.contracts {
        let Ok(text) = interface
            .bind(kernel, *tier, contract)
            .map(|it| it.to_string())
        else {
            continue;
        };
        match forms.iter_mut().find(|it| it.1 == text) {
            Some((tiers, _)) => *tiers |= bit(tier),
            None => forms.push((bit(tier), text)),
        }
    }
    forms
        .iter()
        .map(|(tiers, text)| format!("{tiers} {text}\n"))
        .collect()
}

impl Bounds {
    /// What a launch must check of the bounds that PTX declares, given with the masks of their tiers.
    pub fn declared<'a>(all: impl IntoIterator<Item = (u64, &'a interface::Bounds)>) -> Vec<Self> {
        let mut masks = BTreeMap::new();
        for (tiers, it) in all {
            let block = it.required_threads.unwrap_or_default();
            let bounds = Self::new(
                0,
                block,
                it.max_cluster_blocks.unwrap_or(0),
                it.blocks_are_clusters,
            );
            *masks.entry(bounds).or_insert(0) |= tiers;
        }
        masks.remove(&Self::default());
        Vec::from_iter(
            masks
                .into_iter()
                .map(|(bounds, tiers)| Self { tiers, ..bounds }),
        )
    }
}
