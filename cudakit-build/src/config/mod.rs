//! Settings as the user gave them, in `cudakit.toml` or through the builder.

mod annotations;
mod archs;
mod components;
pub(crate) mod file;
mod flag_words;
mod headers;
mod options;
mod problem;
mod url;
mod value;
mod variants;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub(crate) use annotations::Annotations;
pub(crate) use archs::{ArchGroup, ArchList, Outputs, is_no_archs};
pub(crate) use components::Component;
use cudakit_core::target::Arch;
pub(crate) use file::{FILE_NAME, read};
pub(crate) use flag_words::flag_values;
pub(crate) use headers::{HeaderSource, Headers, parse_sha256};
pub(crate) use options::Options;
pub(crate) use problem::{ConfigError, Problem};
pub(crate) use url::Url;
use variants::Condition;
pub(crate) use variants::Profile;

use crate::support::env::Env;

/// Every setting. What is `None` or empty was not given.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Config {
    pub archs: Option<ArchList>,
    pub keep_archs: Option<ArchList>,
    pub sources: Option<Vec<Location>>,
    pub exclude: Vec<Location>,
    pub compress: Option<bool>,
    pub incremental: Option<bool>,
    pub prebuilt: Option<PathBuf>,
    pub prebuilt_url: Option<Url>,
    pub toolkit: ToolkitConfig,
    pub rust: RustConfig,
    pub common: Common,
    pub areas: BTreeMap<String, AreaConfig>,
    /// The tables of profiles and features, which [`select`](Self::select) applies.
    pub variants: Vec<(Condition, Config)>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct ToolkitConfig {
    pub version: Option<Pin>,
    pub fetch: Option<bool>,
    pub components: Vec<&'static Component>,
    pub host_compiler: Option<PathBuf>,
    /// Only the builder sets this: a path does not belong in a file that is committed.
    pub root: Option<PathBuf>,
    /// What rules out the network besides Cargo's offline mode: the command's `--offline`, or docs.rs.
    pub network_forbidden_by: Option<&'static str>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct RustConfig {
    /// A name that rustup knows, or a folder.
    pub toolchain: Option<String>,
    pub bootstrap: Option<bool>,
}

/// What an area is built from.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Source {
    Files(Vec<Location>),
    Crate(Location),
    Command(Vec<String>),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct AreaConfig {
    pub source: Option<Source>,
    pub features: Vec<String>,
    pub rustflags: Vec<String>,
    pub inputs: Vec<Location>,
    pub output: Option<Location>,
    pub directory: Option<Location>,
    pub archs: Option<ArchList>,
    pub min_arch: Option<Arch>,
    pub required_features: Vec<String>,
    pub annotations: Annotations,
    pub common: Common,
}

/// The settings that the whole build and each area both have.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Common {
    pub include: Vec<Location>,
    /// By name, in the order of the search.
    pub headers: Vec<(String, Headers)>,
    pub options: Options,
    pub per_arch: BTreeMap<Arch, Options>,
    pub host_code: Option<bool>,
    pub lower_isa: Option<bool>,
    pub check_shared_addresses: Option<bool>,
    pub budget: BTreeMap<Resource, u32>,
}

/// A path or a pattern, relative to the package unless it is absolute.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Location {
    /// The variable that holds the folder in which `path` starts.
    pub variable: Option<String>,
    pub path: PathBuf,
}

/// What a [budget](crate::Build::budget) limits, for each kernel on each architecture.
///
/// In `cudakit.toml`, these are the keys of `[budget]`: `registers`, `shared-memory`, `stack` and `spills`.
///
/// ```
/// use cudakit_build::{Area, Resource};
///
/// let area = Area::new("gemm").budget(Resource::SharedMemory, 32 * 1024);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Resource {
    /// Registers for each thread.
    Registers,
    /// Bytes of static shared memory for each block.
    SharedMemory,
    /// Bytes of stack for each thread.
    Stack,
    /// Bytes of register spills: the stores or the loads, whichever is more.
    Spills,
}

/// The leading numbers of a toolkit's version.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Pin(String);

impl Pin {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let version = text.trim().trim_start_matches(['=', 'v', 'V']);
        let is_number = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
        match version.split('.').all(is_number) && version.split('.').count() <= 3 {
            true => Ok(Self(version.into())),
            false => Err(Problem::ToolkitVersion(text.into())),
        }
    }

    /// Whether the two agree in the numbers that both have.
    pub fn admits(&self, version: &str) -> bool {
        self.0
            .split('.')
            .zip(version.split('.'))
            .all(|(pinned, found)| pinned == found)
    }
}

impl std::fmt::Display for Pin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Location {
    /// A path from code, which is taken as it is.
    pub fn literal(path: impl Into<PathBuf>) -> Self {
        Self {
            variable: None,
            path: path.into(),
        }
    }

    /// A path as typed in the file: it may start with `$NAME` or `${NAME}`, and use `\` for `/`.
    pub fn typed(text: &str) -> Self {
        let text = text.trim().replace('\\', "/");
        let (first, rest) = text.split_once('/').unwrap_or((&text, ""));
        let variable = first.strip_prefix('$').map(|name| {
            name.strip_prefix('{')
                .and_then(|it| it.strip_suffix('}'))
                .unwrap_or(name)
        });
        match variable.filter(|name| options::is_identifier(name)) {
            Some(name) => Self {
                variable: Some(name.into()),
                path: rest.into(),
            },
            None => Self::literal(&text),
        }
    }
}

impl Config {
    /// Lays `over` on top: its single values win, and its lists are added.
    pub fn overlay(&mut self, over: Self) {
        replace(&mut self.archs, over.archs);
        replace(&mut self.keep_archs, over.keep_archs);
        replace(&mut self.sources, over.sources);
        self.exclude.extend(over.exclude);
        replace(&mut self.compress, over.compress);
        replace(&mut self.incremental, over.incremental);
        replace(&mut self.prebuilt, over.prebuilt);
        replace(&mut self.prebuilt_url, over.prebuilt_url);
        self.toolkit.components.extend(over.toolkit.components);
        replace(&mut self.toolkit.version, over.toolkit.version);
        replace(&mut self.toolkit.fetch, over.toolkit.fetch);
        replace(&mut self.toolkit.host_compiler, over.toolkit.host_compiler);
        replace(&mut self.toolkit.root, over.toolkit.root);
        replace(&mut self.rust.toolchain, over.rust.toolchain);
        replace(&mut self.rust.bootstrap, over.rust.bootstrap);
        self.common.overlay(over.common);
        for (name, area) in over.areas {
            self.areas.entry(name).or_default().overlay(area);
        }
    }
}

impl AreaConfig {
    pub fn overlay(&mut self, over: Self) {
        let are_tiers = |files: &[Location]| files.iter().all(|it| is_ptx(&it.path));
        match (&mut self.source, over.source) {
            (Some(Source::Files(files)), Some(Source::Files(more)))
                if are_tiers(files) && are_tiers(&more) =>
            {
                files.extend(more)
            }
            (source, over) => replace(source, over),
        }
        self.features.extend(over.features);
        self.rustflags.extend(over.rustflags);
        self.inputs.extend(over.inputs);
        replace(&mut self.output, over.output);
        replace(&mut self.directory, over.directory);
        replace(&mut self.archs, over.archs);
        replace(&mut self.min_arch, over.min_arch);
        self.required_features.extend(over.required_features);
        self.annotations.overlay(over.annotations);
        self.common.overlay(over.common);
    }
}

impl Common {
    /// The folders of `over` are searched first.
    pub fn overlay(&mut self, over: Self) {
        self.include.splice(..0, over.include);
        self.headers
            .retain(|own| over.headers.iter().all(|it| it.0 != own.0));
        self.headers.splice(..0, over.headers);
        self.options.overlay(&over.options);
        for (arch, options) in &over.per_arch {
            self.per_arch.entry(*arch).or_default().overlay(options);
        }
        replace(&mut self.host_code, over.host_code);
        replace(&mut self.lower_isa, over.lower_isa);
        replace(
            &mut self.check_shared_addresses,
            over.check_shared_addresses,
        );
        self.budget.extend(over.budget);
    }
}

fn replace<T>(slot: &mut Option<T>, over: Option<T>) {
    *slot = over.or(slot.take());
}

/// Whether the source at `path` is ready PTX.
pub(crate) fn is_ptx(path: impl AsRef<Path>) -> bool {
    let extension = path.as_ref().extension();
    extension.is_some_and(|it| it.eq_ignore_ascii_case("ptx"))
}

/// Checks the name of an area or of a build.
pub(crate) fn check_name(name: &str) -> Result<String, Problem> {
    // Files called `my-k.cu` become `my_k`, and their tables may be spelt either way.
    let plain = name.replace('-', "_");
    match cudakit_core::bundle::is_area_name(&plain) {
        true => Ok(plain),
        false => Err(Problem::Name(name.into())),
    }
}

/// Reads a `min-arch`. Nothing is "above" a suffixed architecture, so that is refused.
pub(crate) fn parse_min_arch(text: &str) -> Result<Arch, Problem> {
    let arch: Arch = text.parse()?;
    match arch == arch.capability().into() {
        true => Ok(arch),
        false => Err(Problem::SuffixedMinimum(arch)),
    }
}

/// The size that the variable `name` holds, if it is set. It must not be one that changes the result.
pub(crate) fn size_variable(name: &str) -> Result<Option<u64>, ConfigError> {
    let size = Env::untracked(name).map(|it| parse_size(&it.to_string_lossy()));
    size.transpose().map_err(|problem| problem.at(name))
}

/// Reads a number of bytes with an optional unit.
pub(crate) fn parse_size(text: &str) -> Result<u64, Problem> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let scale = match unit {
        "" | "b" => Some(1.0),
        "kb" => Some(1e3),
        "mb" => Some(1e6),
        "gb" => Some(1e9),
        "k" | "kib" => Some(f64::from(1 << 10)),
        "m" | "mib" => Some(f64::from(1 << 20)),
        "g" | "gib" => Some(f64::from(1 << 30)),
        _ => None,
    };
    match (number.trim().parse::<f64>(), scale) {
        (Ok(number), Some(scale)) if number >= 0.0 => Ok((number * scale) as u64),
        _ => Err(Problem::Size(text.into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_matches_whole_numbers() {
        let pin = Pin::parse("13.1").unwrap();
        assert!(pin.admits("13.1.115"));
        assert!(!pin.admits("13.10.2"));
        assert!(Pin::parse("13").unwrap().admits("13.5.37"));
        assert!(Pin::parse("latest").is_err());
    }

    #[test]
    fn a_path_can_start_with_a_variable() {
        for text in ["$DEP_X_ROOT/include", r"${DEP_X_ROOT}\include"] {
            let location = Location::typed(text);
            assert_eq!(location.variable.as_deref(), Some("DEP_X_ROOT"));
            assert_eq!(location.path, PathBuf::from("include"));
        }
    }

    #[test]
    fn sizes_take_decimal_and_binary_units() {
        assert_eq!(parse_size("1.5 GB").unwrap(), 1_500_000_000);
        assert_eq!(parse_size("2M").unwrap(), 2 << 20);
        assert!(parse_size("-1").is_err());
        assert!(parse_size("lots").is_err());
    }
}
