//! Fingerprints the sources that shape the cache's entries. The fingerprint is part of every key, so
//! that two revisions with one version number, as git dependencies often are, never share results.
//!
//! The build script of `cudakit-core` does the same for the code that this crate takes from there.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::Path,
};

/// The command, downloads, the glue to Cargo, and tests. They use entries, and never decide what one holds.
const LEFT_OUT: [&str; 9] = [
    "src/bin",
    "src/cli",
    "src/bundle/merge.rs",
    "src/bundle/replace.rs",
    "src/toolkit/survey.rs",
    "src/cargo",
    "src/fetch",
    "src/fuzz",
    "tests.rs",
];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    hash(Path::new("src"), &mut hasher)?;
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=CUDAKIT_BUILD_TRIPLE={}", triple());
    println!("cargo::rustc-check-cfg=cfg(cudakit_fuzz)");
    println!(
        "cargo::rustc-env=CUDAKIT_BUILD_REVISION={:016x}",
        hasher.finish()
    );
    Ok(())
}

#[expect(clippy::disallowed_methods, reason = "Cargo tracks its own variables")]
fn triple() -> String {
    std::env::var("TARGET").unwrap_or_default()
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if LEFT_OUT.iter().any(|it| path.ends_with(it)) {
        return Ok(());
    }
    if !path.is_dir() {
        return fs::read(path).map(|bytes| bytes.hash(hasher));
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| hash(path, hasher))
}
