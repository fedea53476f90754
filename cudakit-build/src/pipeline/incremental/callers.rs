//! Finds the kernels that must be compiled together, because they call one function that is not inlined.
//!
//! cicc specialises such a function for the calls that it sees. If `a` and `b` both call `f(x, 3)`, it
//! drops the second parameter. After an edit to `f(x, 7)` in `a`, compiling `a` alone gives it a copy of
//! `f` for 7, while `b` keeps the copy for 3. That code is right, but a whole build would have one `f`
//! with both parameters. Compiling `a` and `b` again in one run gives the code of the whole build.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    CompiledKernel,
    pieces::{Kind, Piece, Symbol},
};

/// For each kernel, the functions that it calls.
pub(super) type Calls = BTreeMap<String, BTreeSet<String>>;

fn functions(piece: &Piece) -> impl Iterator<Item = &Symbol> {
    piece.iter().filter(|it| it.kind == Kind::Function)
}

pub(super) fn calls(kernels: &BTreeMap<String, CompiledKernel>) -> Calls {
    let called = |kept: &CompiledKernel| {
        functions(&kept.piece)
            .map(|it| it.original_name().into())
            .collect()
    };
    kernels
        .iter()
        .map(|(entry, kept)| (entry.clone(), called(kept)))
        .collect()
}

/// The `kernels` that must be compiled again, together, given the calls `before` the edit. They are the
/// callers of each function that came out in two forms or has lost a caller, and so on from those.
pub(super) fn to_compile_together<'a>(
    kernels: &'a BTreeMap<String, CompiledKernel>,
    before: &Calls,
) -> Vec<&'a String> {
    let now = calls(kernels);
    let mut forms = BTreeMap::<&str, BTreeMap<&str, &Symbol>>::new();
    for function in kernels.values().flat_map(|it| functions(&it.piece)) {
        forms
            .entry(function.original_name())
            .or_default()
            .insert(&function.name, function);
    }
    let is_disputed = |(name, copies): &(&&str, &BTreeMap<&str, &Symbol>)| {
        let has_lost = |(entry, called): (&String, &BTreeSet<String>)| {
            called.contains(**name) && now.get(entry).is_none_or(|it| !it.contains(**name))
        };
        let shapes = || BTreeSet::from_iter(copies.values().map(|it| it.shape()));
        before.iter().any(has_lost) || (copies.len() > 1 && shapes().len() > 1)
    };
    let mut disputed = BTreeSet::from_iter(forms.iter().filter(is_disputed).map(|it| *it.0));

    // A kernel that has lost a call may only have had the function inlined, for being its one caller.
    let called = |entry: &str| {
        [&now, before]
            .into_iter()
            .filter_map(|it| it.get(entry))
            .flatten()
            .collect::<Vec<_>>()
    };
    loop {
        let is_caller = |entry: &&String| {
            called(entry)
                .iter()
                .any(|it| disputed.contains(it.as_str()))
        };
        let callers = Vec::from_iter(kernels.keys().filter(is_caller));
        let count = disputed.len();
        disputed.extend(callers.iter().flat_map(|it| called(it)).map(String::as_str));
        if disputed.len() == count {
            return callers;
        }
    }
}
