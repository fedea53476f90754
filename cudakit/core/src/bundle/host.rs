//! What format 2 adds: an area's host code, and the archives that hold it.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    hash::ArtifactHash,
    interface::{Function, Type, is_symbol},
    limits::MAX_KERNELS,
};

/// What the host half of an area offers, and what it needs of the device code.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HostCode {
    /// Whether the source is plain C++, so that the area has no device code.
    pub host_only: bool,
    /// Whether it reads `__CUDA_ARCH_LIST__`, and so may assume the tier of the highest listed
    /// architecture that is not above the device's.
    pub assumes_tier: bool,
    /// The host compiler's view of each enum and struct that a function takes or returns by value:
    /// the enum's integer, or an opaque type with the struct's layout.
    pub types: BTreeMap<String, Type>,
    /// For a struct or an enum that a function names and the area's kernels do not, the areas whose
    /// type of that name the host compiler found to be the same.
    pub same_types: BTreeMap<String, BTreeSet<String>>,
    /// Its `extern "C"` functions, sorted by name.
    pub functions: Vec<Function>,
}

impl HostCode {
    /// The name of the type that a function has for a plain `char`, whose sign is the target's.
    pub const CHAR: &str = "char";
}

/// A static library with the host code of all areas, for one target triple.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Archive {
    /// Such as `x86_64-unknown-linux-gnu`.
    pub target: String,
    /// Starts the names of its symbols: see [`function_symbol`] and [`runtime_symbol`].
    pub prefix: String,
    /// The hash of the unpacked bytes.
    pub sha256: ArtifactHash,
    /// The file's name in the bundle's folder. One that ends in `.zst` is a zstd frame.
    pub file: String,
    /// The number of unpacked bytes.
    pub size: u64,
}

/// The name under which the archive with `prefix` defines the `extern "C"` function `name`.
pub fn function_symbol(prefix: &str, name: &str) -> String {
    format!("{prefix}_ffi_{name}")
}

/// The symbol through which the archive with `prefix` reaches the runtime. Generated code defines it.
pub fn runtime_symbol(prefix: &str) -> String {
    format!("{prefix}_runtime")
}

impl HostCode {
    pub(super) fn validate(&self) -> Result<(), String> {
        if self.functions.len() > MAX_KERNELS {
            return Err(format!("there are more than {MAX_KERNELS} host functions"));
        }
        match self.functions.iter().find(|it| !is_symbol(&it.name)) {
            Some(function) => Err(format!("{:?} is not a function's name", function.name)),
            None => Ok(()),
        }
    }
}

impl Archive {
    pub(super) fn validate(&self) -> Result<(), String> {
        // The prefix goes into assembly, where it must stay one name.
        let is_plain = |it: char| it.is_ascii_alphanumeric() || it == '_';
        if !self.prefix.starts_with("cudakit_") || !self.prefix.chars().all(is_plain) {
            return Err(format!("{:?} is not the prefix of an archive", self.prefix));
        }
        super::StoredFile::from(self).validate()
    }
}
