//! Tells Cargo the warnings, and when to run the build again.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::OutDir;
use crate::{
    error::{IoContext, Result},
    support::env::Inputs,
};

pub(super) fn print(
    warnings: &[String],
    libraries: Option<PathBuf>,
    mut inputs: Inputs,
    root: &Path,
    out: &OutDir,
) -> Result<()> {
    let watch = out.sibling("watch");
    if link_absent(&watch, &inputs.absent).is_ok() {
        inputs.present.insert(watch.into());
    } else {
        // Watch the project's folders instead, short of one that holds Cargo's own output.
        let folders = inputs
            .absent
            .iter()
            .filter_map(|path| Path::new(path).ancestors().find(|it| it.is_dir()));
        inputs.present.extend(
            folders
                .filter(|it| it.starts_with(root) && !watch.starts_with(it))
                .map(Into::into),
        );
    }

    // Cargo refuses `cargo::` from a package whose `rust-version` is below 1.77, so these have one colon.
    // A line break would end the directive and start another.
    let mut text = String::new();
    for line in warnings
        .iter()
        .flat_map(|warning| warning.split(['\n', '\r']))
    {
        text.extend(["cargo:warning=", line, "\n"]);
    }
    // The generated Rust names the library, so that it is linked into whichever crate includes that.
    if let Some(folder) = &libraries {
        text.extend([
            "cargo:rustc-link-search=native=",
            printable(folder, Path::new("")),
            "\n",
        ]);
    }
    for name in &inputs.variables {
        text.extend(["cargo:rerun-if-env-changed=", name, "\n"]);
    }
    for path in &inputs.present {
        text.extend([
            "cargo:rerun-if-changed=",
            printable(Path::new(path), root),
            "\n",
        ]);
    }
    io::stdout()
        .write_all(text.as_bytes())
        .cannot("write to", "standard output")
}

/// `path` from the package's folder, or the nearest folder above it that a directive can name.
fn printable<'p>(path: &'p Path, root: &Path) -> &'p str {
    let mut names = path
        .strip_prefix(root)
        .unwrap_or(path)
        .ancestors()
        .filter_map(Path::to_str);
    names
        .find(|it| !it.is_empty() && !it.contains(['\n', '\r']) && it.trim() == *it)
        .unwrap_or(".")
}

/// Fills `folder` with links to the paths that do not exist.
///
/// Cargo cannot be asked to watch such a path: it would run the script every time. But when it
/// scans a watched folder, it passes over a link that leads nowhere, and counts one that does.
#[cfg(unix)]
fn link_absent(folder: &Path, absent: &BTreeSet<OsString>) -> io::Result<()> {
    use std::{collections::BTreeMap, fs};

    use crate::cache::Digest;

    // A folder at such a path exists already, so Cargo would take it for new in every build.
    let wanted = absent.iter().filter(|path| !Path::new(path).is_dir());
    let name = |path: &OsString| OsString::from(Digest::of(path.as_encoded_bytes()).to_string());
    let mut lacking = BTreeMap::from_iter(wanted.map(|path| (name(path), path)));
    fs::create_dir_all(folder)?;
    // There are hundreds, and making them all again would be a tenth of an incremental build.
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if lacking.remove(&entry.file_name()).is_none() {
            fs::remove_file(entry.path())?;
        }
    }
    for (name, path) in lacking {
        std::os::unix::fs::symlink(path, folder.join(name))?;
    }
    super::out_dir::backdate(&fs::File::open(folder)?)
}

#[cfg(not(unix))]
fn link_absent(_: &Path, _: &BTreeSet<OsString>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_start_a_directive_of_its_own() {
        let printable = |path: &'static str| printable(Path::new(path), Path::new("/pkg"));
        assert_eq!(printable("/pkg/kernels/a b.cu"), "kernels/a b.cu");
        assert_eq!(printable("/pkg/kernels/a\ncargo::rustc-cfg=x"), "kernels");
        assert_eq!(printable("/pkg"), ".");
    }
}
