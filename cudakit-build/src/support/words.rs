//! Small helpers for messages.

use std::fmt::Display;

/// `a, b, c`.
pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

/// `40 s`, `12 min`, `2 h 5 min`.
pub(crate) fn rough_time(seconds: usize) -> String {
    match seconds.saturating_add(30) / 60 {
        _ if seconds < 100 => format!("{seconds} s"),
        minutes @ ..100 => format!("{minutes} min"),
        minutes => format!("{} h {} min", minutes / 60, minutes % 60),
    }
}

/// The candidate that the fewest edits turn into `word`.
pub(crate) fn nearest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(100).collect();
    candidates
        .into_iter()
        .min_by_key(|candidate| strsim::levenshtein(&word, candidate))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_word_is_the_one_meant() {
        let keys = ["archs", "sources", "min-arch", "include", "exclude"];
        for (typed, meant) in [
            ("arch", "archs"),
            ("min_arch", "min-arch"),
            ("INCLUDES", "include"),
        ] {
            assert_eq!(nearest(typed, keys), Some(meant));
        }
    }
}
