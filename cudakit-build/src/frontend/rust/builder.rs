//! Compiles a crate of Rust kernels to PTX, with a Cargo of our own.
//!
//! That Cargo builds a generated package which depends on the crate. So it has its own lock file,
//! profile and target folder, and neither waits for the Cargo that started us nor writes to the
//! sources. Link-time optimisation joins the crate, `core` and libdevice into one module.

use std::{
    fs,
    process::{Command, Stdio},
    sync::Arc,
};

use cudakit_core::{
    ptx,
    target::{Arch, ComputeCapability},
};

use super::{diagnostics, inputs, package, toolchain::Toolchain};
use crate::{
    error::{IoContext, Result},
    frontend::{CompileError, Context, Unit, program::ProgramOutput, snapshot::Footprint},
    project::Crate,
    support::{jobs, limits::MAX_INPUT, process, temporary::TempDir, words},
};

pub(super) const TARGET: &str = "nvptx64-nvidia-cuda";

/// The values of `cfg(cuda_arch_at_least)`.
const CAPABILITIES: [u32; 20] = [
    50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121,
];

/// A temporary sysroot for the GPU, with the target folders of the crates that are built against it.
pub(super) struct CrateBuilder {
    pub toolchain: Arc<Toolchain>,
    pub folder: TempDir,
    /// The flag, if rustc needs one, that lets one `core` serve every architecture.
    mixing_flag: Option<&'static str>,
}

impl CrateBuilder {
    pub fn new(toolchain: Arc<Toolchain>, context: &Context) -> Result<Self> {
        let mut builder = Self {
            toolchain,
            folder: context.scratch_folder()?,
            mixing_flag: None,
        };
        builder.add_core(context)?;
        builder.mixing_flag = builder.find_mixing_flag();
        builder.add_libdevice(&context.toolkit.libdevice())?;
        builder.add_shim()?;
        Ok(builder)
    }

    /// Builds the crate whose manifest is the unit's source. An area's builds must take turns:
    /// they share a target folder, so that macros and build scripts are compiled once.
    pub fn build(&self, unit: &Unit, settings: &Crate) -> Result<ProgramOutput> {
        let fetcher = (unit.context.project).fetcher(unit.context.env, unit.context.cache);
        let folder = self.folder.path().join("areas").join(&unit.area.name);
        let (root, manifest) = (unit.path_map.root(), unit.path_map.real(unit.source()));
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
        cargo.args(fetcher.offline_reason().map(|_| "--offline"));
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
        let output = process::compile(cargo.current_dir(root), MAX_INPUT, unit.source())?;

        let messages = String::from_utf8_lossy(&output.stdout);
        let inputs = inputs::Inputs::new(&unit.path_map, &manifest, &messages);
        let said = inputs.portable_text(&String::from_utf8_lossy(&output.stderr));
        if !output.status.success() {
            let errors = unit.path_map.spelled(&diagnostics::errors(&said));
            return Err(CompileError::verbatim(unit, &errors, output.status).into());
        }
        let file = folder.join(format!("{}.ptx", unit.arch));
        let ptx = fs::read_to_string(&file).cannot("read", &file)?;
        let mut paths = inputs.paths(&target, &lock)?;
        paths.extend(settings.inputs.iter().cloned());
        Ok(ProgramOutput {
            ptx: ptx::with_target(&ptx, unit.arch),
            warnings: diagnostics::warnings(&said),
            footprint: Footprint {
                variables: inputs::variables(&target),
                ..paths.into()
            },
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
                words::list(CAPABILITIES.map(|it| format!("\"{it}\"")))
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

pub(super) fn is_hidden(variable: &str) -> bool {
    const HIDDEN: &str = "CARGO_ CLIPPY_ DEP_ RUSTC RUSTDOC RUSTFLAGS RUSTUP_TOOLCHAIN __CARGO";
    const KEPT: &str = "CARGO_HOME CARGO_HTTP_ CARGO_NET_ CARGO_REGISTR CARGO_SOURCE_";
    const OF_BUILD_SCRIPTS: [&str; 6] =
        ["OUT_DIR", "TARGET", "HOST", "PROFILE", "OPT_LEVEL", "DEBUG"];

    let is_in = |prefixes: &str| prefixes.split(' ').any(|it| variable.starts_with(it));
    // Macros and build scripts are linked for the host.
    let is_linker = variable.starts_with("CARGO_TARGET_") && variable.ends_with("_LINKER");
    is_in(HIDDEN) && !is_in(KEPT) && !is_linker || OF_BUILD_SCRIPTS.contains(&variable)
}
