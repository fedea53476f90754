//! An artifact's bytes: hashed, compressed and cached, once each.

use std::fmt::Display;

use cudakit_core::hash::ArtifactHash;

use crate::{
    cache::{Bytes, Cache, Key, Reader, Record},
    error::{Error, ErrorKind, Result},
    support::limits::MAX_ARTIFACT,
};

/// The level past which an unoptimised build script pays much time for few bytes.
const ZSTD_LEVEL: i32 = 9;
/// The level for what is never shipped, such as incremental results.
pub(super) const QUICK_LEVEL: i32 = -1;

/// A cubin or PTX as a zstd frame. Entries that hold one store only its hash, and share the frame.
#[derive(Debug, Clone)]
pub(super) struct Compressed {
    /// The hash and the size of the uncompressed bytes.
    pub hash: ArtifactHash,
    pub size: u64,
    frame: Bytes,
}

impl Record for Compressed {
    fn write(&self, out: &mut Vec<u8>) {
        self.hash.write(out);
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let hash = Record::read(input)?;
        let frame = input.cache.get(&key(hash))?;
        let size = zstd_safe::get_frame_content_size(&frame.0).ok()??;
        Some(Self { hash, size, frame })
    }
}

impl Compressed {
    pub fn store(bytes: &[u8], cache: &Cache) -> Result<Self> {
        Self::store_at(ZSTD_LEVEL, bytes, cache)
    }

    /// Like [`store`](Self::store), at [`QUICK_LEVEL`]. The same bytes then give another frame, so
    /// `cache` must be one that no reproducible build reads.
    pub fn store_quickly(bytes: &[u8], cache: &Cache) -> Result<Self> {
        Self::store_at(QUICK_LEVEL, bytes, cache)
    }

    fn store_at(level: i32, bytes: &[u8], cache: &Cache) -> Result<Self> {
        let size = bytes.len() as u64;
        if size > MAX_ARTIFACT.0 {
            let message = format!(
                "an artifact of {size} bytes is over the limit of {MAX_ARTIFACT}; split its source"
            );
            return Err(Error::new(ErrorKind::Compile, message));
        }
        let (hash, frame) = (ArtifactHash::of(bytes), frame(bytes, level));
        cache.put(&key(hash), &frame);
        Ok(Self { hash, size, frame })
    }

    pub fn unpack(&self) -> Vec<u8> {
        unframe(&self.frame)
    }

    /// The name of its file in a bundle.
    pub fn file_name(&self, extension: impl Display, compress: bool) -> String {
        format!(
            "{:x}.{extension}{}",
            self.hash,
            if compress { ".zst" } else { "" }
        )
    }

    /// The content of that file.
    pub fn into_file(self, compress: bool) -> Vec<u8> {
        if compress {
            self.frame.0
        } else {
            self.unpack()
        }
    }
}

pub(super) fn frame(bytes: &[u8], level: i32) -> Bytes {
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    zstd_safe::compress(&mut frame, bytes, level).expect("the buffer holds the worst case");
    frame.shrink_to_fit();
    Bytes(frame)
}

pub(super) fn unframe(frame: &Bytes) -> Vec<u8> {
    let size = zstd_safe::get_frame_content_size(&frame.0).ok().flatten();
    let mut bytes = Vec::with_capacity(size.unwrap_or_default() as usize);
    zstd_safe::decompress(&mut bytes, &frame.0)
        .expect("we wrote the frame, and it passed its checksum");
    bytes
}

fn key(hash: ArtifactHash) -> Key<Bytes> {
    Key::new("artifact", hash)
}
