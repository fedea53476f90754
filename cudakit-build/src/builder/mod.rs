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
    /// They are `.cu` or `.ptx` files, or with [`host_code`](Self::host_code) plain C++. A pattern
    /// passes over hidden files, build output and links that lead in a circle. A source must be a
    /// regular file, or a link to one.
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

    /// Sets whether artifacts are embedded as zstd frames. They are by default, and only the one
    /// that is loaded is unpacked.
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
    ///
    /// # What is compiled
    ///
    /// A kernel is compiled again when a function, type, constant, initialiser or template that it
    /// uses changes. Some kernels are compiled together:
    ///
    /// - the instances of a template, and kernels that a macro writes on one line;
    /// - the callers of a function that is not inlined, if the edit changes how cicc specialises
    ///   it;
    /// - kernels with a NaN constant, after any edit, since the lowered source drops its payload;
    /// - with `-lineinfo`, all kernels whose lines have moved.
    ///
    /// Errors and warnings are those of a whole build. So is a kernel's PTX, except that cicc
    /// inlines a large function more readily when it sees one caller. A kernel that uses a module
    /// variable, a string or one of ptxas's own routines reaches it through the linker, so its
    /// instructions, registers, stack and padding of shared memory can differ.
    ///
    /// | The whole file is compiled | Why |
    /// |---|---|
    /// | in the first build, and after `cargo clean` | so it is reproducible. That also goes for every release build, and for `cargo cudakit` |
    /// | if the cache has the new text whole | that costs nothing |
    /// | after a change of flags or toolkit, or of a kernel's attribute through a constant, as in `__maxnreg__(N)` | the lowered source does not show what it reaches |
    /// | if a changed kernel uses a function's `static` variable that is not `const` | cicc folds it away if it sees no kernel write it |
    /// | if the file takes a function's address, as a virtual function does | the parts would give it different addresses |
    /// | if the area has a `budget` | it is meant for the resources of a whole build |
    /// | with `-G`, or if the source is not UTF-8 | it cannot be taken apart |
    /// | if ptxas or cicc's code generator warns of a kernel, as ptxas does of recursion in a part | they would warn only of the kernels that they see |
    /// | if any step fails, or its output is not understood | the whole build then gives the error, if there is one |
    ///
    /// Rust kernels and PTX files are always compiled whole. Incremental results are kept in
    /// `OUT_DIR`, up to 1 GiB, and never reach the shared cache or `CUDAKIT_WRAPPER`. Their
    /// manifest is marked, so no build takes one for a prebuilt bundle.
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
    ///
    /// # Matching
    ///
    /// A bundle matches when:
    ///
    /// - it has every wanted area and architecture, and any host code for the build's target;
    /// - the settings are the same, with those of the profile and the features, and its toolkit
    ///   fits [`toolkit_version`](Self::toolkit_version);
    /// - no source or project header differs, and no new header would be included;
    /// - for Rust kernels, no file is new in a folder that a build script reads, and no variable
    ///   differs that the crate reads with `env!` or names in `rerun-if-env-changed`.
    ///   `cargo cudakit` does not read Cargo's `[env]`, so export those variables when you make the
    ///   bundle.
    ///
    /// Line ends, byte order marks and nvcc's variables do not count. With no `archs` written, a
    /// bundle is taken with the architectures that it has. `CUDAKIT_ARCHS=all` and `all-major`
    /// count as unset, since there may be no toolkit to ask. A narrower `CUDAKIT_ARCHS` embeds just
    /// that part, whatever `keep-archs` says, and keeps every launcher.
    ///
    /// If a source, a project header or a define has a `__has_include` that [cannot be
    /// followed](Self::run), then no file may be new, changed or gone below the folders of that
    /// source, of its project headers and of `include`. A name that leads out of those folders is
    /// followed only if it is written out in a macro or a condition.
    ///
    /// | An input from outside the package | Is compared |
    /// |---|---|
    /// | a header that `include`, or `-I` or `-isystem` in `flags`, leads to | like any other |
    /// | a header found through `CPATH` | with the one that `CPATH` leads to now. Without one, the bundle is stale |
    /// | any other header, as from `-I` or `-isystem` in `NVCC_APPEND_FLAGS`; one whose name is not UTF-8 | it cannot be, so the bundle is always stale |
    /// | another file that a flag names | like a header, if its path is a whole flag or follows the flag's first `=`. Otherwise the bundle is always stale |
    /// | a kernel crate's dependency by an absolute path | it cannot be, so the bundle is always stale |
    /// | a library of `[headers]` | by the hash of its archive, without fetching it |
    /// | the toolkit's and the system's headers, those of `CPLUS_INCLUDE_PATH` among them | not at all |
    /// | `cudakit-device`, by an absolute path | not at all |
    /// | a kernel crate's variable that is Cargo's or rustup's own, or held an absolute path | not at all |
    ///
    /// `cargo cudakit build` warns of headers from `CPATH`, and of inputs that leave the bundle
    /// always stale.
    ///
    /// A bundle keeps the struct layouts that it was built with. Build it again if it comes from a
    /// version of cudakit that did not ask nvcc for layouts: a struct with an empty member, a
    /// 128-bit integer with an initialiser, or `alignas` under packing may be wrong in it.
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
    ///
    /// # Downloads
    ///
    /// Up to eight files are downloaded at once, through your `curl`, so its proxy variables and
    /// `.curlrc` apply. Each is checked against the manifest before it is written to disk, and is
    /// cut off past twice its unpacked size and 1 KiB. Messages show a URL without its password and
    /// its query.
    ///
    /// | The server | The build |
    /// |---|---|
    /// | redirects | follows up to 10 redirects, to `http` or `https` |
    /// | breaks the connection, or answers 429 or 5xx | tries twice more, and then treats it as down |
    /// | is down, answers 404, or sends under 1 KiB/s for 30 s (or `CARGO_HTTP_TIMEOUT` seconds) | compiles if it can, and otherwise says which file it wanted from where |
    /// | sends other bytes, or more than the manifest allows | fails, even with a toolkit |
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
    ///
    /// # Searching, and wrappers
    ///
    /// Without either, the build searches. It passes over a toolkit that is half installed, has
    /// parts of different releases, or is of another version than
    /// [`toolkit_version`](Self::toolkit_version). The headers need not lie beside nvcc, as long as
    /// the preprocessor finds them, as on Debian and in Nix.
    ///
    /// nvcc or the host compiler may be a wrapper: a link to ccache or sccache, a script or a shim.
    /// Each run of the build asks it which compiler it leads to, and fails if nvcc's changes during
    /// a compile. Flags that it adds count like your own. Compiles go around a link to sccache. A
    /// wrapper in place of `cicc` or `ptxas` is known only by its file.
    ///
    /// For a wrapper, Cargo watches `PATH`, each program of that name on it, the compiler behind
    /// it, ccache's variables, `CUDA_HOME`, `CUDA_PATH`, `CUDA_VERSION`, and the variables and
    /// files that a script names.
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
    ///
    /// # Which release
    ///
    /// A release cannot compile with a C++ compiler or a C library that is much newer than itself:
    ///
    /// | Release | Newest GCC | Newest Clang | Newest MSVC | Newest glibc |
    /// |---|---|---|---|---|
    /// | 13.0 | 15 | 20 | 19.49 | 2.41 |
    /// | 13.1 | 15 | 21 | 19.49 | 2.41 |
    /// | 13.2, 13.3 | 15 | 21 | 19.59 | no known limit |
    /// | 13.4, 13.5 | 16 | 22 | 19.59 | no known limit |
    ///
    /// Unless [`toolkit_version`](Self::toolkit_version) names one release, the build fetches the
    /// oldest within these limits, and compiles an empty source with it. If the host proves too new
    /// after all, it fetches the newest. It also passes over a toolkit that it finds, if the host
    /// is too new for it.
    ///
    /// Of the toolkits that were fetched before, a build takes the one that builds saw first, so
    /// that another project's later fetch does not change the choice. With this setting and no
    /// version, only the release that would be fetched counts.
    ///
    /// pip's settings for your own environments, such as `require-virtualenv`, `user` and
    /// `constraint`, are set aside. Builds that race share one download, and one that is killed
    /// leaves nothing half done.
    pub fn toolkit_fetch(mut self, fetch: bool) -> Self {
        self.config.toolkit.fetch = Some(fetch);
        self
    }

    /// Adds the headers of one of NVIDIA's libraries, or the tool `"cuobjdump"`, to a fetched
    /// toolkit. An installed toolkit is left as it is.
    ///
    /// A library's wheel is up to 520 MiB, of which only the headers are kept. `cuobjdump` brings
    /// `nvdisasm` too, and CUDA 13.0 and 13.1 get those of 13.2. Other projects that use the same
    /// fetched toolkit see the additions.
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
    /// nvcc takes the first of these that is set, and otherwise `gcc` or `cl`:
    ///
    /// 1. `-ccbin` or `--compiler-bindir` in `NVCC_APPEND_FLAGS`;
    /// 2. this setting, or `NVCC_CCBIN` in its place if both are set;
    /// 3. `-ccbin` or `--compiler-bindir` in `NVCC_PREPEND_FLAGS`, as conda sets it;
    /// 4. `NVCC_CCBIN`.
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
    /// # What is watched
    ///
    /// Cargo can notice that a symbolic link is pointed elsewhere only by watching a whole folder:
    /// the one that the link leads to, or for a link to a file, the one that holds it. An unrelated
    /// change there runs the script, which then compiles nothing. A link that now leads to older
    /// files is missed if that folder holds the package or the target folder, or lies outside the
    /// package and has more than 50,000 entries.
    ///
    /// When nothing has changed, no process is started, except to ask a compiler's wrapper where it
    /// leads. But a source is preprocessed in each run if it, a header or a define has an input
    /// that cannot be followed:
    ///
    /// - a `__has_include` with a macro in its operand, under another name, made by `##`, or with a
    ///   quoted name inside a macro. A macro whose name ends in `HAS_INCLUDE` and that passes its
    ///   operand straight on, as in NVIDIA's headers, is followed;
    /// - `#embed`, `__has_embed`, or the trigraph `??=` or `??/`;
    /// - `__DATE__`, `__TIME__` or `__TIMESTAMP__`, or a string of their form. The clock does not
    ///   by itself make Cargo run the script.
    ///
    /// After a compiler fails, no more are started. Its messages are printed once, with paths
    /// relative to the package and with names demangled.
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
