//! The kernels and variables of a PTX module, with the types that the PTX alone tells.

use std::collections::{BTreeMap, BTreeSet};

use cudakit_core::{
    interface::{Bounds, Interface, Kernel, Param, Scalar, Type, Variable},
    ptx::{self, Class, Slot},
    target::PtxTier,
};

use crate::{error::Result, project::unreadable, support::demangle};

/// The starts of the names of variables that libraries keep for themselves.
const LIBRARIES: [&str; 7] = [
    "$",
    "__",
    "cuda::",
    "std::",
    "cub::",
    "thrust::",
    "cooperative_groups::",
];

/// What the source of a module declares, where a front end knows more than the PTX.
pub(crate) trait Declarations {
    fn params(&mut self, entry: &ptx::Entry) -> Option<Vec<Param>>;
    /// The variable's type, and whether it is mutable.
    fn variable(&mut self, variable: &ptx::Variable) -> Option<(Type, bool)>;
}

/// The interface of the tier that `module` is. `file` is its source, for errors.
pub(crate) fn interface(file: &str, module: &ptx::Module) -> Result<Interface> {
    let too_large = |it: &&ptx::Entry| {
        it.params
            .iter()
            .any(|it| it.layout.size() > Param::MAX_SIZE)
    };
    if let Some(ptx::Entry { name, .. }) = module.entries().iter().find(too_large) {
        let reason = format!(
            "a parameter of the kernel `{name}` is far larger than any GPU takes: pass a pointer"
        );
        return Err(unreadable(file, &reason));
    }
    Ok(describe(module, None))
}

/// Lists the kernels and variables of `module`, with the types of `declared` where it has them.
pub(crate) fn describe(
    module: &ptx::Module,
    mut declared: Option<&mut dyn Declarations>,
) -> Interface {
    let tier = PtxTier::new(module.target());
    let mut interface = Interface::default();
    for entry in module.entries() {
        let param = |&slot| Param {
            name: String::new(),
            ty: type_of(slot),
        };
        let params = declared.as_mut().and_then(|it| it.params(entry));
        let mut bounds = BTreeMap::new();
        if entry.bounds != Bounds::default() {
            bounds.insert(tier, entry.bounds);
        }
        interface.kernels.push(Kernel {
            entry: entry.name.clone(),
            name: demangle::readable(&entry.name),
            tiers: BTreeSet::from([tier]),
            params: params.unwrap_or_else(|| entry.params.iter().map(param).collect()),
            bounds,
            ..Kernel::default()
        });
    }
    for variable in module.variables() {
        // A function's `static` has no exact name, and is private to it.
        let name = demangle::exact(&variable.name);
        let Some(name) = name.filter(|name| !LIBRARIES.iter().any(|it| name.starts_with(it)))
        else {
            continue;
        };
        let declared = declared.as_mut().and_then(|it| it.variable(variable));
        let (ty, mutable) = declared.unwrap_or_else(|| (type_of(variable.slot), true));
        interface.variables.push(Variable {
            symbol: variable.name.clone(),
            name,
            space: variable.space,
            mutable,
            ty,
            tiers: BTreeSet::from([tier]),
        });
    }
    interface.kernels.sort_by(|a, b| a.entry.cmp(&b.entry));
    interface.variables.sort();
    interface.variables.dedup();
    interface
}

/// All that PTX tells: an integer there may be of either sign, or a pointer.
fn type_of(slot: Slot) -> Type {
    match (slot.class, slot.layout.size()) {
        (Class::Float, 4) => Type::Scalar(Scalar::F32),
        (Class::Float, _) => Type::Scalar(Scalar::F64),
        _ => Type::Opaque {
            layout: Some(slot.layout),
            reason: "only the PTX is known".into(),
        },
    }
}
