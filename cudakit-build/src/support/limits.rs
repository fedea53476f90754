//! The limits on what a build reads, beside those on bundles. `docs/limits.md` lists them.

use std::{
    process::{Command, Output, Stdio},
    thread,
};

pub(crate) use cudakit_core::limits::{MAX_AREAS, MAX_ARTIFACT, MAX_NAME_BYTES, Size};

use crate::error::{IoContext, Result};

/// The largest `cudakit.toml`.
pub(crate) const MAX_CONFIG: Size = Size(1 << 20);
/// The largest C++ source, and the most text that the preprocessor may make of one.
pub(crate) const MAX_CUDA_TEXT: Size = Size(256 << 20);
/// The largest of any other file that an area is made of.
pub(crate) const MAX_INPUT: Size = MAX_ARTIFACT;
/// What the defines, flags and include folders of one area may take of a command line. nvcc gives
/// the shell the preprocessor's whole command as one argument, which Linux limits to 128 KiB.
pub(crate) const MAX_ARGUMENTS: Size = Size(120 << 10);
/// How far below its fixed part a glob follows folders.
pub(crate) const MAX_FOLDER_DEPTH: usize = 100;
/// The most links to folders that one glob follows. A few dozen can lead along billions of paths.
pub(crate) const MAX_FOLDER_LINKS: usize = 10_000;

/// Runs `command`, which works on `source`, to its end. It is cut off if it prints past `limit`.
pub(crate) fn output(command: &mut Command, limit: Size, source: &str) -> Result<Output> {
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = child.spawn().cannot("start", command.get_program())?;
    let pipes = child.stdout.take().zip(child.stderr.take());
    let (stdout, stderr) = pipes.expect("both are piped");
    // Each pipe is closed once it is read, which ends whichever process still writes to it.
    let (stdout, stderr) = thread::scope(|scope| {
        let stderr = scope.spawn(|| limit.read(stderr, Vec::new()));
        let stdout = limit.read(stdout, Vec::new());
        (stdout, stderr.join().expect("reading does not panic"))
    });
    let status = child.wait().cannot("wait for", command.get_program())?;
    Ok(Output {
        status,
        stdout: stdout.cannot("read the text made of", source)?,
        stderr: stderr.cannot("read the messages about", source)?,
    })
}
