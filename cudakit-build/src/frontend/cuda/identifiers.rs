//! Finds the identifiers, keywords and numbers in C++ text.

/// Whether `character` can be part of an identifier or a number. GCC and MSVC allow `$`.
pub(super) fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

/// The word that `text` starts with, which may be empty, and the text after it.
pub(super) fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(is_mark).unwrap_or(text.len()))
}

/// The word that `text` ends with, which may be empty. White space after it is ignored.
pub(super) fn last_word(text: &str) -> &str {
    let text = text.trim_end();
    &text[text.trim_end_matches(is_word).len()..]
}

/// Each word of `text`, in order.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_mark).filter(|it| !it.is_empty())
}

fn is_mark(character: char) -> bool {
    !is_word(character)
}
