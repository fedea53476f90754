//! Keeps nvcc from calling a constant unused when only a pragma or a setting names it.
//!
//! The warning is turned off for the constant's declaration. A use beside the pragma would do as much, but
//! would not compile where the name is misspelt, or is meant for another kernel.

use std::collections::HashSet;

use super::{head, prepare::Edit, sites::Sites};
use crate::frontend::cuda::identifiers::{last_word, words};

const BEFORE: &str = "\n#pragma nv_diagnostic push\n#pragma nv_diag_suppress 177";
const AFTER: &str = "\n#pragma nv_diagnostic pop";

/// The edits that let each constant of `text` go unused whose name is a word of `named`.
pub(super) fn allow<'a>(
    text: &str,
    found: &Sites,
    named: impl Iterator<Item = &'a str>,
) -> Vec<Edit> {
    let names = HashSet::from_iter(named.flat_map(words));
    let mut edits = Vec::new();
    for (range, [first, last]) in &found.declarations {
        if !names.is_empty() && defines(&text[range.clone()], &names) {
            // The pragmas go around it: within a declaration they can crash nvcc, or be read twice.
            edits.push((
                range.start..range.start,
                BEFORE.to_owned() + &first.marker(),
            ));
            edits.push((range.end..range.end, AFTER.to_owned() + &last.marker()));
        }
    }
    edits
}

/// Whether `declaration` may define a constant with one of `names`.
fn defines(declaration: &str, names: &HashSet<&str>) -> bool {
    if !declaration.contains("const") {
        return false;
    }
    let code = String::from_iter(head::outermost(declaration).map(|it| it.1));
    code.split(['=', '(', '[', '{'])
        .any(|part| names.contains(last_word(part)))
}
