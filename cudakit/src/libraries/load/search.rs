//! Where a library may be, and what it is called there.

use std::{
    env, fs, path,
    path::{Path, PathBuf},
};

use cudakit_core::target::ComputeCapability;

use crate::{
    libraries::LibraryPolicy,
    types::{Library, LibraryVersion},
};

/// A place to look for a library.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Place {
    /// Wherever the system's loader looks, which starts with what the process has loaded.
    System,
    /// A folder of libraries, a toolkit, an environment or a `site-packages` folder.
    Root(PathBuf),
}

impl Place {
    /// The places to try in order: the policy's `folders` if it has any, or else the usual ones.
    pub(super) fn all(folders: Option<&[PathBuf]>) -> Vec<Self> {
        let (mut places, roots) = match folders {
            Some(folders) => (vec![], folders.iter().flat_map(path::absolute).collect()),
            None => (vec![Self::System], usual_roots()),
        };
        for place in roots.into_iter().map(Self::Root) {
            if !places.contains(&place) {
                places.push(place);
            }
        }
        places
    }

    /// What to hand the system's loader to open `file` from here.
    pub(super) fn paths(&self, file: &str) -> Vec<PathBuf> {
        match self {
            Self::System => vec![file.into()],
            Self::Root(root) => {
                let paths = folders(root).into_iter().map(|folder| folder.join(file));
                paths.filter(|path| path.is_file()).collect()
            }
        }
    }

    pub(super) fn describe(&self) -> String {
        match self {
            Self::System => "the system's library path".to_owned(),
            Self::Root(root) => root.display().to_string(),
        }
    }
}

fn usual_roots() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let mut roots = Vec::new();
    for name in ["VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"] {
        roots.extend(variable(name));
    }
    roots.extend(python_prefix());
    if cfg!(unix) {
        roots.extend(variable("HOME").map(|home| home.join(".local")));
        roots.extend(["/usr/local/cuda", "/opt/cuda", "/usr/local"].map(PathBuf::from));
    }
    // An empty variable must not make the working directory a source of code.
    roots.retain(|root| root.is_absolute());
    roots
}

/// The environment of the first Python on `PATH`, which is not run.
fn python_prefix() -> Option<PathBuf> {
    let program = if cfg!(windows) {
        "python.exe"
    } else {
        "python3"
    };
    let path = env::var_os("PATH")?;
    let mut folder = env::split_paths(&path).find(|folder| folder.join(program).is_file())?;
    if folder.ends_with("bin") || folder.ends_with("Scripts") {
        folder.pop();
    }
    Some(folder)
}

/// The folders below `root` that hold libraries, in any of the layouts.
fn folders(root: &Path) -> Vec<PathBuf> {
    let mut sites = vec![root.to_owned(), root.join("Lib/site-packages")];
    for python in children(&root.join("lib"), "python") {
        sites.extend(["site-packages", "dist-packages"].map(|site| python.join(site)));
    }
    // pip has a folder for each package on CUDA 12, and on 13 one for all but cuDNN.
    let packages = sites
        .iter()
        .flat_map(|site| children(&site.join("nvidia"), ""));
    let conda = native_targets(root);
    let prefixes = [root.to_owned()].into_iter().chain(conda).chain(packages);
    let below: &[_] = if cfg!(windows) {
        &[
            "bin",
            "bin/x64",
            "bin/x86_64",
            "Library/bin",
            "Library/bin/x64",
        ]
    } else {
        &["lib64", "lib"]
    };
    let folders = prefixes.flat_map(|prefix| below.iter().map(move |it| prefix.join(it)));
    [root.to_owned()].into_iter().chain(folders).collect()
}

/// The folders in which a toolkit or a conda environment at `root` may keep this machine's files.
pub(in crate::libraries) fn native_targets(root: &Path) -> Vec<PathBuf> {
    // NVIDIA's `aarch64` is Jetson. Its servers with Arm, and conda's packages, are `sbsa`.
    let names: &[_] = match env::consts::ARCH {
        "aarch64" => &["sbsa", "aarch64"],
        other => &[other],
    };
    Vec::from_iter(
        names
            .iter()
            .map(|it| root.join(format!("targets/{it}-linux"))),
    )
}

/// The names of the parts of cuDNN `major` that are beside its file `main`. They differ by release.
pub(super) fn cudnn_parts(main: &Path, major: u32) -> Vec<String> {
    let paths = main
        .parent()
        .into_iter()
        .flat_map(|it| children(it, "cudnn_"));
    let names = paths.filter_map(|it| Some(it.file_name()?.to_str()?.to_owned()));
    Vec::from_iter(names.filter(|it| it.ends_with(&versioned("", major))))
}

/// The entries of `folder` whose names start with `prefix`, sorted.
fn children(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let named = entries.filter(|it| it.file_name().to_string_lossy().starts_with(prefix));
    let mut paths = Vec::from_iter(named.map(|it| it.path()));
    paths.sort();
    paths
}

/// The last major version of CUDA whose libraries have code for `device`. CUDA 13 dropped Maxwell,
/// Pascal and Volta, though its first driver, 580, still runs them.
pub(super) fn last_cuda_for(device: ComputeCapability) -> u32 {
    match device < ComputeCapability::new(7, 5) {
        true => 12,
        false => u32::MAX,
    }
}

/// The major versions of `library` to try where CUDA `cuda` is the newest usable, best first, and
/// then those that are tried only to say why they will not do.
pub(super) fn majors(library: Library, cuda: u32) -> [Vec<u32>; 2] {
    let oldest = library.min_version().major();
    let newest = cuda.max(oldest);
    match library {
        // A later cuDNN may drop the functions that we call.
        Library::Cudnn => [vec![oldest], vec![oldest - 1]],
        _ => [
            (oldest..=newest).rev().collect(),
            vec![newest + 1, oldest - 1],
        ],
    }
}

/// The file of `library`. Only versioned names are used: the bare one may be a toolkit's stub.
pub(super) fn file_name(library: Library, major: u32) -> String {
    match (library, major) {
        (Library::Cublas, _) => versioned("cublas", major),
        (Library::CublasLt, _) => versioned("cublasLt", major),
        (Library::Cudnn, _) => versioned("cudnn", major),
        (Library::Nvrtc, 11) if cfg!(windows) => "nvrtc64_112_0.dll".to_owned(),
        (Library::Nvrtc, 11) => "libnvrtc.so.11.2".to_owned(),
        (Library::Nvrtc, _) if cfg!(windows) => format!("nvrtc64_{major}0_0.dll"),
        (Library::Nvrtc, _) => versioned("nvrtc", major),
    }
}

pub(super) fn versioned(stem: &str, major: u32) -> String {
    if cfg!(windows) {
        format!("{stem}64_{major}.dll")
    } else {
        format!("lib{stem}.so.{major}")
    }
}

pub(super) fn nvrtc_builtins(version: LibraryVersion) -> String {
    let (major, minor) = (version.major(), version.minor());
    if cfg!(windows) {
        format!("nvrtc-builtins64_{major}{minor}.dll")
    } else {
        format!("libnvrtc-builtins.so.{major}.{minor}")
    }
}

impl LibraryPolicy {
    /// The oldest version of `library` that may load.
    pub(super) fn oldest(&self, library: Library) -> LibraryVersion {
        let ours = library.min_version();
        self.min_versions
            .get(&library)
            .map_or(ours, |&asked| asked.max(ours))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_can_raise_the_oldest_version_and_not_lower_it() {
        let oldest = |major| {
            let asked = LibraryVersion::new(major, 5, 0);
            let policy = LibraryPolicy::default().min_version(Library::Cudnn, asked);
            policy.oldest(Library::Cudnn).to_string()
        };
        assert_eq!([8, 9].map(oldest), ["9.0.0", "9.5.0"]);
    }
}
