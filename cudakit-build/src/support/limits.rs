//! The limits on what a build reads, beside those on bundles. `docs/configuration.md` lists them.

pub(crate) use cudakit_core::limits::{MAX_AREAS, MAX_ARTIFACT, MAX_NAME_BYTES, Size};

/// The largest `cudakit.toml`.
pub(crate) const MAX_CONFIG: Size = Size(1 << 20);
/// The largest C++ source, and the most text that the preprocessor may make of one.
pub(crate) const MAX_CUDA_TEXT: Size = Size(256 << 20);
/// The largest of any other file that an area is made of.
pub(crate) const MAX_INPUT: Size = MAX_ARTIFACT;
/// What the defines, flags and include folders of one area may take of a command line. nvcc gives
/// the shell the preprocessor's whole command as one argument, which Linux limits to 128 KiB.
pub(crate) const MAX_ARGUMENTS: Size = Size(120 << 10);
/// How far below its fixed part a glob follows folders.
pub(crate) const MAX_FOLDER_DEPTH: usize = 100;
/// The most links to folders that one glob follows. A few dozen can lead along billions of paths.
pub(crate) const MAX_FOLDER_LINKS: usize = 10_000;
/// The largest archive of `[headers]`, all its files together, and the list of their names.
pub(crate) const MAX_HEADER_ARCHIVE: Size = Size(1 << 30);
pub(crate) const MAX_UNPACKED_HEADERS: Size = Size(4 << 30);
pub(crate) const MAX_ARCHIVE_LISTING: Size = Size(32 << 20);
