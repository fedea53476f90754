//! Fingerprints the code that `cudakit-build` makes its cache's entries with, for `format::REVISION`.
//!
//! Each package has to fingerprint itself: from a registry, neither can see the other's sources.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::Path,
};

const SHARED: [&str; 4] = ["src/format", "src/hash.rs", "src/parse.rs", "src/target"];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for path in SHARED {
        hash(Path::new(path), &mut hasher)?;
        println!("cargo::rerun-if-changed={path}");
    }
    println!(
        "cargo::rustc-env=CUDAKIT_FORMAT_REVISION={:016x}",
        hasher.finish()
    );
    Ok(())
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.ends_with("tests.rs") {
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
