//! Why settings and files make no project.

use std::path::PathBuf;

use crate::{
    error::error_kind,
    support::limits::{MAX_AREAS, MAX_FOLDER_DEPTH, MAX_FOLDER_LINKS, MAX_NAME_BYTES},
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProjectError {
    #[error("`{}` is not a valid glob pattern: {reason}", glob.display())]
    Glob { glob: PathBuf, reason: &'static str },
    #[error("no file matches `{}`; add one, or correct `sources` in cudakit.toml", .0.display())]
    NoMatch(PathBuf),
    #[error(
        "there are no kernels to build in {}; put .cu files in kernels/, \
         or check `sources` and `exclude` in cudakit.toml", .0.display()
    )]
    NoAreas(PathBuf),
    #[error(
        "{} has folders nested past the limit of {MAX_FOLDER_DEPTH}; give the glob a narrower folder",
        .0.display()
    )]
    TooDeep(PathBuf),
    #[error(
        "the links to folders below {} lead past the limit of {MAX_FOLDER_LINKS}; remove those that \
         lead to each other, or give the glob a narrower folder", .0.display()
    )]
    TooManyLinks(PathBuf),
    #[error("there are {0} areas, over the limit of {MAX_AREAS}; split them over several builds")]
    TooManyAreas(usize),
    #[error(
        "{} and {} would both be the area `{name}`; rename one, or exclude it and \
         give it an `[area.NAME]` table with its `source`", first.display(), second.display()
    )]
    Clash {
        name: String,
        first: PathBuf,
        second: PathBuf,
    },
    #[error("the name of {} gives no area name; use up to {MAX_NAME_BYTES} letters or digits", .0.display())]
    Unnamed(PathBuf),
    #[error(
        "the area `{name}` has settings but no source; give it a `source`, a `crate` or a `command`{}",
        nearest.iter().map(|it| format!(", or correct its name: the nearest area is `{it}`")).collect::<String>()
    )]
    NoSource {
        name: String,
        nearest: Option<String>,
    },
    #[error("the source of the area `{name}` is not a file: {}", path.display())]
    MissingSource { name: String, path: PathBuf },
    #[error(
        "a path in cudakit.toml starts with ${0}, which is not set; Cargo sets OUT_DIR for build \
         scripts, and DEP_* for the direct dependencies that have a `links` key"
    )]
    Unset(String),
    #[error(
        "nvcc hands paths to a shell, so {0:?} cannot hold $, `, \", \\ or a line break; rename it"
    )]
    UnsafePath(String),
    #[error(
        "cannot build for `native`: {0}\nName the architectures instead, as in CUDAKIT_ARCHS=sm_89."
    )]
    Native(String),
    #[error(
        "`keep-archs` has {strays}, which the project's list ({all}) lacks; add that to `archs`"
    )]
    KeptStrays { strays: String, all: String },
    #[error(
        "`prebuilt-url` needs `prebuilt`, the folder with the bundle's manifest.toml; add \
         `prebuilt = \"prebuilt\"` to cudakit.toml"
    )]
    UrlWithoutManifest,
}

error_kind!(ProjectError => Config);
