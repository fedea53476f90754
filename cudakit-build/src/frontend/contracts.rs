//! Checks the contract that a source gives a kernel, whichever its language.

use std::fmt::Display;

use cudakit_core::{
    contract::Contract,
    interface::{Interface, Kernel},
};

use crate::error::{Error, ErrorKind, Result};

/// The most bytes of a kernel's comment that reach its documentation.
const MAX_DOC: usize = 16 << 10;

/// Some clauses of a contract, as one pragma, attribute or key gives them.
pub(super) struct Clauses {
    pub text: String,
    /// The file and the line, for errors.
    pub place: String,
}

/// The error for a mistake at `place`, in the form of a compiler's.
pub(crate) fn error(place: &str, reason: impl Display) -> Error {
    Error::new(ErrorKind::Compile, format!("{place}: error: {reason}")).into_diagnostic()
}

/// The error for a mistake in a `part` of the contract of `kernel`.
pub(super) fn wrong(kernel: &Kernel, part: &Clauses, reason: &dyn Display) -> Error {
    let name = &kernel.name;
    error(
        &part.place,
        format!("the contract of `{name}` is wrong: {reason}"),
    )
}

/// The contract that `parts` give `kernel`, if there are any. `interface` is that of one tier, and `value`
/// gives the constants that the compiler knows.
pub(super) fn check(
    interface: &Interface,
    kernel: &Kernel,
    parts: &[Clauses],
    value: &dyn Fn(&str) -> Option<i128>,
) -> Result<Option<Contract>> {
    let (Some(first), Some(&tier)) = (parts.first(), kernel.tiers.first()) else {
        return Ok(None);
    };
    let blame = |part: &Clauses, reason: &dyn Display| wrong(kernel, part, reason);
    let mut owners = Vec::new();
    for part in parts {
        let count = Contract::parse(&part.text)
            .map_err(|it| blame(part, &it))?
            .clause_count();
        owners.extend(std::iter::repeat_n(part, count));
    }
    let text = Vec::from_iter(parts.iter().map(|it| it.text.as_str())).join(" ");
    let mut contract = Contract::parse(&text).map_err(|it| blame(first, &it))?;
    for name in Vec::from_iter(contract.names().map(String::from)) {
        if let Some(value) = value(&name) {
            contract.define(&name, value);
        }
    }
    match interface.bind(kernel, tier, &contract) {
        Ok(_) => Ok(Some(contract)),
        Err(unfit) => Err(blame(
            unfit.clause.and_then(|at| owners.get(at)).unwrap_or(&first),
            &unfit,
        )),
    }
}

/// A kernel's comment, cut off at the limit.
pub(super) fn bounded(mut doc: String) -> String {
    if let Some((end, _)) = doc.char_indices().find(|it| it.0 >= MAX_DOC) {
        doc.replace_range(end.., "…");
    }
    doc
}
