//! A bundle that was built elsewhere: whether it matches the project, and the part that is wanted.

use std::{
    collections::BTreeMap,
    fmt, fs,
    path::{Path, PathBuf},
};

use cudakit_core::{
    bundle,
    bundle::{Folder, MANIFEST_FILE, Manifest, Origin, StoredFile},
    target::ArtifactKind,
};

use super::{
    ArtifactId, Bundle,
    download::{self, Failure},
};
use crate::{
    cache::{Cache, Digest, Key},
    error::{Error, ErrorKind, Result, error_kind},
    fetch::Fetcher,
    project::{
        Area, PrebuiltUrl, Project, SourceKind,
        origin::{
            self, ENVIRONMENT, differing_settings, hash_source, hash_variable, headers_below,
            locate, shown_below,
        },
    },
    support::{env::Env, report::Report, words},
};

/// A bundle does not match, and cannot be built anew.
#[derive(Debug)]
pub(crate) struct PrebuiltError {
    pub folder: PathBuf,
    pub differences: Vec<String>,
    /// Whether the bundle may be one for another profile or other features.
    pub has_variants: bool,
    /// Why it was not built anew, if that was tried.
    pub toolkit: Option<Error>,
}

error_kind!(PrebuiltError => Bundle);

impl fmt::Display for PrebuiltError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "the bundle in {} does not match the project:",
            self.folder.display()
        )?;
        self.differences
            .iter()
            .try_for_each(|line| writeln!(f, "  {line}"))?;
        write!(
            f,
            "Undo the change or, if the package is yours, run `cargo cudakit build --out {}` where there is a toolkit.",
            self.folder.display()
        )?;
        if self.has_variants {
            f.write_str(" Give it the `--profile` and the `--features` of this build.")?;
        }
        self.toolkit
            .iter()
            .try_for_each(|error| write!(f, "\n\nIt cannot be built here: {error}"))
    }
}

impl std::error::Error for PrebuiltError {}

/// What a folder holds for a project.
pub(crate) enum Prebuilt {
    /// The areas and architectures that the project wants.
    Matches(Bundle),
    /// What differs, a line each.
    Stale(Vec<String>),
    /// It matches, but a file cannot be downloaded. This says which, from where, and why.
    Unavailable(String),
}

impl Prebuilt {
    /// Compares the bundle in `path` with the project, and downloads the files that it then lacks.
    /// A file that is damaged, here or on the server, is an error.
    pub fn examine(
        path: &Path,
        project: &Project,
        fetcher: Fetcher,
        report: &Report,
    ) -> Result<Self> {
        let Fetcher { env, cache, .. } = fetcher;
        if !env.is_file(&path.join(MANIFEST_FILE))
            && fs::read_dir(path).map_or(true, |mut it| it.next().is_none())
        {
            return Ok(Self::Stale(vec!["there is no bundle".into()]));
        }
        env.watch(path);
        let folder = Folder::open(path)?;
        let manifest = match wanted_part(folder.manifest(), project, env) {
            Ok(manifest) => manifest,
            Err(differences) => return Ok(Self::Stale(differences)),
        };
        let (mut files, mut missing) = (BTreeMap::new(), BTreeMap::new());
        for file in manifest.files() {
            if matches!(project.prebuilt_url, PrebuiltUrl::Unset) || has_file(&folder, file) {
                files.insert(file.name.into(), read_checked(&folder, file, cache)?);
            } else if let Some(bytes) = download::recall(file, cache) {
                files.insert(file.name.into(), bytes);
            } else {
                missing.insert(file.name, file);
            }
        }
        if let Some(name) = missing.keys().next() {
            let PrebuiltUrl::Folder(url) = &project.prebuilt_url else {
                let reason = format!("CUDAKIT_PREBUILT_URL=none forbids downloading {name}");
                return Ok(Self::Unavailable(reason));
            };
            let missing = Vec::from_iter(missing.into_values());
            match download::download(&missing, url, fetcher, &report.progress) {
                Ok(downloaded) => files.extend(downloaded),
                Err(Failure::Unavailable(reason)) => return Ok(Self::Unavailable(reason)),
                Err(Failure::Wrong(error)) => return Err(error),
            }
        }
        let archive = manifest.archives.first().map(|it| {
            let unpacked = StoredFile::from(it).unpack(&files[&it.file]);
            let unpacked = unpacked.map_err(|error| Error::new(ErrorKind::Bundle, error));
            unpacked.map(|bytes| (it.sha256, bytes))
        });
        Ok(Self::Matches(Bundle {
            archive: archive.transpose()?,
            manifest,
            files,
        }))
    }
}

/// Whether anything is in the place of `file`, even a link that leads nowhere.
pub(crate) fn has_file(folder: &Folder, file: StoredFile) -> bool {
    fs::symlink_metadata(folder.path().join(file.name)).is_ok()
}

/// The part of `manifest` that the project wants, or else all that differs, a line each.
pub(crate) fn wanted_part(
    manifest: &Manifest,
    project: &Project,
    env: &Env,
) -> Result<Manifest, Vec<String>> {
    let (mut areas, mut differences) = (Vec::new(), Vec::new());
    for wanted in &project.areas {
        let found = match manifest.area(&wanted.name) {
            Some(area) => part_of(area, wanted, project, env),
            None => Err(vec!["the bundle does not have it".into()]),
        };
        let name = &wanted.name;
        match found {
            Ok(area) => areas.push(area),
            Err(lines) => differences.extend(lines.iter().map(|it| format!("area `{name}`: {it}"))),
        }
    }
    let mut archives = manifest.archives.clone();
    archives.retain(|it| project.has_host_code() && it.target == project.triple);
    if project.has_host_code() && archives.is_empty() && !manifest.archives.is_empty() {
        let targets = words::list(manifest.archives.iter().map(|it| it.target.escape_debug()));
        differences.push(format!(
            "the bundle has host code for {targets}, and none for {}; build that with `--target`, and merge the two",
            project.triple
        ));
    } else if differences.is_empty() && project.has_host_code() && archives.is_empty() {
        differences.push("the bundle has no archive of host code".into());
    }
    match differences.is_empty() {
        true => Ok(Manifest::new(areas).with_archives(archives)),
        false => Err(differences),
    }
}

/// The stored bytes of `file`. Unpacking and SHA-256 are slow in an unoptimised build script,
/// so bytes that passed once are known again by a fast hash.
fn read_checked(folder: &Folder, file: StoredFile, cache: &Cache) -> Result<Vec<u8>> {
    let passed = |bytes: &[u8]| {
        let claim = (file.sha256, file.size, file.is_compressed());
        Key::new("checked", (claim, Digest::of(bytes)))
    };
    let bytes = folder.read_unchecked(file)?;
    if cache.get(&passed(&bytes)) == Some(true) {
        return Ok(bytes);
    }
    let bytes = folder.read_stored(file)?;
    cache.put(&passed(&bytes), &true);
    Ok(bytes)
}

/// The part of `area` that the project wants, or else all that differs.
fn part_of(
    area: &bundle::Area,
    wanted: &Area,
    project: &Project,
    env: &Env,
) -> Result<bundle::Area, Vec<String>> {
    let mut differences = source_differences(area, wanted, env);
    differences.extend(setting_differences(area, wanted, project));
    differences.extend(variable_differences(&area.origin, env));

    let mut part = area.clone();
    let archs = &project.archs;
    if archs.is_none {
        part.artifacts.clear();
        part.origin.settings.extend([origin::no_archs_setting()]);
    }
    // Where no architectures are named, the author's toolkit decided, and all of them are wanted.
    if archs.requested.is_some() || archs.written.is_some() || wanted.own_archs.is_some() {
        let built = project.wanted_of_bundle(wanted);
        let ids = ArtifactId::wanted(&built, &area.origin.tiers);
        part.artifacts
            .retain(|it| ids.contains(&ArtifactId::of(it)));
        let is_lacking =
            |id: &ArtifactId| part.artifacts.iter().all(|it| ArtifactId::of(it) != *id);
        let lacking = Vec::from_iter(ids.into_iter().filter(is_lacking));
        if !lacking.is_empty() {
            let asker = match archs.requested {
                Some(_) => {
                    ", which CUDAKIT_ARCHS or CUDA_COMPUTE_CAP asks for (unset that to embed the whole bundle)"
                }
                None => "",
            };
            differences.push(format!(
                "the bundle lacks {}{asker}; it has {}",
                words::list(lacking),
                words::list(area.artifacts.iter().map(ArtifactId::of))
            ));
        }
    } else if let Some(min) = wanted.min_arch {
        part.artifacts
            .retain(|it| it.arch.capability() >= min.capability() || it.kind == ArtifactKind::Ptx);
    }
    // The whole interface stays, so that host code compiles whichever part is embedded.
    if differences.is_empty() {
        Ok(part)
    } else {
        Err(differences)
    }
}

fn source_differences(area: &bundle::Area, wanted: &Area, env: &Env) -> Vec<String> {
    let origin = &area.origin;
    if origin.source != wanted.source || !origin.inputs.contains_key(&wanted.source) {
        return vec![format!(
            "its source is {}, and the bundle's was {:?}",
            wanted.source, origin.source
        )];
    }
    if matches!(&wanted.kind, SourceKind::Crate(it) if it.is_left_out) {
        return Vec::new();
    }
    let mut differences = Vec::new();
    for (path, recorded) in &origin.inputs {
        let real = locate(path, &wanted.path_map, env);
        if !env.is_file(&real) {
            differences.push(format!("{} is gone", path.escape_debug()));
        } else if hash_source(&real, None) != Some(*recorded) {
            differences.push(format!("{} has changed", path.escape_debug()));
        }
    }
    for path in &origin.absent {
        let new = match path.ends_with('/') {
            true => new_files(path, origin, wanted, env),
            false => Vec::from_iter(
                env.is_file(&wanted.path_map.real(path))
                    .then(|| path.clone()),
            ),
        };
        let line = |it: &String| format!("{} is new, and may now be included", it.escape_debug());
        differences.extend(new.iter().map(line));
    }
    let cure = match wanted.kind {
        SourceKind::Cuda => "add its folder to `include`, or move it into the package",
        _ => "name it by a path that is relative to the package",
    };
    differences.extend(origin.unrecorded.iter().map(|name| {
        format!(
            "{} came from outside the project, and cannot be compared; {cure}",
            name.escape_debug()
        )
    }));
    differences
}

/// The files below `folder` that the bundle's build did not see.
fn new_files(folder: &str, origin: &Origin, wanted: &Area, env: &Env) -> Vec<String> {
    let real = wanted.path_map.real(folder);
    match real.is_dir() {
        true => env.watch(&real),
        false => env.watch_absent(&real),
    }
    let names = match wanted.kind {
        SourceKind::Cuda => headers_below(&real),
        _ => shown_below(&real),
    };
    names
        .into_iter()
        .map(|name| format!("{}{name}", folder.trim_start_matches("./")))
        .filter(|path| !origin.inputs.contains_key(path) && !origin.absent.contains(path))
        .collect()
}

fn variable_differences(origin: &Origin, env: &Env) -> Vec<String> {
    let variables = origin.variables.iter();
    variables
        .filter(|(name, recorded)| hash_variable(name, env) != **recorded)
        .map(|(name, _)| format!("the variable {} has changed", name.escape_debug()))
        .collect()
}

fn setting_differences(area: &bundle::Area, wanted: &Area, project: &Project) -> Vec<String> {
    let settings = wanted.settings();
    let mut differences: Vec<_> = differing_settings(&settings, &area.origin.settings)
        .filter(|(key, ..)| *key != ENVIRONMENT)
        .map(|(key, now, before)| format!("`{key}` is {now:?}, and the bundle's was {before:?}"))
        .collect();
    if let Some(pin) = project
        .toolkit
        .version
        .as_ref()
        .filter(|pin| !pin.admits(&area.origin.toolkit))
    {
        differences.push(format!(
            "the toolkit is pinned to {pin}, and the bundle's was {:?}",
            area.origin.toolkit
        ));
    }
    if area
        .artifacts
        .iter()
        .any(|it| it.is_compressed() != project.compress)
    {
        differences.push(format!(
            "`compress` is {}, and the bundle's was not",
            project.compress
        ));
    }
    differences
}
