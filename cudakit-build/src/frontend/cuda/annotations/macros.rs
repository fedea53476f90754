//! Expands the macros that pragmas name, which the preprocessor leaves alone.
//!
//! A macro may be defined anew further down, so each must be expanded as it stands at its site. The
//! source is preprocessed again with its definitions kept. A file with just those, and each site's texts
//! in between, is then preprocessed too:
//!
//! ```text
//! #define TILE (4 * WARPS)
//! __cudakit_expanded TILE
//! ```
//!
//! The result goes into the source as `#pragma cudakit expansion TILE;(4 * WARPS)`. So it counts
//! as code, and architectures that disagree about a macro share no tier.

use std::collections::HashSet;

use super::{
    head,
    sites::{self, Site},
};
use crate::{
    error::Result,
    frontend::{
        Unit, changed,
        cuda::{
            identifiers::{is_word, split_word, words},
            nvcc,
            text::Marker,
        },
    },
    project::{is_machine_path, is_of_project},
    support::limits::MAX_CUDA_TEXT,
};

/// The keyword of the pragma that holds an expansion.
pub(super) const KEYWORD: &str = "expansion";
const EXPANDED: &str = "__cudakit_expanded";
/// Stands, with its name after it, for a macro whose definitions do not tell its value.
const RESTORED: &str = "__cudakit_restored_";

/// Expands `texts[i]` with the macros that are defined at site `i` of the unit's source. The last element of
/// `texts` is for the end of the source. Returns, for each site, the texts that changed with their expansions.
pub(super) fn expand(unit: &Unit, texts: &[Vec<String>]) -> Result<Vec<Vec<(String, String)>>> {
    let mut expansions = vec![Vec::new(); texts.len()];
    if texts.iter().all(Vec::is_empty) {
        return Ok(expansions);
    }
    let source = super::as_text(&nvcc::preprocess_with_definitions(unit)?);
    let sites = sites::find(&source, &|_| false).sites;
    if sites.len() + 1 != texts.len() {
        return Err(changed(unit.source()));
    }
    let ends = sites.iter().map(|it| it.start).chain([source.len()]);
    let (mut file, mut start, restored) = (String::new(), 0, restored(unit, &source));
    for (end, texts) in ends.zip(texts) {
        for line in source[start..end.max(start)].lines() {
            let Some(rest) = line
                .strip_prefix("#define ")
                .or(line.strip_prefix("#undef "))
            else {
                continue;
            };
            match restored.get(split_word(rest).0) {
                Some(name) => file += &format!("#undef {name}\n#define {name} {RESTORED}{name}\n"),
                None => file.extend([line, "\n"]),
            }
        }
        file.extend(texts.iter().flat_map(|it| [EXPANDED, " ", it, "\n"]));
        start = end.max(start);
    }
    let output = nvcc::preprocess_alone(unit, &file)?;
    let code = Vec::from_iter(output.lines().filter(|it| !it.starts_with('#'))).join(" ");
    let mut results = code.split(EXPANDED).skip(1).map(str::trim);
    for (texts, found) in texts.iter().zip(&mut expansions) {
        let pairs = texts.iter().zip(&mut results);
        let differing =
            pairs.filter(|(text, result)| !text.split_whitespace().eq(result.split_whitespace()));
        found.extend(differing.map(|(text, result)| (text.clone(), result.to_owned())));
    }
    Ok(expansions)
}

/// The macros that the user's files of `source` restore with `pop_macro`, which the preprocessor does not show.
fn restored(unit: &Unit, source: &str) -> HashSet<String> {
    let (mut seen, mut names) = (HashSet::new(), HashSet::new());
    for marker in source.lines().filter_map(Marker::parse) {
        if marker.is_of_toolchain() || !seen.insert(marker.file) {
            continue;
        }
        let path = marker.path(&unit.path_map);
        if is_of_project(&path) || is_machine_path(&path) {
            // A `#line` may name a file that is not there.
            let file = MAX_CUDA_TEXT
                .read_file(&unit.path_map.real(&path))
                .unwrap_or_default();
            let file = String::from_utf8_lossy(&file);
            let operands = file.split("pop_macro").skip(1);
            names.extend(operands.map(|it| {
                split_word(it.trim_start_matches([' ', '\t', '(', '\\', '"']))
                    .0
                    .to_owned()
            }));
        }
    }
    names
}

/// Refuses `expansions` that needed a macro which is restored somewhere.
pub(super) fn check_restored(expansions: &[(String, String)]) -> Result<(), String> {
    match expansions.iter().find_map(|it| it.1.split_once(RESTORED)) {
        None => Ok(()),
        Some((_, rest)) => Err(format!(
            "the macro `{}` is restored by `pop_macro`, and the preprocessor does not tell to what; \
             give its value to a `constexpr` or a `using`, and name that",
            split_word(rest).0
        )),
    }
}

/// Refuses `clauses` in which the macro `name` is an operand, if its `expansion` has operators outside any
/// parentheses. With `#define PAD 4 + 4`, `n - PAD` would be `n - 8` in a contract, and is `n` in the kernel.
pub(super) fn check_operand(clauses: &str, name: &str, expansion: &str) -> Result<(), String> {
    let unsigned = expansion.trim_start_matches(['+', '-', '~', '!', ' ']);
    // A `<` may be an operator, so it hides nothing.
    let is_one =
        !head::outermost(&unsigned.replace(['<', '>'], "|")).any(|it| "+-*/%&|^=?,".contains(it.1));
    let [clauses, word] = [clauses, name].map(|it| it.replace(char::is_whitespace, ""));
    let is_operand = |(at, _)| {
        let (before, after) = (&clauses[..at], &clauses[at + word.len()..]);
        let is_part =
            before.ends_with(is_word) || before.ends_with('.') || after.starts_with(is_word);
        let is_alone = before.ends_with(['(', ',']) && after.starts_with([')', ',']);
        !is_part && !is_alone
    };
    match is_one || !clauses.match_indices(&word).any(is_operand) {
        true => Ok(()),
        false => Err(format!(
            "the macro `{name}` becomes `{expansion}`, which C++ may not keep together between other operators; \
             put parentheses around its definition, or write out here what the kernel computes"
        )),
    }
}

/// Whether `text` may hold a macro. A word that is in the preprocessed `code` cannot be one.
pub(super) fn may_expand(text: &str, code: &str) -> bool {
    const KEYWORDS: [&str; 6] = ["sizeof", "true", "false", "int", "float", "double"];

    let is_plain = |word: &str| {
        word.starts_with(char::is_numeric)
            || KEYWORDS.contains(&word)
            || words(code).any(|it| it == word)
    };
    !words(text).all(is_plain)
}

/// The pragmas that hold `expansions`, on lines of their own.
pub(super) fn pragmas(expansions: &[(String, String)]) -> String {
    let pragma =
        |(text, result): &(String, String)| format!("\n#pragma cudakit {KEYWORD} {text};{result}");
    expansions.iter().map(pragma).collect()
}

impl<'a> Site<'a> {
    /// `text` with its macros expanded as they stand here.
    pub(super) fn expanded(&self, text: &'a str) -> &'a str {
        let mut expansions = self.pragmas.iter().filter(|it| it.keyword == KEYWORD);
        expansions
            .find_map(|it| it.text.strip_prefix(text)?.strip_prefix(';'))
            .unwrap_or(text)
    }
}
