//! Which releases of CUDA work with this machine's C++ compiler and C library.
//!
//! NVIDIA's published limits and the host compiler's own macros say which release is worth a
//! download. Compiling an empty source with it then settles the matter.

use std::{collections::BTreeSet, fs, path::PathBuf};

use super::{
    Finder, Host, HostChoice, Toolkit, ToolkitError,
    fetch::{RELEASES, Release},
    host_choice::DEFAULT_HOST,
};
use crate::{
    cache::{Digest, Key, record},
    support::{process, temporary},
};

/// The macros that tell the versions of GCC, Clang, MSVC and glibc.
const MACROS: &str = "__GNUC__ __clang_major__ _MSC_VER __GLIBC_MINOR__";

/// A value for each of [`MACROS`], which is 0 where the macro is not defined.
pub(super) type Versions = [u32; 4];

/// Which part of this machine is too new for a toolkit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Clash {
    Compiler,
    CLibrary,
}

impl Clash {
    /// The clash that the first line of a compiler's error shows, if any.
    pub fn shown_by(line: &str) -> Option<Self> {
        let says =
            |signs: &[&str]| line.contains("error") && signs.iter().any(|it| line.contains(it));
        if says(&[
            "unsupported GNU version",
            "unsupported clang version",
            "unsupported Microsoft Visual Studio version",
        ]) {
            return Some(Self::Compiler);
        }
        says(&[
            "bits/mathcalls.h(",
            "bits/floatn.h(",
            "bits/floatn-common.h(",
            "bits/math-vector.h(",
        ])
        .then_some(Self::CLibrary)
    }
}

/// What the host compiler makes of the C library's mathematical header.
struct Platform {
    /// The values of [`MACROS`].
    versions: Vec<u32>,
    headers: Vec<PathBuf>,
    /// Covers the compiler and what `headers` hold.
    state: Digest,
}

record!(Platform: versions, headers, state);

impl Finder<'_> {
    /// Whether the pin leaves a choice among the releases that can be fetched.
    pub(super) fn has_choice(&self) -> bool {
        self.admitted_releases().len() > 1
    }

    pub(super) fn admitted_releases(&self) -> Vec<Release> {
        let pin = self.config.version.as_ref();
        let is_admitted = |it: &Release| pin.is_none_or(|pin| pin.admits(it.name));
        RELEASES.into_iter().filter(is_admitted).collect()
    }

    /// The oldest of `releases` whose limits the host is within, or else the newest.
    pub(super) fn likeliest(&self, releases: &[Release]) -> Result<Option<Release>, ToolkitError> {
        if releases.len() < 2 {
            return Ok(releases.first().copied());
        }
        let host_choice = HostChoice::new(self, None)?;
        let path = host_choice.host.as_ref();
        let path = path.ok_or_else(|| ToolkitError::NoHostCompiler(DEFAULT_HOST.into()))?;
        let host = Host::identify(self, &host_choice, path);
        Ok(self.platform(&host_choice, &host)?.likeliest(releases))
    }

    /// A release to use where the host has proved too new for `toolkit`, if a newer one exists.
    pub fn successor(&self, toolkit: &Toolkit) -> Option<&'static str> {
        let mut newer = RELEASES.to_vec();
        newer.retain(|it| numbers(it.name) > numbers(toolkit.version()));
        let platform = self.platform(&toolkit.host_choice, &toolkit.host).ok()?;
        let is_foreseen = RELEASES
            .iter()
            .find(|it| numbers(it.name) == numbers(toolkit.version()))
            .is_none_or(|it| !platform.is_within(it));
        let successor = match is_foreseen {
            true => newer.iter().find(|it| platform.is_within(it)),
            false => newer.last(),
        };
        successor.map(|it| it.name)
    }

    /// Whether the host is not too new for `toolkit`. It starts no process if that was tried before.
    pub(super) fn fits(&self, toolkit: &Toolkit) -> Result<bool, ToolkitError> {
        let platform = self.platform(&toolkit.host_choice, &toolkit.host)?;
        let key = Key::new("fit", (toolkit.identity, platform.state));
        if let Some(fits) = self.cache.get(&key) {
            return Ok(fits);
        }
        let scratch = temporary::folder()?;
        let mut command = toolkit.command();
        command.args(["-ptx", "empty.cu"]);
        command
            .current_dir(&scratch)
            .envs(temporary::variables(scratch.path()));
        let output = fs::write(scratch.path().join("empty.cu"), "").and_then(|()| command.output());
        let Ok(output) = output else {
            return Ok(true);
        };
        // With no code of the user's in sight, an error in the C++ library is the host's too.
        let said = process::text(&[output.stdout, output.stderr].concat());
        let clashes = said.lines().any(|line| {
            Clash::shown_by(line).is_some() || (line.contains("/c++/") && line.contains(" error"))
        });
        // Any other failure would meet every release alike, and the build will report it.
        if output.status.success() || clashes {
            self.cache.put(&key, &!clashes);
        }
        Ok(!clashes)
    }

    fn platform(&self, host_choice: &HostChoice, host: &Host) -> Result<Platform, ToolkitError> {
        let search = ["CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE"];
        let compiler = (host.identity, search.map(|name| self.env.var(name)));
        let state_of = |headers: &[PathBuf]| {
            let states = Vec::from_iter(headers.iter().map(|it| self.files.state(it)));
            Digest::of_value((&compiler, states))
        };
        let key = Key::<Platform>::new("platform", &compiler);
        if let Some(platform) = self
            .cache
            .get(&key)
            .filter(|it| it.state == state_of(&it.headers))
        {
            return Ok(platform);
        }

        let scratch = temporary::folder()?;
        let source = scratch.path().join("versions.cpp");
        let mut command = host_choice.command(&host.path);
        command.arg("-E").arg(&source).current_dir(self.root);
        let output = fs::write(&source, format!("#include <math.h>\nversions: {MACROS}\n"))
            .and_then(|()| command.output());
        let text = output.map(|it| it.stdout).unwrap_or_default();
        let text = process::text(&text);
        // The preprocessor may put line markers between the numbers.
        let (markers, code): (Vec<_>, Vec<_>) = text.lines().partition(|it| it.starts_with('#'));
        let code = code.join(" ");
        let numbers = code.rsplit_once("versions:").map(|it| it.1);
        let headers = markers.iter().filter_map(|it| it.split('"').nth(1));
        let headers = BTreeSet::from_iter(headers.filter(|it| !it.ends_with("versions.cpp")));
        let headers = Vec::from_iter(headers.into_iter().map(PathBuf::from));
        let versions = numbers.unwrap_or_default().split_whitespace();
        let platform = Platform {
            versions: versions.map(|it| it.parse().unwrap_or(0)).collect(),
            state: state_of(&headers),
            headers,
        };
        if numbers.is_some() {
            self.cache.put(&key, &platform);
        }
        Ok(platform)
    }
}

impl Platform {
    fn is_within(&self, release: &Release) -> bool {
        std::iter::zip(&self.versions, release.newest_hosts).all(|(&found, limit)| found <= limit)
    }

    fn likeliest(&self, releases: &[Release]) -> Option<Release> {
        let within = releases.iter().find(|it| self.is_within(it));
        within.or(releases.last()).copied()
    }
}

/// The major and the minor number of a version.
fn numbers(version: &str) -> Vec<u32> {
    let parts = version.split('.').take(2);
    parts.filter_map(|it| it.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_release_within_its_limits_is_the_likeliest() {
        for (versions, release) in [
            ([12, 0, 0, 36], "13.0"),
            ([4, 21, 0, 41], "13.1"),
            ([15, 0, 0, 42], "13.2"),
            ([0, 0, 1950, 0], "13.2"),
            ([16, 0, 0, 43], "13.4"),
            ([17, 0, 0, 43], "13.5"),
        ] {
            let state = Digest::of("");
            let found = Platform {
                versions: versions.into(),
                headers: Vec::new(),
                state,
            }
            .likeliest(&RELEASES);
            assert_eq!(found.unwrap().name, release, "{versions:?}");
        }
    }
}
