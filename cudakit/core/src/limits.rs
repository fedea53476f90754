//! The limits on a bundle, which hold for writing and for reading. `docs/configuration.md` lists them.

use std::{
    fmt,
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

/// The most areas in a bundle.
pub const MAX_AREAS: usize = 10_000;
/// The most kernels in an area.
pub const MAX_KERNELS: usize = 100_000;
/// The most tiers in an area. The runtime holds a set of them as the bits of a `u64`.
pub const MAX_TIERS: usize = u64::BITS as usize;
/// The most bytes in an area's name.
pub const MAX_NAME_BYTES: usize = 200;
/// The deepest that the tables and lists of a manifest or of `cudakit.toml` nest.
pub const MAX_NESTING: usize = 32;
/// The largest manifest. The TOML parser can take 80 bytes of memory for each byte of a hostile one.
pub const MAX_MANIFEST: Size = Size(64 << 20);
/// The largest artifact, unpacked.
pub const MAX_ARTIFACT: Size = Size(1 << 30);
/// The largest sum of a bundle's artifacts, unpacked.
pub const MAX_BUNDLE: Size = Size(32 << 30);

/// A limit in bytes. What is past it gives an error of the kind [`io::ErrorKind::FileTooLarge`].
#[derive(Debug, Clone, Copy)]
pub struct Size(pub u64);

impl Size {
    /// Refuses a size past the limit.
    pub fn check(self, bytes: u64) -> io::Result<()> {
        let too_large = || format!("it is over the limit of {self}");
        match bytes <= self.0 {
            true => Ok(()),
            false => Err(io::Error::new(io::ErrorKind::FileTooLarge, too_large())),
        }
    }

    /// The size of a regular file. Opening a pipe may take for ever, and a device may have no end.
    pub fn check_file(self, path: &Path) -> io::Result<u64> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        self.check(metadata.len()).map(|()| metadata.len())
    }

    /// Reads a regular file.
    pub fn read_file(self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(self.check_file(path)? as usize)?;
        self.read(File::open(path)?, bytes)
    }

    /// Reads `source` to its end into the empty `buffer`, and no further than the limit.
    pub fn read(self, source: impl Read, mut buffer: Vec<u8>) -> io::Result<Vec<u8>> {
        source.take(self.0 + 1).read_to_end(&mut buffer)?;
        self.check(buffer.len() as u64).map(|()| buffer)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.trailing_zeros() {
            30.. => write!(f, "{} GiB", self.0 >> 30),
            20.. => write!(f, "{} MiB", self.0 >> 20),
            _ => write!(f, "{} bytes", self.0),
        }
    }
}
