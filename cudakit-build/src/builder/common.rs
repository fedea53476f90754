//! The settings that the whole build and each area both have.

/// Defines the methods in an `impl` block. `$example_start` is the code that each example starts with.
macro_rules! common_settings {
    ($example_start:literal) => {
        /// Sets the architectures, spelled as `"sm_89"`, `"SM_89"`, `"sm89"`, `"9.0a"` or `80`.
        ///
        /// In `cudakit.toml`, this is `archs`.
        ///
        /// ```
        #[doc = $example_start]
        ///     .archs(["sm_80", "sm_89", "sm_90a"]);
        /// ```
        ///
        /// # Tiers and variables
        ///
        /// A suffix is never added or dropped, and an architecture that the toolkit lacks is an
        /// error. `native`, `all` and `all-major` depend on the machine, so only the variables take
        /// them, and the last two cannot be part of a longer list.
        ///
        /// The source is preprocessed for each architecture, and those whose code comes out equal
        /// share one tier: the PTX of the lowest. NVIDIA's headers have branches too, so there may
        /// be more tiers than your own `#if`s suggest. Code that calls `__nvvm_reflect` gets a tier
        /// for each architecture.
        ///
        /// `CUDAKIT_ARCHS` replaces the build's list, with two rules that let shards add up to one
        /// build:
        ///
        /// - If it names only architectures of the list, tiers are still planned over the whole list.
        ///   With `archs = [80, 86]` and no branch between them, `CUDAKIT_ARCHS=86` builds the sm_86
        ///   cubin from the sm_80 tier.
        /// - An area with its own list keeps to it. For each capability that is named, it builds its
        ///   entries for that capability, or else its highest entry whose PTX such a GPU can compile.
        pub fn archs(mut self, archs: impl IntoIterator<Item = impl Display>) -> Self {
            self.config.archs = self.check(ArchList::parse(&words::list(archs)));
            self
        }

        /// Adds a folder to the include search.
        ///
        /// In `cudakit.toml`, this is `include`.
        ///
        /// ```
        #[doc = $example_start]
        ///     .include("kernels/include");
        /// ```
        pub fn include(mut self, folder: impl AsRef<Path>) -> Self {
            self.config
                .common
                .include
                .push(Location::literal(folder.as_ref()));
            self
        }

        /// Downloads a version of CUTLASS from NVIDIA's Python package, and adds its headers to the
        /// include search.
        ///
        /// The package is the wheel `nvidia-cutlass`, which pip or uv downloads. The hashes of
        /// 3.3.0, 3.4.0, 3.4.1, 3.5.0, 3.5.1, 3.6.0, 3.7.0, 3.8.0 and 4.2.0 are built in. Its
        /// folders `include` and `tools/util/include` are searched.
        ///
        /// In `cudakit.toml`, this is `headers.cutlass`.
        ///
        /// ```
        #[doc = $example_start]
        ///     .cutlass("3.5.0");
        /// ```
        pub fn cutlass(self, version: impl Display) -> Self {
            self.add_headers(Headers::CUTLASS, Headers::cutlass(&version.to_string()))
        }

        /// Downloads the tar archive at `url`, checks it against `sha256`, and adds the folders in
        /// `include` to the include search. They start at the top of the archive, which is searched
        /// itself if there are none. `name` identifies the library in messages and in the bundle.
        ///
        /// The archive may be compressed, but GNU tar does not read `.zip`. Libraries are searched
        /// after the project's own folders, in their order, and an area's come before the build's.
        /// A library replaces an earlier one of its name, also the build's. `-` in a name counts as `_`.
        ///
        /// The hash is checked before tar sees the archive. It is refused if a name is absolute or
        /// has `..`, a link leads out of it, or it holds a pipe or a device. It is unpacked once
        /// into the cache, for all projects, and a build refuses it if its files were changed
        /// there. A bundle records only the hash, so a new `url` changes nothing.
        ///
        /// In `cudakit.toml`, this is `headers.NAME`.
        ///
        /// ```
        #[doc = $example_start]
        ///     .headers(
        ///         "tiles",
        ///         "https://example.org/tiles-1.0.tar.gz",
        ///         "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
        ///         ["tiles-1.0/include"],
        ///     );
        /// ```
        pub fn headers(
            self,
            name: impl Display,
            url: impl Display,
            sha256: impl Display,
            include: impl IntoIterator<Item = impl Display>,
        ) -> Self {
            let include = Vec::from_iter(include.into_iter().map(|it| it.to_string()));
            let headers = Url::parse(&url.to_string()).and_then(|url| {
                Headers::archive(url, parse_sha256(&sha256.to_string())?, &include)
            });
            self.add_headers(&name.to_string(), headers)
        }

        /// Defines a macro. The value reaches the preprocessor exactly as it prints.
        ///
        /// In `cudakit.toml`, this is `defines`.
        ///
        /// ```
        #[doc = $example_start]
        ///     .define("TILE", 64)
        ///     .define("ELEMENT", "float");
        /// ```
        pub fn define(self, name: impl Display, value: impl Display) -> Self {
            self.change(None, |options| {
                options.define(&name.to_string(), &value.to_string())
            })
        }

        /// Defines a macro for one architecture. `sm_90` also covers `sm_90a`, and `sm_100` covers
        /// `sm_100f`.
        ///
        /// In `cudakit.toml`, this is `arch.ARCH.defines`.
        ///
        /// ```
        #[doc = $example_start]
        ///     .define("STAGES", 2)
        ///     .define_for("sm_90", "STAGES", 4);
        /// ```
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
        ///
        /// In `cudakit.toml`, this is `flags`.
        ///
        /// ```
        #[doc = $example_start]
        ///     .flag("--use_fast_math")
        ///     .flag("-Xptxas -O2");
        /// ```
        ///
        /// # Order and limits
        ///
        /// All defines come after all flags, so a `-U` undoes a `-D` among the flags, but not a
        /// [`define`](Self::define). A file that a flag names, such as a plugin, is an input of the
        /// build. So are `cc1plus` and `specs` in the folder of `-B`, and libdevice in that of
        /// `-ldir`.
        ///
        /// These flags are refused, also in nvcc's variables:
        ///
        /// - one with `$`, a backtick or (except in a `-D`) a shell operator, since nvcc hands its
        ///   arguments to a shell. For the same reason, the path of a source or an include folder cannot hold `$`, a
        ///   backtick, `"` or `\`, though the package's own path can;
        /// - those that choose the architecture, the steps, the output files or relocatable device
        ///   code, or (except in the variables) the host compiler;
        /// - those that would hide an input: `@file`, `--options-file`, `-specs`, `--config`,
        ///   precompiled headers and `-P`.
        pub fn flag(self, flag: impl Display) -> Self {
            self.change(None, |options| options.flag(&flag.to_string()))
        }

        /// Passes an argument to nvcc for one architecture, matched as by
        /// [`define_for`](Self::define_for).
        ///
        /// In `cudakit.toml`, this is `arch.ARCH.flags`.
        ///
        /// ```
        #[doc = $example_start]
        ///     .flag_for("sm_75", "--maxrregcount=64");
        /// ```
        pub fn flag_for(self, arch: impl Display, flag: impl Display) -> Self {
            self.change(Some(&arch.to_string()), |options| {
                options.flag(&flag.to_string())
            })
        }

        /// Sets whether the host code in C++ sources is compiled and linked into the crate, so that
        /// Rust can call their `extern "C"` launchers. By default it is not. The `cudakit` crate then
        /// needs its feature `host-code`.
        ///
        /// In `cudakit.toml`, this is `host-code`.
        ///
        /// ```
        #[doc = $example_start]
        ///     .host_code(true);
        /// ```
        ///
        /// # Sources and linking
        ///
        /// A `.cpp`, `.cc` or `.cxx` source is then plain C++. It gets the area's folders, defines
        /// and flags, and has no launchers or variant of `Area`. Where the whole build has host
        /// code, the default sources also take `kernels/**/*.cpp`, and `sums.cpp` beside `sums.cu`
        /// is the area `sums_cpp`. The program links `libstdc++.so.6` if the host code uses it.
        ///
        /// Of an inline or template launcher that several files use, the linker keeps the copy of
        /// the area with the lowest architecture, which launches that area's kernels. CUDA 12.9 is
        /// given CUDA 13's default of `--static-global-template-stub`.
        ///
        /// All passes see one `__CUDA_ARCH_LIST__`, since CUB and Thrust put it into their kernels'
        /// names. If a source, a project header or a define mentions it, the area loads only the
        /// tier of the highest entry that is not above the device. So does each area that calls it,
        /// that it calls, or that has a kernel of the same name.
        ///
        /// Each shard of a bundle compiles the host code, and one without the lowest architecture
        /// also runs cicc's front end for that architecture.
        pub fn host_code(mut self, compile: bool) -> Self {
            self.config.common.host_code = Some(compile);
            self
        }

        /// Sets whether PTX declares the oldest ISA version that ptxas accepts for it, so that
        /// older drivers can compile it. It does by default. The cubins are assembled from that
        /// same text.
        ///
        /// In `cudakit.toml`, this is `lower-isa`.
        ///
        /// ```
        #[doc = $example_start]
        ///     .lower_isa(false);
        /// ```
        pub fn lower_isa(mut self, lower: bool) -> Self {
            self.config.common.lower_isa = Some(lower);
            self
        }

        /// Sets whether the build fails on an address in shared memory that was cut from a generic
        /// pointer without `cvta.to.shared`. It does by default.
        ///
        /// Such code assembles, and then reads the wrong memory. In C++, the cause is a cast where
        /// `__cvta_generic_to_shared` belongs. The check covers the PTX of every kind of area. It
        /// follows registers within one function, so it misses a pointer that passes through memory
        /// or a call.
        ///
        /// In `cudakit.toml`, this is `check-shared-addresses`.
        ///
        /// ```
        #[doc = $example_start]
        ///     .check_shared_addresses(false);
        /// ```
        pub fn check_shared_addresses(mut self, check: bool) -> Self {
            self.config.common.check_shared_addresses = Some(check);
            self
        }

        /// Fails the build if any kernel takes more than `limit` of a resource.
        ///
        /// In `cudakit.toml`, this is `budget`.
        ///
        /// ```
        /// # use cudakit_build::Resource;
        #[doc = $example_start]
        ///     .budget(Resource::Registers, 128)
        ///     .budget(Resource::Spills, 0);
        /// ```
        pub fn budget(mut self, resource: Resource, limit: u32) -> Self {
            self.config.common.budget.insert(resource, limit);
            self
        }

        /// Adds a library of headers, in place of any of that name.
        fn add_headers(mut self, name: &str, headers: Result<Headers, Problem>) -> Self {
            let entry = self.check(check_name(name).and_then(|name| Ok((name, headers?))));
            let all = &mut self.config.common.headers;
            all.retain(|old| entry.as_ref().is_none_or(|it| it.0 != old.0));
            all.extend(entry);
            self
        }

        /// Changes the defines and flags of one architecture, or with `None` those of all.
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
pub(super) use common_settings;
