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

/// The lines of Markdown that show an author's comment. Its code blocks are plain text, so none is a
/// doctest, and all else is [`prose`] without indentation, so it has no link, heading or HTML.
pub(super) fn comment(text: &str) -> Vec<String> {
    const FENCE: &str = "```";

    let (mut lines, mut is_fenced, mut is_code) = (Vec::<String>::new(), false, false);
    for line in text.lines().map(|it| it.replace('\t', "    ")) {
        let is_fence = [FENCE, "~~~", "@code", "@endcode", "\\code", "\\endcode"]
            .iter()
            .any(|it| line.trim_start().starts_with(it));
        let starts_block = is_code || lines.last().is_none_or(String::is_empty);
        is_fenced ^= is_fence;
        let wants_code = is_fenced || (!is_fence && starts_block && line.starts_with("    "));
        if wants_code != is_code {
            lines.push(format!("{FENCE}{}", if wants_code { "text" } else { "" }));
            is_code = wants_code;
        }
        match (is_fence, is_code) {
            (true, _) => {}
            (_, true) => lines.push(plain(&line)),
            // Five spaces after the mark of a list would start a code block.
            (_, false) => lines.push(prose(&Vec::from_iter(line.split_whitespace()).join(" "))),
        }
    }
    lines.extend(is_code.then(|| FENCE.into()));
    lines
}
