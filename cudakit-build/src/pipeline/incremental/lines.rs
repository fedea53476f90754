//! The line information of `-lineinfo`, which follows a module's code and is numbered for each run:
//!
//! ```text
//!     .loc 2 19 36, function_name $L__info_string0, inlined_at 1 21 80
//! ...
//!     .file 1 "kernels/a.cu"
//!     .file 2 "kernels/a.cuh"
//!     .section .debug_str { $L__info_string0: .b8 102,0 }
//! ```

use std::{borrow::Cow, collections::HashMap};

use crate::support::sync::Shared;

/// The files that a tier's kernels name, in the order of their numbers. It only grows, so that a kernel's
/// PTX stays as it is from one edit to the next.
pub(super) type Files = Shared<Vec<String>>;

#[derive(Default)]
pub(super) struct LineTables<'a> {
    /// Each `.file` directive, with its number in [`Files`].
    pub files: Vec<String>,
    /// Each string's label, and the lines of its bytes.
    pub strings: Vec<(&'a str, &'a str)>,
}

/// Splits `text` into its code, whose files are numbered as in `known`, and the tables after that.
pub(super) fn split<'a>(text: &'a str, known: &Files) -> Option<(Cow<'a, str>, LineTables<'a>)> {
    let (mut tables, mut numbers) = (LineTables::default(), HashMap::new());
    // The tables lie after the last function, whose `}` is the last at the start of a line.
    let end = text.rfind("\n}\n").map_or(0, |at| at + 3);
    let Some(start) = text[end..].find("\t.file\t") else {
        return Some((text.into(), tables));
    };
    let (code, rest) = text.split_at(end + start);
    let (files, strings) = rest
        .split_once("\t.section\t.debug_str\n\t{\n")
        .unwrap_or((rest, "}"));
    for line in files.lines().filter(|it| !it.trim().is_empty()) {
        let (number, path) = line.strip_prefix("\t.file\t")?.split_once(' ')?;
        let known = &mut *known.lock();
        let at = known.iter().position(|it| it == path).unwrap_or_else(|| {
            known.push(path.into());
            known.len() - 1
        });
        numbers.insert(number, (at + 1).to_string());
        tables.files.push(format!(".file {} {path}", at + 1));
    }
    let mut strings = strings
        .trim_end()
        .strip_suffix('}')
        .filter(|it| !it.contains('}'))?
        .trim();
    while let Some((label, rest)) = strings.split_once(':') {
        if label.is_empty() {
            return None;
        }
        let (bytes, next) = rest.split_at(rest.find('$').unwrap_or(rest.len()));
        tables.strings.push((label, bytes.trim_end()));
        strings = next;
    }
    match numbers.iter().all(|(old, new)| old == new) {
        true => Some((code.into(), tables)),
        false => Some((renumbered(code, &numbers)?.into(), tables)),
    }
}

fn renumbered(code: &str, numbers: &HashMap<&str, String>) -> Option<String> {
    let renumber = |place: &str| {
        let (file, rest) = place.split_once(' ')?;
        Some(format!("{} {rest}", numbers.get(file)?))
    };
    let line = |line: &str| {
        let Some(place) = line.strip_prefix("\t.loc\t") else {
            return Some(line.to_owned());
        };
        Some(match place.split_once("inlined_at ") {
            Some((own, call)) => {
                format!("\t.loc\t{}inlined_at {}", renumber(own)?, renumber(call)?)
            }
            None => format!("\t.loc\t{}", renumber(place)?),
        })
    };
    code.split_inclusive('\n').map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_keeps_the_number_that_it_had_in_the_first_run() {
        let text = ".entry a()\n{\n\t.loc\t2 5 1, function_name $L__s0, inlined_at 1 7 2\n}\n\
                    \t.file\t1 \"new.cu\"\n\t.file\t2 \"old.h\"\n\
                    \t.section\t.debug_str\n\t{\n$L__s0:\n.b8 1\n.b8 0\n$L__s1:\n.b8 0\n\n\t}\n";
        let known = Files::new(vec!["\"old.h\"".into()]);
        let (code, tables) = split(text, &known).unwrap();
        assert!(code.ends_with(".loc\t1 5 1, function_name $L__s0, inlined_at 2 7 2\n}\n"));
        assert_eq!(tables.files, [".file 2 \"new.cu\"", ".file 1 \"old.h\""]);
        assert_eq!(
            tables.strings,
            [("$L__s0", "\n.b8 1\n.b8 0"), ("$L__s1", "\n.b8 0")]
        );
    }
}
