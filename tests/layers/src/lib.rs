//! Checks a crate's imports against the table of its layers in `docs/contributing.md`.

mod references;

use std::collections::{BTreeMap, BTreeSet};

use references::{Reference, references};

/// The text of a crate's Rust files, by their paths below `src`, such as `bundle/mod.rs`.
pub type Sources = BTreeMap<String, String>;

/// One message for each way in which the crate in the folder `src` departs from its table in `page`.
///
/// That table's header names `src`, and its first column names the top-level modules, lowest layer first.
pub fn check(page: &str, src: &str, sources: &Sources) -> Vec<String> {
    let rows = rows(page, src);
    let modules: BTreeSet<_> = (sources.keys())
        .map(|file| file.split(['/', '.']).next().unwrap_or(file))
        .filter(|&module| module != "lib")
        .collect();

    let mut problems = Vec::new();
    for module in modules.iter().filter(|&it| !rows.contains_key(it)) {
        problems.push(format!(
            "{src}: `{module}` has no row in the table of docs/contributing.md"
        ));
    }
    for module in rows.keys().filter(|&it| !modules.contains(it)) {
        problems.push(format!(
            "{src}: docs/contributing.md lists `{module}`, which does not exist"
        ));
    }
    for reference in references(sources) {
        if let Some(rule) = broken_rule(&reference, &modules, &rows) {
            let (file, line, path) = (reference.file, reference.line, reference.written);
            problems.push(format!("{src}/{file}:{line}: `{path}` {rule}"));
        }
    }
    problems
}

fn broken_rule(
    reference: &Reference,
    modules: &BTreeSet<&str>,
    rows: &BTreeMap<&str, usize>,
) -> Option<String> {
    let (from, to) = (reference.from.as_str(), reference.to.as_str());
    if !modules.contains(to) {
        return Some(
            "goes through the crate's root; import it from the module that owns it".into(),
        );
    }
    (!reference.in_test && rows.get(to)? > rows.get(from)?)
        .then(|| format!("is in a later layer: docs/contributing.md lists `{to}` after `{from}`"))
}

/// The row of each module in the table whose header names `src`.
fn rows<'a>(page: &'a str, src: &str) -> BTreeMap<&'a str, usize> {
    let first_cell = |line: &'a str| line.strip_prefix('|')?.split('|').next();
    let is_header = |line| first_cell(line).is_some_and(|it| it.contains(&format!("`{src}`")));
    let table = page.lines().skip_while(|line| !is_header(line)).skip(1);
    let mut rows = BTreeMap::new();
    for (row, cell) in table.map_while(first_cell).enumerate() {
        let names = cell.split('`').skip(1).step_by(2);
        rows.extend(names.map(|name| (name.trim_end_matches(".rs"), row)));
    }
    rows
}
