//! The headers that a file asks for, whether or not it gets them.
//!
//! A *probe* is a use of `__has_include` or `__has_include_next`. No compiler reports the paths that
//! a probe tried, so they are read from the text. Only the plain forms are followed: any other
//! mention of a probe is *hidden*, and the source is then preprocessed in every build.

use std::{collections::HashSet, sync::Arc};

use super::{
    identifiers::{is_word, split_word, words},
    lines,
};

/// The end of every probe's name, also that of a wrapper such as `_CCCL_HAS_INCLUDE`.
const PROBE: &str = "has_include";
const NEXT_PROBE: &str = "has_include_next";

/// The includes and probes of one file. `#if` is not evaluated, so some are never reached, which only
/// costs a few more paths to check.
#[derive(Default)]
pub(crate) struct Directives {
    pub includes: Vec<Header>,
    pub probes: Vec<Header>,
    /// Whatever looks like a header's name in a macro or a condition. A hidden probe may get it.
    pub mentions: Vec<Header>,
    /// Whether a macro names the header of some `#include`.
    pub computes_include: bool,
    /// Whether the file names other files in `#line` or in line markers of its own.
    pub renames_itself: bool,
    hides_probe: bool,
    /// The names of the macros without parameters.
    macros: HashSet<String>,
    /// The parts of [`PROBE`] that its words could supply to `##`. Bit `end` of `pieces[start]` stands
    /// for `PROBE[start..end]`, so the word `clude` sets bit 11 of `pieces[6]`.
    pieces: [u32; PROBE.len()],
}

/// A header as a directive names it.
pub(crate) struct Header {
    pub name: String,
    /// Whether the search starts beside the file that asks.
    pub is_quoted: bool,
    /// Whether the first file of that name is known to end the search, unlike with `#include_next`.
    pub takes_first: bool,
}

/// The part of a `#define` before its replacement.
struct Macro<'a> {
    name: &'a str,
    parameters: Vec<&'a str>,
}

impl Directives {
    pub fn all_in(text: &str) -> Self {
        // Whether trigraphs count depends on the language standard.
        let has_trigraphs = text.contains("??/") || text.contains("??=");
        let mut found = Self {
            computes_include: has_trigraphs,
            hides_probe: has_trigraphs,
            ..Self::default()
        };
        lines::directives(text).iter().for_each(|it| found.add(it));
        found
    }

    /// Only the probes, which is enough for a header of the toolkit or of the host compiler.
    pub fn probes_in(text: &str) -> Self {
        if !text.contains("has_include") && !text.contains("HAS_INCLUDE") {
            return Self::default();
        }
        Self {
            includes: Vec::new(),
            computes_include: false,
            ..Self::all_in(text)
        }
    }

    /// Adds one directive, given without its `#`.
    pub fn add(&mut self, directive: &str) {
        let (keyword, rest) = split_word(directive);
        match keyword {
            "include" | "include_next" | "import" => {
                let header = Header::at(rest, keyword != "include_next");
                self.computes_include |= header.is_none();
                self.includes.extend(header);
            }
            // Its search has folders of its own, which the compiler does not list.
            "embed" => {
                self.hides_probe = true;
                self.mentions.extend(Header::at(rest, false));
            }
            "if" | "elif" => self.add_tokens(rest, None),
            "define" => {
                let (name, rest) = split_word(rest.trim_start());
                let list = rest.strip_prefix('(').and_then(|it| it.split_once(')'));
                self.macros.extend(list.is_none().then(|| name.into()));
                let (parameters, body) = list.unwrap_or(("", rest));
                let parameters = words(parameters).collect();
                self.add_tokens(body, Some(&Macro { name, parameters }));
            }
            _ => self.renames_itself |= keyword == "line" || keyword.parse::<u32>().is_ok(),
        }
    }

    /// Adds a condition, or the replacement of the macro `inside`.
    fn add_tokens(&mut self, text: &str, inside: Option<&Macro>) {
        let is_parameter = |word| inside.is_some_and(|it| it.parameters.contains(&word));
        let mut previous = "";
        for (word, after) in words_with_rest(text) {
            if std::mem::replace(&mut previous, word) == "defined" || is_parameter(word) {
                continue;
            }
            let lowercase = word.to_ascii_lowercase();
            if is_probe(&lowercase) {
                self.hides_probe |= !self.add_probe(after, inside);
            } else {
                self.hides_probe |= word == "__has_embed";
                self.add_pieces(&lowercase);
            }
        }
        let literals = text.match_indices(['"', '<']);
        let names = literals.filter_map(|(at, _)| Header::at(&text[at..], false));
        self.mentions
            .extend(names.filter(|it| it.name.contains('.') && !it.name.contains(' ')));
    }

    /// Adds the probe whose name comes before `after`, and says whether it can be followed.
    fn add_probe(&mut self, after: &str, inside: Option<&Macro>) -> bool {
        let Some(operand) = after.trim_start().strip_prefix('(') else {
            return false;
        };
        let Some(header) = Header::at(operand, false) else {
            // A wrapper that only passes its operand on is followed where it is used.
            let passed = operand.split_once(')').map(|it| it.0.trim());
            return inside.zip(passed).is_some_and(|(wrapper, passed)| {
                is_probe(&wrapper.name.to_ascii_lowercase()) && wrapper.parameters == [passed]
            });
        };
        // In a macro, a quoted name is looked for beside whichever file uses the macro.
        let is_plain = inside.is_none_or(|it| {
            !header.is_quoted && !words(&header.name).any(|word| it.parameters.contains(&word))
        });
        let is_text = !header.name.contains(char::REPLACEMENT_CHARACTER);
        self.probes.push(header);
        is_plain && is_text
    }

    fn add_pieces(&mut self, word: &str) {
        for at in 1..PROBE.len() {
            if word.ends_with(&PROBE[..at]) {
                self.pieces[0] |= 1 << at;
            }
            if word.len() < NEXT_PROBE.len() && NEXT_PROBE[at..].starts_with(word) {
                self.pieces[at] |= 1 << (at + word.len());
            }
        }
    }
}

/// Whether the files of one unit may probe for a header that is not among their `probes`.
pub(super) fn has_hidden_probe(files: &[Arc<Directives>]) -> bool {
    // Macros are expanded between `<` and `>` once the operand has passed through another macro.
    let is_macro = |word| files.iter().any(|it| it.macros.contains(word));
    let probes = files.iter().flat_map(|it| &it.probes);
    let mut angled = probes.filter(|it| !it.is_quoted);

    // Bit `n` is set if `##` could join pieces into the first `n` letters of a probe's name.
    let mut pasted = 1_u32;
    for start in 0..PROBE.len() {
        if pasted & (1 << start) != 0 {
            files.iter().for_each(|it| pasted |= it.pieces[start]);
        }
    }

    files.iter().any(|it| it.hides_probe)
        || pasted >> PROBE.len() != 0
        || angled.any(|it| words(&it.name).any(is_macro))
}

fn is_probe(lowercase: &str) -> bool {
    lowercase.ends_with(PROBE) || lowercase.ends_with(NEXT_PROBE)
}

/// Each identifier or number in `text`, with all that follows it.
fn words_with_rest(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let (word, rest) = split_word(&text[text.find(is_word)?..]);
        text = rest;
        Some((word, rest))
    })
}

impl Header {
    fn at(operand: &str, takes_first: bool) -> Option<Self> {
        let operand = operand.trim_ascii_start();
        let is_quoted = operand.starts_with('"');
        let rest = operand.strip_prefix(['"', '<'])?;
        let (name, _) = rest.split_once(if is_quoted { '"' } else { '>' })?;
        (!name.is_empty() && !name.contains('\0')).then(|| Self {
            name: name.into(),
            is_quoted,
            takes_first,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hides(files: &[&str]) -> bool {
        let files = files.iter().map(|it| Arc::new(Directives::all_in(it)));
        has_hidden_probe(&Vec::from_iter(files))
    }

    #[test]
    fn plain_includes_and_probes_are_followed_however_they_are_spaced() {
        let text = "#include\"a.h\"\r\n #  include_next <b/c.h>\n#if __has_\\\ninclude/**/( \"d.h\" )\n\
                    #define MY_HAS_INCLUDE(x) __has_include(x)\n#ifdef __has_include\n\
                    #elif defined(__has_include) && MY_HAS_INCLUDE(<e.h>)\n#endif // __has_include\n\
                    #define __has_include(x) 0\n#define HAS_F __has_include_next(<f.h>)\n";
        let found = Directives::all_in(text);
        let names = |headers: &[Header]| Vec::from_iter(headers.iter().map(|it| it.name.clone()));
        assert_eq!(names(&found.includes), ["a.h", "b/c.h"]);
        assert_eq!(names(&found.probes), ["d.h", "e.h", "f.h"]);
        assert!(!found.computes_include && !hides(&[text]));
        assert!(Directives::all_in("#include HEADER\n").computes_include);
    }

    #[test]
    fn any_other_probe_is_hidden() {
        for files in [
            &["#if __has_include(HEADER)"][..],
            &["#define HAS(x) __has_include(x)"],
            &["#define HAS __has_include"],
            &["#define MY_HAS_INCLUDE(x) __has_include(<x.h>)"],
            &["#define MY_HAS_INCLUDE(x) __has_include(STRING(x))"],
            &["#define HAS_A __has_include(\"a.h\")"],
            &["#define DIR a", "#if MY_HAS_INCLUDE(<DIR/b.h>)"],
            &["#if CAT(__has_, include)(<a.h>)"],
            &["#define P(x) __h ## as_in ## x", "#if P(clude_next)(<a.h>)"],
            &["#if __has_??/\ninclude(<a.h>)"],
            &["#if __has_embed(\"a.bin\")"],
        ] {
            assert!(hides(files), "{files:?}");
        }
    }
}
