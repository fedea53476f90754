//! Reads what the compilers wrote, unless a full disk cut it short.
//!
//! Neither ptxas nor the front end notices when the last write to a file fails. Both end with
//! success, and what they left would be cached for good.

use std::{fs, io, path::Path};

/// Buffers and disks hold multiples of this many bytes, so a file that was cut short does too.
const BLOCK: usize = 512;

pub(super) fn cubin(path: &Path) -> io::Result<Vec<u8>> {
    let bytes = fs::read(path)?;
    match elf_size(&bytes).is_some_and(|size| size <= bytes.len() as u64) {
        true => Ok(bytes),
        false => Err(cut_short()),
    }
}

/// A file of lines that the front end made of `input`.
pub(super) fn text(path: &Path, input: &[u8]) -> io::Result<Vec<u8>> {
    let bytes = fs::read(path)?;
    // A cut can also fall just after a line, and then only a lack of room tells. The test takes much
    // of it, since the front end has freed a temporary file of its own.
    let has_room = || fs::write(path.with_extension("room"), input).is_ok();
    match bytes.len() % BLOCK != 0 || (bytes.ends_with(b"\n") && has_room()) {
        true => Ok(bytes),
        false => Err(cut_short()),
    }
}

/// Where the tables of segments and of sections end, which come last in a cubin.
fn elf_size(bytes: &[u8]) -> Option<u64> {
    let short = |at: usize| Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?).into());
    let end = |offset: usize, entry_size: usize, count: usize| {
        let offset = u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?);
        offset.checked_add(u64::checked_mul(short(entry_size)?, short(count)?)?)
    };
    Some(end(0x20, 0x36, 0x38)?.max(end(0x28, 0x3a, 0x3c)?))
}

fn cut_short() -> io::Error {
    io::Error::new(
        io::ErrorKind::StorageFull,
        "the compiler cut it short, as it does on a full disk; free some space, and the build goes \
         on from where it stopped",
    )
}
