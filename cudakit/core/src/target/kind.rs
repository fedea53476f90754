//! The two forms that compiled code takes.

use std::fmt;

/// Whether an artifact is machine code or PTX.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(
    feature = "serde-derive",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "lowercase")
)]
#[non_exhaustive]
pub enum ArtifactKind {
    /// Machine code for one architecture, which loads at once.
    Cubin,
    /// Portable assembly, which the driver compiles on first load.
    Ptx,
}

impl fmt::Display for ArtifactKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cubin => "cubin",
            Self::Ptx => "ptx",
        })
    }
}
