//! The linker and the other programs for object files that go with a host compiler.

use std::{
    collections::HashSet,
    path::Path,
    process::{Command, Stdio},
};

use crate::{
    cache::record,
    error::{Error, ErrorKind, Result},
    frontend::cuda::nvcc::host::STAND_IN_LABEL,
    toolkit::Toolkit,
};

/// One line of `nm`.
pub(super) struct Symbol {
    pub name: String,
    /// nm's letter, such as `T` for a global function and `U` for an undefined symbol.
    kind: String,
    /// Whether it is what cudafe++ leaves on the host of a `__device__` function: one that exits.
    pub is_stand_in: bool,
}

record!(Symbol: name, kind, is_stand_in);

impl Symbol {
    pub fn is_undefined(&self) -> bool {
        self.kind == "U"
    }

    /// Whether it is a global definition that no other object may have too.
    pub fn is_strong(&self) -> bool {
        matches!(&*self.kind, "T" | "D" | "B" | "R")
    }

    /// Whether it is a definition that other objects can use.
    pub fn is_global(&self) -> bool {
        self.is_strong() || matches!(&*self.kind, "W" | "V")
    }

    /// Whether it is a global host function with C linkage, that the user's code defines.
    pub fn is_c_function(&self) -> bool {
        let is_plain = self
            .name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '_');
        let is_generated = ["_Z", "__clang_", "__cuda"]
            .iter()
            .any(|it| self.name.starts_with(it));
        matches!(&*self.kind, "T" | "W")
            && is_plain
            && !is_generated
            && !self.is_stand_in
            && self.name != "main"
    }
}

/// The symbols of the object file at `path`, sorted by name.
pub(super) fn symbols(toolkit: &Toolkit, path: &Path) -> Result<Vec<Symbol>> {
    let listed = output(program(toolkit, "nm")?.arg("--format=sysv").arg(path))?;
    let rows =
        listed.lines().filter_map(
            |line| match Vec::from_iter(line.split('|').map(str::trim))[..] {
                [name, _, kind, _, _, _, section] => Some((name, kind, section)),
                _ => None,
            },
        );
    // Each function has a section of its own.
    let labels = rows.clone().filter(|it| it.0.starts_with(STAND_IN_LABEL));
    let stand_ins: HashSet<_> = labels.map(|it| it.2).collect();
    let symbols = rows.map(|(name, kind, section)| Symbol {
        name: name.into(),
        kind: kind.into(),
        is_stand_in: stand_ins.contains(section),
    });
    Ok(symbols.collect())
}

/// The program `name` for the target of the toolkit's host compiler.
pub(super) fn program(toolkit: &Toolkit, name: &str) -> Result<Command> {
    let path = output(Command::new(&toolkit.host.path).arg(format!("-print-prog-name={name}")))?;
    Ok(Command::new(path.trim()))
}

/// Runs `command` to its end, and returns what it printed.
pub(super) fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command
        .env("LC_ALL", "C")
        .stdin(Stdio::null())
        .output()
        .map_err(|error| {
            let message =
                format!("`host-code` needs binutils, and `{name}` does not start: {error}");
            Error::new(ErrorKind::Toolkit, message)
        })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let message = format!(
            "`{name}` failed on the host code ({}):\n{}",
            output.status,
            said.trim_end()
        );
        return Err(Error::new(ErrorKind::Compile, message));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
