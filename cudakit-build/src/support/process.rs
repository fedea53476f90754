//! Runs a program to its end, with a bound on what it prints, and notes the memory that it took.

use std::{
    cell::Cell,
    io,
    process::{Child, Command, ExitStatus, Output, Stdio},
    thread,
};

use super::limits::Size;
use crate::error::{IoContext, Result};

thread_local! {
    /// The most bytes that a program which this thread ran has held, since [`measured`] began.
    static PEAK: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Does `work`, and also returns the peak memory of the largest process that it ran on this thread,
/// or that one of those started. That is `None` if it ran none, and 0 where the system does not tell.
pub(crate) fn measured<T>(work: impl FnOnce() -> T) -> (T, Option<u64>) {
    PEAK.set(None);
    (work(), PEAK.take())
}

/// Runs `command`. One that prints past `limit` is cut off, with [`io::ErrorKind::FileTooLarge`].
pub(crate) fn output(command: &mut Command, limit: Size) -> io::Result<Output> {
    let command = command.stdin(Stdio::null()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn()?;
    let pipes = child.stdout.take().zip(child.stderr.take());
    let (stdout, stderr) = pipes.expect("both are piped");
    // Each pipe is closed once it is read, which ends whichever process still writes to it.
    let (stdout, stderr) = thread::scope(|scope| {
        let stderr = scope.spawn(|| limit.read(stderr, Vec::new()));
        let stdout = limit.read(stdout, Vec::new());
        (stdout, stderr.join().expect("reading does not panic"))
    });
    let (status, peak) = wait(child)?;
    PEAK.set(PEAK.get().max(Some(peak)));
    Ok(Output {
        status,
        stdout: stdout?,
        stderr: stderr?,
    })
}

/// Like [`output`], for a compiler that works on `source`.
pub(crate) fn compile(command: &mut Command, limit: Size, source: &str) -> Result<Output> {
    match output(command, limit) {
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
            Err(error).cannot("read the text made of", source)
        }
        result => result.cannot("start", command.get_program()),
    }
}

/// What a program has printed, as text.
#[cfg(not(windows))]
pub(crate) fn text(printed: &[u8]) -> String {
    String::from_utf8_lossy(printed).into_owned()
}

/// What a program has printed, as text. Into a pipe, it prints in the ANSI code page.
#[cfg(windows)]
pub(crate) fn text(printed: &[u8]) -> String {
    use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar};

    // No byte becomes more than one unit.
    let len = i32::try_from(printed.len()).unwrap_or(i32::MAX);
    let mut units = vec![0; len as usize];
    // SAFETY: the call reads `len` bytes of `printed` and writes at most `len` units, and both have that
    // many.
    let count =
        unsafe { MultiByteToWideChar(CP_ACP, 0, printed.as_ptr(), len, units.as_mut_ptr(), len) };
    String::from_utf16_lossy(&units[..count as usize]).replace("\r\n", "\n")
}

#[cfg(target_os = "linux")]
fn wait(child: Child) -> io::Result<(ExitStatus, u64)> {
    use std::os::unix::process::ExitStatusExt;

    // SAFETY: `rusage` holds only integers, for which zero is a value.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to live values of the types that the call writes. We own `child`, so
    // nothing else waits for it, or uses its id afterwards.
    while unsafe { libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let kibibytes = u64::try_from(usage.ru_maxrss).unwrap_or_default();
    Ok((ExitStatus::from_raw(status), kibibytes << 10))
}

#[cfg(not(target_os = "linux"))]
fn wait(mut child: Child) -> io::Result<(ExitStatus, u64)> {
    Ok((child.wait()?, 0))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_peak_is_that_of_the_largest_process_at_any_depth() {
        let run = |script| output(Command::new("sh").args(["-c", script]), Size(1 << 10)).unwrap();
        let (last, peak) = measured(|| {
            run("dd if=/dev/zero of=/dev/null bs=300M count=1; true");
            run("exit 3")
        });
        assert_eq!(last.status.code(), Some(3));
        assert!(peak > Some(300 << 20), "{peak:?}");
        assert_eq!(measured(|| ()).1, None);
    }
}
