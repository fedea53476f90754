//! The places where toolkits are installed.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use super::Finder;
use crate::support::{
    env::{Env, program},
    temporary,
};

/// Lists the paths of one kind of place. Each is an nvcc, or a folder with one somewhere below.
type Lister = fn(&Finder) -> Vec<PathBuf>;

/// Where nvcc is, below a folder that someone would call the toolkit's.
const BIN_FOLDERS: [&str; 3] = ["bin", "Library/bin", ""];

/// The place of the toolkits that were fetched.
pub(super) const CACHE: &str = "the cache";

/// Lists the folders of fetched toolkits, beside which it lies, in the order that they were first seen.
const FIRST_SEEN: &str = ".first-seen";

impl Finder<'_> {
    /// The kinds of place, in order. Later ones are listed only if earlier ones fail.
    pub(super) fn places(&self) -> [(&'static str, Lister); 9] {
        [
            ("CUDA_HOME", |it| it.variable("CUDA_HOME")),
            ("CUDA_PATH", |it| it.variable("CUDA_PATH")),
            ("NVCC", |it| it.nvcc_variable()),
            ("PATH", |it| {
                it.env
                    .folders("PATH")
                    .iter()
                    .map(|bin| program(bin, "nvcc"))
                    .collect()
            }),
            ("conda", |it| it.variable("CONDA_PREFIX")),
            ("pip", |it| {
                it.site_packages()
                    .iter()
                    .flat_map(|site| it.wheels_in(site))
                    .collect()
            }),
            ("usual folders", |_| usual_folders()),
            (CACHE, |it| it.fetched()),
            ("Python's own search path", |it| it.ask_python()),
        ]
    }

    /// The nvcc that `path` stands for.
    pub(super) fn nvcc_at(&self, path: &Path) -> Option<PathBuf> {
        let nvcc = if path.is_dir() {
            // Cargo sees that a link leads elsewhere only when it watches the link itself.
            if path.is_symlink() {
                self.env.watch(path);
            }
            let folders = BIN_FOLDERS.map(|bin| path.join(bin));
            self.env.find_program("nvcc", &folders).or_else(|| {
                let wheels: Vec<_> = self
                    .wheels_in(path)
                    .iter()
                    .map(|it| it.join("bin"))
                    .collect();
                self.env.find_program("nvcc", &wheels)
            })?
        } else {
            self.env.is_file(path).then(|| path.to_owned())?
        };
        if !cfg!(unix) {
            return Some(nvcc);
        }
        // nvcc looks for its files beside the name that it is run by. Those of a toolkit that is
        // joined from links, as Nix makes them, are there. Other links have to be resolved, except
        // one to another program, such as ccache, which works only under the link's name.
        let bin = fs::canonicalize(nvcc.parent()?).ok()?;
        if bin.join("nvcc.profile").is_file() && bin.join("../nvvm").is_dir() {
            return Some(bin.join(nvcc.file_name()?));
        }
        let real = fs::canonicalize(&nvcc).ok();
        Some(
            real.filter(|real| real.file_stem().is_some_and(|it| it == "nvcc"))
                .unwrap_or(nvcc),
        )
    }

    fn variable(&self, name: &str) -> Vec<PathBuf> {
        self.env
            .path(name)
            .map(|path| self.root.join(path))
            .into_iter()
            .collect()
    }

    fn nvcc_variable(&self) -> Vec<PathBuf> {
        let bare_name = self
            .env
            .var("NVCC")
            .filter(|it| !it.contains(std::path::is_separator));
        match bare_name.and_then(|name| self.env.find_program(&name, &self.env.folders("PATH"))) {
            Some(nvcc) => vec![nvcc],
            None => self.variable("NVCC"),
        }
    }

    /// The package folders of the Pythons in sight, found without starting one.
    fn site_packages(&self) -> Vec<PathBuf> {
        let python = self.env.find_program("python3", &self.env.folders("PATH"));
        let mut prefixes = [self.variable("VIRTUAL_ENV"), self.variable("CONDA_PREFIX")].concat();
        prefixes.extend(python.and_then(|python| Some(python.parent()?.parent()?.to_owned())));
        prefixes.extend(std::env::home_dir().map(|home| home.join(".local")));

        let mut sites = self.env.folders("PYTHONPATH");
        for prefix in prefixes {
            sites.push(prefix.join("Lib/site-packages"));
            for python in newest_first(&prefix.join("lib"), "python3") {
                sites.extend(["site-packages", "dist-packages"].map(|it| python.join(it)));
            }
        }
        sites.retain(|site| site.is_dir());
        sites
    }

    /// The toolkits in one package folder: `nvidia/cu13`, and so on for later releases.
    fn wheels_in(&self, site: &Path) -> Vec<PathBuf> {
        let found = newest_first(&site.join("nvidia"), "cu1");
        if found.is_empty() {
            self.env.watch_absent(&site.join("nvidia/cu13"));
        }
        found
    }

    /// The toolkits in the cache, in an order that no later fetch by another project changes.
    fn fetched(&self) -> Vec<PathBuf> {
        let toolkits = self.cache.toolkits();
        if self.may_fetch() && self.config.version.is_none() {
            // A failure to choose comes up again when the release is fetched.
            let release = self.likeliest(&self.admitted_releases()).ok().flatten();
            return Vec::from_iter(release.map(|it| toolkits.join(it.folder_name())));
        }
        let record = fs::read_to_string(toolkits.join(FIRST_SEEN)).unwrap_or_default();
        let rank = |folder: &PathBuf| record.lines().position(|name| folder.ends_with(name));
        let mut folders = newest_first(&toolkits, "cuda-");
        folders.sort_by_key(|folder| rank(folder).unwrap_or(usize::MAX));

        let names = folders.iter().filter_map(|it| it.file_name()?.to_str());
        let names: String = names.flat_map(|name| [name, "\n"]).collect();
        if names != record {
            // A cache that cannot be written gains no toolkits either.
            let write = |file: &mut fs::File| file.write_all(names.as_bytes());
            let _ = temporary::write_whole(&toolkits.join(FIRST_SEEN), &write);
        }
        folders
    }

    /// Finds the packages of a Python behind a shim, such as pyenv's.
    fn ask_python(&self) -> Vec<PathBuf> {
        let path = self.env.folders("PATH");
        let pythons = ["python3", "python", "py"]
            .iter()
            .filter_map(|name| self.env.find_program(name, &path));
        let script = "import sys; print(*sys.path, sep='\\n')";
        let ask = |python| {
            let mut command = Command::new(python);
            command
                .args(["-c", script])
                .env("PYTHONIOENCODING", "utf-8")
                .output()
                .ok()
        };
        let output = pythons.filter_map(ask).find(|it| it.status.success());
        let listed = output.map(|it| String::from_utf8_lossy(&it.stdout).into_owned());
        let sites = listed.iter().flat_map(|it| it.lines()).map(Path::new);
        sites
            .filter(|it| it.is_absolute())
            .flat_map(|site| self.wheels_in(site))
            .collect()
    }
}

fn usual_folders() -> Vec<PathBuf> {
    if cfg!(windows) {
        let programs = Env::untracked("ProgramFiles").unwrap_or_default();
        return newest_first(
            &Path::new(&programs).join("NVIDIA GPU Computing Toolkit/CUDA"),
            "v",
        );
    }
    let mut folders = vec!["/usr/local/cuda".into(), "/opt/cuda".into()];
    folders.extend(newest_first(Path::new("/usr/local"), "cuda-"));
    folders.extend(newest_first(Path::new("/opt"), "cuda-"));
    folders.push("/usr/lib/nvidia-cuda-toolkit".into());
    folders
}

/// The entries of `folder` whose names start with `prefix`, by the numbers in their names.
fn newest_first(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found: Vec<(Vec<u32>, PathBuf)> = entries
        .filter_map(|entry| {
            let name = entry
                .file_name()
                .into_string()
                .ok()
                .filter(|it| it.starts_with(prefix))?;
            let numbers = name
                .split(|it: char| !it.is_ascii_digit())
                .filter_map(|it| it.parse().ok());
            Some((numbers.collect(), entry.path()))
        })
        .collect();
    found.sort_by(|a, b| b.cmp(a));
    found.into_iter().map(|(_, path)| path).collect()
}
