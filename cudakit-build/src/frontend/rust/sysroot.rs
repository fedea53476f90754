//! The libraries that every crate is built against, and the wrapper that rustc runs in.
//!
//! rustc compiles `core` by itself here. Cargo's `-Zbuild-std` would do that again for each
//! architecture and each target folder, and would download the dependencies of `std`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::{
    builder::{CrateBuilder, TARGET},
    toolchain::ToolchainError,
};
use crate::{
    cache::{Bytes, Key},
    error::{IoContext, Result},
    frontend::Context,
    support::env::{self, Env},
};

/// rustc insists on this crate, and leaves it out of link-time optimisation, and so of the PTX.
const BUILTINS: &str = "#![feature(compiler_builtins)] #![compiler_builtins] #![no_std]";

impl CrateBuilder {
    pub(super) fn add_core(&self, context: &Context) -> Result<()> {
        let Context {
            env, cache, report, ..
        } = context;
        let path = self.library_path("core");
        fs::create_dir_all(self.libraries()).cannot("create", self.libraries())?;
        let command = self.library("core");
        let arguments = Vec::from_iter(command.get_args());
        let key = Key::for_any_revision("core", (self.toolchain.identity, arguments));
        if let Some(Bytes(bytes)) = cache.get(&key) {
            fs::write(&path, bytes).cannot("write", &path)?;
        } else {
            let source = self.source_of_core(env)?;
            let mut command = self.library("core");
            command.arg("src/lib.rs").current_dir(&source);
            command.arg(format!("--remap-path-prefix={}=core", source.display()));
            let command = command.arg("--out-dir").arg(self.libraries());
            report.phase("compile Rust's core", || {
                self.finish(&source.display().to_string(), command)
            })?;
            cache.put(&key, &Bytes(fs::read(&path).cannot("read", &path)?));
        }
        self.add_library("compiler_builtins", BUILTINS, &[])
    }

    /// A newer rustc refuses to mix target CPUs without this flag, and an older one refuses the
    /// flag. Mixing is sound here: `core` is built for the oldest CPU and stays bitcode until the
    /// whole module is compiled, at once, for one.
    pub(super) fn find_mixing_flag(&self) -> Option<&'static str> {
        const FLAG: &str = "-Cunsafe-allow-abi-mismatch=target-cpu";
        self.add_library("probe", "#![no_std]", &[FLAG])
            .is_ok()
            .then_some(FLAG)
    }

    /// Makes a crate of NVIDIA's bitcode, by putting it in place of an empty crate's.
    pub(super) fn add_libdevice(&self, bitcode: &Path) -> Result<()> {
        self.add_library("libdevice", "#![no_std]", &[])?;
        let path = self.library_path("libdevice");
        let (archive, bitcode) = (
            fs::read(&path).cannot("read", &path)?,
            fs::read(bitcode).cannot("read", bitcode)?,
        );
        let archive =
            with_bitcode(&archive, &bitcode).ok_or(std::io::ErrorKind::InvalidData.into());
        archive
            .and_then(|it| fs::write(&path, it))
            .cannot("add libdevice to", &path)
    }

    pub(super) fn add_shim(&self) -> Result<()> {
        let mut command = self.rustc();
        command.arg(self.write_source("shim", include_str!("shim.rs"))?);
        // Cargo names the linker here, if one is configured and it builds for the host.
        let is_native = Env::untracked("HOST") == Env::untracked("TARGET");
        let linker = Env::untracked("RUSTC_LINKER").filter(|_| is_native);
        command.args(linker.map(|it| format!("-Clinker={}", it.display())));
        self.finish("rustc's wrapper", command.arg("-o").arg(self.shim()))
    }

    pub(super) fn shim(&self) -> PathBuf {
        env::program(self.folder.path(), "shim")
    }

    fn source_of_core(&self, env: &Env) -> Result<PathBuf> {
        let sysroot = &self.toolchain.sysroot;
        let libraries = [
            Some(sysroot.join("lib/rustlib/src/rust/library")),
            env.path("RUST_SRC_PATH"),
        ];
        let mut folders = libraries.into_iter().flatten().map(|it| it.join("core"));
        folders
            .find(|it| it.join("src/lib.rs").is_file())
            .ok_or_else(|| {
                let is_of_rustup = sysroot
                    .parent()
                    .is_some_and(|it| it.ends_with("toolchains"));
                let name = sysroot.file_name().filter(|_| is_of_rustup);
                ToolchainError::NoSource {
                    version: self.toolchain.version.clone(),
                    option: name
                        .map(|it| format!(" --toolchain {}", it.display()))
                        .unwrap_or_default(),
                }
                .into()
            })
    }

    fn add_library(&self, name: &str, source: &str, flags: &[&str]) -> Result<()> {
        let mut command = self.library(name);
        command.arg(self.write_source(name, source)?).args(flags);
        command.arg("--sysroot").arg(self.folder.path());
        self.finish(name, command.arg("--out-dir").arg(self.libraries()))
    }

    fn write_source(&self, name: &str, source: &str) -> Result<PathBuf> {
        let path = self.folder.path().join(format!("{name}.rs"));
        fs::write(&path, source).cannot("write", &path)?;
        Ok(path)
    }

    fn libraries(&self) -> PathBuf {
        self.folder
            .path()
            .join("lib/rustlib")
            .join(TARGET)
            .join("lib")
    }

    fn library_path(&self, name: &str) -> PathBuf {
        self.libraries().join(format!("lib{name}.rlib"))
    }

    fn library(&self, name: &str) -> Command {
        let mut command = self.rustc();
        command.args([
            "--crate-type=rlib",
            "--crate-name",
            name,
            "--target",
            TARGET,
        ]);
        command.args((name == "core").then_some("-Zforce-unstable-if-unmarked"));
        command.args(self.toolchain.codegen_flags());
        command
    }

    fn rustc(&self) -> Command {
        let mut command = Command::new(&self.toolchain.rustc);
        self.toolchain.configure(&mut command);
        command.args(["--edition=2024", "--cap-lints=allow"]);
        command
    }

    fn finish(&self, what: &str, command: &mut Command) -> Result<()> {
        let output = command.output().cannot("start", &self.toolchain.rustc)?;
        if output.status.success() {
            return Ok(());
        }
        // The source of another version fails with thousands of errors.
        let said = String::from_utf8_lossy(&output.stderr);
        let said = Vec::from_iter(said.lines().take(20)).join("\n");
        let (what, version) = (what.into(), self.toolchain.version.clone());
        Err(ToolchainError::Library {
            what,
            version,
            said,
        }
        .into())
    }
}

/// The `ar` archive with `bitcode` as the content of its member that is bitcode, and without the
/// index of symbols, whose offsets that moves.
fn with_bitcode(archive: &[u8], bitcode: &[u8]) -> Option<Vec<u8>> {
    let (magic, mut rest) = archive.split_at_checked(8)?;
    let mut result = magic.to_vec();
    while let Some((header, after)) = rest.split_at_checked(60) {
        let size: usize = str::from_utf8(&header[48..58]).ok()?.trim().parse().ok()?;
        let content = after.get(..size)?;
        let content = if content.starts_with(b"BC\xc0\xde") {
            bitcode
        } else {
            content
        };
        if !header.starts_with(b"/ ") {
            result.extend_from_slice(&header[..48]);
            result.extend_from_slice(format!("{:<10}`\n", content.len()).as_bytes());
            result.extend_from_slice(content);
            result.resize(result.len().next_multiple_of(2), b'\n');
        }
        rest = after.get(size.next_multiple_of(2)..)?;
    }
    Some(result)
}
