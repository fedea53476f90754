//! Makes Cargo rerun the build when a symbolic link on the way to an input is pointed elsewhere.
//!
//! Cargo follows links and compares dates, so it misses one that now leads to older files. It looks at a
//! link's own date only while it scans a folder. So a link to a folder is watched itself, and a link to
//! a file through the folder that holds it. Paths that do not exist need none of this.

use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use crate::support::env::Inputs;

/// The most entries of a folder outside the package that Cargo is made to scan for one link.
const MAX_SCANNED: usize = 50_000;

/// Adds to `inputs` the folders in which Cargo will see the links that lead to them. Returns a warning
/// for each watched folder that holds `out_dir`, since Cargo then finds a change after every build.
pub(super) fn watch(inputs: &mut Inputs, root: &Path, out_dir: &Path) -> Vec<String> {
    let real = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let (real_root, real_out) = (real(root), real(out_dir));
    // A link above the package moves the whole package, which is Cargo's own business.
    let mut resolver = Resolver::default();
    resolver.real.insert(root.into(), real_root.clone());

    let mut warnings = BTreeSet::new();
    for path in inputs.present.iter().map(Path::new) {
        if real_out.starts_with(resolver.resolve(path)) || out_dir.starts_with(path) {
            warnings.insert(format!(
                "the build script will run in every build, because Cargo has to watch {} for kernels \
                 or headers, and the target folder lies inside it; move one out of the other",
                path.display()
            ));
        }
    }

    let mut folders = BTreeSet::new();
    for link in &resolver.links {
        if link.is_dir() {
            // Such a link, as `target` itself may be, leads to this build's own output.
            folders.extend((!real_out.starts_with(real(link))).then_some(link.as_path()));
        } else if let Some(folder) = link.parent().filter(|_| !link.starts_with(&real_out)) {
            // A folder that holds the output would look changed after every build.
            folders.extend((!real_out.starts_with(folder)).then_some(folder));
        }
    }
    for folder in folders {
        match folder.strip_prefix(&real_root) {
            Ok(inside) => _ = inputs.present.insert(root.join(inside).into()),
            Err(_) if is_small(folder) => _ = inputs.present.insert(folder.into()),
            Err(_) => {}
        }
    }
    warnings.into_iter().collect()
}

/// Resolves paths as the system does, and keeps the links that it passes.
#[derive(Default)]
struct Resolver {
    real: HashMap<OsString, PathBuf>,
    links: BTreeSet<PathBuf>,
}

impl Resolver {
    fn resolve(&mut self, path: &Path) -> PathBuf {
        if let Some(real) = self.real.get(path.as_os_str()) {
            return real.clone();
        }
        let Some(parent) = path.parent() else {
            return path.into();
        };
        let mut real = self.resolve(parent);
        match path.file_name() {
            Some(name) => real.push(name),
            None => _ = real.pop(),
        }
        if let Ok(target) = fs::read_link(&real) {
            // The link exists, so it is in no loop, and following it comes to an end.
            if real.exists() {
                self.links.insert(real.clone());
                real.pop();
                real = self.resolve(&real.join(target));
            }
        }
        self.real.insert(path.into(), real.clone());
        real
    }
}

/// Whether Cargo, which follows links, meets at most [`MAX_SCANNED`] entries below `folder`.
fn is_small(folder: &Path) -> bool {
    let (mut pending, mut count) = (vec![folder.to_owned()], 0);
    let mut seen = BTreeSet::from([folder.to_owned()]);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            count += 1;
            if count > MAX_SCANNED {
                return false;
            }
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => pending.push(entry.path()),
                Ok(kind) if kind.is_symlink() && entry.path().is_dir() => {
                    let real = fs::canonicalize(entry.path()).ok();
                    pending.extend(real.filter(|it| seen.insert(it.clone())));
                }
                _ => {}
            }
        }
    }
    true
}
