//! The address of an entry, which also says what type the entry has.

use std::{hash::Hash, marker::PhantomData};

use super::Digest;

/// The version, and the fingerprints of the code that shapes entries. See `build.rs`.
const REVISION: [&str; 3] = [
    env!("CARGO_PKG_VERSION"),
    env!("CUDAKIT_BUILD_REVISION"),
    cudakit_core::REVISION,
];

/// Names the cache entry of type `T` that some inputs lead to.
pub(crate) struct Key<T> {
    pub(super) digest: Digest,
    entry: PhantomData<fn() -> T>,
}

impl<T> Key<T> {
    /// The key of the entry of one `kind` for `inputs`, as this revision of the code makes it.
    pub fn new(kind: &str, inputs: impl Hash) -> Self {
        Self::for_any_revision(kind, (REVISION, Digest::of_value(inputs)))
    }

    /// The key of an entry that does not depend on this crate's revision, and so survives an upgrade.
    pub fn for_any_revision(kind: &str, inputs: impl Hash) -> Self {
        Self {
            digest: Digest::of_value((kind, inputs)),
            entry: PhantomData,
        }
    }
}

#[test]
fn a_key_covers_the_revisions_of_both_crates() {
    assert!(REVISION.contains(&env!("CUDAKIT_BUILD_REVISION")));
    assert!(REVISION.contains(&cudakit_core::REVISION));
    let by_hand = Key::<()>::for_any_revision("kind", (REVISION, Digest::of_value(1)));
    assert_eq!(Key::<()>::new("kind", 1).digest, by_hand.digest);
}
