//! Prints the public API of each crate, under the feature that first gives each item.
//!
//! `.ci/run` compares the result with `tests/api/listing.txt`.

mod line;
mod package;
mod reexports;

use std::{collections::BTreeSet, process::ExitCode};

use line::Line;
use package::{Features, Package};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Each package's folder, and the features of its dependencies that it cannot compile without.
const PACKAGES: [(&str, &str); 3] = [
    (
        "cudakit",
        "cudarc/cuda-12000 cudarc/fallback-dynamic-loading",
    ),
    ("cudakit-build", ""),
    ("cudakit/device", ""),
];

fn main() -> ExitCode {
    let listed = list().inspect_err(|error| eprintln!("error: {error}"));
    listed.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn list() -> Result<()> {
    for (folder, base) in PACKAGES {
        let package = Package::read(folder)?;
        let mut smaller: Vec<(Features, Vec<Line>)> = Vec::new();
        for (title, features) in package.choices() {
            let api = package.api(&features, base)?;
            let inherited: BTreeSet<_> = (smaller.iter())
                .filter(|(fewer, _)| fewer.is_subset(&features))
                .flat_map(|(_, api)| api)
                .collect();
            let (kept, added): (Vec<_>, Vec<_>) = api.iter().partition(|it| inherited.contains(it));
            let kept = BTreeSet::from_iter(kept);
            let lost: Vec<_> = inherited.difference(&kept).copied().collect();
            if !lost.is_empty() {
                let lost = line::fold(&lost);
                return Err(format!("features only add, but {title} takes away:\n{lost}").into());
            }

            println!("## {} with {title}\n{}", package.name(), line::fold(&added));
            smaller.push((features, api));
        }
    }
    Ok(())
}
