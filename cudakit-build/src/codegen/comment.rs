//! An author's comment as Markdown that stays text: it has no doctest, link, heading or HTML.

use super::code;

/// The lines that show `text`, which may mark its code as Markdown or as Doxygen does.
pub(super) fn markdown(text: &str) -> Vec<String> {
    let text = text.replace('\t', "    ");
    // The next line is the last.
    let (mut pending, mut lines) = (Vec::from_iter(text.lines().rev()), Vec::new());
    let mut paragraph = Vec::new();
    while let Some(line) = pending.pop() {
        let mut code = Vec::new();
        if let Some(fence) = fence(line) {
            let is_within = |it: &&str| !it.trim_start().starts_with(fence);
            code.extend(std::iter::from_fn(|| pending.pop()).take_while(is_within));
        } else if paragraph.is_empty() && line.starts_with("    ") {
            code.push(line);
            code.extend(std::iter::from_fn(|| {
                pending.pop_if(|it| it.starts_with("    "))
            }));
        } else if let Some((before, after)) = command(line, "code") {
            paragraph.extend(unless_blank(before));
            // `@code{.cpp}` names a language.
            let language = after.strip_prefix("{.").and_then(|it| it.split_once('}'));
            pending.extend(unless_blank(language.map_or(after, |it| it.1)));
            while let Some(line) = pending.pop() {
                if let Some((last, after)) = command(line, "endcode") {
                    code.extend(unless_blank(last).map(|_| last.trim_end()));
                    pending.extend(unless_blank(after));
                    break;
                }
                code.push(line);
            }
        } else if !line.trim().is_empty() {
            paragraph.push(line);
            continue;
        }
        lines.extend(code::paragraph(&std::mem::take(&mut paragraph)));
        match code.is_empty() {
            true => lines.push(String::new()),
            false => lines.extend(code::block(&code)),
        }
    }
    lines.extend(code::paragraph(&paragraph));
    lines
}

fn unless_blank(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|it| !it.is_empty())
}

/// The marks with which `line` opens a block of code, if it does.
fn fence(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|it| matches!(it, '`' | '~'))?;
    let (fence, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (fence.len() >= 3 && !rest.contains(mark)).then_some(fence)
}

/// What stands before and after Doxygen's `@name` or `\name` in `line`, unless that is in a code span.
fn command<'a>(line: &'a str, name: &str) -> Option<(&'a str, &'a str)> {
    line.match_indices(['@', '\\']).find_map(|(at, _)| {
        let (before, after) = (&line[..at], line[at + 1..].strip_prefix(name)?);
        let is_quoted = before.ends_with('`');
        let is_part =
            after.starts_with(char::is_alphanumeric) || before.ends_with(char::is_alphanumeric);
        (!is_quoted && !is_part).then_some((before, after))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_comment_keeps_its_code_and_becomes_no_doctest_link_heading_or_html() {
        for (comment, markdown) in [
            ("# [a] <b> http://c", r"\# \[a\] \<b\> http\:\/\/c"),
            ("> g → `[h]`", r"\> g → `[h]`"),
            (
                "a\n\n    d `e`\n-     f",
                "a\n\n```text\n    d `e`\n```\n- f",
            ),
            (
                "~~~rust\n```\nf();\n~~~\n[a]",
                "````text\n```\nf();\n````\n\\[a\\]",
            ),
            ("```\nopen", "```text\nopen\n```"),
            (
                "@code foo(); @endcode\n[a]",
                "```text\nfoo();\n```\n\\[a\\]",
            ),
            (
                "As \\code{.cu}\n f();\n\\endcode does",
                "As\n```text\n f();\n```\ndoes",
            ),
            ("`@code` @codec", r"`@code` \@codec"),
            ("a `b *\nc` [d] `e`", r"a `b * c` \[d\] `e`"),
            ("``a`b`` ` [c]\n\n`", "``a`b`` \\` \\[c\\]\n\n\\`"),
            ("```a``` [b]", r"```a``` \[b\]"),
            ("Title\n---", "Title\n\\-\\-\\-"),
        ] {
            assert_eq!(super::markdown(comment).join("\n"), markdown);
        }
    }
}
