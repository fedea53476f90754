//! Finds the kernels' definitions in a preprocessed source, and the `#pragma cudakit` lines beside them.
//!
//! This does not parse C++. A definition is what stands between the end of one declaration and the next
//! `{`, if `__global__` is in it. Which kernels are compiled from a definition is for [nvcc to say](super::query).

use std::ops::Range;

use super::head::{
    function_name, opens_function, opens_namespace, opens_requirements, template_head,
};
use crate::frontend::cuda::{
    bodies::MARKERS,
    identifiers::{is_word, split_word},
    lines::literal_length,
    text::{Marker, unescape},
};

/// A line of a source file.
#[derive(Clone, Copy, Default)]
pub(super) struct Line<'a> {
    /// As the line markers spell it.
    file: &'a str,
    pub number: u32,
}

impl Line<'_> {
    pub fn file(&self) -> String {
        unescape(self.file)
    }

    /// The line marker that makes the next line this one.
    pub fn marker(&self) -> String {
        format!("\n# {} \"{}\"\n", self.number, self.file)
    }
}

/// `#pragma cudakit KEYWORD TEXT`.
pub(super) struct Pragma<'a> {
    pub keyword: &'a str,
    pub text: &'a str,
    pub line: Line<'a>,
    /// Its bytes in the source, without the line end.
    pub range: Range<usize>,
}

/// A kernel's definition with the pragmas before it, or an `export` pragma.
pub(super) struct Site<'a> {
    pub subject: Subject<'a>,
    /// Where it starts, in the source and in its file.
    pub start: usize,
    pub line: Line<'a>,
    pub pragmas: Vec<Pragma<'a>>,
}

pub(super) enum Subject<'a> {
    Definition(Definition<'a>),
    /// The names of an `export` pragma, and its bytes in the source.
    Export(&'a str, Range<usize>),
}

/// The definition of a kernel, or of a template of kernels.
pub(super) struct Definition<'a> {
    /// As it is written there, so with no namespace around the definition.
    pub name: String,
    pub template_params: Vec<String>,
    /// Whether its result is spelled `void`, before its name.
    pub returns_void: bool,
    /// All before the body, without directives.
    pub head: String,
    /// The bytes between the braces.
    pub body: Range<usize>,
    /// The line of the closing brace.
    pub end: Line<'a>,
}

/// What was found in one source.
#[derive(Default)]
pub(super) struct Sites<'a> {
    pub sites: Vec<Site<'a>>,
    /// The pragmas that do not stand before a kernel's definition.
    pub strays: Vec<Pragma<'a>>,
    /// The pragmas before a kernel whose head is not understood.
    pub unread: Vec<Pragma<'a>>,
    /// Each declaration at namespace scope outside the system's headers that ends in a `;`, with its
    /// first line and its last.
    pub declarations: Vec<(Range<usize>, [Line<'a>; 2])>,
}

impl<'a> Site<'a> {
    /// Its `contract` pragmas.
    pub fn contracts(&self) -> impl Iterator<Item = &Pragma<'a>> {
        self.pragmas.iter().filter(|it| it.keyword == "contract")
    }
}

/// What follows each `#pragma cudakit` in `text`. It is quick, even unoptimised.
pub(super) fn pragmas(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('#')
        .filter_map(|it| pragma(&text[it.0..])?.lines().next().or(Some("")))
}

/// What follows `#pragma cudakit` at the start of `text`.
fn pragma(text: &str) -> Option<&str> {
    let rest = text
        .strip_prefix("#pragma")?
        .trim_start()
        .strip_prefix("cudakit")?;
    (!rest.starts_with(is_word)).then_some(rest)
}

#[derive(Default)]
struct Scanner<'a> {
    found: Sites<'a>,
    text: &'a str,
    line: Line<'a>,
    /// The first token of the declaration that is being read, and the pragmas since the last one.
    head: Option<(usize, Line<'a>)>,
    pragmas: Vec<Pragma<'a>>,
    parentheses: usize,
    /// How many braces of a requires-expression are open.
    requirements: usize,
    /// How many braces are open that are no namespace's and no kernel's.
    blocks: usize,
    /// The first token of a declaration that goes on after those braces.
    begun: Option<(usize, Line<'a>)>,
    is_of_toolchain: bool,
    /// In a kernel, its site and how many braces are open.
    body: Option<(usize, usize)>,
}

/// The sites of `text`, which ends in a line end. The files for which `skip` holds are not read.
pub(super) fn find<'a>(text: &'a str, skip: &dyn Fn(&Marker) -> bool) -> Sites<'a> {
    let mut scanner = Scanner {
        text,
        ..Scanner::default()
    };
    let (mut at, mut is_skipped) = (0, false);
    while let Some(length) = text.get(at..).and_then(|it| it.find('\n')) {
        let (line, mut end) = (text[at..at + length].trim_ascii(), at + length);
        let mut next = scanner.line.number.saturating_add(1);
        if !line.starts_with('#') {
            if !is_skipped {
                end = scanner.code(at);
                next = scanner.line.number.saturating_add(1);
            }
        } else if let Some(marker) = Marker::parse(line) {
            (scanner.line.file, next, is_skipped) = (marker.file, marker.line, skip(&marker));
            scanner.is_of_toolchain = marker.is_of_toolchain();
        } else if let Some(rest) = pragma(line) {
            scanner.pragma(rest.trim_start(), at..end);
        }
        (scanner.line.number, at) = (next, end + 1);
    }
    scanner.end_declaration();
    if let Some((unclosed, _)) = scanner.body {
        scanner.found.sites.remove(unclosed);
    }
    scanner.found
}

impl<'a> Scanner<'a> {
    fn pragma(&mut self, text: &'a str, range: Range<usize>) {
        let (keyword, text) = split_word(text);
        let (text, line) = (text.trim(), self.line);
        if keyword != "export" || self.body.is_some() {
            return self.pragmas.push(Pragma {
                keyword,
                text,
                line,
                range,
            });
        }
        let pragmas = self
            .pragmas
            .extract_if(.., |it| it.keyword == super::macros::KEYWORD);
        self.found.sites.push(Site {
            start: range.start,
            subject: Subject::Export(text, range),
            line,
            pragmas: pragmas.collect(),
        });
    }

    /// Reads a line of code from `at`, and returns where it ends.
    fn code(&mut self, mut at: usize) -> usize {
        let bytes = self.text.as_bytes();
        loop {
            match bytes.get(at) {
                None | Some(b'\n') => return at,
                Some(b' ' | b'\t' | b'\r') => {}
                Some(mark @ (b';' | b'{' | b'}')) if self.parentheses == 0 => {
                    self.end_with(*mark, at)
                }
                Some(byte) => {
                    if self.head.is_none() {
                        self.head = Some((at, self.line));
                    }
                    match byte {
                        b'(' => self.parentheses += 1,
                        b')' => self.parentheses = self.parentheses.saturating_sub(1),
                        b'"' | b'\'' => {
                            let literal = &self.text[at..][..literal_length(self.text, at)];
                            let lines = literal.matches('\n').count() as u32;
                            self.line.number = self.line.number.saturating_add(lines);
                            at += literal.len() - 1;
                        }
                        _ => {}
                    }
                }
            }
            at += 1;
        }
    }

    fn end_with(&mut self, mark: u8, at: usize) {
        if let (Some((start, _)), None) = (self.head, self.body)
            && (self.requirements > 0
                || (mark == b'{' && opens_requirements(&self.text[start..at])))
        {
            self.requirements += usize::from(mark == b'{');
            self.requirements -= usize::from(mark == b'}');
            return;
        }
        match (mark, &mut self.body) {
            (b'{', None) => {
                self.open(at);
                self.follow(mark, at);
            }
            (_, None) => self.follow(mark, at),
            (b'{', Some((_, braces))) => *braces += 1,
            (b'}', Some((site, 1))) => {
                if let Subject::Definition(it) = &mut self.found.sites[*site].subject {
                    (it.body.end, it.end) = (at, self.line);
                }
                self.body = None;
            }
            (b'}', Some((_, braces))) => *braces -= 1,
            _ => {}
        }
        self.end_declaration();
    }

    /// Follows the declarations at namespace scope past a `;` or a brace that is in no kernel.
    fn follow(&mut self, mark: u8, at: usize) {
        if self.blocks > 0 {
            self.blocks += usize::from(mark == b'{');
            self.blocks -= usize::from(mark == b'}');
            return;
        }
        let head = self.head.map_or("", |it| &self.text[it.0..at]);
        match (mark, self.begun.take().or(self.head)) {
            (b';', Some((start, line))) if !self.is_of_toolchain => {
                self.found
                    .declarations
                    .push((start..at + 1, [line, self.line]));
            }
            (b'{', start) if self.body.is_none() && !opens_namespace(head) => {
                (self.blocks, self.begun) = (1, start.filter(|_| !opens_function(head)));
            }
            _ => {}
        }
    }

    fn end_declaration(&mut self) {
        self.head = None;
        self.found.strays.append(&mut self.pragmas);
    }

    /// Takes the `{` at `at` for the start of a kernel's body, if it is one.
    fn open(&mut self, at: usize) {
        let Some((start, line)) = self.head else {
            return;
        };
        let head = &self.text[start..at];
        if !MARKERS.iter().any(|it| head.contains(it)) {
            return;
        }
        let code = head.lines().filter(|it| !it.trim_start().starts_with('#'));
        let head = Vec::from_iter(code).join(" ");
        let (template_params, declarator) = template_head(&head);
        let Some((name, returns_void)) = function_name(declarator) else {
            return self.found.unread.append(&mut self.pragmas);
        };
        let definition = Definition {
            name,
            template_params,
            returns_void,
            head,
            body: at + 1..at + 1,
            end: line,
        };
        self.body = Some((self.found.sites.len(), 1));
        self.found.sites.push(Site {
            subject: Subject::Definition(definition),
            start,
            line,
            pragmas: std::mem::take(&mut self.pragmas),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pragma_goes_to_the_definition_that_it_stands_before() {
        let text = "# 1 \"a.cu\"\nconstexpr int W = '{';\n#pragma cudakit export W\n\
            #pragma cudakit contract one\ntemplate <class T, int N = (1 > 0), class = A<T, 2>>\n\
            #pragma cudakit instances two\n\
            GLOBAL If<(N > 0)> __attribute__((launch_bounds(3))) ns::a(P p = P{1}) { { R\"(}\n)\"; }\n}\n\
            #pragma cudakit contract stray\nGLOBAL void b();\ntemplate <> GLOBAL void c<A<int>> (int) {}\n"
            .replace("GLOBAL", MARKERS[0]);
        let Sites { sites, strays, .. } = find(&text, &|_| false);
        let [export, a, c] = &sites[..] else {
            panic!("{} sites", sites.len());
        };
        assert!(matches!(export.subject, Subject::Export("W", _)));
        let (Subject::Definition(first), Subject::Definition(last)) = (&a.subject, &c.subject)
        else {
            panic!("a kernel was taken for an export");
        };
        assert_eq!(
            (&*first.name, a.line.number, first.end.number),
            ("ns::a", 4, 8)
        );
        assert_eq!(first.template_params, ["T", "N", ""]);
        let pragmas = Vec::from_iter(a.pragmas.iter().map(|it| (it.text, it.line.number)));
        assert_eq!(pragmas, [("one", 3), ("two", 5)]);
        assert_eq!((&*last.name, &text[last.body.clone()]), ("c", ""));
        assert_eq!(Vec::from_iter(strays.iter().map(|it| it.text)), ["stray"]);
    }
}
