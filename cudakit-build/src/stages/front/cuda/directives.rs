//! The headers that a file asks for, whether or not it gets them.

/// Found by reading the text alone, so conditions and comments are not heeded. That finds too
/// many, which costs a few more paths to check.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Directives {
    pub headers: Vec<Header>,
    /// Whether a macro names the header of some `#include`.
    pub computes_include: bool,
    /// Whether a macro names the header of some `__has_include`.
    pub computes_test: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Header {
    pub name: String,
    /// Whether the search starts beside the file that asks.
    pub is_quoted: bool,
}

impl Directives {
    /// The headers whose existence `text` tests, directly or through a macro such as CCCL's.
    pub fn tests_in(text: &str) -> Self {
        let mut found = Self::default();
        for (at, word) in text
            .match_indices("has_include")
            .chain(text.match_indices("HAS_INCLUDE"))
        {
            let rest = text[at + word.len()..]
                .trim_start_matches("_next")
                .trim_ascii_start();
            let Some(operand) = rest.strip_prefix('(') else {
                continue;
            };
            match Header::at(operand) {
                Some(header) => found.headers.push(header),
                None => found.computes_test |= !defines_known_wrapper(&text[..at]),
            }
        }
        found
    }

    /// Those, and the headers that it includes.
    pub fn all_in(text: &str) -> Self {
        let mut found = Self::tests_in(text);
        for (at, _) in text.match_indices('#') {
            let Some(operand) = text[at + 1..].trim_ascii_start().strip_prefix("include") else {
                continue;
            };
            match Header::at(operand.trim_start_matches("_next")) {
                Some(header) => found.headers.push(header),
                None => found.computes_include = true,
            }
        }
        found
    }
}

/// Whether `before` ends in the `#define` of a wrapper whose name gives its uses away.
fn defines_known_wrapper(before: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    line.split_once("define ").is_some_and(|(_, rest)| {
        // With no `(` yet, the word at hand is itself part of the name.
        rest.split_once('(')
            .is_none_or(|(name, _)| name.to_lowercase().contains("has_include"))
            && !rest
                .trim_start()
                .split('(')
                .next()
                .unwrap_or_default()
                .contains(' ')
    })
}

impl Header {
    fn at(operand: &str) -> Option<Self> {
        let operand = operand.trim_ascii_start();
        let is_quoted = operand.starts_with('"');
        let rest = operand.strip_prefix(['"', '<'])?;
        let name = &rest[..rest.find(['"', '>', '\n', '\0'])?];
        (!name.is_empty()).then(|| Self {
            name: name.into(),
            is_quoted,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_and_tests_are_found_however_they_are_spaced() {
        let found = Directives::all_in(
            "\u{feff}#include\"a.h\"\r\n #  include_next <b/c.h>\n#if __has_include( \"d.h\" )\n\
             #define MY_HAS_INCLUDE(x) __has_include(x)\n#ifdef __has_include\n",
        );
        let headers: Vec<_> = found
            .headers
            .iter()
            .map(|it| (it.name.as_str(), it.is_quoted))
            .collect();
        assert_eq!(headers, [("d.h", true), ("a.h", true), ("b/c.h", false)]);
        assert!(!found.computes_include && !found.computes_test);
    }

    #[test]
    fn a_macro_as_operand_is_noted() {
        assert!(Directives::all_in("#define HAS(x) __has_include(x)\n").computes_test);
        assert!(Directives::all_in("#define FAST __has_include(HEADER)\n").computes_test);
        assert!(Directives::all_in("#include HEADER\n").computes_include);
        assert!(Directives::all_in("#if __has_include(HEADER)\n").computes_test);
    }
}
