//! Why settings and files make no project.

use std::path::PathBuf;

use cudakit_core::message::error_messages;

use crate::{
    error::error_kind,
    support::limits::{MAX_AREAS, MAX_FOLDER_DEPTH, MAX_FOLDER_LINKS, MAX_NAME_BYTES},
};

#[derive(Debug)]
pub(crate) enum ProjectError {
    Glob {
        glob: PathBuf,
        reason: &'static str,
    },
    NoMatch(PathBuf),
    NoAreas(PathBuf),
    TooDeep(PathBuf),
    TooManyLinks(PathBuf),
    TooManyAreas(usize),
    Clash {
        name: String,
        first: PathBuf,
        second: PathBuf,
    },
    Unnamed(PathBuf),
    NoSource {
        name: String,
        nearest: Option<String>,
    },
    MissingSource {
        name: String,
        path: PathBuf,
    },
    Unset(String),
    UnsafePath(String),
    Native(String),
    KeptStrays {
        strays: String,
        all: String,
    },
    UrlWithoutManifest,
}

error_messages!(ProjectError {
    Self::Glob { glob, reason } => ("`{}` is not a valid glob pattern: {reason}", glob.display()),
    Self::NoMatch(glob) => (
        "no file matches `{}`; add one, or correct `sources` in cudakit.toml",
        glob.display()
    ),
    Self::NoAreas(root) => (
        "there are no kernels to build in {}; put .cu files in kernels/, \
         or check `sources` and `exclude` in cudakit.toml",
        root.display()
    ),
    Self::TooDeep(folder) => (
        "{} has folders nested past the limit of {MAX_FOLDER_DEPTH}; give the glob a narrower folder",
        folder.display()
    ),
    Self::TooManyLinks(folder) => (
        "the links to folders below {} lead past the limit of {MAX_FOLDER_LINKS}; remove those that \
         lead to each other, or give the glob a narrower folder",
        folder.display()
    ),
    Self::TooManyAreas(count) =>
        "there are {count} areas, over the limit of {MAX_AREAS}; split them over several builds",
    Self::Clash { name, first, second } => (
        "{} and {} would both be the area `{name}`; rename one, or exclude it and \
         give it an `[area.NAME]` table with its `source`",
        first.display(), second.display()
    ),
    Self::Unnamed(path) => (
        "the name of {} gives no area name; use up to {MAX_NAME_BYTES} letters or digits",
        path.display()
    ),
    Self::NoSource { name, nearest } => (
        "the area `{name}` has settings but no source; give it a `source`, a `crate` or a `command`{}",
        nearest.iter().map(|it| format!(", or correct its name: the nearest area is `{it}`")).collect::<String>()
    ),
    Self::MissingSource { name, path } => (
        "the source of the area `{name}` is not a file: {}",
        path.display()
    ),
    Self::Unset(variable) =>
        "a path in cudakit.toml starts with ${variable}, which is not set; Cargo sets OUT_DIR for build \
         scripts, and DEP_* for the direct dependencies that have a `links` key",
    Self::UnsafePath(path) =>
        "nvcc hands paths to a shell, so {path:?} cannot hold $, `, \", \\ or a line break; rename it",
    Self::Native(reason) =>
        "cannot build for `native`: {reason}\nName the architectures instead, as in CUDAKIT_ARCHS=sm_89.",
    Self::KeptStrays { strays, all } =>
        "`keep-archs` has {strays}, which the project's list ({all}) lacks; add that to `archs`",
    Self::UrlWithoutManifest =>
        "`prebuilt-url` needs `prebuilt`, the folder with the bundle's manifest.toml; add \
         `prebuilt = \"prebuilt\"` to cudakit.toml",
});

error_kind!(ProjectError => Config);
