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
        let size = bytes.len() as u64;
        if size > MAX_ARTIFACT.0 {
            let message = format!(
                "an artifact of {size} bytes is over the limit of {MAX_ARTIFACT}; split its source"
            );
            return Err(Error::new(ErrorKind::Compile, message));
        }
        let mut frame = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
        zstd_safe::compress(&mut frame, bytes, ZSTD_LEVEL)
            .expect("the buffer holds the worst case");
        frame.shrink_to_fit();
        let (hash, frame) = (ArtifactHash::of(bytes), Bytes(frame));
        cache.put(&key(hash), &frame);
        Ok(Self { hash, size, frame })
    }

    pub fn unpack(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.size as usize);
        zstd_safe::decompress(&mut bytes, &self.frame.0)
            .expect("we wrote the frame, and it passed its checksum");
        bytes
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

fn key(hash: ArtifactHash) -> Key<Bytes> {
    Key::new("artifact", hash)
}
