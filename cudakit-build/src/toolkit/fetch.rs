//! Installs NVIDIA's wheels into the cache.

use std::{
    env::consts,
    fmt::Write,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{Finder, Toolkit, ToolkitError, Unusable, fit::Versions, offline};
use crate::{config::Pin, support::words};

/// A release that can be fetched.
#[derive(Clone, Copy)]
pub(super) struct Release {
    pub name: &'static str,
    /// The newest GCC, Clang, MSVC and glibc 2.x that it takes. The first three are the limits in
    /// its `crt/host_config.h`. glibc 2.42 declares `rsqrt`, and headers before 13.2 contradict it.
    pub newest_hosts: Versions,
    /// For pip. All five wheels are pinned: on its own, pip would pair nvcc with a newer nvvm,
    /// whose PTX that nvcc's ptxas refuses.
    requirements: &'static str,
}

macro_rules! release {
    ($name:literal, $newest_hosts:expr) => {
        Release {
            name: $name,
            newest_hosts: $newest_hosts,
            requirements: include_str!(concat!("wheels/", $name, ".txt")),
        }
    };
}

/// Oldest first.
pub(super) const RELEASES: [Release; 6] = [
    release!("13.0", [15, 20, 1949, 41]),
    release!("13.1", [15, 21, 1949, 41]),
    release!("13.2", [15, 21, 1959, u32::MAX]),
    release!("13.3", [15, 21, 1959, u32::MAX]),
    release!("13.4", [16, 22, 1959, u32::MAX]),
    release!("13.5", [16, 22, 1959, u32::MAX]),
];

impl Release {
    /// Its folder among the cache's toolkits.
    pub fn folder_name(&self) -> String {
        format!("cuda-{}-{}-{}", self.name, consts::OS, consts::ARCH)
    }
}

/// Each installer's program, and its arguments before those that all of them take.
const INSTALLERS: [(&str, &[&str]); 4] =
    [("python3", PIP), ("python", PIP), ("py", PIP), ("uv", UV)];
const PIP: &[&str] = &[
    "-m",
    "pip",
    "install",
    "--no-input",
    "--no-compile",
    "--no-user",
    "--prefix=",
    #[cfg(unix)]
    "--root=/",
];
const UV: &[&str] = &["pip", "install", "--link-mode=copy"];

/// Undoes the settings that are about the user's own Python environments, which a fetch leaves alone.
/// pip has no flags for that, but its variables outrank its files.
const NEUTRAL: [(&str, &str); 5] = [
    ("PIP_REQUIRE_VIRTUALENV", "0"),
    ("PIP_REQUIRE_VENV", "0"),
    ("PIP_DRY_RUN", "0"),
    ("PIP_CONSTRAINT", EMPTY_FILE),
    ("PIP_REQUIREMENT", EMPTY_FILE),
];
const EMPTY_FILE: &str = if cfg!(windows) { "nul" } else { "/dev/null" };

#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error(
        "CUDA {0} was not found and cannot be fetched: NVIDIA's wheels give nvcc for {releases}. \
         Pin one of those, or install {0} (conda's cuda-nvcc has CUDA 12) and set CUDAKIT_TOOLKIT",
        releases = words::list(RELEASES.map(|it| it.name))
    )]
    NoWheels(Pin),
    #[error(
        "CUDA {release} was not found, and {reason} forbids fetching it; \
         build once online, or set CUDAKIT_TOOLKIT to a toolkit's root"
    )]
    Offline {
        release: &'static str,
        reason: String,
    },
    #[error("fetching CUDA {0} needs Python with pip, or uv, and neither is on PATH; install one")]
    NoInstaller(&'static str),
    #[error(
        "fetching CUDA {release} failed. Check the network and your pip or uv settings.\n{log}"
    )]
    Failed { release: &'static str, log: String },
    #[error(
        "cannot fetch a toolkit into {}: {error}; set CUDAKIT_CACHE_DIR to a folder that can be written",
        folder.display()
    )]
    Io { folder: PathBuf, error: io::Error },
    #[error("the toolkit fetched into {} cannot be used: {reason}", folder.display())]
    Unusable { folder: PathBuf, reason: Unusable },
}

impl Finder<'_> {
    /// The oldest release that the pin admits and that works on this host.
    ///
    /// Should the likeliest one not work after all, the newest is taken and none in between, since
    /// each is a large download.
    pub fn fetch(&self) -> Result<Toolkit, ToolkitError> {
        let releases = self.admitted_releases();
        let Some((likeliest, newest)) = self.likeliest(&releases)?.zip(releases.last()) else {
            let pin = self.config.version.clone();
            return Err(FetchError::NoWheels(pin.expect("only a pin rules out releases")).into());
        };
        let toolkit = self.fetch_release(&likeliest)?;
        match likeliest.name == newest.name || self.fits(&toolkit)? {
            true => Ok(toolkit),
            false => self.fetch_release(newest),
        }
    }

    /// One release from the cache, installed first unless it is there and whole.
    fn fetch_release(&self, wanted: &Release) -> Result<Toolkit, ToolkitError> {
        let (release, requirements) = (wanted.name, wanted.requirements);
        let (toolkits, name) = (self.cache.toolkits(), wanted.folder_name());
        let folder = toolkits.join(&name);
        let io = |error| FetchError::Io {
            folder: toolkits.clone(),
            error,
        };

        // Of two builds that race, the second waits here and then finds the first one's work.
        // The system releases the lock of a build that is killed.
        fs::create_dir_all(&toolkits).map_err(io)?;
        let lock = File::create(toolkits.join(format!(".{name}.lock"))).map_err(io)?;
        lock.lock().map_err(io)?;
        match self.examine(&folder)? {
            Ok(toolkit) => return Ok(toolkit),
            Err(reason @ (Unusable::NotPinned { .. } | Unusable::HostCompiler(_))) => {
                return Err(FetchError::Unusable { folder, reason }.into());
            }
            Err(_) => {}
        }
        let own_flag = self.config.is_offline.then(|| "`--offline`".into());
        if let Some(reason) = own_flag.or_else(|| offline::reason(self.root)) {
            return Err(FetchError::Offline { release, reason }.into());
        }

        let staging = toolkits.join(format!(".{name}.part"));
        remove(&staging)
            .and_then(|()| fs::create_dir(&staging))
            .map_err(io)?;
        fs::write(staging.join("requirements.txt"), requirements).map_err(io)?;
        let installed = self.install(release, &staging).and_then(|()| {
            remove(&folder)
                .and_then(|()| fs::rename(staging.join("site"), &folder))
                .map_err(io)
        });
        remove(&staging).map_err(io)?;
        installed?;

        // The files are newer than this build's view of the disk, so take a fresh one.
        let finder = Finder {
            files: &crate::cache::FileHashes::new(),
            ..*self
        };
        Ok(finder
            .examine(&folder)?
            .map_err(|reason| FetchError::Unusable { folder, reason })?)
    }

    /// Installs into `staging/site` with the first installer that manages to.
    fn install(&self, release: &'static str, staging: &Path) -> Result<(), FetchError> {
        let path = self.env.folders("PATH");
        let mut log = String::new();
        let mut pip_has_run = false;
        for (name, arguments) in INSTALLERS {
            let Some(program) = self.env.find_program(name, &path) else {
                continue;
            };
            if pip_has_run && name != "uv" {
                continue;
            }
            let _ = remove(&staging.join("site"));
            let output = Command::new(&program)
                .args(arguments)
                .args([
                    "--no-deps",
                    "--require-hashes",
                    "--only-binary=:all:",
                    "--target",
                ])
                .arg(staging.join("site"))
                .arg("-r")
                .arg(staging.join("requirements.txt"))
                // The project's own uv.toml or .python-version counts.
                .current_dir(self.root)
                .envs(NEUTRAL)
                .env_remove("UV_CONSTRAINT")
                .stdin(Stdio::null())
                .output();
            let said = match output {
                Ok(output) if output.status.success() => return Ok(()),
                Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
                Err(error) => error.to_string(),
            };
            pip_has_run = !said.contains("No module named pip");
            let _ = writeln!(log, "{} said:\n{}", program.display(), said.trim_end());
        }
        Err(if log.is_empty() {
            FetchError::NoInstaller(release)
        } else {
            FetchError::Failed { release, log }
        })
    }
}

fn remove(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_release_pins_five_wheels_with_hashes() {
        for Release {
            name: release,
            requirements,
            ..
        } in RELEASES
        {
            let joined = requirements.replace("\\\n", "");
            let wheels: Vec<_> = joined
                .lines()
                .filter(|line| !line.starts_with('#'))
                .collect();
            assert_eq!(wheels.len(), 5);
            assert!(
                wheels
                    .iter()
                    .all(|line| line.contains("==") && line.contains("--hash=sha256:"))
            );
            for compiler in ["nvidia-cuda-nvcc", "nvidia-nvvm"] {
                assert!(joined.contains(&format!("{compiler}=={release}.")));
            }
        }
    }
}
