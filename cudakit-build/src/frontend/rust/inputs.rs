//! What a finished run of Cargo read, from its messages and its target folder.

use std::{
    collections::BTreeSet,
    fs,
    path::{Component, Path, PathBuf},
};

use super::{builder::TARGET, package};
use crate::{
    error::{IoContext, Result},
    project::{OUTSIDE, PathMap, is_machine_path},
    support::folders::{walk, with_slashes},
};

pub(super) struct Inputs<'a> {
    path_map: &'a PathMap,
    /// The folders of the packages that come from a path.
    packages: BTreeSet<PathBuf>,
    /// The `packages` that a manifest names by an absolute path, so that they stay where they are
    /// when the project moves.
    fixed: Vec<PathBuf>,
    /// The workspaces of `cudakit-device` and its macros. Like a toolkit, they are no part of the project.
    device: Vec<PathBuf>,
    /// The packages whose build script names no input, so that Cargo takes every file for one.
    wholly_read: Vec<PathBuf>,
    /// Whether a package comes from a registry or from git.
    has_others: bool,
}

impl<'a> Inputs<'a> {
    /// `messages` are Cargo's lines of JSON, from building the crate of `manifest`.
    pub fn new(path_map: &'a PathMap, manifest: &Path, messages: &str) -> Self {
        let mut manifests = BTreeSet::from([normal(manifest)]);
        let mut has_others = false;
        for line in messages.lines() {
            match (field(line, "package_id"), field(line, "manifest_path")) {
                (Some(id), _) if !id.starts_with("path+") => has_others = true,
                (Some(id), Some(path)) if !id.contains(package::NAME) => {
                    _ = manifests.insert(path.into())
                }
                _ => {}
            }
        }
        let wholly_read = messages
            .lines()
            .filter_map(|line| silent_script(line, messages))
            .collect();
        let all = manifests
            .iter()
            .flat_map(|it| [it.clone(), package::workspace_of(it)]);
        let texts = String::from_iter(all.filter_map(|it| fs::read_to_string(it).ok()));
        let quoted = texts.split(['"', '\'']).map(Path::new);
        let fixed = quoted.filter(|it| it.is_absolute() && it.join("Cargo.toml").is_file());
        let workspace = |it: &Path| package::workspace_of(it).with_file_name("");
        let is_device = |name: &str| matches!(name, "cudakit_device" | "cudakit_device_macros");
        let device = (messages.lines())
            .filter(|line| field(line, "name").is_some_and(|it| is_device(&it)))
            .filter_map(|line| field(line, "manifest_path"));
        Self {
            path_map,
            fixed: fixed.map(|it| workspace(&it.join("Cargo.toml"))).collect(),
            device: device.map(|it| workspace(it.as_ref())).collect(),
            packages: manifests
                .iter()
                .filter_map(|it| it.parent())
                .map(Into::into)
                .collect(),
            wholly_read,
            has_others,
        }
    }

    /// The portable paths that decide the result of the build in `target`. One that ends in `/`
    /// stands for the names of the files below it.
    pub fn paths(&self, target: &Path, lock: &Path) -> Result<BTreeSet<String>> {
        let list = target
            .join(TARGET)
            .join(format!("release/lib{}.d", package::NAME));
        let list = fs::read_to_string(&list)
            .cannot("read", &list)?
            .replace("\\ ", "\0");
        let listed = list.lines().flat_map(|it| it.split(' ').skip(1));
        let mut paths = Vec::from_iter(listed.map(|it| PathBuf::from(it.replace('\0', " "))));
        paths.retain(|it| target.parent().is_none_or(|ours| !it.starts_with(ours)));
        // A build script can name a folder.
        let mut folders = Vec::from_iter(paths.extract_if(.., |it| it.is_dir()));
        folders.extend_from_slice(&self.wholly_read);
        for folder in &folders {
            walk(folder, &mut |file| paths.push(file));
        }
        for folder in &self.packages {
            let manifest = folder.join("Cargo.toml");
            paths.extend([
                package::workspace_of(&manifest),
                manifest,
                folder.join("build.rs"),
            ]);
        }
        paths.extend(self.has_others.then(|| lock.into()));
        let listings = folders.iter().map(|it| self.portable(it) + "/");
        Ok(paths
            .iter()
            .map(|it| self.portable(it))
            .chain(listings)
            .chain(paths.iter().filter_map(|it| self.unnamed(it)))
            .collect())
    }

    /// How a bundle records that it cannot compare the file at `path`, if that is so.
    fn unnamed(&self, path: &Path) -> Option<String> {
        let is_ours = self.device.iter().any(|it| path.starts_with(it));
        let name = path.file_name()?.display();
        let is_unnamed = !is_ours && is_machine_path(&self.portable(path)) && path.is_file();
        is_unnamed.then(|| format!("{OUTSIDE}{name}"))
    }

    /// Makes the paths of the packages in Cargo's output portable.
    pub fn portable_text(&self, text: &str) -> String {
        let replace = |text: String, folder: &PathBuf| {
            let portable = format!("{}/", self.portable(folder));
            text.replace(
                &*folder.join("").to_string_lossy(),
                portable.trim_start_matches("./"),
            )
        };
        self.packages.iter().rev().fold(text.into(), replace)
    }

    fn portable(&self, path: &Path) -> String {
        let (path, root) = (normal(path), self.path_map.root());
        let portable = self.path_map.portable(&with_slashes(&path));
        if !Path::new(&portable).is_absolute() || self.fixed.iter().any(|it| path.starts_with(it)) {
            return portable;
        }
        let mut ways = root.ancestors().enumerate();
        let way = ways.find_map(|(ups, above)| Some((ups, path.strip_prefix(above).ok()?)));
        let relative =
            way.map(
                |(ups, rest)| match format!("{}{}", "../".repeat(ups), with_slashes(rest)) {
                    text if text.is_empty() => ".".into(),
                    text => text.trim_end_matches('/').to_owned(),
                },
            );
        // Cargo resolves `..` by name, and the system does so through links.
        let is_same =
            |it: &String| fs::canonicalize(root.join(it)).ok() == fs::canonicalize(&path).ok();
        relative.filter(is_same).unwrap_or(portable)
    }
}

/// If `line` reports a build script of a path package that printed no `rerun-if`, that package's folder.
fn silent_script(line: &str, messages: &str) -> Option<PathBuf> {
    let id = field(line, "package_id").filter(|it| it.starts_with("path+"))?;
    let run = PathBuf::from(field(line, "out_dir")?);
    let said = ["output", "run/stdout"]
        .map(|file| fs::read_to_string(run.with_file_name(file)).unwrap_or_default());
    if said.iter().any(|it| it.contains(":rerun-if-")) {
        return None;
    }
    let mut own = messages
        .lines()
        .filter(|it| field(it, "package_id").as_ref() == Some(&id));
    Some(
        Path::new(&own.find_map(|it| field(it, "manifest_path"))?)
            .parent()?
            .into(),
    )
}

/// The variables that `env!` and build scripts read, less those that Cargo sets itself.
pub(super) fn variables(target: &Path) -> Vec<String> {
    const SIGNS: [&str; 3] = [
        "# env-dep:",
        "cargo:rerun-if-env-changed=",
        "cargo::rerun-if-env-changed=",
    ];

    let mut names = BTreeSet::new();
    let mut read = |file: PathBuf| {
        if file.ends_with("output")
            || file.ends_with("stdout")
            || file.extension().is_some_and(|it| it == "d")
        {
            let text = fs::read_to_string(file).unwrap_or_default();
            let found = text
                .lines()
                .filter_map(|line| SIGNS.iter().find_map(|it| line.strip_prefix(it)));
            names.extend(
                found
                    .filter_map(|it| it.split('=').next())
                    .map(String::from),
            );
        }
    };
    for folder in ["release", TARGET] {
        walk(&target.join(folder), &mut read);
    }
    let is_shown = |it: &String| !it.is_empty() && !super::builder::is_hidden(it);
    names.into_iter().filter(is_shown).collect()
}

/// `path` without `..`, as Cargo has it.
pub(super) fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = normal.pop(),
            part => normal.push(part),
        }
    }
    normal
}

/// The text under `key` in one of Cargo's messages. Paths need no escapes but those of `\` and `"`.
fn field(line: &str, key: &str) -> Option<String> {
    let mut rest = line.split_once(&format!("\"{key}\":\""))?.1.chars();
    let mut text = String::new();
    loop {
        match rest.next()? {
            '"' => return Some(text),
            '\\' => text.push(rest.next()?),
            other => text.push(other),
        }
    }
}
