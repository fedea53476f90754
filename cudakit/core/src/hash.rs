//! The identity of an artifact's bytes.

use std::{fmt, str::FromStr};

use crate::parse::ParseError;

/// The SHA-256 of an artifact's uncompressed bytes.
///
/// It prints as `sha256:` and 64 hexadecimal digits. A precision shortens it, and `{:x}` leaves
/// the prefix out.
///
/// ```
/// # mod cudakit { pub use cudakit_core::{hash::*, parse::*, select::*, target::*}; }
/// let hash: cudakit::ArtifactHash = "3f9a".repeat(16).parse()?;
/// assert_eq!(format!("{hash:.6}"), "sha256:3f9a3f");
/// # Ok::<(), cudakit::ParseError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArtifactHash([u8; 32]);

impl ArtifactHash {
    /// Wraps a finished digest.
    pub const fn from_bytes(digest: [u8; 32]) -> Self {
        Self(digest)
    }

    /// The digest.
    pub const fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// Hashes `content`.
    #[cfg(feature = "bundle")]
    pub fn of(content: &[u8]) -> Self {
        use sha2::Digest;
        Self(sha2::Sha256::digest(content).into())
    }
}

impl fmt::LowerHex for ArtifactHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .flat_map(|byte| [byte >> 4, byte & 0xf])
            .take(f.precision().unwrap_or(usize::MAX))
            .try_for_each(|digit| write!(f, "{digit:x}"))
    }
}

impl fmt::Display for ArtifactHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("sha256:")?;
        fmt::LowerHex::fmt(self, f)
    }
}

impl fmt::Debug for ArtifactHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for ArtifactHash {
    type Err = ParseError;

    /// Reads 64 hexadecimal digits, with or without `sha256:`.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let invalid = || crate::parse::error(text, "a SHA-256 hash of 64 hexadecimal digits");
        let hex = text.strip_prefix("sha256:").unwrap_or(text).as_bytes();
        if hex.len() != 64 {
            return Err(invalid());
        }
        let mut digest = [0; 32];
        for (index, &digit) in hex.iter().enumerate() {
            let value = char::from(digit).to_digit(16).ok_or_else(invalid)?;
            digest[index / 2] = digest[index / 2] << 4 | value as u8;
        }
        Ok(Self(digest))
    }
}

#[cfg(feature = "serde")]
crate::parse::stored_as_text!(ArtifactHash: hash => format_args!("{hash:x}"));

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_printed_forms_read_back() {
        let hash = ArtifactHash::from_bytes(std::array::from_fn(|i| i as u8 * 7));
        assert_eq!(hash.to_string().parse(), Ok(hash));
        assert_eq!(format!("{hash:x}").to_uppercase().parse(), Ok(hash));
    }

    #[test]
    fn other_lengths_and_letters_are_refused() {
        for text in [
            String::new(),
            "a".repeat(63),
            "g".repeat(64),
            "é".repeat(32),
        ] {
            assert!(text.parse::<ArtifactHash>().is_err(), "{text}");
        }
    }

    #[test]
    #[cfg(feature = "bundle")]
    fn the_digest_is_sha_256() {
        assert_eq!(
            format!("{:.16x}", ArtifactHash::of(b"abc")),
            "ba7816bf8f01cfea"
        );
    }
}
