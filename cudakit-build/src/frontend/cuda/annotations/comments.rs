//! Reads the documentation comment above a kernel. The preprocessor drops comments, so it comes from the file.

/// The comment above the line with index `at` of `lines`, without its marks, or nothing.
///
/// Only directives such as `#pragma` and `#if` may stand between the two.
pub(super) fn above(lines: &[&str], at: usize) -> String {
    let Some(own) = lines.get(at) else {
        return String::new();
    };
    if let Some(end) = own.find("*/")
        && let Some(text) = block(&lines[..at], &own[..end + "*/".len()])
    {
        return text;
    }
    let mut above = &lines[..at];
    while let Some(start) = directive_start(above) {
        above = &above[..start];
    }
    let is_doc = |line: &&&str| {
        line.trim_start().starts_with("///") && !line.trim_start().starts_with("////")
    };
    match above.iter().rev().take_while(is_doc).count() {
        0 => above
            .split_last()
            .and_then(|(last, before)| block(before, last))
            .unwrap_or_default(),
        count => unindented(
            above[above.len() - count..]
                .iter()
                .map(|it| &it.trim_start()["///".len()..]),
        ),
    }
}

/// Where the directive starts that `lines` end with, unless it brings in or defines something.
fn directive_start(lines: &[&str]) -> Option<usize> {
    let (_, before) = lines.split_last()?;
    let start = before
        .iter()
        .rposition(|it| !it.trim_end().ends_with('\\'))
        .map_or(0, |it| it + 1);
    let line = lines[start].trim_start();
    let directive = line.strip_prefix('#').map_or("", str::trim_start);
    let is_passed = ["pragma", "if", "el", "endif"]
        .iter()
        .any(|it| directive.starts_with(it));
    (is_passed || (line.starts_with("_Pragma") && line.trim_end().ends_with(')'))).then_some(start)
}

/// The text of the `/** … */` that `last` ends with, which may start in the lines `before` it.
fn block(before: &[&str], last: &str) -> Option<String> {
    let last = last
        .trim_end()
        .strip_suffix("*/")
        .filter(|it| !it.contains("*/"))?;
    // Comments do not nest, so it starts at the first mark since one ended.
    let since = before
        .iter()
        .rposition(|it| it.contains("*/"))
        .map_or(0, |it| it + 1);
    let lines = before[since..].iter().copied().chain([last]);
    let mut body = Vec::from_iter(lines.skip_while(|it| !it.trim_start().starts_with("/*")));
    let first = body.first_mut()?;
    *first = first
        .trim_start()
        .strip_prefix("/**")
        .filter(|it| !it.starts_with('*'))?;
    let lines = body
        .iter()
        .map(|it| it.trim_start().strip_prefix('*').unwrap_or(it));
    Some(unindented(lines))
}

/// `lines` without the indentation that they share.
pub(crate) fn unindented<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let lines = Vec::from_iter(lines.map(str::trim_end));
    let indent = |line: &&str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let shared = lines
        .iter()
        .filter(|it| !it.is_empty())
        .map(indent)
        .min()
        .unwrap_or(0);
    let lines = Vec::from_iter(lines.iter().map(|it| it.get(shared..).unwrap_or_default()));
    lines.join("\n").trim_matches('\n').to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_documentation_comment_right_above_counts() {
        for (source, comment) in [
            ("// a\n/// b\n///\n///     c\nK", "b\n\n    c"),
            (
                "/// a\n#if X\n# pragma cudakit contract \\\n  b\n#endif\nK",
                "a",
            ),
            ("/**\n * a\n *\n * b */\nK", "a\n\nb"),
            ("  /** a */ K", "a"),
            ("/// a\n\nK", ""),
            ("/// a\n#define B\nK", ""),
            ("////////\nK", ""),
            ("/*** a */\nK", ""),
            ("/** a */\n/* b */\nK", ""),
            ("/**/\nK", ""),
            ("int a; /** b */\nK", ""),
            ("/** a */ int b; /* c */\nK", ""),
            ("/// a\nK(float* x /* in */)", "a"),
            ("/** a */\ntemplate <int N /** tile */> K", "a"),
            ("/* z */\n/** a\n * kernels/*.cu\n */\nK", "a\nkernels/*.cu"),
            ("/** a\n b */ K", "a\nb"),
        ] {
            let lines = Vec::from_iter(source.lines());
            assert_eq!(super::above(&lines, lines.len() - 1), comment, "{source}");
        }
    }
}
