//! The C++ compiler for host code that runs on another kind of machine than the build.

use std::path::{Path, PathBuf};

use super::{Finder, Host, HostChoice, Toolkit, ToolkitError};
use crate::{cache::Digest, project::NATIVE_TRIPLE};

impl Finder<'_> {
    /// `toolkit`, with a host compiler that makes code for the target `triple`.
    ///
    /// Device code is the same for every target, so only host code is compiled with the result.
    pub fn for_triple(&self, toolkit: &Toolkit, triple: &str) -> Result<Toolkit, ToolkitError> {
        if !triple.contains("-linux-") || !cfg!(target_os = "linux") {
            return Err(ToolkitError::HostCodeTarget(triple.into()));
        }
        if triple == NATIVE_TRIPLE {
            return Ok(toolkit.clone());
        }
        // The variables are those of the cc crate, less plain CXX, which often names a native compiler.
        let variable = format!("CXX_{}", triple.replace(['-', '.'], "_"));
        let names = [&format!("CXX_{triple}"), &variable, "TARGET_CXX"];
        let named = names.into_iter().find_map(|name| self.env.path(name));
        let name = named.unwrap_or_else(|| usual_compiler(triple));
        let choice = HostChoice::forced(self, &name);
        let host_choice = choice.ok_or(ToolkitError::NoCrossCompiler {
            triple: triple.into(),
            name,
            variable,
        })?;
        let host = Host::identify(
            self,
            &host_choice,
            host_choice.host.as_ref().expect("it was found"),
        );

        // nvcc would look for the target's headers, which are the same as this machine's.
        let own_headers = NATIVE_FOLDERS.into_iter().find(|it| {
            Path::new(&toolkit.probe.bin)
                .join("../targets")
                .join(it)
                .is_dir()
        });
        Ok(Toolkit {
            identity: Digest::of_value((toolkit.identity, host.identity)),
            cross_flag: own_headers.map(|it| format!("--target-directory={it}")),
            host,
            host_choice,
            ..toolkit.clone()
        })
    }
}

/// The folders below a toolkit's `targets` in which it keeps the headers for its own machine.
const NATIVE_FOLDERS: [&str; 3] = ["x86_64-linux", "sbsa-linux", "aarch64-linux"];

/// `aarch64-linux-gnu-g++` for `aarch64-unknown-linux-gnu`, as Debian and Fedora name it.
fn usual_compiler(triple: &str) -> PathBuf {
    format!("{}-g++", triple.replace("-unknown-", "-")).into()
}
