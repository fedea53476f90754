//! The address of a download.

use std::fmt;

use super::Problem;

/// An `http`, `https` or `file` URL. It prints without its password and its query, which may be secret.
#[derive(Clone, PartialEq)]
pub(crate) struct Url(String);

impl Url {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        // A space is the one character that people leave unescaped, as in the name of a folder.
        let url = Self(text.trim().replace(' ', "%20"));
        let is_valid = url.0.split_once("://").is_some_and(|(scheme, rest)| {
            ["http", "https", "file"].contains(&&*scheme.to_ascii_lowercase()) && !rest.is_empty()
        });
        match is_valid && !url.0.contains(char::is_control) {
            true => Ok(url),
            false => Err(Problem::Url(url.to_string())),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it needs no network.
    pub fn is_local(&self) -> bool {
        self.0[..4].eq_ignore_ascii_case("file")
    }

    /// The URL of the file called `name` in the folder that this is, with the same query.
    pub fn join(&self, name: &str) -> Self {
        let (folder, query) = self.split_query();
        Self(format!("{}/{name}{query}", folder.trim_end_matches('/')))
    }

    fn split_query(&self) -> (&str, &str) {
        self.0
            .split_at(self.0.find(['?', '#']).unwrap_or(self.0.len()))
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = self.split_query().0;
        let (scheme, rest) = plain.split_at(plain.find("://").map_or(0, |at| at + 3));
        let authority = rest.split('/').next().unwrap_or_default();
        let host = authority.rfind('@').map_or(0, |at| at + 1);
        write!(f, "{scheme}{}", &rest[host..])
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_named_before_the_query_and_no_secret_is_shown() {
        for folder in ["/v1", "/v1/"] {
            let url = Url::parse(&format!(" https://me:secret@example.org{folder}?key=1 "));
            let file = url.unwrap().join("a.zst");
            assert_eq!(
                file.as_str(),
                "https://me:secret@example.org/v1/a.zst?key=1"
            );
            assert_eq!(file.to_string(), "https://example.org/v1/a.zst");
        }
    }

    #[test]
    fn only_three_schemes_are_taken() {
        for text in ["example.org", "-o x", "scp://a/b", "http://", "http://a\nb"] {
            assert!(Url::parse(text).is_err(), "{text}");
        }
    }
}
