//! Which releases of CUDA work with this machine's C++ compiler and C library.
//!
//! NVIDIA's published limits and the host compiler's own macros say which release is worth a
//! download. Compiling an empty source with it then settles the matter.

use std::{fs, path::Path};

use super::{
    Driver, Finder, Host, Toolkit, ToolkitError,
    driver::DEFAULT_HOST,
    fetch::{RELEASES, Release},
};
use crate::{
    cache::{Digest, Key},
    temporary::TempDir,
};

/// The macros that tell the versions of GCC, Clang, MSVC and glibc.
const MACROS: &str = "__GNUC__ __clang_major__ _MSC_VER __GLIBC_MINOR__";

/// A value for each of [`MACROS`], which is 0 where the macro is not defined.
pub(super) type Versions = [u32; 4];

/// The part of the host that is too new for a toolkit.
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
    versions: Versions,
    /// Covers the compiler and every header that it read.
    state: Digest,
}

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
        let driver = Driver::new(self, None)?;
        let path = driver.host.as_ref();
        let path = path.ok_or_else(|| ToolkitError::NoHostCompiler(DEFAULT_HOST.into()))?;
        let host = Host::identify(self, &driver, path);
        Ok(self.platform(&driver, &host)?.likeliest(releases))
    }

    /// A release to use where the host has proved too new for `toolkit`, if a newer one exists.
    pub fn successor(&self, toolkit: &Toolkit) -> Option<&'static str> {
        let mut newer = RELEASES.to_vec();
        newer.retain(|it| numbers(it.name) > numbers(toolkit.version()));
        let platform = self.platform(&toolkit.driver, &toolkit.host).ok()?;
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
        let platform = self.platform(&toolkit.driver, &toolkit.host)?;
        let key = Key::new("fit").with(toolkit.identity).with(platform.state);
        if let Some(Ok(fits)) = self.cache.get(key.finish()).map(|[fits]| fits.parse()) {
            return Ok(fits);
        }
        let scratch = TempDir::new()?;
        let mut command = toolkit.command();
        command.args(["-ptx", "empty.cu"]);
        command.current_dir(&scratch).env("TMPDIR", scratch.path());
        let output = fs::write(scratch.path().join("empty.cu"), "").and_then(|()| command.output());
        let Ok(output) = output else {
            return Ok(true);
        };
        // With no code of the user's in sight, an error in the C++ library is the host's too.
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let clashes = said.lines().any(|line| {
            Clash::shown_by(line).is_some() || (line.contains("/c++/") && line.contains(" error"))
        });
        // Any other failure would meet every release alike, and the build will report it.
        if output.status.success() || clashes {
            self.cache.put(key.finish(), &[&(!clashes).to_string()]);
        }
        Ok(!clashes)
    }

    fn platform(&self, driver: &Driver, host: &Host) -> Result<Platform, ToolkitError> {
        let search = ["CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE"];
        let key = Key::new("platform")
            .with(host.identity)
            .with_all(search.map(|name| self.env.var(name).unwrap_or_default()));
        let read = |numbers: &str, headers: &str| {
            let mut numbers = numbers.split_whitespace().map(|it| it.parse().ok());
            let states = headers.lines().map(|it| self.files.state(Path::new(it)));
            Platform {
                versions: [(); 4].map(|()| numbers.next().flatten().unwrap_or(0)),
                state: key.clone().with_all(states).finish(),
            }
        };
        if let Some([numbers, headers, state]) = self.cache.get(key.finish()) {
            let platform = read(&numbers, &headers);
            if state.parse().is_ok_and(|it: Digest| it == platform.state) {
                return Ok(platform);
            }
        }

        let scratch = TempDir::new()?;
        let source = scratch.path().join("versions.cpp");
        let mut command = driver.command(&host.path);
        command.arg("-E").arg(&source).current_dir(self.root);
        let output = fs::write(&source, format!("#include <math.h>\nversions: {MACROS}\n"))
            .and_then(|()| command.output());
        let text = output.map(|it| it.stdout).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        // The preprocessor may put line markers between the numbers.
        let (markers, code): (Vec<_>, Vec<_>) = text.lines().partition(|it| it.starts_with('#'));
        let code = code.join(" ");
        let Some((_, numbers)) = code.rsplit_once("versions:") else {
            return Ok(read("", ""));
        };
        let mut headers = Vec::from_iter(markers.iter().filter_map(|it| it.split('"').nth(1)));
        headers.retain(|it| !it.ends_with("versions.cpp"));
        headers.sort_unstable();
        headers.dedup();
        let headers = headers.join("\n");
        let platform = read(numbers, &headers);
        let state = platform.state.to_string();
        self.cache.put(key.finish(), &[numbers, &headers, &state]);
        Ok(platform)
    }
}

impl Platform {
    fn is_within(&self, release: &Release) -> bool {
        std::iter::zip(self.versions, release.newest_hosts).all(|(found, limit)| found <= limit)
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
            let found = Platform { versions, state }.likeliest(&RELEASES);
            assert_eq!(found.unwrap().name, release, "{versions:?}");
        }
    }
}
