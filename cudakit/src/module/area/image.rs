//! An artifact's bytes, as they lie in the binary.

use std::{borrow::Cow, fmt};

/// The embedded form of one artifact.
#[derive(Clone, Copy)]
pub struct Image {
    stored: &'static [u8],
    /// The artifact's own size, without the NUL that closes PTX.
    size: usize,
    compressed: bool,
}

impl Image {
    /// A zstd frame of `size` bytes of cubin or PTX.
    pub const fn zstd(frame: &'static [u8], size: usize) -> Self {
        Self {
            stored: frame,
            size,
            compressed: true,
        }
    }

    /// A cubin as it is, at an address where the driver can read the ELF headers in place.
    pub const fn cubin(bytes: &'static [u8]) -> Self {
        Self {
            stored: bytes,
            size: bytes.len(),
            compressed: false,
        }
    }

    /// PTX as it is, followed by a NUL.
    pub const fn ptx(text: &'static str) -> Self {
        let [content @ .., 0] = text.as_bytes() else {
            panic!("embedded PTX must end with a NUL");
        };
        Self {
            stored: text.as_bytes(),
            size: content.len(),
            compressed: false,
        }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// The artifact's own bytes. `None` if they do not unpack.
    pub(super) fn bytes(&self) -> Option<Cow<'static, [u8]>> {
        Some(match self.unpack()? {
            Cow::Borrowed(bytes) => Cow::Borrowed(&bytes[..self.size]),
            Cow::Owned(mut bytes) => {
                bytes.truncate(self.size);
                Cow::Owned(bytes)
            }
        })
    }

    /// The bytes for the driver, where PTX ends with a NUL. `None` if they do not unpack.
    pub(super) fn unpack(&self) -> Option<Cow<'static, [u8]>> {
        if !self.compressed {
            return Some(Cow::Borrowed(self.stored));
        }
        let mut bytes = Vec::with_capacity(self.size + 1);
        let size = zstd_safe::decompress(&mut bytes, self.stored).ok()?;
        bytes.push(0);
        (size == self.size).then_some(Cow::Owned(bytes))
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes in {}", self.size, self.stored.len())
    }
}
