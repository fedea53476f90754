//! What `cudakit` and `cudakit-build` share. It needs no cudarc, so build scripts stay quick to compile.
//!
//! Depend on one of those two crates instead of this one. Both require its exact version, and only
//! the items that `cudakit` re-exports are stable.
//!
//! | Module | Holds | Feature |
//! |---|---|---|
//! | [`message`] | the macro that gives an error type its messages | |
//! | [`parse`] | the error and the helpers of the small text forms | |
//! | [`hash`] | the identity of an artifact's bytes | |
//! | [`target`] | architectures, tiers and versions, and the rules for what runs where | |
//! | [`select`] | which artifact a device gets, and why each other one loses | |
//! | [`contract`] | a kernel's contract: its syntax, and its check of a launch | |
//! | [`table`] | the rows by which the runtime finds an area's kernels and variables | |
//! | `limits` | the sizes and counts that a bundle stays within | `bundle` |
//! | `interface` | the kernels, variables and types of an area | `bundle` |
//! | `ptx` | the PTX parser | `bundle` |
//! | `bundle` | the manifest, and a bundle's folder | `bundle` |
//! | `probe` | the driver's library, its errors and its devices | `probe` |
//!
//! A module imports only from those above it in this table.

pub mod contract;
pub mod hash;
pub mod message;
pub mod parse;
pub mod select;
pub mod table;
pub mod target;

#[cfg(feature = "bundle")]
pub mod bundle;
#[cfg(feature = "bundle")]
pub mod interface;
#[cfg(feature = "bundle")]
pub mod limits;
#[cfg(feature = "bundle")]
pub mod ptx;
#[cfg(feature = "bundle")]
mod stored;

#[cfg(feature = "probe")]
pub mod probe;

/// A fingerprint of the code in this crate that shapes artifacts and manifests, for cache keys.
pub const REVISION: &str = env!("CUDAKIT_CORE_REVISION");
