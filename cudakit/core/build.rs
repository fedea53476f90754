//! Fingerprints the code that `cudakit-build` makes its cache's entries with, for `REVISION`.
//!
//! Each package has to fingerprint itself: from a registry, neither can see the other's sources.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::Path,
};

/// Selection and the driver play no part in a build's results, and neither do tests.
const LEFT_OUT: [&str; 3] = ["src/select", "src/probe", "tests.rs"];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    hash(Path::new("src"), &mut hasher)?;
    println!("cargo::rerun-if-changed=src");
    println!(
        "cargo::rustc-env=CUDAKIT_CORE_REVISION={:016x}",
        hasher.finish()
    );
    Ok(())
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
