//! The fast hash behind cache keys.

use std::{
    fmt,
    hash::{Hash, Hasher},
};

/// A BLAKE3 hash. Unlike SHA-256, it is fast in an unoptimised build script.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Digest(pub(super) [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        blake3::hash(bytes.as_ref()).into()
    }

    /// The hash of all that `value` gives a hasher. Pass a path as its `OsStr`: the `Hash` of `Path`
    /// drops separators.
    ///
    /// Another Rust or another platform may get another digest, so none goes into a bundle.
    pub fn of_value(value: impl Hash) -> Self {
        let mut bytes = Collector(Vec::new());
        value.hash(&mut bytes);
        Self::of(bytes.0)
    }
}

/// Collects what a value gives a hasher, since one call of BLAKE3 is faster than many.
struct Collector(Vec<u8>);

impl Hasher for Collector {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moving_a_boundary_changes_the_digest() {
        let digest = |a: &[&str], b: &[&str]| Digest::of_value((a, b));
        assert_ne!(digest(&["a", "b"], &[]), digest(&["ab"], &[]));
        assert_ne!(digest(&["a", "b"], &[]), digest(&["a"], &["b"]));
    }
}
