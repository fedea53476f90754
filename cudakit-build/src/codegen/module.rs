//! An area's module: its types, its constants, and the traits of its templates.

use std::collections::{BTreeSet, HashMap};

use super::{
    Items,
    code::{ALLOW, emit, span},
    scope::Scope,
    types,
};

/// Writes the module of the area at `index` of `scopes`, unless it would be empty. `owners` gives, for
/// each type, the index of the area that defines it.
pub(super) fn write(
    out: &mut String,
    scopes: &[Scope<'_>],
    index: usize,
    owners: &HashMap<&str, usize>,
    items: &Items,
    values: &BTreeSet<&str>,
) {
    let (scope, mut body) = (&scopes[index], String::new());
    types::write(&mut body, scopes, index, owners);
    items.borrowed.write(&mut body, scope);
    items
        .constants
        .iter()
        .for_each(|it| it.write_item(&mut body));
    for (cpp, name) in &items.markers {
        emit!(
            body,
            "\n/// Stands for {} as the argument of a template.",
            span(cpp)
        );
        emit!(body, "#[derive(Debug, Clone, Copy)]\npub enum {name} {{}}");
    }
    for template in &items.templates {
        for generic in template.generics(scope, values) {
            generic.write_trait(&mut body);
        }
    }
    if body.is_empty() {
        return;
    }
    let mut module = format!(
        "\n/// The types and constants of {}.\n{ALLOW}\n",
        span(&scope.area.origin.source)
    );
    enclose(&mut module, &format!("pub mod {}", scope.module), "", &body);
    match scope.wrapper() {
        None => out.push_str(&module),
        Some(wrapper) => {
            emit!(out, "\n{ALLOW}\npub use self::{wrapper}::*;\n{ALLOW}");
            let launchers = format!(", {}", scope.launchers);
            enclose(out, &format!("mod {wrapper}"), &launchers, &module);
        }
    }
}

/// Writes the module `head` around `body`. It imports `__core`, `__cudakit` and the names in `more`.
fn enclose(out: &mut String, head: &str, more: &str, body: &str) {
    emit!(
        out,
        "{head} {{\n    use super::{{__core, __cudakit{more}}};"
    );
    for line in body.lines() {
        emit!(out, "{}{line}", if line.is_empty() { "" } else { "    " });
    }
    emit!(out, "}}");
}
