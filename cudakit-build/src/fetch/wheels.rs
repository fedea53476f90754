//! Installs wheels with pip or uv.

use std::{
    fmt::Write,
    fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use super::{Claim, FetchError, Fetcher, remove};
use crate::support::process;

/// Each installer's program, and its arguments before those that all of them take.
const INSTALLERS: [(&str, &[&str]); 4] =
    [("python3", PIP), ("python", PIP), ("py", PIP), ("uv", UV)];
const PIP: &[&str] = &[
    "-m",
    "pip",
    "install",
    "--no-input",
    "--no-compile",
    "--no-user",
    "--prefix=",
    #[cfg(unix)]
    "--root=/",
];
const UV: &[&str] = &["pip", "install", "--link-mode=copy"];

/// Undoes the settings that are about the user's own Python environments, which a fetch leaves alone.
/// pip has no flags for that, but its variables outrank its files.
const NEUTRAL: [(&str, &str); 5] = [
    ("PIP_REQUIRE_VIRTUALENV", "0"),
    ("PIP_REQUIRE_VENV", "0"),
    ("PIP_DRY_RUN", "0"),
    ("PIP_CONSTRAINT", EMPTY_FILE),
    ("PIP_REQUIREMENT", EMPTY_FILE),
];
const EMPTY_FILE: &str = if cfg!(windows) { "nul" } else { "/dev/null" };

impl Fetcher<'_> {
    /// Installs the wheels that `requirements` pins by hash, with the first installer that manages to.
    /// Returns their folder, which lasts as long as `claim`.
    pub fn wheels(&self, claim: &Claim, requirements: &str) -> Result<PathBuf, FetchError> {
        self.check_online(&claim.what)?;
        let (site, list) = (
            claim.staging.join("site"),
            claim.staging.join("requirements.txt"),
        );
        claim.io(fs::write(&list, requirements))?;

        let path = self.env.folders("PATH");
        let mut log = String::new();
        let mut pip_has_run = false;
        for (name, arguments) in INSTALLERS {
            let Some(program) = self.env.find_program(name, &path) else {
                continue;
            };
            if pip_has_run && name != "uv" {
                continue;
            }
            claim.io(remove(&site))?;
            let output = Command::new(&program)
                .args(arguments)
                .args([
                    "--no-deps",
                    "--require-hashes",
                    "--only-binary=:all:",
                    "--target",
                ])
                .arg(&site)
                .arg("-r")
                .arg(&list)
                // The project's own uv.toml or .python-version counts.
                .current_dir(self.root)
                .envs(NEUTRAL)
                .env_remove("UV_CONSTRAINT")
                .stdin(Stdio::null())
                .output();
            let said = match output {
                Ok(output) if output.status.success() => return Ok(site),
                Ok(output) => process::text(&output.stderr),
                Err(error) => error.to_string(),
            };
            // A Python may lack pip, and the one that Windows comes with only points to its Store.
            let mut probe = Command::new(&program);
            probe
                .args(["-m", "pip", "--version"])
                .current_dir(self.root);
            pip_has_run = name != "uv" && probe.output().is_ok_and(|it| it.status.success());
            let _ = writeln!(log, "{} said:\n{}", program.display(), said.trim_end());
        }
        let what = claim.what.clone();
        Err(match log.is_empty() {
            true => FetchError::NoInstaller(what),
            false => FetchError::Installer { what, log },
        })
    }
}
