//! What must hold of each parser, whatever it is given.
//!
//! The tests check it on seeded mutations of real files, and `tests/fuzz` with libFuzzer. A target
//! that takes several files finds them between NULs.

mod targets;
#[cfg(test)]
mod tests;

/// Panics if its parser does, or if a property fails.
pub type Target = fn(&[u8]);

/// Each target, by the name of its seeds in `tests/seeds`.
pub const TARGETS: [(&str, Target); 16] = [
    ("config", targets::config),
    ("contract", targets::contract),
    ("demangle", targets::demangle),
    ("host-code", targets::host_code),
    ("lowered", targets::lowered),
    ("manifest", targets::manifest),
    ("messages", targets::messages),
    ("pragmas", targets::pragmas),
    ("preprocessed", targets::preprocessed),
    ("ptx", targets::ptx),
    ("ptx-pieces", targets::ptx_pieces),
    ("record", targets::record),
    ("rust-signature", targets::rust_signature),
    ("script", targets::script),
    ("signature", targets::signature),
    ("values", targets::values),
];
