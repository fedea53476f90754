//! The linker and the other programs for object files that go with a host compiler.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use crate::{
    cache::record,
    error::{Error, ErrorKind, Result},
    toolkit::Toolkit,
};

/// One line of `nm`.
pub(super) struct Symbol {
    pub name: String,
    /// nm's letter, such as `T` for a global function and `U` for an undefined symbol.
    kind: String,
}

record!(Symbol: name, kind);

impl Symbol {
    pub fn is_undefined(&self) -> bool {
        self.kind == "U"
    }

    /// Whether it is a global definition that no other object may have too.
    pub fn is_strong(&self) -> bool {
        matches!(&*self.kind, "T" | "D" | "B" | "R")
    }

    /// Whether it is a global function with C linkage, that the user's code defines.
    pub fn is_c_function(&self) -> bool {
        let is_reserved =
            ["_Z", "__"].iter().any(|it| self.name.starts_with(it)) || self.name == "main";
        let is_plain = self
            .name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '_');
        matches!(&*self.kind, "T" | "W") && is_plain && !is_reserved
    }
}

/// The symbols of the object file at `path`, sorted by name.
pub(super) fn symbols(toolkit: &Toolkit, path: &Path) -> Result<Vec<Symbol>> {
    let listed = output(program(toolkit, "nm")?.arg("--portability").arg(path))?;
    let symbols = listed.lines().filter_map(|line| {
        let mut words = line.split(' ').map(String::from);
        Some(Symbol {
            name: words.next()?,
            kind: words.next()?,
        })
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
