//! Which libraries may load, from where, and what they must have.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::PathBuf,
    str::FromStr,
};

use cudakit_core::{parse, parse::ParseError};

use crate::types::{Library, LibraryVersion};

/// A common choice of the libraries that may load.
///
/// It prints and parses as `driver-only`, `blas`, `dnn` or `full`, so that an application can take
/// it from its own settings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Profile {
    /// None of them.
    #[default]
    DriverOnly,
    /// cuBLAS, with cuBLASLt.
    Blas,
    /// cuBLAS and cuDNN.
    Dnn,
    /// cuBLAS, cuDNN and NVRTC.
    Full,
}

impl Profile {
    const ALL: [Self; 4] = [Self::DriverOnly, Self::Blas, Self::Dnn, Self::Full];

    fn name(self) -> &'static str {
        match self {
            Self::DriverOnly => "driver-only",
            Self::Blas => "blas",
            Self::Dnn => "dnn",
            Self::Full => "full",
        }
    }

    fn libraries(self) -> &'static [Library] {
        match self {
            Self::DriverOnly => &[],
            Self::Blas => &[Library::Cublas],
            Self::Dnn => &[Library::Cublas, Library::Cudnn],
            Self::Full => &[Library::Cublas, Library::Cudnn, Library::Nvrtc],
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Profile {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let name = text.trim().replace('_', "-");
        let named = |it: &Self| it.name().eq_ignore_ascii_case(&name);
        let expected = "one of the profiles `driver-only`, `blas`, `dnn` and `full`";
        Self::ALL
            .into_iter()
            .find(named)
            .ok_or_else(|| parse::error(text, expected))
    }
}

/// Which libraries may load, from where, and what they must have. The default allows none.
///
/// It binds cudakit, and not the libraries: cuDNN loads cuBLASLt, and either may load NVRTC.
/// Under [`Profile::DriverOnly`] none of them is mapped.
///
/// ```
/// use cudakit::{ExtraSymbols, Library, LibraryPolicy, LibraryVersion, Profile};
///
/// let policy = LibraryPolicy::new(Profile::Blas)
///     .allow(Library::Nvrtc)
///     .min_version(Library::Cublas, LibraryVersion::new(12, 4, 0))
///     .extra_symbols(ExtraSymbols::new().require(Library::Cublas, ["cublasSaxpy_v2"]));
/// assert!(!policy.allows(Library::Cudnn));
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct LibraryPolicy {
    allowed: BTreeSet<Library>,
    pub(super) min_versions: BTreeMap<Library, LibraryVersion>,
    pub(super) folders: Option<Vec<PathBuf>>,
    pub(super) extra_symbols: ExtraSymbols,
}

impl LibraryPolicy {
    /// Allows the libraries of `profile`.
    pub fn new(profile: Profile) -> Self {
        Self {
            allowed: profile.libraries().iter().copied().collect(),
            ..Self::default()
        }
    }

    /// Allows `library` too.
    pub fn allow(mut self, library: Library) -> Self {
        self.allowed.insert(package_of(library));
        self
    }

    /// Forbids `library`.
    pub fn forbid(mut self, library: Library) -> Self {
        self.allowed.remove(&package_of(library));
        self
    }

    /// Passes over a `library` older than `version`. [`Library::min_version`] holds regardless.
    pub fn min_version(mut self, library: Library, version: LibraryVersion) -> Self {
        self.min_versions.insert(library, version);
        self
    }

    /// Looks for the libraries in `folders`, in order, and nowhere else.
    ///
    /// Each may hold the files itself, or be a toolkit, a conda or Python environment, or a
    /// `site-packages` folder.
    pub fn search_only(mut self, folders: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        self.folders = Some(folders.into_iter().map(Into::into).collect());
        self
    }

    /// Passes over a library that lacks one of `symbols`. It adds to those of earlier calls.
    pub fn extra_symbols(mut self, symbols: ExtraSymbols) -> Self {
        self.extra_symbols.0.extend(symbols.0);
        self
    }

    /// Whether `library` may load.
    pub fn allows(&self, library: Library) -> bool {
        self.allowed.contains(&package_of(library))
    }
}

/// cuBLAS cannot load without cuBLASLt, so the two are allowed or forbidden as one.
fn package_of(library: Library) -> Library {
    match library {
        Library::CublasLt => Library::Cublas,
        other => other,
    }
}

impl From<Profile> for LibraryPolicy {
    fn from(profile: Profile) -> Self {
        Self::new(profile)
    }
}

/// The functions that an application calls itself, to be checked with cudakit's own
/// [`symbols`](crate::symbols) when their library loads.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct ExtraSymbols(pub(super) BTreeSet<(Library, String)>);

impl ExtraSymbols {
    /// No symbols.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `names`, as `library` exports them: `cublasSaxpy_v2`, and not the macro `cublasSaxpy`.
    pub fn require(
        mut self,
        library: Library,
        names: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        self.0
            .extend(names.into_iter().map(|name| (library, name.into())));
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_allows_nothing_and_each_profile_more() {
        let count =
            |policy: LibraryPolicy| Library::ALL.iter().filter(|&&it| policy.allows(it)).count();
        assert_eq!(count(LibraryPolicy::default()), 0);
        assert_eq!(Profile::ALL.map(|it| count(it.into())), [0, 2, 3, 4]);
    }

    #[test]
    fn a_profile_reads_back_as_people_type_it() {
        for profile in Profile::ALL {
            assert_eq!(profile.to_string().parse(), Ok(profile));
        }
        assert_eq!(" DRIVER_ONLY\n".parse(), Ok(Profile::DriverOnly));
        assert!("cublas".parse::<Profile>().is_err());
    }
}
