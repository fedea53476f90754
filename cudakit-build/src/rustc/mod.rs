//! Compiles a crate of Rust kernels to PTX, with a Cargo of our own.
//!
//! That Cargo builds a generated package which depends on the crate. So it has its own lock file,
//! profile and target folder, and neither waits for the Cargo that started us nor writes to the
//! sources. Link-time optimisation joins the crate, `core` and libdevice into one module.

mod diagnostics;
mod inputs;
mod package;
mod sysroot;
mod toolchain;

use std::{
    collections::BTreeSet,
    fs,
    process::{Command, Stdio},
    sync::Arc,
};

use cudakit_core::target::{Arch, ComputeCapability};
pub(crate) use inputs::names_below;
pub(crate) use toolchain::Toolchain;

use crate::{
    cache::Cache,
    env::Env,
    error::{IoContext, Result},
    jobs,
    nvcc::{CompileError, Unit},
    project::Crate,
    report::Report,
    temporary::TempDir,
    toolkit::{self, Toolkit},
};

const TARGET: &str = "nvptx64-nvidia-cuda";

/// The values of `cfg(cuda_arch_at_least)`.
const CAPABILITIES: [u32; 20] = [
    50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121,
];

/// A temporary folder with all that building crates takes.
pub(crate) struct Workshop {
    toolchain: Arc<Toolchain>,
    folder: TempDir,
    /// What lets crates for any architecture use the one `core`, where rustc asks for that.
    mixing_flag: Option<&'static str>,
}

/// One crate, built for one architecture.
pub(crate) struct Built {
    pub ptx: String,
    pub warnings: String,
    /// The portable paths and the variables that decide the result.
    pub paths: BTreeSet<String>,
    pub variables: Vec<String>,
}

impl Workshop {
    pub fn new(
        toolchain: Arc<Toolchain>,
        toolkit: &Toolkit,
        folder: TempDir,
        env: &Env,
        cache: &Cache,
        report: &Report,
    ) -> Result<Self> {
        let mut workshop = Self {
            toolchain,
            folder,
            mixing_flag: None,
        };
        workshop.add_core(env, cache, report)?;
        workshop.mixing_flag = workshop.find_mixing_flag();
        workshop.add_libdevice(&toolkit.libdevice())?;
        workshop.add_shim()?;
        Ok(workshop)
    }

    /// Builds the crate whose manifest is the unit's source. An area's builds must take turns:
    /// they share a target folder, so that macros and build scripts are compiled once.
    pub fn build(&self, unit: Unit, settings: &Crate, is_offline: bool) -> Result<Built> {
        let folder = self.folder.path().join("areas").join(unit.name);
        let (root, manifest) = (unit.places.root(), unit.places.real(unit.source));
        let lock = package::write(&folder, &manifest, &settings.features)?;

        let mut cargo = Command::new(&self.toolchain.cargo);
        self.toolchain.configure(&mut cargo);
        cargo.args([
            "rustc",
            "--release",
            "--quiet",
            "--color=never",
            "--target",
            TARGET,
        ]);
        cargo.args([
            "--message-format=json-render-diagnostics",
            "--config=profile.release.lto='fat'",
        ]);
        cargo.args((is_offline || toolkit::offline_reason(root).is_some()).then_some("--offline"));
        cargo.arg("--manifest-path").arg(folder.join("Cargo.toml"));
        cargo.args(["--", &format!("--emit=asm={}.ptx", unit.arch)]);
        let target = folder.join("target");
        cargo
            .env("CARGO_TARGET_DIR", &target)
            .env("CARGO_BUILD_BUILD_DIR", &target)
            .env("CARGO_INCREMENTAL", "0")
            .env(
                "CARGO_ENCODED_RUSTFLAGS",
                self.rustflags(unit.arch, settings).join("\x1f"),
            )
            .env("RUSTC", &self.toolchain.rustc)
            .env("RUSTC_WRAPPER", self.shim())
            .env("RUSTC_WORKSPACE_WRAPPER", "");
        // Cargo finds registries and their replacements from here.
        let output = cargo
            .current_dir(root)
            .output()
            .cannot("start", &self.toolchain.cargo)?;

        let messages = String::from_utf8_lossy(&output.stdout);
        let inputs = inputs::Inputs::new(unit.places, &manifest, &messages);
        let said = inputs.portable_text(&String::from_utf8_lossy(&output.stderr));
        if !output.status.success() {
            let errors = unit.places.spelled(&diagnostics::errors(&said));
            return Err(CompileError::verbatim(unit, &errors, output.status).into());
        }
        let file = folder.join(format!("{}.ptx", unit.arch));
        Ok(Built {
            ptx: fs::read_to_string(&file).cannot("read", &file)?,
            warnings: diagnostics::warnings(&said),
            paths: inputs.paths(&target, &lock)?,
            variables: inputs::variables(&target),
        })
    }

    fn rustflags(&self, arch: Arch, settings: &Crate) -> Vec<String> {
        let name = arch.to_string().replace("sm_", "");
        let reached =
            |&&number: &&u32| ComputeCapability::new(number / 10, number % 10) <= arch.capability();
        let mut flags = self.toolchain.codegen_flags();
        flags.extend([
            format!("--sysroot={}", self.folder.path().display()),
            format!("-Ctarget-cpu={}", self.toolchain.cpu_for(arch)),
            format!("--cfg=cuda_arch=\"{name}\""),
            "--check-cfg=cfg(cuda_arch,values(any()))".into(),
            format!(
                "--check-cfg=cfg(cuda_arch_at_least,values({}))",
                crate::words::list(CAPABILITIES.map(|it| format!("\"{it}\"")))
            ),
        ]);
        let reached = CAPABILITIES.iter().filter(reached);
        flags.extend(reached.map(|it| format!("--cfg=cuda_arch_at_least=\"{it}\"")));
        flags.extend(self.mixing_flag.map(String::from));
        flags.extend_from_slice(&settings.rustflags);
        flags
    }
}

/// Hides from `command` what Cargo and the user set for the host's build, and shares the job limit.
pub(crate) fn isolate(command: &mut Command) {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in names.filter(|it| is_hidden(it)) {
        command.env_remove(name);
    }
    jobs::share(command.stdin(Stdio::null()));
}

fn is_hidden(variable: &str) -> bool {
    const HIDDEN: &str = "CARGO_ CLIPPY_ DEP_ RUSTC RUSTDOC RUSTFLAGS RUSTUP_TOOLCHAIN __CARGO";
    const KEPT: &str = "CARGO_HOME CARGO_HTTP_ CARGO_NET_ CARGO_REGISTR CARGO_SOURCE_";
    const OF_BUILD_SCRIPTS: [&str; 6] =
        ["OUT_DIR", "TARGET", "HOST", "PROFILE", "OPT_LEVEL", "DEBUG"];

    let is_in = |prefixes: &str| prefixes.split(' ').any(|it| variable.starts_with(it));
    // Macros and build scripts are linked for the host.
    let is_linker = variable.starts_with("CARGO_TARGET_") && variable.ends_with("_LINKER");
    is_in(HIDDEN) && !is_in(KEPT) && !is_linker || OF_BUILD_SCRIPTS.contains(&variable)
}
