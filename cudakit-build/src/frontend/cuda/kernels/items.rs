//! Splits the lowered source, which is C, into its declarations and definitions.
//!
//! This does not parse C, so it errs on the side of dependence. Each word of an item that could be
//! the name that it defines is taken for one, and an item with no such word concerns every kernel.

use std::collections::{HashMap, HashSet};

use super::source::{self, Place};
use crate::frontend::cuda::identifiers::words;

const KEYWORDS: [&str; 20] = [
    "void", "char", "short", "int", "long", "float", "double", "signed", "unsigned", "_Bool",
    "const", "volatile", "static", "extern", "inline", "typedef", "struct", "union", "enum",
    "__asm",
];

/// One declaration or definition.
#[derive(Default)]
pub(super) struct Item<'a> {
    /// Without line markers, and with each name that the front end numbers replaced by its index in
    /// [`words`](Self::words).
    pub text: Vec<u8>,
    /// All identifiers, in the order in which they first appear.
    pub words: Vec<&'a str>,
    /// The keywords and qualifiers outside all brackets, and `*` if there is one there.
    pub specifiers: Vec<&'a str>,
    pub names: Vec<&'a str>,
    /// Whether it defines a function.
    pub has_body: bool,
    /// Each line of the source that a marker names.
    pub places: Vec<Place<'a>>,
}

#[derive(Default)]
struct Scanner<'a> {
    items: Vec<Item<'a>>,
    typedefs: HashSet<&'a str>,
    item: Item<'a>,
    /// The index of each of the item's words.
    indices: HashMap<&'a str, usize>,
    /// How many brackets of any kind are open.
    depth: usize,
    /// Whether the words in the open brackets may be defined here: `(*name)`, or enumerators.
    brackets_define: bool,
    has_initialiser: bool,
    /// The last word or mark outside all brackets.
    last: &'a str,
}

/// The items of `lowered`, unless its brackets or quotes do not pair up.
pub(super) fn split(lowered: &str) -> Option<Vec<Item<'_>>> {
    let mut scanner = Scanner::default();
    for line in lowered.split('\n') {
        if let Some(marker) = source::marker(line) {
            let place = (marker.file, marker.line);
            if scanner.item.places.last() != Some(&place) {
                scanner.item.places.push(place);
            }
        } else if line.starts_with("#pragma") {
            scanner.item.text.extend_from_slice(line.as_bytes());
        } else if !line.starts_with('#') {
            scanner.scan(line)?;
        }
    }
    (scanner.depth == 0 && scanner.item.words.is_empty()).then_some(scanner.items)
}

impl<'a> Scanner<'a> {
    /// Reads one line. It goes by bytes and copies whole runs of them, since a build script is not optimised.
    fn scan(&mut self, line: &'a str) -> Option<()> {
        let (bytes, mut at, mut copied) = (line.as_bytes(), 0, 0);
        while at < bytes.len() {
            let (start, byte) = (at, bytes[at]);
            at += 1;
            match byte {
                b'"' | b'\'' => {
                    while *bytes.get(at)? != byte {
                        at += 1 + usize::from(bytes[at] == b'\\');
                    }
                    at += 1;
                    // Inline PTX may name a function or a variable.
                    if line[..start].contains("__asm") {
                        self.item.words.extend(words(&line[start..at]));
                    }
                }
                b'_' | b'$' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | 0x80.. => {
                    while let Some(b'_' | b'$' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | 0x80..) =
                        bytes.get(at)
                    {
                        at += 1;
                    }
                    if !byte.is_ascii_digit()
                        && let Some(index) = self.word(&line[start..at], &line[at..])
                    {
                        self.item.text.extend_from_slice(&bytes[copied..start]);
                        self.item.text.extend(format!("#{index}").bytes());
                        copied = at;
                    }
                }
                b'(' | b'[' | b'{' => self.open(byte, &line[at..]),
                b')' | b']' | b'}' => {
                    self.depth = self.depth.checked_sub(1)?;
                    if self.depth == 0 {
                        self.last = &line[start..at];
                    }
                }
                b'=' if self.depth == 0 => self.has_initialiser = true,
                b'*' if self.depth == 0 => self.item.specifiers.push("*"),
                _ => {}
            }
            if self.depth == 0 && (byte == b';' || (byte == b'}' && self.item.has_body)) {
                self.item.text.extend_from_slice(&bytes[copied..at]);
                copied = at;
                self.end_item();
            }
        }
        // Whether a line is broken depends on the markers.
        let rest = bytes[copied..].trim_ascii_end();
        self.item.text.extend_from_slice(rest);
        Some(())
    }

    fn open(&mut self, bracket: u8, rest: &str) {
        if self.depth == 0 {
            self.item.has_body |= bracket == b'{' && self.last == ")" && !self.has_initialiser;
            self.brackets_define = !self.has_initialiser
                && match bracket {
                    b'(' => rest.trim_start().starts_with(['*', '(']) && !is_qualifier(self.last),
                    b'{' => !self.item.has_body && self.item.specifiers.contains(&"enum"),
                    _ => false,
                };
        }
        self.depth += 1;
    }

    /// Notes `word`, which `rest` follows. Returns its index if the front end numbered it.
    fn word(&mut self, word: &'a str, rest: &str) -> Option<usize> {
        let words = &mut self.item.words;
        let index = *self.indices.entry(word).or_insert_with(|| {
            words.push(word);
            words.len() - 1
        });
        if (self.depth == 0 && !self.has_initialiser) || (self.depth > 0 && self.brackets_define) {
            let is_tag = ["struct", "union", "enum"].contains(&self.last);
            let is_only_used = match is_tag {
                true => !rest.trim_start().starts_with(['{', ';']) && !rest.trim().is_empty(),
                false => self.typedefs.contains(word),
            };
            if KEYWORDS.contains(&word) || is_qualifier(word) {
                self.item
                    .specifiers
                    .extend((self.depth == 0).then_some(word));
            } else if !is_only_used {
                self.item.names.push(word);
            }
            self.last = word;
        }
        is_numbered(word).then_some(index)
    }

    fn end_item(&mut self) {
        let item = std::mem::take(&mut self.item);
        if item.specifiers.contains(&"typedef") && item.names.len() == 1 {
            self.typedefs.extend(&item.names);
        }
        // The front end puts this before each member function.
        if item.text.trim_ascii() != b"__asm__(\".align 2\");" {
            self.items.push(item);
        }
        self.indices.clear();
        (self.has_initialiser, self.last) = (false, "");
    }
}

/// Such as `__global__` or `__attribute__`.
fn is_qualifier(word: &str) -> bool {
    word.starts_with("__") && word.ends_with("__")
}

/// Such as `__T12`, which counts through the file, or `__cuda_local_var_41_7_const_x`, with a line.
fn is_numbered(word: &str) -> bool {
    match word.as_bytes() {
        [b'_', b'_', b'A'..=b'Z', digits @ ..] => {
            !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
        }
        [b'_', b'_', b'c', ..] => word.starts_with("__cuda_local_var_"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_defines_its_own_name_and_not_those_of_its_types() {
        let lowered = "struct S;\nenum E {\n# 2 \"a.cu\"\nA = 3};\ntypedef int word;\n\
            struct S { int a;} __attribute__((__aligned__(2)));\n\
            ___device__(static  __no_sc__) struct S f(word x){\n{ g(\"};\"); }}\n\
            __asm__(\".align 2\");\nstatic __device__ word v[2] = {A,f};\nint (*p)(word);\n__asm__(\"x\");";
        let items = split(lowered).unwrap();
        let names = Vec::from_iter(items.iter().map(|it| it.names.join(" ")));
        assert_eq!(names, ["S", "E A", "word", "S", "f", "v", "p", ""]);
        assert_eq!(items.iter().position(|it| it.has_body), Some(4));
        assert!(split("void f() {").is_none() && split("char* s = \"").is_none());
    }

    #[test]
    fn the_front_ends_numbers_do_not_count_but_which_temporary_is_meant_does() {
        let text = |body: &str| {
            split(&format!("void f(){{{body}}}"))
                .unwrap()
                .remove(0)
                .text
        };
        assert_eq!(text("__T1 = __T2 + __T1;"), text("__T7 = __T9 + __T7;"));
        assert_ne!(text("__T1 = __T2 + __T1;"), text("__T1 = __T2 + __T2;"));
        assert_ne!(text("g(\"__T1\");"), text("g(\"__T2\");"));
    }
}
