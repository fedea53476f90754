//! The launchers of an area one by one, for `cargo cudakit show`.

use std::collections::BTreeSet;

use cudakit_core::{bundle::Area, interface::Kernel};

use super::{
    host, launchers,
    methods::{self, Subject},
    names::Namespaces,
    scope::Scope,
};

/// The method that launches one kernel.
pub(crate) struct Launcher<'a> {
    pub area: &'a Area,
    /// The kernel in each of its symbols. A `static` one may have another symbol in each tier.
    pub symbols: Vec<&'a Kernel>,
    /// The struct that has the method.
    pub owner: String,
    pub method: String,
    /// An `impl` block with this method alone.
    pub rust: String,
}

/// The launcher of each kernel of `area`.
pub(crate) fn launchers(area: &Area) -> Vec<Launcher<'_>> {
    let reserved = area.host.as_ref().map(|_| host::MODULE);
    let scope = Scope::new(area, reserved.as_slice());
    let values = BTreeSet::from([&*scope.launchers, &*scope.table]);
    let mut methods = methods::list(&area.interface, &mut Namespaces::default());
    methods.retain(|it| matches!(it.subject, Subject::Kernel(_)));
    let launchers = methods.into_iter().map(|method| {
        let mut rust = String::new();
        let body = launchers::methods(&scope, &values, std::slice::from_ref(&method));
        launchers::write_impl(&mut rust, &scope, &body);
        let kernels = &area.interface.kernels;
        Launcher {
            area,
            symbols: method.indices.iter().map(|&at| &kernels[at]).collect(),
            owner: scope.launchers.clone(),
            method: method.name,
            rust,
        }
    });
    launchers.collect()
}
