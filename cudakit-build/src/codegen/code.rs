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

/// Stands on each item. An included file cannot hold inner attributes, and the names, the argument
/// counts and the unused launchers are the kernels' doing, which no consumer's lint should judge.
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
    let is_kept =
        |it: char| it == ' ' || it.is_alphanumeric() || (it.is_ascii_graphic() && it != '`');
    text.chars()
        .map(|it| if is_kept(it) { it } else { '?' })
        .collect()
}

/// `text` as a Markdown code span.
pub(super) fn span(text: &str) -> String {
    format!("`{}`", plain(if text.is_empty() { " " } else { text }))
}

/// `text` as Markdown that has code spans where it had backticks, and no other markup.
pub(super) fn prose(text: &str) -> String {
    let mut markdown = String::new();
    for (index, part) in text.split('`').enumerate() {
        if index % 2 == 1 {
            markdown += &span(part);
            continue;
        }
        for it in plain(part).chars() {
            if it.is_ascii_punctuation() && !matches!(it, ',' | '.' | '-') {
                markdown.push('\\');
            }
            markdown.push(it);
        }
    }
    markdown
}
