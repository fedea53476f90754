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
//! What comes of it goes into the source as `#pragma cudakit expansion TILE;(4 * WARPS)`. So it counts
//! as code, and architectures that disagree about a macro share no tier.

use super::sites::{self, Site, is_word};
use crate::{
    error::Result,
    frontend::{Unit, changed, cuda::nvcc},
};

/// The keyword of the pragma that holds an expansion.
pub(super) const KEYWORD: &str = "expansion";
const EXPANDED: &str = "__cudakit_expanded";

/// For each site of the unit's source, each of its `texts` that a macro changes, with what it becomes.
/// The last of `texts` are expanded at the end of the source.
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
    let (mut file, mut start) = (String::new(), 0);
    for (end, texts) in ends.zip(texts) {
        let lines = source[start..end.max(start)].lines();
        let definitions =
            lines.filter(|it| it.starts_with("#define ") || it.starts_with("#undef "));
        file.extend(definitions.flat_map(|it| [it, "\n"]));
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

/// Whether `text` may hold a macro. The words of `code`, which is preprocessed, are none.
pub(super) fn may_expand(text: &str, code: &str) -> bool {
    const KEYWORDS: [&str; 6] = ["sizeof", "true", "false", "int", "float", "double"];

    let is_plain = |word: &str| {
        word.starts_with(char::is_numeric)
            || KEYWORDS.contains(&word)
            || code.split(|it| !is_word(it)).any(|it| it == word)
    };
    text.split(|it| !is_word(it))
        .any(|it| !it.is_empty() && !is_plain(it))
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
