//! Finds the manual's pages and snippets, for the build script and the tests.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

/// The repository's root.
pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// Where the manual's pages are.
pub const MANUAL: [&str; 2] = ["README.md", "docs"];
/// The sources whose `ignore` examples are snippets too, since rustdoc has no generated code.
pub const CRATES: [&str; 4] = [
    "cudakit/src",
    "cudakit/core/src",
    "cudakit/device/src",
    "cudakit-build/src",
];

/// One block of code.
#[derive(Debug)]
pub struct Snippet {
    /// Its file and line, such as `docs/cache.md:12`.
    pub place: String,
    /// How it is checked.
    pub kind: Kind,
    /// What lies between its fences.
    pub text: String,
}

/// What a snippet is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// `rust`, or the lines that a `diff` keeps.
    HostRust,
    /// `rust` that uses `cudakit_device`.
    DeviceRust,
    /// `cuda` or `cpp`.
    Cuda,
    /// `toml` whose first line names a `Cargo.toml`.
    CargoManifest,
    /// `toml` whose first line names a `manifest.toml`.
    BundleManifest,
    /// Any other `toml`, which is a `cudakit.toml`.
    Settings,
    /// `sh`.
    Shell,
    /// `text`: output or a drawing, and the only kind that nothing checks.
    Text,
}

/// The manual's pages, relative to the repository.
pub fn pages() -> Vec<PathBuf> {
    files(&MANUAL, "md")
}

/// A file of the repository.
pub fn read(file: &Path) -> String {
    fs::read_to_string(Path::new(REPOSITORY).join(file)).unwrap()
}

/// Every snippet. Panics at one in a language that has no check.
pub fn snippets() -> Vec<Snippet> {
    let mut snippets = Vec::new();
    for page in pages() {
        for (line, language, text) in code_blocks(&read(&page)) {
            snippets.push(Snippet::new(&page, line, &language, text));
        }
    }
    for source in files(&CRATES, "rs") {
        for (line, language, text) in code_blocks(&documentation(&read(&source))) {
            if language.contains("ignore") {
                snippets.push(Snippet::new(&source, line, "rust", text));
            }
        }
    }
    snippets
}

impl Snippet {
    fn new(file: &Path, line: usize, language: &str, mut text: String) -> Self {
        let place = format!("{}:{line}", file.display());
        let title = text.lines().next().unwrap_or_default();
        let kind = match language {
            "rust" if text.contains("use cudakit_device") => Kind::DeviceRust,
            "rust" | "diff" => Kind::HostRust,
            "cuda" | "cpp" => Kind::Cuda,
            "toml" if title.ends_with("Cargo.toml") => Kind::CargoManifest,
            "toml" if title.ends_with("manifest.toml") => Kind::BundleManifest,
            "toml" => Kind::Settings,
            "sh" => Kind::Shell,
            "text" => Kind::Text,
            _ => panic!(
                "{place}: nothing checks the language {language:?}; see docs/contributing.md"
            ),
        };
        if language == "diff" {
            let kept = text.lines().filter(|line| !line.starts_with('-'));
            text = Vec::from_iter(kept.map(|line| line.trim_start_matches('+'))).join("\n");
        }
        Self { place, kind, text }
    }
}

/// The line, the language and the text of each block.
fn code_blocks(markdown: &str) -> Vec<(usize, String, String)> {
    let (mut blocks, mut open) = (Vec::new(), None);
    for (event, span) in Parser::new(markdown).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(kind)), _) => {
                let line = markdown[..span.start].matches('\n').count() + 1;
                let language = match kind {
                    CodeBlockKind::Fenced(language) => language.into_string(),
                    CodeBlockKind::Indented => String::new(),
                };
                open = Some((line, language, String::new()));
            }
            (Event::Text(more), Some((_, _, text))) => text.push_str(&more),
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

/// The doc comments of Rust `source`, each on the line that it had.
fn documentation(source: &str) -> String {
    let lines = source.lines().map(str::trim_start);
    let comments = lines.map(|line| line.strip_prefix("///").or(line.strip_prefix("//!")));
    Vec::from_iter(comments.map(Option::unwrap_or_default)).join("\n")
}

/// The files with `extension` at or below `roots`, in order.
fn files(roots: &[&str], extension: &str) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), Vec::from_iter(roots.iter().map(PathBuf::from)));
    while let Some(path) = pending.pop() {
        let whole = Path::new(REPOSITORY).join(&path);
        if whole.metadata().unwrap().is_dir() {
            let entries = whole.read_dir().unwrap();
            pending.extend(entries.map(|entry| path.join(entry.unwrap().file_name())));
        } else if path.extension().is_some_and(|it| it == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}
