//! Finds the directives in a file, as the first phases of translation do.

use super::identifiers::is_word;

/// What follows the `#` of each directive, with its lines spliced and each comment as a space.
pub(super) fn directives(text: &str) -> Vec<String> {
    let text = spliced(text);
    let bytes = text.as_bytes();
    let (mut found, mut line) = (Vec::new(), String::new());
    let (mut copied, mut at) = (0, 0);
    while at < bytes.len() {
        match bytes[at] {
            b'\n' => {
                line.push_str(&text[copied..at]);
                let code = line.trim_start_matches([' ', '\t', '\x0b', '\x0c', '\0', '\u{feff}']);
                let directive = code.strip_prefix('#').or_else(|| code.strip_prefix("%:"));
                found.extend(directive.map(|it| it.trim().to_owned()));
                line.clear();
                at += 1;
                copied = at;
            }
            b'/' if matches!(bytes[at + 1], b'/' | b'*') => {
                line.extend([&text[copied..at], " "]);
                at += comment_length(&text[at..]);
                copied = at;
            }
            b'"' | b'\'' => at += literal_length(&text, at),
            _ => at += 1,
        }
    }
    found
}

/// `text` without its line splices. Each line, the last one too, ends in `\n`.
fn spliced(text: &str) -> String {
    let mut spliced = String::with_capacity(text.len() + 1);
    for line in text.lines().flat_map(|line| line.split('\r')) {
        // GCC and Clang allow spaces after the backslash.
        match line.trim_ascii_end().strip_suffix('\\') {
            Some(start) => spliced.push_str(start),
            None => spliced.extend([line, "\n"]),
        }
    }
    spliced + "\n"
}

/// The length of the comment that starts `text`. The line end after a `//` is no part of it.
fn comment_length(text: &str) -> usize {
    let end = match text.strip_prefix("/*") {
        Some(body) => body.find("*/").map(|at| at + "/**/".len()),
        None => text.find('\n'),
    };
    end.unwrap_or(text.len())
}

/// The length of the literal whose quote is at `start` of `text`, which must end in a line end. A literal
/// that is not closed ends with its line.
pub(super) fn literal_length(text: &str, start: usize) -> usize {
    let (before, literal) = text.split_at(start);
    let bytes = literal.as_bytes();
    if bytes[0] == b'\'' && ends_in_number(before) {
        // A digit separator, as in `1'000`.
        return 1;
    }
    if before.ends_with('R')
        && let Some((delimiter, body)) = raw_string(literal)
    {
        return 2 * delimiter.len() + body.len() + "\"()\"".len();
    }
    let mut at = 1;
    loop {
        match bytes[at] {
            b'\n' => return at,
            b'\\' if bytes[at + 1] != b'\n' => at += 2,
            byte if byte == bytes[0] => return at + 1,
            _ => at += 1,
        }
    }
}

/// Whether `text` ends within a number such as `0xAB'CD`, and not in a word such as `case` or `u8`.
fn ends_in_number(text: &str) -> bool {
    let start = text
        .trim_end_matches(|it| is_word(it) || it == '\'' || it == '.')
        .len();
    text[start..]
        .trim_start_matches('.')
        .starts_with(|it: char| it.is_ascii_digit())
}

/// The delimiter and the body of the raw string whose opening quote starts `text`.
pub(super) fn raw_string(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix('"')?;
    let (delimiter, rest) = rest.split_at(rest.find(['(', ')', ' ', '\\', '\n'])?);
    let (body, _) = rest
        .strip_prefix('(')?
        .split_once(&format!("){delimiter}\""))?;
    Some((delimiter, body))
}

#[cfg(test)]
mod tests {
    use super::directives;

    #[test]
    fn splices_and_comments_do_not_hide_a_directive() {
        let text = "\u{feff}/* a\n */ # inc\\ \r\nlude/**/<a.h> // b\r%:if 1'0 /*\n*/ + 2";
        assert_eq!(directives(text), ["include <a.h>", "if 1'0   + 2"]);
    }

    #[test]
    fn a_character_after_a_word_is_no_digit_separator() {
        let text = "f(u8'x', 0xAB'CD'EF); case'y': /*\n#no\n*/\n#yes\n";
        assert_eq!(directives(text), ["yes"]);
        assert_eq!(super::literal_length("u8'{'\n", 2), 3);
    }

    #[test]
    fn literals_neither_start_a_comment_nor_hold_a_directive() {
        let text = "f(\"\\\"/*\", '\"', R\"x(\n#no /*)x\");\n// #no\ndon't /*\n#yes\n";
        assert_eq!(directives(text), ["yes"]);
    }
}
