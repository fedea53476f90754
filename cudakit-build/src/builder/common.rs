//! The settings that the whole build and each area both have.

/// Defines the methods in an `impl` block. `$example_start` is the code that each example starts with.
macro_rules! common_settings {
    ($example_start:literal) => {
        /// Sets the architectures, in any spelling that `archs` takes: `"sm_89"`, `"9.0a"`, `80`.
        ///
        /// In `cudakit.toml`, this is `archs`.
        ///
        /// ```
        #[doc = $example_start]
        ///     .archs(["sm_80", "sm_89", "sm_90a"]);
        /// ```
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
        pub fn host_code(mut self, compile: bool) -> Self {
            self.config.common.host_code = Some(compile);
            self
        }

        /// Sets whether PTX declares the oldest ISA version that ptxas accepts for it, so that
        /// older drivers can compile it. It does by default.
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
