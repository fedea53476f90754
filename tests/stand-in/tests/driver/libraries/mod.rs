//! cuBLAS, cuDNN and NVRTC on the stand-in driver.

mod calling;
mod compiling;
mod fake;
mod finding;
mod gemm;

use std::{fmt::Debug, path::Path};

use cudakit::{Error, Gpu, Libraries, LibraryErrorKind, LibraryPolicy, Profile};

/// Allows every library, from `folder` alone.
fn only_in(folder: impl AsRef<Path>) -> LibraryPolicy {
    LibraryPolicy::new(Profile::Full).search_only([folder.as_ref()])
}

fn open(policy: LibraryPolicy) -> Libraries {
    Libraries::new(&Gpu::open(0).unwrap(), policy)
}

/// What went wrong with a library, and the error's text.
#[track_caller]
fn refusal(result: Result<impl Debug, Error>) -> (LibraryErrorKind, String) {
    match result {
        Err(ref error @ Error::Library(ref inner)) => (inner.kind().clone(), error.to_string()),
        other => panic!("{other:?} is not a library's error"),
    }
}
