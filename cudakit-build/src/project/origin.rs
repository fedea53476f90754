//! How sources and settings are recorded, so that another machine can compare them.
//!
//! Every later version compares them too. So nothing here may depend on the version of this crate,
//! and no hash or spelling may change.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use cudakit_core::{bundle::MANIFEST_FILE, hash::ArtifactHash};

use crate::{
    cache::Digest,
    project::{OUTSIDE, PathMap},
    support::{env::Env, folders, limits::MAX_INPUT},
};

/// Comes before the name of a header that the first folder of `CPATH` to have one gives.
pub(crate) const ON_CPATH: &str = "$CPATH/";

/// The setting that holds nvcc's variables. They describe the machine that built a bundle, so
/// shards must agree on them, but a project that uses the bundle need not.
pub(crate) const ENVIRONMENT: &str = "environment";

/// The setting of an area that was built incrementally. No project has it, so no version of this crate
/// takes such a bundle for a prebuilt one.
pub(crate) const INCREMENTAL: &str = "incremental";

/// The values of [`INCREMENTAL`]: `true`, and the `kernels` that were compiled.
pub(crate) fn incremental_setting(kernels: BTreeSet<String>) -> Vec<String> {
    ["true".into()].into_iter().chain(kernels).collect()
}

/// The setting of an area that was built with `CUDAKIT_ARCHS=none`, which no project has either.
pub(crate) fn no_archs_setting() -> (String, Vec<String>) {
    (cudakit_core::bundle::NO_ARCHS.into(), vec!["none".into()])
}

/// Recorded for a file that was edited during the build. It matches no file.
pub(crate) const UNKNOWN_SOURCE: ArtifactHash = ArtifactHash::from_bytes([0; 32]);

/// The hash of a source as any checkout has it: without a byte order mark, and with CRLF as LF.
///
/// There is none if the file cannot be read, or no longer has the digest `expected`.
pub(crate) fn hash_source(path: &Path, expected: Option<Digest>) -> Option<ArtifactHash> {
    let bytes = MAX_INPUT
        .read_file(path)
        .ok()
        .filter(|it| expected.is_none_or(|digest| digest == Digest::of(it)))?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    if !text.contains(&b'\r') {
        return Some(ArtifactHash::of(text));
    }
    let lines = text
        .split(|&byte| byte == b'\n')
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    Some(ArtifactHash::of(&lines.collect::<Vec<_>>().join(&b'\n')))
}

/// The hash of a variable as it is now.
pub(crate) fn hash_variable(name: &str, env: &Env) -> ArtifactHash {
    let text = match env.verbatim(name) {
        Some(value) => format!("{name}={}", value.display()),
        None => name.into(),
    };
    ArtifactHash::of(text.as_bytes())
}

/// The record of a variable that a crate read. There is none for those that describe the machine:
/// Cargo's and rustup's own, and those that hold an absolute path.
pub(crate) fn record_variable(name: &str, env: &Env) -> Option<(String, ArtifactHash)> {
    const OF_CARGO: [&str; 3] = ["CARGO", "NUM_JOBS", "RUST_RECURSION_COUNT"];
    const PREFIXES: [&str; 4] = ["CARGO_", "RUSTUP_", "LD_LIBRARY_PATH", "DYLD_"];

    let is_machine_path = OF_CARGO.contains(&name)
        || PREFIXES.iter().any(|it| name.starts_with(it))
        || !env.folders(name).is_empty();
    (!is_machine_path).then(|| (name.into(), hash_variable(name, env)))
}

/// The paths from `folder` to the files below it, less the hidden ones, which editors and file
/// managers leave.
pub(crate) fn shown_below(folder: &Path) -> Vec<String> {
    let names = folders::names_below(folder).into_iter();
    Vec::from_iter(names.filter(|name| !name.starts_with('.') && !name.contains("/.")))
}

/// The names of [`shown_below`] that could be headers. A bundle's files cannot, or it would be its own input.
pub(crate) fn headers_below(folder: &Path) -> Vec<String> {
    const OF_BUNDLES: [&str; 5] = [MANIFEST_FILE, ".cubin", ".ptx", ".host.a", ".zst"];

    let mut names = shown_below(folder);
    names.retain(|name| !OF_BUNDLES.iter().any(|it| name.ends_with(it)));
    names
}

/// The file that a recorded path stands for on this machine.
pub(crate) fn locate(recorded: &str, path_map: &PathMap, env: &Env) -> PathBuf {
    let spelled = path_map.spelled(recorded);
    let found = spelled.strip_prefix(ON_CPATH).and_then(|name| {
        let mut paths = env.folders("CPATH").into_iter().map(|it| it.join(name));
        paths.find(|path| env.is_file(path))
    });
    found.unwrap_or_else(|| path_map.root().join(spelled))
}

/// How to record the header at the absolute `path`, which no setting leads to.
pub(crate) fn name_external_header(path: &Path, path_map: &PathMap, env: &Env) -> String {
    let name_in = |folder| {
        Some(format!(
            "{ON_CPATH}{}",
            path.strip_prefix(folder).ok()?.to_str()?
        ))
    };
    let mut names = env.folders("CPATH").into_iter().filter_map(name_in);
    names
        .find(|name| locate(name, path_map, env) == path)
        .unwrap_or_else(|| {
            format!(
                "{OUTSIDE}{}",
                path.file_name().unwrap_or_default().display()
            )
        })
}

/// The setting for those of nvcc's `variables` that are set, less the words that are paths.
pub(crate) fn environment_setting(variables: &[(&str, String)]) -> Option<(String, Vec<String>)> {
    let portable = |(name, value): &(&str, String)| {
        let words: Vec<_> = value
            .split_whitespace()
            .filter(|it| !it.contains(['/', '\\']))
            .collect();
        (!words.is_empty()).then(|| format!("{name}={}", words.join(" ")))
    };
    let values: Vec<_> = variables.iter().filter_map(portable).collect();
    (!values.is_empty()).then(|| (ENVIRONMENT.into(), values))
}

type Settings = BTreeMap<String, Vec<String>>;

/// Each key on which two sets of settings differ, with both values.
pub(crate) fn differing_settings<'a>(
    a: &'a Settings,
    b: &'a Settings,
) -> impl Iterator<Item = (&'a str, &'a [String], &'a [String])> {
    let mut keys = BTreeSet::new();
    keys.extend(a.keys().chain(b.keys()));
    let values = |settings: &'a Settings, key| settings.get(key).map_or(&[][..], Vec::as_slice);
    keys.into_iter()
        .map(move |key| (key.as_str(), values(a, key), values(b, key)))
        .filter(|it| it.1 != it.2)
}
