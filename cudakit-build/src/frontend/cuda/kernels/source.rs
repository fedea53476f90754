//! The lines of a preprocessed source, by the file and the number that its markers give them.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap},
    ops::RangeInclusive,
};

use crate::{cache::Digest, frontend::cuda::text::Marker};

/// A file as markers spell it, and a line of it.
pub(super) type Place<'a> = (&'a str, u32);

/// Pragmas that can only concern the code beside them, or no code at all.
const LOCAL_PRAGMAS: [&str; 6] = [
    "unroll",
    "once",
    "nv_diag",
    "GCC diagnostic",
    "GCC system_header",
    "cudakit",
];

#[derive(Default)]
pub(super) struct Source<'a> {
    /// Where in the text each line of code starts, in order.
    starts: Vec<(usize, Place<'a>)>,
    /// The lines of each file that is not the toolkit's or the system's, in the order of their numbers.
    own: HashMap<&'a str, Vec<(u32, &'a str)>>,
    /// The pragmas of those files that may concern any code after them, such as `pack`.
    pub pragmas: Vec<&'a str>,
    /// Whether the line and the column of code count, as they do with line information.
    pub keeps_positions: bool,
    whole: OnceCell<Digest>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, keeps_positions: bool) -> Self {
        let mut source = Self {
            keeps_positions,
            ..Self::default()
        };
        let (mut file, mut number, mut is_own, mut start) = ("", 1_u32, false, 0);
        for line in text.split('\n') {
            if let Some(marker) = marker(line) {
                (file, number, is_own) = (marker.file, marker.line, !marker.is_of_toolchain());
            } else {
                if !line.is_empty() {
                    source.starts.push((start, (file, number)));
                }
                if is_own {
                    source.add_own((file, number), line.trim_ascii_end());
                }
                number = number.saturating_add(1);
            }
            start += line.len() + 1;
        }
        for lines in source.own.values_mut() {
            lines.sort_by_key(|it| it.0);
        }
        source
    }

    fn add_own(&mut self, (file, number): Place<'a>, line: &'a str) {
        if !line.is_empty() {
            self.own.entry(file).or_default().push((number, line));
        }
        let pragma = line
            .trim_ascii_start()
            .strip_prefix("#pragma")
            .map(str::trim_start);
        let is_local = |pragma: &&str| LOCAL_PRAGMAS.iter().any(|it| pragma.starts_with(it));
        self.pragmas.extend(pragma.filter(|it| !is_local(it)));
    }

    /// The place of the byte at `offset`.
    pub fn place_of(&self, offset: usize) -> Option<Place<'a>> {
        let after = self.starts.partition_point(|it| it.0 <= offset);
        Some(self.starts[after.checked_sub(1)?].1)
    }

    /// Covers all the code of the project's files.
    pub fn whole_digest(&self) -> Digest {
        *self.whole.get_or_init(|| {
            let files = BTreeSet::from_iter(self.own.keys().copied());
            Digest::of_value(Vec::from_iter(
                files.iter().map(|it| self.digest(it, 0..=u32::MAX)),
            ))
        })
    }

    /// Covers the code in these `lines` of one of the project's files, and in those before them that
    /// belong to the same declaration. Unless positions count, moving it changes nothing.
    pub fn digest(&self, file: &str, lines: RangeInclusive<u32>) -> Option<Digest> {
        let all = self.own.get(file)?;
        let mut start = all.partition_point(|it| it.0 < *lines.start());
        while start > 0 && !all[start - 1].1.ends_with([';', '{', '}']) {
            start -= 1;
        }
        let end = all.partition_point(|it| it.0 <= *lines.end());
        let mut hasher = blake3::Hasher::new();
        for (number, line) in &all[start..end.max(start)] {
            match self.keeps_positions {
                true => hasher.update(format!("{file} {number} {line}\n").as_bytes()),
                false => hasher
                    .update(line.trim_ascii_start().as_bytes())
                    .update(b"\n"),
            };
        }
        Some(hasher.finalize().into())
    }
}

pub(super) fn marker(line: &str) -> Option<Marker<'_>> {
    match line.as_bytes() {
        [b'#', ..] => Marker::parse(line),
        _ => None,
    }
}

/// `text` without the toolkit's and the system's headers, which are most of it.
pub(super) fn own_part(text: &str) -> String {
    let (mut own, mut is_own) = (String::new(), false);
    for line in text.split('\n') {
        if let Some(marker) = marker(line) {
            is_own = !marker.is_of_toolchain();
        }
        if is_own {
            own.extend([line, "\n"]);
        }
    }
    own
}
