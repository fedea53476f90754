//! The contracts and comments of Rust kernels, which `#[kernel]` leaves in the PTX as statics.
//!
//! Each has four parts with a `\x1e` between them: the file and the line, the clauses, `NAME=VALUE;` for
//! each constant in those, and the comment.

use cudakit_core::interface::Interface;

use crate::{
    error::Result,
    frontend::{
        contracts::{self, Clauses},
        cuda::annotations::unindented,
    },
};

/// Gives the kernel `entry` of `interface` what `text` says of it. `manifest` is its crate's Cargo.toml.
pub(crate) fn apply(
    entry: &str,
    text: &str,
    manifest: &str,
    interface: &mut Interface,
) -> Result<()> {
    let at = interface
        .kernels
        .binary_search_by(|it| it.entry.as_str().cmp(entry));
    let (Ok(at), [place, clauses, constants, doc]) =
        (at, &Vec::from_iter(text.splitn(4, '\x1e'))[..])
    else {
        return Ok(());
    };
    let constants = constants.replace("r#", "").replace(char::is_whitespace, "");
    let value = |name: &str| {
        let name = name.replace(' ', "");
        constants
            .split(';')
            .find_map(|it| it.strip_prefix(&name)?.strip_prefix('=')?.parse().ok())
    };
    let clauses = (!clauses.is_empty()).then(|| Clauses {
        text: clauses.replace("r#", ""),
        place: format!("{place}, in the crate of {manifest}"),
    });
    let contract = contracts::check(
        interface,
        &interface.kernels[at],
        clauses.as_slice(),
        &value,
    )?;
    let kernel = &mut interface.kernels[at];
    kernel
        .contracts
        .extend(kernel.tiers.first().copied().zip(contract));
    kernel.doc = contracts::bounded(unindented(doc.lines()));
    Ok(())
}
