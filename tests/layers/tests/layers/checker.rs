//! The checker itself, on a made-up crate.

use cudakit_layers::check;

const PAGE: &str = "
| Module of `other/src` | Job |
|---|---|
| `elsewhere` | |

| Module of `src` | Job |
|---|---|
| `low`, `peer.rs` | not `high` |
| `high` | |
";

/// The problems of the made-up crate, with `files` in place of its own.
fn problems(files: &[(&str, &str)]) -> Vec<String> {
    let own = [
        (
            "lib.rs",
            "mod low; mod peer; mod high; pub mod names { pub use crate::Thing; }",
        ),
        ("low/mod.rs", "mod inner;"),
        ("low/inner.rs", ""),
        ("peer.rs", ""),
        ("high.rs", "use crate::{low::A, peer::B};"),
    ];
    let sources = own.iter().chain(files);
    let sources = sources.map(|&(file, text)| (file.into(), text.into()));
    check(PAGE, "src", &sources.collect())
}

fn assert_each_is_refused(rule: &str, snippets: &[&str]) {
    for snippet in snippets {
        let found = problems(&[("low/inner.rs", snippet)]);
        let is_refused = matches!(&found[..], [only] if only.contains(rule));
        assert!(is_refused, "{snippet}: {found:?}");
    }
}

#[test]
fn a_message_names_the_file_the_path_and_the_rule() {
    assert_eq!(
        problems(&[(
            "low/inner.rs",
            "use crate::{\n peer::B,\n high::{Thing as T}\n};"
        )]),
        [
            "src/low/inner.rs:3: `crate::high::Thing` is in a later layer: \
          docs/contributing.md lists `high` after `low`"
        ]
    );
}

#[test]
fn a_later_layer_is_refused_however_it_is_named() {
    assert_each_is_refused(
        "is in a later layer",
        &[
            "use crate::high;",
            "use {std::fs, crate::high::*};",
            "use super::super::high::Thing;",
            "mod deeper { use super::super::super::high::Thing; }",
            "fn f() -> Vec<crate::high::Thing> {}",
            "fn f() { assert!(x as crate::high::Id == 1) }",
            "m! { field: crate::high::Thing }",
            "macro_rules! m { () => { $crate::high::f() } }",
            "#[error(\"{}\", crate::high::NAME)] struct E;",
            "#[cfg(not(test))] use crate::high::Thing;",
            "#[cfg(any(test, unix))] use crate::high::Thing;",
            "#[cfg(test)] mod tests {} use crate::high::Thing;",
        ],
    );
}

#[test]
fn a_name_from_the_root_is_refused_even_in_tests() {
    assert_each_is_refused(
        "goes through the crate's root",
        &[
            "use crate::Thing;",
            "use crate::{peer::B, Thing};",
            "use crate::*;",
            "use super::super::Thing;",
            "fn f() { crate::Thing::new() }",
            "#[cfg(test)] mod tests { use crate::Thing; }",
        ],
    );
}

#[test]
fn the_same_layer_tests_exported_macros_and_doc_links_are_allowed() {
    for snippet in [
        "use crate::{peer::B as high, low::{self, A}}; use super::*;",
        "pub(in super::super) struct S; m! { pub(crate) fn f(self) {} }",
        "#[cfg(all(test, unix))] mod tests { use crate::high::Thing; }",
        "impl S { #[cfg(test)] fn f(_: crate::high::Thing) {} }",
        "#[macro_export] macro_rules! m { () => { $crate::Thing } }",
        "/// See [`crate::Thing`].\nstruct S;",
    ] {
        assert_eq!(problems(&[("low/inner.rs", snippet)]), [""; 0], "{snippet}");
    }
    let test_file = [
        ("low/mod.rs", "#[cfg(test)] mod inner;"),
        ("low/inner.rs", "use crate::high::Thing;"),
    ];
    assert_eq!(problems(&test_file), [""; 0]);
}

#[test]
fn the_table_lists_exactly_the_top_level_modules() {
    let sources = [("lib.rs", ""), ("extra/mod.rs", "")];
    let sources = sources.map(|(file, text)| (file.into(), text.into()));
    assert_eq!(
        check(PAGE, "other/src", &sources.into()),
        [
            "other/src: `extra` has no row in the table of docs/contributing.md",
            "other/src: docs/contributing.md lists `elsewhere`, which does not exist",
        ]
    );
}
