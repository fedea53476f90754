//! Moves the front end's warnings to where their code is today.
//!
//! Texts with one [`code`](super::Text::code) hash have the same lines of code in the same order.
//! So a warning is stored with the index of its line among those, in place of a file and a number.

use std::collections::HashMap;

use super::text::{Marker, unescape};

/// Stands on both sides of a reference: `f` for a file or `l` for a line number, then an index.
const MARK: char = '\u{1}';

/// The file and the line number of each line of code in a text.
pub(crate) struct Positions {
    files: Vec<String>,
    lines: Vec<(usize, u32)>,
}

impl Positions {
    pub fn of(text: &[u8]) -> Self {
        let (mut files, mut lines) = (vec![String::new()], Vec::new());
        let (mut file, mut number) = (0, 1);
        for line in String::from_utf8_lossy(text)
            .split('\n')
            .map(str::trim_ascii)
        {
            if let Some(marker) = Marker::parse(line) {
                let name = unescape(marker.file);
                file = files
                    .iter()
                    .rposition(|known| *known == name)
                    .unwrap_or_else(|| {
                        files.push(name);
                        files.len() - 1
                    });
                number = marker.line;
            } else {
                lines.extend((!line.is_empty()).then_some((file, number)));
                number = number.saturating_add(1);
            }
        }
        Self { files, lines }
    }

    /// Replaces the positions in `warnings` by references.
    pub fn detach(&self, warnings: &str) -> String {
        let mut detached = String::new();
        // Where a header is included twice, the first of its lines wins.
        let indices: HashMap<_, _> = self.lines.iter().zip(0..self.lines.len()).rev().collect();
        // A line number without a file is in the file of the message that it belongs to.
        let mut home = 0;
        for line in warnings.replace(MARK, "").split_inclusive('\n') {
            let mut rest = line;
            if let Some((file, after)) = self.file_at(rest)
                && let Some((number, after)) = after.strip_prefix('(').and_then(number_at)
                && let Some(index) = indices.get(&(file, number))
            {
                detached += &format!("{MARK}f{index}{MARK}({MARK}l{index}{MARK}");
                (home, rest) = (file, after);
            }
            while let Some(at) = rest.find("line ") {
                detached += &rest[..at + "line ".len()];
                rest = &rest[at + "line ".len()..];
                let Some((number, after)) = number_at(rest) else {
                    continue;
                };
                let named = after.strip_prefix(" of ").and_then(|it| self.file_at(it));
                let Some(index) = indices.get(&(named.map_or(home, |it| it.0), number)) else {
                    continue;
                };
                detached += &format!("{MARK}l{index}{MARK}");
                rest = after;
                if let Some((_, after)) = named {
                    detached += &format!(" of {MARK}f{index}{MARK}");
                    rest = after;
                }
            }
            detached += rest;
        }
        detached
    }

    /// Replaces the references in `detached` by positions in this text.
    pub fn attach(&self, detached: &str) -> String {
        let resolve = |reference: &str| {
            let (kind, index) = reference.split_at_checked(1)?;
            let &(file, number) = self.lines.get(index.parse::<usize>().ok()?)?;
            Some(if kind == "f" {
                self.files[file].clone()
            } else {
                number.to_string()
            })
        };
        let pieces = detached.split(MARK).enumerate();
        pieces
            .map(|(at, piece)| {
                if at % 2 == 0 {
                    piece.into()
                } else {
                    resolve(piece).unwrap_or_default()
                }
            })
            .collect()
    }

    /// The file whose name starts `text`, and what follows the name.
    fn file_at<'t>(&self, text: &'t str) -> Option<(usize, &'t str)> {
        let named = self.files.iter().enumerate().skip(1);
        named
            .filter_map(|(at, name)| Some((at, text.strip_prefix(name)?)))
            .min_by_key(|it| it.1.len())
    }
}

fn number_at(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at(
        text.find(|it: char| !it.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    Some((digits.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_position_in_a_warning_follows_its_code() {
        let before = Positions::of(b"# 1 \"a.h\" 1\nint a;\nint b;\n# 2 \"a.cu\" 2\nint c;\n");
        let after = Positions::of(b"# 1 \"b.h\" 1\n\nint a;\n\nint b;\n# 30 \"a.cu\" 2\nint c;\n");
        let warning = "a.h(2): warning: b hides a (declared at line 1)\n  inline line b;\n    at line 2 of a.cu\n";
        let detached = before.detach(warning);
        assert_eq!(before.attach(&detached), warning);
        assert_eq!(
            after.attach(&detached),
            "b.h(4): warning: b hides a (declared at line 2)\n  inline line b;\n    at line 30 of a.cu\n"
        );
    }
}
