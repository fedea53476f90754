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
    pub fn rust_crate(mut self, folder: impl AsRef<Path>) -> Self {
        self.config.source = Some(Source::Crate(Location::literal(folder.as_ref())));
        self
    }

    /// Turns on a Cargo feature of the area's crate.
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

    /// Leaves out the architectures below `arch`.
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
