//! Whether launchers that were generated from one build of an area can drive a module of another.

use cudakit_core::{contract, table::by_tier};

use super::lookup::Table;
use crate::module::{
    Module,
    area::{AreaPtx, Store},
};

/// Why launchers generated from `area` cannot drive `module`.
pub(super) fn difference(area: &AreaPtx, module: &Module) -> Option<String> {
    let loaded = module.area().store();
    if loaded.name() != area.name() {
        return Some(format!("it is of the area `{}`", loaded.name()));
    }
    let of_kernels = || (0..area.kernel_count()).find_map(|it| of_kernel(area, module, it));
    let of_variables = || (0..area.variable_count()).find_map(|it| of_variable(area, loaded, it));
    let found = of_kernels()
        .or_else(of_variables)
        .or_else(|| of_constants(area, module));
    found.map(|it| it + "; build the application again")
}

fn of_kernel(area: &AreaPtx, module: &Module, index: usize) -> Option<String> {
    let (ours, loaded) = (area.kernel(index), module.area().store());
    let theirs = loaded.kernel(Table::Kernels(loaded).position(ours.symbol.link_name)?);
    let name = ours.symbol.name;
    if theirs.signature != ours.signature {
        let (theirs, ours) = (theirs.signature.escape_debug(), ours.signature);
        return Some(format!(
            "its kernel `{name}` takes ({theirs}), and they pass ({ours})"
        ));
    }
    let forms = Vec::from_iter(by_tier(ours.contracts).map(|it| it.1));
    let found = module.in_tier(theirs.contracts).next().unwrap_or("none");
    let clauses = |text| str::split(text, contract::SEPARATOR).next();
    let is_same = match forms[..] {
        [] => true,
        [only] => only == found,
        // The contract's constants depend on the tier, so another tier may have others again. A launch
        // evaluates the module's own contract, so nothing relies on ours.
        _ => forms.iter().any(|it| clauses(it) == clauses(found)),
    };
    (!is_same && module.has(&theirs.symbol)).then(|| {
        let [found, expected] = [found, forms[0]].map(|text| {
            let parts = text
                .split(contract::SEPARATOR)
                .filter(|it| !it.contains('@'));
            Vec::from_iter(parts).join(",")
        });
        format!("the contract of its kernel `{name}` is `{found}`, and theirs is `{expected}`")
    })
}

fn of_variable(area: &AreaPtx, loaded: &dyn Store, index: usize) -> Option<String> {
    let ours = area.variable(index);
    let theirs = loaded.variable_signature(Table::Variables(loaded).position(ours.link_name)?);
    let expected = area.variable_signature(index);
    (theirs != expected).then(|| {
        let (name, theirs) = (ours.name, theirs.escape_debug());
        format!("its variable `{name}` is `{theirs}`, not `{expected}`")
    })
}

/// A constant with one value is a Rust `const`, so the module must have that value too.
fn of_constants(area: &AreaPtx, module: &Module) -> Option<String> {
    let ours = Vec::from_iter(by_tier(area.constants()).filter_map(|it| it.1.split_once(' ')));
    ours.chunk_by(|a, b| a.0 == b.0).find_map(|forms| {
        let ((name, expected), found) = (forms[0], module.constant(forms[0].0)?);
        let type_of = |text| str::split(text, ' ').next();
        let is_same = found == expected || (forms.len() > 1 && type_of(found) == type_of(expected));
        (!is_same).then(|| format!("its constant `{name}` is the {found}, not the {expected}"))
    })
}
