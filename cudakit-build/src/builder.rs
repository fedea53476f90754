//! Every setting, from code.

use std::{fmt::Display, path::Path};

use crate::{
    cargo::{self, Output},
    config::{
        ArchList, AreaConfig, Component, Config, ConfigError, Headers, Location, Options, Pin,
        Problem, Resource, Source, Url, check_name, parse_min_arch, parse_sha256,
    },
    error::Error,
    support::words,
};

/// What errors blame for a setting that was given here.
const PLACE: &str = "the build script";

/// A build of a package's kernels, for a build script that needs more than [`build`](crate::build).
///
/// It starts from `cudakit.toml`, if there is one, and each setting has the name of its key there.
/// A method that takes one item of a list adds it, and any other replaces the file's value. The
/// `CUDAKIT_*` variables outrank both, but not [`toolkit`](Self::toolkit). Relative paths start in
/// the package's folder. A wrong setting is reported by [`run`](Self::run).
///
/// ```no_run
/// use cudakit_build::{Area, Build};
///
/// fn main() -> Result<(), cudakit_build::Error> {
///     Build::new()
///         .archs(["sm_80", "sm_90a"])
///         .define("TILE", 64)
///         .area(Area::new("attention").min_arch("sm_80").flag("--use_fast_math"))
///         .run()?;
///     Ok(())
/// }
/// ```
#[derive(Debug, Clone, Default)]
#[must_use = "a build does nothing until `run` is called"]
pub struct Build {
    name: Option<String>,
    ignore_config_file: bool,
    config: Config,
    error: Option<ConfigError>,
}

/// The settings of one area: a new one, or one that `sources` finds.
///
/// Its folders, defines and flags come on top of those of the [`Build`].
#[derive(Debug, Clone)]
#[must_use = "an area does nothing until it is passed to `Build::area`"]
pub struct Area {
    name: String,
    config: AreaConfig,
    error: Option<ConfigError>,
}

/// The methods that [`Build`] and [`Area`] both have.
macro_rules! common_settings {
    () => {
        /// Sets the architectures, in any spelling that `archs` takes: `"sm_89"`, `"9.0a"`, `80`.
        pub fn archs(mut self, archs: impl IntoIterator<Item = impl Display>) -> Self {
            self.config.archs = self.check(ArchList::parse(&words::list(archs)));
            self
        }

        /// Adds a folder to the include search.
        pub fn include(mut self, folder: impl AsRef<Path>) -> Self {
            self.config
                .common
                .include
                .push(Location::literal(folder.as_ref()));
            self
        }

        /// Fetches a version of CUTLASS, such as `"3.5.0"`, from NVIDIA's package, and adds its
        /// headers to the include search.
        pub fn cutlass(self, version: impl AsRef<str>) -> Self {
            self.add_headers(Headers::CUTLASS, Headers::cutlass(version.as_ref()))
        }

        /// Fetches the tar archive at `url`, which must have that SHA-256, and adds its folders
        /// `include` to the include search. `name` stands for it in messages and in the bundle.
        pub fn headers(
            self,
            name: impl AsRef<str>,
            url: impl AsRef<str>,
            sha256: impl AsRef<str>,
            include: impl IntoIterator<Item = impl Display>,
        ) -> Self {
            let include = Vec::from_iter(include.into_iter().map(|it| it.to_string()));
            let headers = Url::parse(url.as_ref())
                .and_then(|url| Headers::archive(url, parse_sha256(sha256.as_ref())?, &include));
            self.add_headers(name.as_ref(), headers)
        }

        /// Defines a macro. The value reaches the preprocessor exactly as it prints.
        pub fn define(self, name: impl Display, value: impl Display) -> Self {
            self.change(None, |options| {
                options.define(&name.to_string(), &value.to_string())
            })
        }

        /// Defines a macro for one architecture. One without a suffix also covers `a` and `f`.
        pub fn define_for(
            self,
            arch: impl Display,
            name: impl Display,
            value: impl Display,
        ) -> Self {
            self.change(Some(&arch.to_string()), |options| {
                options.define(&name.to_string(), &value.to_string())
            })
        }

        /// Passes an argument to nvcc, or several with spaces between them.
        pub fn flag(self, flag: impl Display) -> Self {
            self.change(None, |options| options.flag(&flag.to_string()))
        }

        /// Passes an argument to nvcc for one architecture, matched as by
        /// [`define_for`](Self::define_for).
        pub fn flag_for(self, arch: impl Display, flag: impl Display) -> Self {
            self.change(Some(&arch.to_string()), |options| {
                options.flag(&flag.to_string())
            })
        }

        /// Sets whether the host code in C++ sources is compiled and linked into the crate, so that
        /// their own launchers can be called. By default it is not. It takes the feature `host-code`
        /// of `cudakit`.
        pub fn host_code(mut self, compile: bool) -> Self {
            self.config.common.host_code = Some(compile);
            self
        }

        /// Sets whether PTX declares the oldest ISA version that ptxas accepts for it, so that
        /// older drivers can compile it. It does by default.
        pub fn lower_isa(mut self, lower: bool) -> Self {
            self.config.common.lower_isa = Some(lower);
            self
        }

        /// Sets whether the build fails on an address in shared memory that was cut from a generic
        /// pointer without `cvta.to.shared`. It does by default.
        pub fn check_shared_addresses(mut self, check: bool) -> Self {
            self.config.common.check_shared_addresses = Some(check);
            self
        }

        /// Fails the build if any kernel takes more than `limit` of a resource.
        pub fn budget(mut self, resource: Resource, limit: u32) -> Self {
            self.config.common.budget.insert(resource, limit);
            self
        }

        fn add_headers(mut self, name: &str, headers: Result<Headers, Problem>) -> Self {
            let entry = self.check(check_name(name).and_then(|name| Ok((name, headers?))));
            let all = &mut self.config.common.headers;
            all.retain(|old| entry.as_ref().is_none_or(|it| it.0 != old.0));
            all.extend(entry);
            self
        }

        fn change(
            mut self,
            arch: Option<&str>,
            change: impl FnOnce(&mut Options) -> Result<(), Problem>,
        ) -> Self {
            let common = &mut self.config.common;
            let result = match arch.map(str::parse) {
                None => change(&mut common.options),
                Some(Ok(arch)) => change(common.per_arch.entry(arch).or_default()),
                Some(Err(error)) => Err(Problem::Value(error)),
            };
            self.check(result);
            self
        }

        /// Keeps the first problem for `run` to report.
        fn check<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
            result
                .map_err(|problem| self.error.get_or_insert(problem.at(PLACE)))
                .ok()
        }
    };
}

impl Build {
    /// A build with the settings of `cudakit.toml`, or the defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the build, so that one build script can run several. Include this one with
    /// `cudakit::include_kernels!("name")`.
    pub fn name(mut self, name: impl Display) -> Self {
        let name = name.to_string();
        self.name = self.check(check_name(&name)).map(|_| name);
        self
    }

    /// Starts from the defaults, even where the package has a `cudakit.toml`.
    pub fn ignore_config_file(mut self) -> Self {
        self.ignore_config_file = true;
        self
    }

    /// Sets the architectures that are built whatever `CUDAKIT_ARCHS` says, so that kernels which
    /// exist only there keep their launchers. Each must be among [`archs`](Self::archs), or the
    /// defaults.
    pub fn keep_archs(mut self, archs: impl IntoIterator<Item = impl Display>) -> Self {
        self.config.keep_archs = self.check(ArchList::parse(&words::list(archs)));
        self
    }

    /// Sets the files or glob patterns that each become an area, instead of `kernels/**/*.cu`.
    pub fn sources(mut self, patterns: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let patterns = patterns
            .into_iter()
            .map(|it| Location::literal(it.as_ref()));
        self.config.sources = Some(patterns.collect());
        self
    }

    /// Leaves out the sources that match a glob pattern, or lie in a folder that does.
    pub fn exclude(mut self, pattern: impl AsRef<Path>) -> Self {
        self.config
            .exclude
            .push(Location::literal(pattern.as_ref()));
        self
    }

    /// Adds an area, or settings for one that `sources` finds.
    pub fn area(mut self, area: Area) -> Self {
        self.error = self.error.or(area.error);
        self.config
            .areas
            .entry(area.name)
            .or_default()
            .overlay(area.config);
        self
    }

    /// Sets whether artifacts are embedded as zstd frames. They are by default.
    pub fn compress(mut self, compress: bool) -> Self {
        self.config.compress = Some(compress);
        self
    }

    /// Sets whether only the kernels that an edit reaches are compiled again. They are by default in a
    /// profile that inherits from `dev`, and never in one that inherits from `release`.
    pub fn incremental(mut self, incremental: bool) -> Self {
        self.config.incremental = Some(incremental);
        self
    }

    /// Uses the bundle in `folder`, with no toolkit, whenever it matches the sources.
    pub fn prebuilt(mut self, folder: impl AsRef<Path>) -> Self {
        self.config.prebuilt = Some(folder.as_ref().into());
        self
    }

    /// Downloads each file that the [`prebuilt`](Self::prebuilt) folder lacks from the folder at
    /// `url`, so that the package need hold only the manifest.
    pub fn prebuilt_url(mut self, url: impl AsRef<str>) -> Self {
        self.config.prebuilt_url = self.check(Url::parse(url.as_ref()));
        self
    }

    /// Uses the toolkit in `root` and no other. This outranks `CUDAKIT_TOOLKIT`, so that one build
    /// script can use two toolkits.
    pub fn toolkit(mut self, root: impl AsRef<Path>) -> Self {
        self.config.toolkit.root = Some(root.as_ref().into());
        self
    }

    /// Refuses every toolkit whose version does not start with `version`, such as `"13.0"`.
    pub fn toolkit_version(mut self, version: impl AsRef<str>) -> Self {
        self.config.toolkit.version = self.check(Pin::parse(version.as_ref()));
        self
    }

    /// Sets whether a toolkit is installed into the cache when none is found. By default none is.
    pub fn toolkit_fetch(mut self, fetch: bool) -> Self {
        self.config.toolkit.fetch = Some(fetch);
        self
    }

    /// Adds the headers of a library, such as `"curand"`, or the tool `"cuobjdump"`, to a toolkit
    /// that was fetched.
    pub fn toolkit_component(mut self, name: impl AsRef<str>) -> Self {
        let component = self.check(Component::named(name.as_ref()));
        self.config.toolkit.components.extend(component);
        self
    }

    /// Sets the C++ compiler that nvcc preprocesses with: a name on `PATH`, or a path.
    pub fn toolkit_host_compiler(mut self, compiler: impl AsRef<Path>) -> Self {
        self.config.toolkit.host_compiler = Some(compiler.as_ref().into());
        self
    }

    /// Sets the toolchain that compiles Rust kernels: a nightly that rustup has, or a folder with
    /// `bin/rustc`. By default it is the one that compiles the package.
    pub fn rust_toolchain(mut self, toolchain: impl Display) -> Self {
        self.config.rust.toolchain = Some(toolchain.to_string());
        self
    }

    /// Sets whether a stable toolchain may compile Rust kernels, with `RUSTC_BOOTSTRAP` set for
    /// them alone. By default it may not.
    pub fn rust_bootstrap(mut self, bootstrap: bool) -> Self {
        self.config.rust.bootstrap = Some(bootstrap);
        self
    }

    common_settings!();

    /// Builds the kernels into `OUT_DIR`, and tells Cargo about their inputs and warnings.
    ///
    /// # Errors
    ///
    /// Fails if a setting is wrong, no toolkit is found where one is needed, or a kernel does not
    /// compile. [`Error::kind`] tells which.
    pub fn run(self) -> Result<Output, Error> {
        match self.error {
            Some(error) => Err(error.into()),
            None => cargo::run(self.name.as_deref(), !self.ignore_config_file, self.config),
        }
    }
}

impl Area {
    /// The settings of the area called `name`.
    pub fn new(name: impl Display) -> Self {
        let mut area = Self {
            name: String::new(),
            config: AreaConfig::default(),
            error: None,
        };
        area.name = area
            .check(check_name(&name.to_string()))
            .unwrap_or_default();
        area
    }

    /// Builds the area from a file: CUDA C++, or PTX if its name ends in `.ptx`. A `.ptx` file is
    /// added to the area's other `.ptx` files, as one more tier. Any other source that
    /// `cudakit.toml` gives the area is replaced.
    pub fn source(mut self, file: impl AsRef<Path>) -> Self {
        let file = Location::literal(file.as_ref());
        match &mut self.config.source {
            Some(Source::Files(files)) => files.push(file),
            other => *other = Some(Source::Files(vec![file])),
        }
        self
    }

    /// Builds the area from the crate of Rust kernels in `folder`. That takes
    /// [`Build::rust_toolchain`] or [`Build::rust_bootstrap`].
    pub fn rust_crate(mut self, folder: impl AsRef<Path>) -> Self {
        self.config.source = Some(Source::Crate(Location::literal(folder.as_ref())));
        self
    }

    /// Turns on a Cargo feature of the area's crate.
    pub fn feature(mut self, feature: impl Display) -> Self {
        self.config.features.push(feature.to_string());
        self
    }

    /// Passes an argument to rustc, for the area's crate and its dependencies.
    pub fn rustflag(mut self, flag: impl Display) -> Self {
        self.config.rustflags.push(flag.to_string());
        self
    }

    /// Builds the area from the PTX that a program makes of its [inputs](Self::input).
    ///
    /// In the arguments, `{arch}` becomes an architecture such as `sm_90a`, and `{sm}` becomes
    /// `90a`; with either, it runs for each one. `{out}` becomes the file to write. Without that or
    /// an [`output`](Self::output), it prints the PTX.
    pub fn command(
        mut self,
        program_and_arguments: impl IntoIterator<Item = impl Display>,
    ) -> Self {
        let arguments = program_and_arguments.into_iter().map(|it| it.to_string());
        self.config.source = Some(Source::Command(arguments.collect()));
        self
    }

    /// Adds a file, a folder or a glob pattern that the area's command or crate reads.
    pub fn input(mut self, pattern: impl AsRef<Path>) -> Self {
        self.config.inputs.push(Location::literal(pattern.as_ref()));
        self
    }

    /// Sets the file that the area's command writes, where it cannot be told one.
    pub fn output(mut self, file: impl AsRef<Path>) -> Self {
        self.config.output = Some(Location::literal(file.as_ref()));
        self
    }

    /// Sets the folder that the area's command runs in, instead of the package's.
    pub fn directory(mut self, folder: impl AsRef<Path>) -> Self {
        self.config.directory = Some(Location::literal(folder.as_ref()));
        self
    }

    /// Gives a kernel of the area's C++ source a contract, as `#pragma cudakit contract` would, and so a safe
    /// launcher. `kernel` may be a template's name, and a `*` in it stands for any text.
    ///
    /// A contract is your promise that the kernel is sound whenever its clauses hold.
    pub fn contract(mut self, kernel: impl Display, clauses: impl Display) -> Self {
        let annotations = &mut self.config.annotations;
        let given = annotations.contract(&kernel.to_string(), &clauses.to_string(), PLACE.into());
        self.check(given);
        self
    }

    /// Gives Rust a constant or a macro of the area's C++ source, as `#pragma cudakit export` at its end would.
    pub fn export(mut self, name: impl Display) -> Self {
        let given = self
            .config
            .annotations
            .export(&name.to_string(), PLACE.into());
        self.check(given);
        self
    }

    /// Leaves out the architectures below `arch`.
    pub fn min_arch(mut self, arch: impl Display) -> Self {
        self.config.min_arch = self.check(parse_min_arch(&arch.to_string()));
        self
    }

    /// Builds the area only when the package has this Cargo feature turned on.
    pub fn required_feature(mut self, feature: impl Display) -> Self {
        self.config.required_features.push(feature.to_string());
        self
    }

    common_settings!();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_source_of_an_area_adds_a_tier() {
        let area = Area::new("a").source("80.ptx").source("90.ptx");
        let files = ["80.ptx", "90.ptx"].map(Location::literal);
        assert_eq!(area.config.source, Some(Source::Files(files.into())));
    }

    #[test]
    fn a_tier_is_added_to_those_of_the_file_and_any_other_source_replaces() {
        let overlaid = |file, code| {
            let mut config = Area::new("a").source(file).config;
            config.overlay(Area::new("a").source(code).config);
            config.source.unwrap()
        };
        let files = |names: &[&str]| Source::Files(names.iter().map(Location::literal).collect());
        assert_eq!(overlaid("80.ptx", "90.ptx"), files(&["80.ptx", "90.ptx"]));
        assert_eq!(overlaid("80.ptx", "a.cu"), files(&["a.cu"]));
        assert_eq!(overlaid("a.cu", "80.ptx"), files(&["80.ptx"]));
    }
}
