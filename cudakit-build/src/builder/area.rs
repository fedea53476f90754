//! The settings of one area, from code.

use std::{fmt::Display, path::Path};

use super::{PLACE, common::common_settings};
use crate::{
    config::{
        ArchList, AreaConfig, ConfigError, Headers, Location, Options, Problem, Resource, Source,
        Url, check_name, parse_min_arch, parse_sha256,
    },
    support::words,
};

/// The settings of one area, which is one module of kernels: a new one, or one that `sources` finds.
///
/// It stands for an `[area.NAME]` table of `cudakit.toml`. Its include folders, defines and flags
/// are added to those of the [`Build`](crate::Build).
///
/// ```no_run
/// use cudakit_build::{Area, Build};
///
/// Build::new()
///     // kernels/attention.cu
///     .area(Area::new("attention").min_arch("sm_80").define("HEAD_SIZE", 128))
///     .area(Area::new("softmax").source("third_party/softmax.cu"))
///     .run()?;
/// # Ok::<(), cudakit_build::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use = "an area does nothing until it is passed to `Build::area`"]
pub struct Area {
    pub(super) name: String,
    pub(super) config: AreaConfig,
    pub(super) error: Option<ConfigError>,
}

impl Area {
    /// The settings of the area called `name`. That of `kernels/nn/softmax.cu` is `nn_softmax`.
    ///
    /// ```
    /// # use cudakit_build::Area;
    /// let area = Area::new("nn_softmax").min_arch("sm_80");
    /// ```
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
    ///
    /// Under `[area.NAME]` in `cudakit.toml`, this is `source`.
    ///
    /// ```
    /// # use cudakit_build::Area;
    /// let area = Area::new("gemm").source("ptx/gemm_sm80.ptx").source("ptx/gemm_sm90.ptx");
    /// ```
    ///
    /// # PTX files
    ///
    /// A PTX file's `.target` is its tier:
    ///
    /// | `.target` | Is assembled for |
    /// |---|---|
    /// | `sm_80` | sm_80 and every later architecture |
    /// | `sm_100f` | its family, from sm_100 up |
    /// | `sm_90a` | sm_90a alone. Asking for sm_90 is not asking for sm_90a |
    ///
    /// Where no `archs` are given, a file that the default ones would miss is built for its own
    /// target. The text is embedded with LF line ends, and without a byte order mark or a closing
    /// NUL. A character outside ASCII, which ptxas refuses even in a comment, becomes `?`.
    pub fn source(mut self, file: impl AsRef<Path>) -> Self {
        let file = Location::literal(file.as_ref());
        match &mut self.config.source {
            Some(Source::Files(files)) => files.push(file),
            other => *other = Some(Source::Files(vec![file])),
        }
        self
    }

    /// Builds the area from the crate of Rust kernels in `folder`. That takes
    /// [`rust_toolchain`](crate::Build::rust_toolchain) or
    /// [`rust_bootstrap`](crate::Build::rust_bootstrap).
    ///
    /// Under `[area.NAME]` in `cudakit.toml`, this is `crate`.
    ///
    /// ```
    /// # use cudakit_build::Area;
    /// let area = Area::new("math").rust_crate("gpu");
    /// ```
    ///
    /// # How it is built
    ///
    /// The crate is a plain library, with no `crate-type`. The toolchain needs rust-src, but no
    /// target or linker for the GPU. Of the area's flags, only those for ptxas count, such as
    /// `-Xptxas -O2`.
    ///
    /// A second Cargo builds the crate, with its own target folder and within the outer one's job
    /// limit and offline mode. It takes your workspace's `Cargo.lock` and `[patch]`, and Cargo's
    /// registries. It takes no profile, `RUSTFLAGS` or compiler wrapper: kernels are always
    /// optimised, without debug assertions.
    ///
    /// It runs again only after a change to a file of the crate or of a path dependency, a variable
    /// that `env!` or a build script reads, `Cargo.lock`, Cargo's configuration, rustc or the
    /// toolkit.
    ///
    /// The bundle is the same from any folder, unless the code embeds a path, as `file!()` does.
    /// Shards from different versions of rustc do not merge. `cargo package` leaves a nested crate
    /// out, and a prebuilt bundle is then taken to match it.
    pub fn rust_crate(mut self, folder: impl AsRef<Path>) -> Self {
        self.config.source = Some(Source::Crate(Location::literal(folder.as_ref())));
        self
    }

    /// Turns on a Cargo feature of the area's crate, beside its default ones.
    ///
    /// Under `[area.NAME]` in `cudakit.toml`, this is `features`.
    ///
    /// ```
    /// # use cudakit_build::Area;
    /// let area = Area::new("math").rust_crate("gpu").feature("fast-math");
    /// ```
    pub fn feature(mut self, feature: impl Display) -> Self {
        self.config.features.push(feature.to_string());
        self
    }

    /// Passes an argument to rustc, for the area's crate and its dependencies.
    ///
    /// Under `[area.NAME]` in `cudakit.toml`, this is `rustflags`.
    ///
    /// ```
    /// # use cudakit_build::Area;
    /// let area = Area::new("math").rust_crate("gpu").rustflag("-Copt-level=2");
    /// ```
    pub fn rustflag(mut self, flag: impl Display) -> Self {
        self.config.rustflags.push(flag.to_string());
        self
    }

    /// Builds the area from the PTX that a program makes of its [inputs](Self::input).
    ///
    /// In the arguments, `{arch}` becomes an architecture such as `sm_90a`, and `{sm}` becomes
    /// `90a`; with either, it runs for each one. `{out}` becomes the file to write. Without that or
    /// an [`output`](Self::output), it prints the PTX.
    ///
    /// Under `[area.NAME]` in `cudakit.toml`, this is `command`.
    ///
    /// ```
    /// # use cudakit_build::Area;
    /// let area = Area::new("generated")
    ///     .command(["python3", "generate.py", "--arch={arch}", "--out={out}"])
    ///     .input("generate.py");
    /// ```
    ///
    /// # How it runs
    ///
    /// No shell reads the arguments; in `cudakit.toml`, a single string is split at its spaces. The
    /// area needs at least one input. Runs for several architectures are made one at a time, and
    /// equal output shares a tier. PTX that cannot be assembled for one of the area's architectures
    /// is an error. A prebuilt bundle is checked against the inputs, and needs no program.
    ///
    /// The program may itself be Cargo. It does not see `RUSTFLAGS`, `RUSTUP_TOOLCHAIN` or a build
    /// script's variables, and shares the outer Cargo's job limit. `CARGO_TARGET_DIR` is a new,
    /// empty folder, so that it never waits for the outer Cargo's lock, unless the output lies
    /// below a folder called `target`. An output in the outer build's target folder is refused, and
    /// so is one that the program leaves older than an input.
    pub fn command(
        mut self,
        program_and_arguments: impl IntoIterator<Item = impl Display>,
    ) -> Self {
        let arguments = program_and_arguments.into_iter().map(|it| it.to_string());
        self.config.source = Some(Source::Command(arguments.collect()));
        self
    }

    /// Adds a file, a folder or a glob pattern that the area's command or crate reads.
    ///
    /// Under `[area.NAME]` in `cudakit.toml`, this is `inputs`.
    ///
    /// ```
    /// # use cudakit_build::Area;
    /// let area = Area::new("math").rust_crate("gpu").input("tables/*.bin");
    /// ```
    pub fn input(mut self, pattern: impl AsRef<Path>) -> Self {
        self.config.inputs.push(Location::literal(pattern.as_ref()));
        self
    }

    /// Sets the file that the area's command writes, where it cannot be told one.
    ///
    /// Under `[area.NAME]` in `cudakit.toml`, this is `output`.
    ///
    /// ```
    /// # use cudakit_build::Area;
    /// let area = Area::new("generated")
    ///     .command(["make", "build/kernel.ptx"])
    ///     .input("src/gpu")
    ///     .output("build/kernel.ptx");
    /// ```
    pub fn output(mut self, file: impl AsRef<Path>) -> Self {
        self.config.output = Some(Location::literal(file.as_ref()));
        self
    }

    /// Sets the folder that the area's command runs in, instead of the package's.
    ///
    /// Under `[area.NAME]` in `cudakit.toml`, this is `directory`.
    ///
    /// ```
    /// # use cudakit_build::Area;
    /// let area = Area::new("generated")
    ///     .command(["make", "OUT={out}"])
    ///     .input("generator")
    ///     .directory("generator");
    /// ```
    pub fn directory(mut self, folder: impl AsRef<Path>) -> Self {
        self.config.directory = Some(Location::literal(folder.as_ref()));
        self
    }

    /// Gives a kernel of the area's C++ source a contract, and so a safe launcher, as
    /// `#pragma cudakit contract` would. Use it for a source that you cannot edit. `kernel` may be a
    /// template's name, and a `*` in it stands for any text.
    ///
    /// A contract is your promise that the kernel is sound whenever its clauses hold.
    ///
    /// Under `[area.NAME]` in `cudakit.toml`, this is `contracts`.
    ///
    /// ```
    /// # use cudakit_build::Area;
    /// let area = Area::new("math").contract("axpy_*", "threads(n) len(x, n) len(y, n)");
    /// ```
    ///
    /// # Rules
    ///
    /// These rules hold for the pragma too. A kernel can get only one contract, and a name that
    /// matches no kernel is an error once all the area's tiers are built. Tiers may differ in a
    /// kernel's contract, but not in whether it has one.
    ///
    /// With `threads` and no `block`, the launcher takes 256 threads, as 16 by 16 if there are
    /// several rows, or what the launch bounds allow. A launch with no threads checks its clauses
    /// and does nothing. No clause asks for a cooperative launch: use the unchecked launcher. A
    /// safe launcher takes neither a `DeviceAddress`, which has no length, nor an `Aliased` buffer,
    /// which could race with itself.
    ///
    /// An expression is made of C++'s integer operators, `?:`, and these operands:
    ///
    /// | Operand | Example |
    /// |---|---|
    /// | a parameter, or a field or element of one, that is an integer, a `bool` or an enum | `n`, `shape.rows`, `p.dims[2]`, `size.x` |
    /// | a template argument, a constant or a macro that the kernel sees | `COLUMNS`, `tile::ROWS`, `Mode::Add`, `INT_MAX` |
    /// | the length of a buffer, which is 0 for null | `len(x)` |
    /// | a function | `ceil_div(n, 256)`, `min(a, b)`, `max(a, b)`, `sizeof(T)`, `alignof(T)` |
    ///
    /// There are no casts. A negative size, a division by zero or a result past 128 bits refuses
    /// the launch. nvcc gives the value of each constant, in one more compile of the source with
    /// its kernels emptied. If that fails, or lacks an instance that only another kernel names, the
    /// whole source is compiled once more.
    ///
    /// Rust has `i8` for a plain `char`, but a kernel that was built on Arm reads it without a
    /// sign. The build then adds `require(c >= 0)` for each such parameter or field that the
    /// contract names, and likewise for an `enum : char`. Write exactly that clause yourself to get
    /// the same contract from every machine. A `signed char` gets it too if the kernel cannot
    /// name the field in C++, as with a private one or `d.base.c`. For a `wchar_t`, you must write
    /// it. Finding the sign takes the same extra compile as constants do.
    ///
    /// A field may be inherited. The build refuses these names:
    ///
    /// | Name | Way out |
    /// |---|---|
    /// | a field that several base classes have | rename all but one |
    /// | one with template arguments, such as `Traits<T>::N`, outside `sizeof` and `alignof` | add the template parameter `int N = Traits<T>::N`, and name `N` |
    /// | a macro such as `#define PAD 4 + 4` beside an operator, since `n - PAD` is `n` in C++ | put parentheses around its definition, or write out what the kernel computes |
    /// | a macro that one of your files restores with `#pragma pop_macro`. Nor can `export` and `instances` name one | give its value to a `constexpr`, and name that |
    ///
    /// It also refuses a contract that contradicts the launch bounds or that no launch can meet,
    /// and one for a kernel with a parameter that cannot be checked: an untyped one, a `void*`, a
    /// pointer to pointers, a texture, a surface or a tensor map. All parameters are untyped unless
    /// the kernel's result is spelled `void`.
    pub fn contract(mut self, kernel: impl Display, clauses: impl Display) -> Self {
        let annotations = &mut self.config.annotations;
        let given = annotations.contract(&kernel.to_string(), &clauses.to_string(), PLACE.into());
        self.check(given);
        self
    }

    /// Makes a constant or a macro of the area's C++ source a Rust constant, as a
    /// `#pragma cudakit export` at the end of the source would.
    ///
    /// Under `[area.NAME]` in `cudakit.toml`, this is `export`.
    ///
    /// ```
    /// # use cudakit_build::Area;
    /// let area = Area::new("math").export("WARPS").export("tile::ROWS");
    /// ```
    pub fn export(mut self, name: impl Display) -> Self {
        let given = self
            .config
            .annotations
            .export(&name.to_string(), PLACE.into());
        self.check(given);
        self
    }

    /// Leaves out the architectures below `arch`, which has no suffix.
    ///
    /// Under `[area.NAME]` in `cudakit.toml`, this is `min-arch`.
    ///
    /// ```
    /// # use cudakit_build::Area;
    /// let area = Area::new("attention").min_arch("sm_80");
    /// ```
    pub fn min_arch(mut self, arch: impl Display) -> Self {
        self.config.min_arch = self.check(parse_min_arch(&arch.to_string()));
        self
    }

    /// Builds the area only when the package has this Cargo feature turned on.
    ///
    /// Under `[area.NAME]` in `cudakit.toml`, this is `required-features`.
    ///
    /// ```
    /// # use cudakit_build::Area;
    /// let area = Area::new("attention").required_feature("flash");
    /// ```
    pub fn required_feature(mut self, feature: impl Display) -> Self {
        self.config.required_features.push(feature.to_string());
        self
    }

    common_settings!("# use cudakit_build::Area;\nlet area = Area::new(\"attention\")");
}
