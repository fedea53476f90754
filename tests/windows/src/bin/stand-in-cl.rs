//! A stand-in for the preprocessor of Microsoft's `cl.exe`. The `zig.exe` beside it does the work, as `clang-cl`.
//! It is copied to that name, since Cargo puts the folder that it is built in on `PATH`.
//!
//! It prints what Microsoft documents for `/E`, and not what Clang would:
//!
//! - a banner unless `/nologo`, and the source's name, on standard error;
//! - `#line` directives, which tell neither where a file is opened nor whether it is the system's;
//! - messages as `file(line): error Cnnnn: text`;
//! - lines that end in CR LF, and names in the ANSI code page unless `/utf-8`.

use std::{
    env, fs,
    io::{self, Write},
    path::Path,
    process::{Command, ExitCode},
};

const BANNER: &str = "Microsoft (R) C/C++ Optimizing Compiler Version 19.44.35207 for x64\n\
                      Copyright (C) Microsoft Corporation.  All rights reserved.\n\n";

const CLANG: [&str; 8] = [
    "clang",
    "--driver-mode=cl",
    "--target=x86_64-pc-windows-msvc",
    "-fms-compatibility-version=19.44.35207",
    "-Xclang",
    "-fno-caret-diagnostics",
    "-Wno-everything",
    "-nobuiltininc",
];

/// Clang's own macros, by which CUDA's headers would take it for Clang.
const NOT_MSVC: [&str; 5] = [
    "__clang__",
    "__clang_major__",
    "__llvm__",
    "__SIZEOF_INT128__",
    "__GNUC__",
];

fn main() -> io::Result<ExitCode> {
    let mut arguments = Vec::new();
    for argument in env::args().skip(1) {
        match argument.strip_prefix('@') {
            Some(file) => arguments.extend(words(&from_ansi(&fs::read(file)?))),
            None => arguments.push(argument),
        }
    }
    let has = |option| {
        arguments
            .iter()
            .any(|it| it.strip_prefix(['/', '-']) == Some(option))
    };
    let mut messages = String::from(if has("nologo") { "" } else { BANNER });
    if !has("E") {
        eprint!("{messages}");
        println!("cl : Command line error D8003 : this stand-in only preprocesses");
        return Ok(ExitCode::from(2));
    }

    let output = Command::new(env::current_exe()?.with_file_name("zig.exe"))
        .args(CLANG)
        .args(NOT_MSVC.map(|name| format!("/U{name}")))
        .args(has("Zc:preprocessor").then_some("/D_MSVC_TRADITIONAL=0"))
        .args(&arguments)
        .output()?;
    let (mut text, mut source) = (Vec::new(), None);
    for line in output.stdout.split(|&byte| byte == b'\n') {
        match marker(line) {
            Some((_, file)) if file.starts_with('<') => continue,
            Some((number, file)) => {
                let directive = format!("#line {number} \"{}\"", file.replace('\\', r"\\"));
                text.extend(if has("utf-8") {
                    directive.into()
                } else {
                    to_ansi(&directive)
                });
                source.get_or_insert(file);
            }
            None => text.extend(line.strip_suffix(b"\r").unwrap_or(line)),
        }
        text.extend(b"\r\n");
    }
    let name = source.as_deref().and_then(|it| Path::new(it).file_name());
    messages += &format!("{}\n", name.unwrap_or_default().display());
    messages.extend(
        String::from_utf8_lossy(&output.stderr)
            .lines()
            .filter_map(message),
    );
    io::stderr().write_all(&to_ansi(&messages.replace('\n', "\r\n")))?;
    io::stdout().write_all(&text)?;
    Ok(ExitCode::from(if output.status.success() { 0 } else { 2 }))
}

/// The arguments in a response file, by the rules of a command line.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let (mut is_quoted, mut backslashes) = (false, 0);
    for next in text.chars().chain([' ']) {
        if next == '\\' {
            backslashes += 1;
            continue;
        }
        word += &"\\".repeat(if next == '"' {
            backslashes / 2
        } else {
            backslashes
        });
        match next {
            '"' if backslashes % 2 == 0 => is_quoted = !is_quoted,
            _ if next.is_ascii_whitespace() && !is_quoted => {
                words.extend(Some(std::mem::take(&mut word)).filter(|it| !it.is_empty()));
            }
            _ => word.push(next),
        }
        backslashes = 0;
    }
    words
}

/// The number and the file of Clang's `# 12 "file" 1 3`.
fn marker(line: &[u8]) -> Option<(u32, String)> {
    let (number, rest) = str::from_utf8(line)
        .ok()?
        .strip_prefix("# ")?
        .split_once(" \"")?;
    let (mut bytes, mut rest) = (Vec::new(), rest.rsplit_once('"')?.0.as_bytes());
    while let Some((&byte, after)) = rest.split_first() {
        let (byte, after) = match (byte, after) {
            (b'\\', [b'\\', after @ ..]) => (byte, after),
            (b'\\', [a, b, c, after @ ..]) => ((a & 7) << 6 | (b & 7) << 3 | (c & 7), after),
            _ => (byte, after),
        };
        bytes.push(byte);
        rest = after;
    }
    Some((number.parse().ok()?, String::from_utf8(bytes).ok()?))
}

/// Clang's `file(1,2): error: text`, in Microsoft's words.
fn message(line: &str) -> Option<String> {
    let (place, text) = line.split_once("error: ")?;
    let place = place
        .rsplit_once(',')
        .map_or("cl ".into(), |(start, _)| format!("{start})"));
    Some(match text.strip_suffix(" file not found") {
        Some(name) => format!(
            "{place}: fatal error C1083: Cannot open include file: {name}: No such file or directory\n"
        ),
        None => format!("{place}: fatal error C1189: #error:  {text}\n"),
    })
}

/// The tests run with the code page 1252, and keep to the part that it shares with Latin-1.
fn to_ansi(text: &str) -> Vec<u8> {
    text.chars()
        .map(|it| u8::try_from(it).unwrap_or(b'?'))
        .collect()
}

fn from_ansi(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}
