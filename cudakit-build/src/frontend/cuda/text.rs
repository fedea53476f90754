//! Preprocessed text, and which of it can change the compiled code.

use std::collections::BTreeSet;

use super::{lines::raw_string, observers};
use crate::{
    cache::Digest,
    project::{PathMap, is_machine_path, is_of_project},
};

/// One unit's preprocessed text, with portable paths in its line markers.
pub(crate) struct Text {
    pub bytes: Vec<u8>,
    /// The hash of `bytes`.
    pub exact: Digest,
    /// The hash of the code without its positions, or `exact` where those can be observed.
    pub code: Digest,
    /// The hash of the code in the project's own files.
    pub own_code: Digest,
    /// How much of the code is the project's: a guess at how long it takes to compile.
    pub weight: usize,
    /// The portable path of each file that was read.
    pub files: BTreeSet<String>,
    /// The `files` that are neither the project's, nor the toolkit's, nor system headers.
    pub outside: BTreeSet<String>,
    /// Whether the same text can compile to other code for another architecture.
    pub sees_architecture: bool,
    /// Whether it holds a date or a time, so that the same files can give another text.
    pub sees_clock: bool,
}

/// `# 12 "file" 1 3`, or `#line 12 "file"` in what cicc writes on Windows.
pub(super) struct Marker<'a> {
    pub line: u32,
    /// With its escapes.
    pub file: &'a str,
    /// Whether the file is being opened, rather than resumed or named by a `#line` in the source.
    opens: bool,
    is_system: bool,
}

impl<'a> Marker<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let rest = line.strip_prefix("# ").or(line.strip_prefix("#line "))?;
        let (number, rest) = rest.split_once(' ')?;
        let (file, flags) = rest.strip_prefix('"')?.rsplit_once('"')?;
        Some(Self {
            line: number.parse().ok()?,
            file,
            opens: flags.starts_with(" 1"),
            is_system: flags.contains('3'),
        })
    }

    /// Whether the marker, whose path is portable, leads into a header of the toolkit or the system.
    ///
    /// GCC also flags the expansion of a system header's macro, within a line of the user's file.
    pub fn is_of_toolchain(&self) -> bool {
        !is_of_project(self.file) && (self.is_system || !is_machine_path(self.file))
    }

    /// The portable path of its file.
    pub fn path(&self, path_map: &PathMap) -> String {
        match self.is_system {
            true => path_map.portable_as_searched(&unescape(self.file)),
            false => path_map.portable(&unescape(self.file)),
        }
    }
}

impl Text {
    /// `keep_positions` is for flags that put positions into the code, such as `-lineinfo`.
    pub fn new(raw: Vec<u8>, path_map: &PathMap, keep_positions: bool) -> Self {
        let text = match String::from_utf8(raw) {
            Ok(text) => text,
            // A string in another encoding. Its bytes must reach the compiler as they are.
            Err(error) => {
                let lossy = String::from_utf8_lossy(error.as_bytes()).into_owned();
                let exact = Digest::of(error.as_bytes());
                let parsed = Self::new(lossy.into(), path_map, true);
                return Self {
                    bytes: error.into_bytes(),
                    exact,
                    code: exact,
                    ..parsed
                };
            }
        };

        let (mut portable, mut copied) = (String::with_capacity(text.len()), 0);
        let mut code = String::with_capacity(text.len());
        let (mut files, mut outside, mut own) = (BTreeSet::new(), BTreeSet::new(), String::new());
        // The current file as the text spells it, and its portable form.
        let (mut file, mut path) = ("", String::new());
        let (mut is_own, mut is_system, mut was_system) = (false, false, false);
        let mut end = 0;
        for line in text.split('\n') {
            let start = end;
            end += line.len() + 1;
            let trimmed = line.trim_ascii();
            if trimmed.is_empty() {
                continue;
            }
            if let Some(marker) = (trimmed.as_bytes()[0] == b'#')
                .then(|| Marker::parse(trimmed))
                .flatten()
            {
                if marker.file != file {
                    file = marker.file;
                    path = marker.path(path_map);
                    is_own = is_of_project(&path);
                }
                if marker.opens && !path.starts_with('<') {
                    files.insert(path.clone());
                    outside.extend(
                        (is_machine_path(&path) && !marker.is_system).then(|| path.clone()),
                    );
                }
                if path != file {
                    let at = start + line.find('"').unwrap_or_default() + 1;
                    portable.push_str(&text[copied..at]);
                    portable.push_str(&path.replace('\\', "\\\\").replace('"', "\\\""));
                    copied = at + file.len();
                }
                is_system = marker.is_system;
                continue;
            }
            // The front end is more lenient with system headers, so the difference is kept.
            if is_system != was_system {
                code.push('\0');
                was_system = is_system;
            }
            code.push_str(trimmed);
            code.push('\n');
            if is_own {
                own.push_str(trimmed);
            }
        }
        portable.push_str(&text[copied..]);

        let exact = Digest::of(&portable);
        raw_strings(&text).for_each(|body| code.extend(["\0", body]));
        let keep_positions = keep_positions || observers::sees_positions(&code);
        let sees_architecture = observers::sees_architecture(&code);
        let sees_clock = observers::sees_clock(&code);
        let code = if keep_positions {
            exact
        } else {
            Digest::of(&code)
        };
        Self {
            bytes: portable.into(),
            exact,
            code,
            own_code: Digest::of(&own),
            weight: own.len(),
            files,
            outside,
            sees_architecture,
            sees_clock,
        }
    }
}

/// The bodies of the raw strings, in which blank lines and indentation are part of the value.
///
/// Something that only looks like one adds too much to the hash, which is harmless.
fn raw_strings(text: &str) -> impl Iterator<Item = &str> {
    let quotes = text
        .match_indices('"')
        .filter(|(at, _)| text[..*at].ends_with('R'));
    quotes.filter_map(|(at, _)| Some(raw_string(&text[at..])?.1))
}

/// Undoes a marker's escapes: `\\`, `\"`, `\n`, and Clang's octal ones for non-ASCII bytes.
pub(super) fn unescape(file: &str) -> String {
    if !file.contains('\\') {
        return file.into();
    }
    let (mut bytes, mut rest) = (Vec::new(), file.as_bytes());
    loop {
        let (byte, length) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn text(raw: &str) -> Text {
        let path_map = PathMap::new("/pkg".as_ref()).with_toolkit("/cuda/bin/..");
        Text::new(raw.into(), &path_map, false)
    }

    #[test]
    fn moving_code_changes_the_text_but_not_the_code() {
        let before = text("# 1 \"a.cu\"\nint a;\nint b;\n");
        let after = text("# 1 \"a.cu\"\n\n   int a;\n# 40 \"a.cu\"\nint b;\n");
        assert_eq!(before.code, after.code);
        assert_ne!(before.exact, after.exact);
    }

    #[test]
    fn positions_count_where_code_can_observe_them() {
        for code in ["int n = __builtin_LINE();\n", "auto s = R\"x(a\nb)x\";\n"] {
            assert_ne!(
                text(code).code,
                text(&code.replacen('\n', "\n\n", 1)).code,
                "{code}"
            );
        }
        let harmless = "f(\"ERROR\", R\"(two\nlines)\", __builtin_expect(a, b));\n";
        assert_eq!(text(harmless).code, text(&format!("\n{harmless}")).code);
    }

    #[test]
    fn markers_become_portable_and_name_the_files_that_were_opened() {
        let found = text(
            "# 0 \"<built-in>\" 1\n# 1 \"/cuda/bin/..//include/cuda.h\" 1 3\nint a;\n\
             # 1 \"./caf\\303\\251.h\" 1\nint bb;\n# 7 \"generator.py\"\n",
        );
        assert_eq!(
            Vec::from_iter(found.files),
            ["$toolkit/include/cuda.h", "café.h"]
        );
        assert!(
            String::from_utf8(found.bytes)
                .unwrap()
                .contains("\n# 1 \"$toolkit/include/cuda.h\" 1 3\nint a;\n")
        );
        assert_eq!(found.weight, "int bb;".len());
    }

    #[test]
    fn text_in_another_encoding_is_kept_and_told_apart() {
        let latin =
            |byte: u8| Text::new(vec![b'"', byte, b'"'], &PathMap::new("/".as_ref()), false);
        assert_eq!(latin(0xe9).bytes, b"\"\xe9\"");
        assert_ne!(latin(0xe9).code, latin(0xe8).code);
    }
}
