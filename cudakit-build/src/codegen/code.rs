//! Writing Rust text, and quoting a bundle's text so that it stays text.

/// Appends one formatted line to a `String`.
macro_rules! emit {
    ($out:expr) => {
        $out.push('\n')
    };
    ($out:expr, $($format:tt)*) => {{
        use ::std::fmt::Write as _;
        // Writing to a `String` cannot fail.
        let _ = writeln!($out, $($format)*);
    }};
}
pub(super) use emit;

/// Turns off the consumer's lints, which would report the kernels' names, argument counts and unused
/// launchers. It goes on each item, since an included file cannot hold inner attributes.
pub(super) const ALLOW: &str = "#[allow(dead_code, nonstandard_style, unreachable_pub, unsafe_code, unused_imports, unused_qualifications)]
#[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]";

/// `text` for one line of a comment: nothing in it can end the line, a code span or a code block.
pub(super) fn plain(text: &str) -> String {
    if text
        .bytes()
        .all(|byte| matches!(byte, b' '..=b'_' | b'a'..=b'~'))
    {
        return text.to_owned();
    }
    // rustc refuses the marks that change the direction of text.
    let is_kept = |it: char| {
        !it.is_control() && !matches!(it, '`' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .map(|it| if is_kept(it) { it } else { '?' })
        .collect()
}

/// `text` as a Markdown code span.
pub(super) fn span(text: &str) -> String {
    format!("`{}`", plain(if text.is_empty() { " " } else { text }))
}

/// [`plain`], but for its backticks.
fn with_backticks(text: &str) -> String {
    Vec::from_iter(text.split('`').map(plain)).join("`")
}

/// `text` as one line of Markdown that has its code spans, and no other markup.
pub(super) fn prose(text: &str) -> String {
    escaped(&with_backticks(text))
}

/// `text` with all markup escaped but its code spans, each of which is put on one line.
fn escaped(text: &str) -> String {
    let runs = text
        .as_bytes()
        .chunk_by(|a, b| (*a == b'`') == (*b == b'`'));
    let mut start = 0;
    let runs = Vec::from_iter(runs.map(|it| {
        start += it.len();
        &text[start - it.len()..start]
    }));
    let (mut markdown, mut rest) = (String::new(), &runs[..]);
    while let [first, after @ ..] = rest {
        // A span ends at the next run of as many backticks as began it.
        if first.starts_with('`')
            && let Some(end) = after.iter().position(|it| it == first)
        {
            markdown += &rest[..end + 2].concat().replace('\n', " ");
            rest = &after[end + 1..];
            continue;
        }
        for it in first.chars() {
            if it.is_ascii_punctuation() && !matches!(it, ',' | '.' | '-') {
                markdown.push('\\');
            }
            markdown.push(it);
        }
        rest = after;
    }
    markdown
}

/// The lines of Markdown that show a paragraph as text.
pub(super) fn paragraph(lines: &[&str]) -> Vec<String> {
    // Five spaces after the mark of a list would start a code block.
    let squeezed = |line: &&str| with_backticks(&Vec::from_iter(line.split_whitespace()).join(" "));
    // Dashes alone would make a heading of the line above.
    let unruled = |line: &str| match line.trim_matches(['-', ' ']).is_empty() {
        true => line.replace('-', "\\-"),
        false => line.into(),
    };
    let text = Vec::from_iter(lines.iter().map(squeezed)).join("\n");
    escaped(&text).lines().map(unruled).collect()
}

/// The lines of Markdown that show `code` in a block of plain text, whose fence no line of it can close.
pub(super) fn block(code: &[&str]) -> Vec<String> {
    let runs = code.iter().flat_map(|it| it.split(|it| it != '`'));
    let fence = "`".repeat(runs.map(str::len).fold(2, usize::max) + 1);
    let mut lines = vec![format!("{fence}text")];
    lines.extend(code.iter().map(|it| with_backticks(it)));
    lines.push(fence);
    lines
}
