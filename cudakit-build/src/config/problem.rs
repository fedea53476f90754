//! What can be wrong with a setting.

use cudakit_core::{message::error_messages, target::Arch};

use crate::error::error_kind;

/// A setting that cannot be used, and where it was given.
#[derive(Debug, Clone)]
pub(crate) struct ConfigError {
    place: String,
    problem: Problem,
}

error_messages!(ConfigError {
    Self { place, problem } => "{place}: {problem}",
});

error_kind!(ConfigError => Config);

#[derive(Debug, Clone)]
pub(crate) enum Problem {
    Syntax(String),
    LookAlike(&'static str, &'static str),
    Encoding,
    UnknownKey { key: String, nearest: &'static str },
    MisplacedKey { key: String },
    WrongType { key: String, expected: &'static str },
    Value(cudakit_core::parse::ParseError),
    NoArchs,
    SuffixedMinimum(Arch),
    NativeInProject,
    MisplacedGroup(String),
    Name(String),
    DefineName(String),
    DefineValue(String),
    Flag { flag: String, reason: &'static str },
    ToolkitVersion(String),
    SecondSource,
    SecondTable(String),
    SecondLibrary(String),
    Size(String),
    Switch(String),
    Url(String),
    Sha256(String),
    CutlassVersion { version: String, known: String },
    NoArchive(String),
    HeaderFolder(String),
    Component { name: String, known: String },
    Profile(String),
    NestedVariant(String),
    Contract(String, cudakit_core::contract::SyntaxError),
    Export(String),
}

error_messages!(Problem {
    Self::Syntax(text) => "{text}",
    Self::LookAlike(found, plain) =>
        "there is {found}, which TOML does not read; type a plain `{plain}` instead",
    Self::Encoding => "the file is neither UTF-8 nor UTF-16; save it as UTF-8",
    Self::UnknownKey { key, nearest } => (
        "unknown key `{}`; the nearest known key is `{nearest}`",
        key.escape_debug()
    ),
    Self::MisplacedKey { key } => "`{key}` belongs above the first `[table]` of the file",
    Self::WrongType { key, expected } => "`{key}` takes {expected}",
    Self::Value(error) => "{error}",
    Self::NoArchs => "the list of architectures is empty; name one such as sm_80, or leave the setting out",
    Self::SuffixedMinimum(arch) =>
        "`min-arch` takes no suffix; to build for {arch} alone, give the area `archs = [\"{arch}\"]`",
    Self::NativeInProject => "`native` depends on the machine; set CUDAKIT_ARCHS=native instead",
    Self::MisplacedGroup(group) =>
        "`{group}` works only on its own, and in a variable: CUDAKIT_ARCHS={group}",
    Self::Name(name) => "{name:?} is not a name: use letters, digits and `_`",
    Self::DefineName(name) => "{name:?} is not a macro name",
    Self::DefineValue(name) => "the value of the define {name} has a line break or another control character",
    Self::Flag { flag, reason } => "cannot pass the flag {flag:?} to nvcc: {reason}",
    Self::ToolkitVersion(text) => "{text:?} is not a toolkit version such as 13, 13.0 or 13.0.88",
    Self::SecondSource => "an area takes only one of `source`, `crate` and `command`",
    Self::SecondTable(name) =>
        "the area `{name}` has a table already, since `-` and `_` are alike in a name; join the two",
    Self::SecondLibrary(name) =>
        "`headers.{name}` is given twice, since `-` and `_` are alike in a name; rename one",
    Self::Size(text) => "{text:?} is not a size such as 500MB or 10GiB",
    Self::Switch(text) => "{text:?} is neither 1 nor 0",
    Self::Url(text) => "{text:?} is not a URL that starts with https://, http:// or file://",
    Self::Sha256(text) => "{text:?} is not a SHA-256 of 64 hexadecimal digits, as `sha256sum FILE` prints it",
    Self::CutlassVersion { version, known } =>
        "NVIDIA has no package of CUTLASS {version:?} that this cudakit knows. Take one of {known}, or \
         name an archive: cutlass = {{ url = \"…\", sha256 = \"…\", include = [\"…/include\"] }}",
    Self::NoArchive(name) =>
        "`{name}` needs an archive and its hash: {name} = {{ url = \"…\", sha256 = \"…\", include = [\"…\"] }}. \
         Only `cutlass` can be given by its version",
    Self::HeaderFolder(folder) =>
        "{folder:?} is not a folder within the archive; start at the archive's top, and use no `..`",
    Self::Component { name, known } => "{name:?} is not a component of the toolkit; there are {known}",
    Self::Profile(name) => (
        "there is no `[profile.{}]`: Cargo tells a build script only whether its profile derives from \
         `dev` or from `release`",
        name.escape_debug()
    ),
    Self::NestedVariant(key) => "`{key}` cannot be used within the table of a profile or a feature",
    Self::Contract(kernel, error) => ("the contract of `{}` is wrong: {}", kernel.escape_debug(), error),
    Self::Export(name) =>
        "{name:?} is not the name of a constant or a macro, such as `WARPS` or `tile::ROWS`",
});

impl From<cudakit_core::parse::ParseError> for Problem {
    fn from(error: cudakit_core::parse::ParseError) -> Self {
        Self::Value(error)
    }
}

impl Problem {
    pub fn at(self, place: impl Into<String>) -> ConfigError {
        ConfigError {
            place: place.into(),
            problem: self,
        }
    }
}
