//! Every setting, from code.

mod area;
mod common;
#[cfg(test)]
mod tests;

use std::{fmt::Display, path::Path};

pub use area::Area;
use common::common_settings;

use crate::{
    cargo::{self, Output},
    config::{
        ArchList, Component, Config, ConfigError, Headers, Location, Options, Pin, Problem,
        Resource, Url, check_name, parse_sha256,
    },
    error::Error,
    support::words,
};

/// What errors blame for a setting that was given here.
const PLACE: &str = "the build script";

/// A build of a package's kernels, for a build script that needs more than [`build`](crate::build).
///
/// It starts from `cudakit.toml`, if there is one, with the `[profile.NAME]` and `[feature.NAME]`
/// tables that apply. Each method names its key there. A method that takes one item of a list adds
/// it, and any other replaces the file's value. The `CUDAKIT_*` variables outrank both, but not
/// [`toolkit`](Self::toolkit). Relative paths start in the package's folder. A wrong setting is
/// reported by [`run`](Self::run).
///
/// `cargo cudakit` reads only the file. If you ship a prebuilt bundle, keep the settings there.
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

impl Build {
    /// A build with the settings of `cudakit.toml`, or the defaults.
    ///
    /// ```no_run
    /// # use cudakit_build::Build;
    /// Build::new().run()?;
    /// # Ok::<(), cudakit_build::Error>(())
    /// ```
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the build, so that one build script can run several.
    ///
    /// `cudakit.toml` has no key for this.
    ///
    /// ```no_run
    /// # use cudakit_build::Build;
    /// // Included with `cudakit::include_kernels!("exact")` and `include_kernels!("fast")`.
    /// Build::new().name("exact").run()?;
    /// Build::new().name("fast").flag("--use_fast_math").run()?;
    /// # Ok::<(), cudakit_build::Error>(())
    /// ```
    pub fn name(mut self, name: impl Display) -> Self {
        let name = name.to_string();
        self.name = self.check(check_name(&name)).map(|_| name);
        self
    }

    /// Starts from the defaults, even where the package has a `cudakit.toml`.
    ///
    /// `cudakit.toml` has no key for this.
    ///
    /// ```
    /// # use cudakit_build::Build;
    /// let build = Build::new().ignore_config_file().sources(["tests/kernels/*.cu"]);
    /// ```
    pub fn ignore_config_file(mut self) -> Self {
        self.ignore_config_file = true;
        self
    }

    /// Sets the architectures that are built whatever `CUDAKIT_ARCHS` says, so that kernels which
    /// exist only there keep their launchers. Each must be among [`archs`](Self::archs), or the
    /// defaults.
    ///
    /// In `cudakit.toml`, this is `keep-archs`.
    ///
    /// ```
    /// # use cudakit_build::Build;
    /// let build = Build::new().archs(["sm_80", "sm_90a"]).keep_archs(["sm_90a"]);
    /// ```
    pub fn keep_archs(mut self, archs: impl IntoIterator<Item = impl Display>) -> Self {
        self.config.keep_archs = self.check(ArchList::parse(&words::list(archs)));
        self
    }

    /// Sets the files or glob patterns that each become an area, instead of `kernels/**/*.cu`.
    ///
    /// In `cudakit.toml`, this is `sources`.
    ///
    /// ```
    /// # use cudakit_build::Build;
    /// let build = Build::new().sources(["cuda/*.cu", "third_party/softmax.cu"]);
    /// ```
    pub fn sources(mut self, patterns: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let patterns = patterns
            .into_iter()
            .map(|it| Location::literal(it.as_ref()));
        self.config.sources = Some(patterns.collect());
        self
    }

    /// Leaves out the sources that match a glob pattern, or lie in a folder that does.
    ///
    /// In `cudakit.toml`, this is `exclude`.
    ///
    /// ```
    /// # use cudakit_build::Build;
    /// let build = Build::new().exclude("kernels/experimental");
    /// ```
    pub fn exclude(mut self, pattern: impl AsRef<Path>) -> Self {
        self.config
            .exclude
            .push(Location::literal(pattern.as_ref()));
        self
    }

    /// Adds an area, or settings for one that `sources` finds.
    ///
    /// In `cudakit.toml`, this is `area.NAME`.
    ///
    /// ```
    /// # use cudakit_build::{Area, Build};
    /// let build = Build::new().area(Area::new("attention").min_arch("sm_80"));
    /// ```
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
    ///
    /// In `cudakit.toml`, this is `compress`.
    ///
    /// ```
    /// # use cudakit_build::Build;
    /// let build = Build::new().compress(false);
    /// ```
    pub fn compress(mut self, compress: bool) -> Self {
        self.config.compress = Some(compress);
        self
    }

    /// Sets whether an edit recompiles only the kernels that it affects, instead of their whole
    /// file. It does by default in a profile that inherits from `dev`, and never in one that
    /// inherits from `release`. `CUDAKIT_INCREMENTAL` outranks this.
    ///
    /// In `cudakit.toml`, this is `incremental`.
    ///
    /// ```
    /// # use cudakit_build::Build;
    /// let build = Build::new().incremental(false);
    /// ```
    pub fn incremental(mut self, incremental: bool) -> Self {
        self.config.incremental = Some(incremental);
        self
    }

    /// Uses the bundle in `folder`, with no toolkit, whenever it matches the sources and the
    /// settings. `cargo cudakit build --out FOLDER` writes one.
    ///
    /// In `cudakit.toml`, this is `prebuilt`.
    ///
    /// ```
    /// # use cudakit_build::Build;
    /// let build = Build::new().prebuilt("prebuilt");
    /// ```
    pub fn prebuilt(mut self, folder: impl AsRef<Path>) -> Self {
        self.config.prebuilt = Some(folder.as_ref().into());
        self
    }

    /// Downloads each file that the [`prebuilt`](Self::prebuilt) folder lacks from the folder at
    /// `url`, so that the package need hold only the manifest. `CUDAKIT_PREBUILT_URL` outranks this.
    ///
    /// In `cudakit.toml`, this is `prebuilt-url`.
    ///
    /// ```
    /// # use cudakit_build::Build;
    /// let build = Build::new()
    ///     .prebuilt("prebuilt")
    ///     .prebuilt_url("https://example.org/kernels/1.2.0/");
    /// ```
    pub fn prebuilt_url(mut self, url: impl Display) -> Self {
        self.config.prebuilt_url = self.check(Url::parse(&url.to_string()));
        self
    }

    /// Uses the toolkit in `root` and no other. This outranks `CUDAKIT_TOOLKIT`, so that one build
    /// script can use two toolkits.
    ///
    /// `cudakit.toml` has no key for this.
    ///
    /// ```no_run
    /// # use cudakit_build::Build;
    /// Build::new().name("cuda12").toolkit("/usr/local/cuda-12.9").archs(["sm_70"]).run()?;
    /// Build::new().name("cuda13").toolkit("/usr/local/cuda-13.0").archs(["sm_120"]).run()?;
    /// # Ok::<(), cudakit_build::Error>(())
    /// ```
    pub fn toolkit(mut self, root: impl AsRef<Path>) -> Self {
        self.config.toolkit.root = Some(root.as_ref().into());
        self
    }

    /// Refuses every toolkit whose version does not start with `version`.
    ///
    /// In `cudakit.toml`, this is `toolkit.version`.
    ///
    /// ```
    /// # use cudakit_build::Build;
    /// let build = Build::new().toolkit_version("13.0");
    /// ```
    pub fn toolkit_version(mut self, version: impl AsRef<str>) -> Self {
        self.config.toolkit.version = self.check(Pin::parse(version.as_ref()));
        self
    }

    /// Sets whether a toolkit is installed into the cache when none is found. By default none is.
    ///
    /// In `cudakit.toml`, this is `toolkit.fetch`.
    ///
    /// ```
    /// # use cudakit_build::Build;
    /// let build = Build::new().toolkit_fetch(true);
    /// ```
    pub fn toolkit_fetch(mut self, fetch: bool) -> Self {
        self.config.toolkit.fetch = Some(fetch);
        self
    }

    /// Adds the headers of one of NVIDIA's libraries, or the tool `"cuobjdump"`, to a fetched
    /// toolkit. An installed toolkit is left as it is.
    ///
    /// In `cudakit.toml`, this is `toolkit.components`.
    ///
    /// ```
    /// # use cudakit_build::Build;
    /// let build = Build::new().toolkit_fetch(true).toolkit_component("curand");
    /// ```
    pub fn toolkit_component(mut self, name: impl Display) -> Self {
        let component = self.check(Component::named(&name.to_string()));
        self.config.toolkit.components.extend(component);
        self
    }

    /// Sets the C++ compiler that nvcc uses: a name on `PATH`, or a path.
    ///
    /// In `cudakit.toml`, this is `toolkit.host-compiler`.
    ///
    /// ```
    /// # use cudakit_build::Build;
    /// let build = Build::new().toolkit_host_compiler("g++-13");
    /// ```
    pub fn toolkit_host_compiler(mut self, compiler: impl AsRef<Path>) -> Self {
        self.config.toolkit.host_compiler = Some(compiler.as_ref().into());
        self
    }

    /// Sets the toolchain that compiles Rust kernels: a nightly that rustup has, or a folder with
    /// `bin/rustc`. By default it is the one that compiles the package.
    ///
    /// In `cudakit.toml`, this is `rust.toolchain`.
    ///
    /// ```
    /// # use cudakit_build::{Area, Build};
    /// let build = Build::new()
    ///     .rust_toolchain("nightly")
    ///     .area(Area::new("gpu").rust_crate("gpu"));
    /// ```
    pub fn rust_toolchain(mut self, toolchain: impl Display) -> Self {
        self.config.rust.toolchain = Some(toolchain.to_string());
        self
    }

    /// Sets whether a stable toolchain may compile Rust kernels, with `RUSTC_BOOTSTRAP` set for
    /// them alone. By default it may not.
    ///
    /// In `cudakit.toml`, this is `rust.bootstrap`.
    ///
    /// ```
    /// # use cudakit_build::{Area, Build};
    /// let build = Build::new()
    ///     .rust_bootstrap(true)
    ///     .area(Area::new("gpu").rust_crate("gpu"));
    /// ```
    pub fn rust_bootstrap(mut self, bootstrap: bool) -> Self {
        self.config.rust.bootstrap = Some(bootstrap);
        self
    }

    common_settings!("# use cudakit_build::Build;\nlet build = Build::new()");

    /// Builds the kernels into `OUT_DIR`, and tells Cargo about their inputs and warnings.
    ///
    /// ```no_run
    /// # use cudakit_build::Build;
    /// let output = Build::new().archs(["sm_89"]).run()?;
    /// println!("the bundle is in {}", output.bundle_dir().display());
    /// # Ok::<(), cudakit_build::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a setting is wrong, no toolkit is found where one is needed, a download fails, or a
    /// kernel does not compile. [`Error::kind`] tells which.
    pub fn run(self) -> Result<Output, Error> {
        match self.error {
            Some(error) => Err(error.into()),
            None => cargo::run(self.name.as_deref(), !self.ignore_config_file, self.config),
        }
    }
}
