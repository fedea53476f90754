//! What an area's kernels and variables are called, and which tiers have them.
//!
//! A set of tiers is a mask: bit `i` stands for the area's `i`th tier.

use std::ffi::CString;

use cudakit_core::table::Bounds;

/// What kernels and variables have in common.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Symbol<'a> {
    /// The name that the driver knows, which may be mangled.
    pub(crate) link_name: &'a str,
    /// The name in the source.
    pub(crate) name: &'a str,
    pub(crate) tiers: u64,
}

impl Symbol<'_> {
    /// The link name as the driver takes it. No PTX name holds a NUL, so none is lost.
    pub(crate) fn c_name(&self) -> CString {
        CString::new(self.link_name).unwrap_or_default()
    }
}

/// One kernel.
#[derive(Debug, Clone, Copy)]
pub struct KernelInfo<'a> {
    pub(crate) symbol: Symbol<'a>,
    /// The parameters' types, as `launch::signature` reads them.
    pub(crate) signature: &'a str,
    pub(crate) bounds: &'a [Bounds],
    /// As `Row::contracts`.
    pub(crate) contracts: &'a str,
}

impl<'a> KernelInfo<'a> {
    /// The kernel whose PTX name is `entry`.
    pub const fn new(entry: &'a str, name: &'a str, tiers: u64, signature: &'a str) -> Self {
        Self {
            symbol: Symbol {
                link_name: entry,
                name,
                tiers,
            },
            signature,
            bounds: &[],
            contracts: "",
        }
    }

    /// Adds launch bounds, at most one for each tier.
    #[must_use]
    pub const fn with_bounds(self, bounds: &'a [Bounds]) -> Self {
        Self { bounds, ..self }
    }

    /// Adds contracts, at most one for each tier.
    #[must_use]
    pub const fn with_contracts(self, contracts: &'a str) -> Self {
        Self { contracts, ..self }
    }
}

/// One `__constant__` or `__device__` variable.
#[derive(Debug, Clone, Copy)]
pub struct VariableInfo<'a> {
    pub(crate) symbol: Symbol<'a>,
    pub(crate) signature: &'a str,
}

impl<'a> VariableInfo<'a> {
    /// The variable whose PTX name is `symbol`.
    pub const fn new(symbol: &'a str, name: &'a str, tiers: u64, signature: &'a str) -> Self {
        let symbol = Symbol {
            link_name: symbol,
            name,
            tiers,
        };
        Self { symbol, signature }
    }
}
