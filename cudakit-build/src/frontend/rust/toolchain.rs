//! The rustc and the Cargo that build kernels.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use cudakit_core::{
    message::error_messages,
    target::{Arch, ArchVariant},
};

use super::builder::{TARGET, isolate};
use crate::{
    cache::{Digest, Key, record},
    error::{Error, ErrorKind, Result, error_kind},
    frontend::Context,
    support::env::{self, Env},
};

#[derive(Debug)]
pub(super) enum ToolchainError {
    NotFound(String),
    NotInstalled {
        name: String,
        said: String,
    },
    Broken {
        rustc: PathBuf,
        said: String,
    },
    Stable(String),
    NoSource {
        version: String,
        option: String,
    },
    Library {
        what: String,
        version: String,
        said: String,
    },
}

error_messages!(ToolchainError {
    Self::NotFound(what) => "Rust kernels need {what}, which was not found",
    Self::NotInstalled { name, said } =>
        "cannot use the Rust toolchain `{name}`: {said}\nInstall it with:\n    rustup toolchain install {name} --profile minimal --component rust-src",
    Self::Broken { rustc, said } => ("{} cannot compile for the GPU: {said}", rustc.display()),
    Self::Stable(version) =>
        "{version} is not a nightly; name one as `toolchain` under `[rust]` in cudakit.toml, or set `bootstrap = true` there",
    Self::NoSource { version, option } =>
        "Rust kernels need the source of `core` for {version}. Install it with:\n    \
         rustup component add rust-src{option}\n\
         Without rustup, install that version's rust-src package, and set RUST_SRC_PATH to its \
         `library` folder.",
    Self::Library { what, version, said } =>
        "{said}\ncannot build {what} with {version}; rust-src must be of that very version",
});

error_kind!(ToolchainError => Toolkit);

pub(crate) struct Toolchain {
    /// Such as `rustc 1.95.0 (59807616e 2026-04-14)`.
    pub version: String,
    /// Covers what the compiler is, but not where.
    pub identity: Digest,
    pub(super) rustc: PathBuf,
    pub(super) cargo: PathBuf,
    pub(super) sysroot: PathBuf,
    /// The targets that its LLVM knows.
    cpus: Vec<Arch>,
    bootstrap: bool,
}

/// What a compiler says of itself.
struct Answers {
    sysroot: PathBuf,
    version: String,
    cpus: String,
    /// Covers the program in `sysroot` that answered.
    rustc: Digest,
}

record!(Answers: sysroot, version, cpus, rustc);

impl Toolchain {
    /// The project's toolchain. No process is started if it was found before, and is unchanged.
    pub fn find(context: &Context) -> Result<Self> {
        let (project, env, cache, files) =
            (context.project, context.env, context.cache, context.files);
        let on_path = |name: &str| env.find_program(name, &env.folders("PATH"));
        let from_cargo = |variable, name| {
            let given =
                PathBuf::from(Env::untracked(variable).unwrap_or(String::from(name).into()));
            match given.is_absolute() {
                true => Some(given),
                false => on_path(&given.to_string_lossy()),
            }
        };
        let named = project.rust.toolchain.as_deref();
        let (launcher, rustup_name) = match named {
            None => (from_cargo("RUSTC", "rustc").ok_or("rustc".into()), None),
            Some(folder) if folder.contains(std::path::is_separator) => {
                let rustc = env::program(&project.root.join(folder).join("bin"), "rustc");
                let missing = rustc.display().to_string();
                (env.is_file(&rustc).then_some(rustc).ok_or(missing), None)
            }
            Some(name) => (
                on_path("rustup").ok_or(format!("rustup, for the toolchain `{name}`")),
                named,
            ),
        };
        let launcher = launcher.map_err(ToolchainError::NotFound)?;

        let rustup = ["RUSTUP_HOME", "RUSTUP_TOOLCHAIN"].map(Env::untracked);
        let program = (launcher.as_os_str(), files.tool_state(&launcher, cache));
        let key = Key::<Answers>::new(
            "toolchain",
            (program, named, project.root.as_os_str(), rustup),
        );
        // `rustc` is a small program, but it names its `librustc_driver` by a hash, so it changes whenever that does.
        let hash = |sysroot: &Path| {
            let rustc = env::program(&sysroot.join("bin"), "rustc");
            env.is_file(&rustc);
            Digest::of_value(files.tool_state(&rustc, cache))
        };
        let ask = |question: &[&str]| ask(&launcher, rustup_name, &project.root, question);
        let Answers {
            sysroot,
            version,
            cpus,
            ..
        } = match cache.get(&key) {
            Some(known) if known.rustc == hash(&known.sysroot) => known,
            _ => {
                let sysroot = PathBuf::from(ask(&["--print=sysroot"])?);
                let answers = Answers {
                    version: ask(&["-vV"])?,
                    cpus: ask(&["--print=target-cpus", "--target", TARGET])?,
                    rustc: hash(&sysroot),
                    sysroot,
                };
                cache.put(&key, &answers);
                answers
            }
        };

        let own = |name| Some(env::program(&sysroot.join("bin"), name)).filter(|it| it.is_file());
        let cargo = own("cargo").or_else(|| from_cargo("CARGO", "cargo"));
        let toolchain = Self {
            identity: Digest::of(&version),
            version: version.lines().next().unwrap_or_default().into(),
            rustc: own("rustc").unwrap_or(launcher),
            cargo: cargo.ok_or(ToolchainError::NotFound("Cargo".into()))?,
            cpus: cpus
                .split_whitespace()
                .filter(|it| it.starts_with("sm_"))
                .filter_map(|it| it.parse().ok())
                .collect(),
            bootstrap: project.rust.bootstrap == Some(true),
            sysroot,
        };
        let is_unstable = ["-nightly", "-dev"]
            .iter()
            .any(|it| toolchain.version.contains(it));
        if !toolchain.bootstrap && !is_unstable {
            let stable = ToolchainError::Stable(toolchain.version);
            return Err(Error::new(ErrorKind::Config, stable));
        }
        Ok(toolchain)
    }

    /// Gives `command`, which is this toolchain's Cargo or rustc, its variables.
    pub(super) fn configure(&self, command: &mut Command) {
        isolate(command);
        // A build script or a macro may start rustup's proxies.
        command.env("RUSTUP_TOOLCHAIN", &self.sysroot);
        command.envs(self.bootstrap.then_some(("RUSTC_BOOTSTRAP", "1")));
    }

    /// The flags of every crate for the GPU. They outrank any profile.
    pub(super) fn codegen_flags(&self) -> Vec<String> {
        let minor = self
            .version
            .split('.')
            .nth(1)
            .and_then(|it| it.parse().ok());
        // With this, a panic is one `trap` in place, and brings no call and no message along.
        let panic = match minor.unwrap_or(u32::MAX) {
            ..92 => "--cfg=feature=\"panic_immediate_abort\"",
            _ => "-Cpanic=immediate-abort",
        };
        let flags = "-Copt-level=3 -Ccodegen-units=1 -Cdebuginfo=0 -Cdebug-assertions=off \
                     -Coverflow-checks=off -Zunstable-options -Zlocation-detail=none";
        flags.split(' ').chain([panic]).map(String::from).collect()
    }

    /// `arch`, or if LLVM is too old for it, the nearest target whose code it runs.
    pub(super) fn cpu_for(&self, arch: Arch) -> Arch {
        let serves = |it: &Arch| *it == arch || it.variant() == ArchVariant::Base && *it < arch;
        self.cpus
            .iter()
            .copied()
            .filter(serves)
            .max()
            .unwrap_or(arch)
    }
}

/// What the compiler behind `launcher` prints for `question`.
fn ask(
    launcher: &Path,
    rustup_name: Option<&str>,
    root: &Path,
    question: &[&str],
) -> Result<String, ToolchainError> {
    let mut command = Command::new(launcher);
    command.args(
        rustup_name
            .iter()
            .flat_map(|name| ["run", "--", name, "rustc"]),
    );
    command
        .args(question)
        .env("RUSTUP_AUTO_INSTALL", "0")
        .env_remove("RUSTC_BOOTSTRAP");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    let said = match command.current_dir(root).output() {
        Ok(output) if output.status.success() => return Ok(text(&output.stdout)),
        Ok(output) => text(&output.stderr)
            .lines()
            .next()
            .unwrap_or_default()
            .replace("error: ", ""),
        Err(error) => error.to_string(),
    };
    Err(match rustup_name {
        Some(name) => ToolchainError::NotInstalled {
            name: name.into(),
            said,
        },
        None => ToolchainError::Broken {
            rustc: launcher.into(),
            said,
        },
    })
}
