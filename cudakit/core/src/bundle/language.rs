//! The language of an area's source.

use std::collections::BTreeMap;

/// What an area was written in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Language {
    /// CUDA C++.
    #[default]
    Cuda,
    /// A crate of Rust kernels.
    Rust,
    /// PTX, from files or from a command.
    Ptx,
}

impl Language {
    /// The language of an area with these `settings`. A manifest has no key for it, but records the
    /// setting that names a source other than C++.
    pub(super) fn from_settings(settings: &BTreeMap<String, Vec<String>>) -> Self {
        let has = |key| settings.contains_key(key);
        match (has("crate"), has("source") || has("command")) {
            (true, _) => Self::Rust,
            (_, true) => Self::Ptx,
            _ => Self::Cuda,
        }
    }
}
