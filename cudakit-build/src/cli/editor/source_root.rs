//! A folder of links, from which each path in a cubin's line information leads to its file.
//!
//! Line information holds portable paths, so that bundles are reproducible: `kernels/a.cu` is relative
//! to the package, and `$toolkit/include/cuda_fp16.hpp` starts with a label. To a debugger both are
//! relative paths. So the folder has a link called `kernels`, and one called `$toolkit`.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use crate::{
    cli::Shell,
    error::{IoContext, Result},
    project::Project,
    toolkit::Toolkit,
};

/// The files that have globs, backups and git pass over a folder. Without them, `sources = ["**/*.cu"]`
/// would find each source a second time, through its link.
const MARKS: [(&str, &str); 2] = [
    (
        "CACHEDIR.TAG",
        "Signature: 8a477f597d28d172789f06886806bc55\n",
    ),
    (".gitignore", "*\n"),
];

/// Makes the folder, or replaces the links in it. Returns its path.
pub(super) fn lay_out(project: &Project, toolkit: &Toolkit, shell: &Shell) -> Result<PathBuf> {
    let target = project.root.join("target");
    let folder = target.join("cudakit-sources");
    // Cargo marks `target` only if it is the one to create it.
    for new in [&target, &folder].into_iter().filter(|it| !it.is_dir()) {
        fs::create_dir(new).cannot("create", new)?;
        for (name, text) in MARKS {
            fs::write(new.join(name), text).cannot("write", new.join(name))?;
        }
    }
    for entry in fs::read_dir(&folder).cannot("read", &folder)?.flatten() {
        let path = entry.path();
        if path.is_symlink() {
            // On Windows, a link to a folder is removed as a folder.
            let removed = fs::remove_file(&path).or_else(|_| fs::remove_dir(&path));
            removed.cannot("remove", &path)?;
        }
    }
    for (name, target) in links(project, toolkit, shell) {
        let path = folder.join(name);
        link(&target, &path).cannot("create the link", &path)?;
    }
    Ok(folder)
}

/// The name of each link, and where it leads.
fn links(project: &Project, toolkit: &Toolkit, shell: &Shell) -> BTreeMap<String, PathBuf> {
    let mut links = BTreeMap::new();
    for area in &project.areas {
        let path_map = area.path_map.with_toolkit(&toolkit.spelled_root());
        let labels = path_map.labels().map(|(_, label)| label);
        for portable in labels.chain(&area.include).chain([&area.source]) {
            let name = portable.split('/').next().unwrap_or_default();
            // No link can have such a name, and one to `target` would lead in a circle. Tools find these
            // paths from the package's folder.
            if matches!(name, "" | "." | ".." | "target") {
                continue;
            }
            let target = path_map.real(name);
            if *links.entry(name.to_owned()).or_insert(target.clone()) != target {
                shell.warn(format_args!(
                    "`{name}` is {} in the area `{}`, and another folder in an earlier area, whose files \
                     debuggers will open. List both folders in the whole build's `include`",
                    target.display(),
                    area.name
                ));
            }
        }
    }
    links
}

#[cfg(unix)]
fn link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

#[cfg(windows)]
fn link(target: &Path, path: &Path) -> io::Result<()> {
    match target.is_file() {
        true => std::os::windows::fs::symlink_file(target, path),
        false => std::os::windows::fs::symlink_dir(target, path),
    }
}
