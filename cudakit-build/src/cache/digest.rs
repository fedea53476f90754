//! The fast hash behind cache keys.

use std::{fmt, str::FromStr};

/// A BLAKE3 hash. Unlike SHA-256, it is fast in an unoptimised build script.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        blake3::hash(bytes.as_ref()).into()
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from(self.0).to_hex())
    }
}

impl FromStr for Digest {
    type Err = blake3::HexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        blake3::Hash::from_hex(text).map(Into::into)
    }
}

/// Builds a cache key from parts. Different sequences of parts give different keys.
#[derive(Clone)]
#[must_use]
pub(crate) struct Key(Vec<u8>);

impl Key {
    /// A key for one kind of entry, written by this very revision of the code that shapes entries.
    pub fn new(kind: &str) -> Self {
        Self(Vec::new())
            .with(env!("CARGO_PKG_VERSION"))
            .with(env!("CUDAKIT_BUILD_REVISION"))
            .with(cudakit_core::REVISION)
            .with(kind)
    }

    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        push_field(&mut self.0, part.as_ref());
        self
    }

    pub fn with_text(self, part: impl fmt::Display) -> Self {
        self.with(part.to_string())
    }

    pub fn with_all(self, parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut list = Vec::new();
        parts
            .into_iter()
            .for_each(|part| push_field(&mut list, part.as_ref()));
        self.with(list)
    }

    pub fn finish(&self) -> Digest {
        Digest::of(&self.0)
    }
}

/// Appends `field` after its length.
pub(super) fn push_field(bytes: &mut Vec<u8>, field: &[u8]) {
    bytes.extend_from_slice(&(field.len() as u64).to_le_bytes());
    bytes.extend_from_slice(field);
}

/// Takes what [`push_field`] appended off the front of `bytes`.
pub(super) fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (field, rest) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
    *bytes = rest;
    Some(field)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_has_the_revisions_of_both_crates() {
        let key = String::from_utf8(Key::new("test").0).unwrap();
        assert!(key.contains(env!("CUDAKIT_BUILD_REVISION")));
        assert!(key.contains(cudakit_core::REVISION));
    }

    #[test]
    fn moving_a_boundary_changes_the_key() {
        let key = |a: &[&str], b: &[&str]| Key::new("test").with_all(a).with_all(b).finish();
        assert_ne!(key(&["a", "b"], &[]), key(&["ab"], &[]));
        assert_ne!(key(&["a", "b"], &[]), key(&["a"], &["b"]));
    }
}
