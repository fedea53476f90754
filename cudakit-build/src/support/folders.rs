//! Lists the files below a folder.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

/// Whether `folder` holds what a build wrote, as Cargo marks its `target`.
pub(crate) fn is_build_output(folder: &Path) -> bool {
    folder.join("CACHEDIR.TAG").exists()
}

/// The paths from `folder` to the files that [`walk`] visits, in order.
pub(crate) fn names_below(folder: &Path) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    walk(folder, &mut |file| {
        names.extend(file.strip_prefix(folder).map(with_slashes))
    });
    names
}

/// `path` with `/` as its separator, on any system.
pub(crate) fn with_slashes(path: &Path) -> String {
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

/// `folder` with exactly one `/` at its end.
pub(crate) fn with_final_slash(folder: &str) -> String {
    format!("{}/", folder.trim_end_matches('/'))
}

/// Visits the files below `folder`, except those in hidden folders and in build output.
pub(crate) fn walk(folder: &Path, visit: &mut dyn FnMut(PathBuf)) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if !entry.file_type().is_ok_and(|it| it.is_dir()) {
            visit(path);
        } else if !entry.file_name().as_encoded_bytes().starts_with(b".") && !is_build_output(&path)
        {
            walk(&path, visit);
        }
    }
}
