//! An artifact's bytes: hashed, compressed and cached, once each.

use cudakit_core::{hash::ArtifactHash, target::ArtifactKind};

use crate::{
    Error, ErrorKind,
    cache::{Cache, Digest, Key},
    error::Result,
    limits::MAX_ARTIFACT,
};

/// The level past which an unoptimised build script pays much time for few bytes.
const ZSTD_LEVEL: i32 = 9;

#[derive(Debug, Clone)]
pub(super) struct Packed {
    pub hash: ArtifactHash,
    pub size: u64,
    pub frame: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
#[error("an artifact of {0} bytes is over the limit of {MAX_ARTIFACT}; split its source")]
struct TooLarge(u64);

impl Packed {
    pub fn store(bytes: &[u8], cache: &Cache) -> Result<Self> {
        let size = bytes.len() as u64;
        if size > MAX_ARTIFACT.0 {
            return Err(Error::new(ErrorKind::Compile, TooLarge(size)));
        }
        let mut frame = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
        zstd_safe::compress(&mut frame, bytes, ZSTD_LEVEL)
            .expect("the buffer holds the worst case");
        frame.shrink_to_fit();
        let hash = ArtifactHash::of(bytes);
        cache.put_bytes(key(hash), &frame);
        Ok(Self { hash, size, frame })
    }

    /// The artifact with this hash, as [`name`](Self::name) spells it.
    pub fn recall(name: &str, cache: &Cache) -> Option<Self> {
        let hash = name.parse().ok()?;
        let frame = cache.get_bytes(key(hash))?;
        Some(Self {
            hash,
            size: zstd_safe::get_frame_content_size(&frame).ok()??,
            frame,
        })
    }

    pub fn name(&self) -> String {
        format!("{:x}", self.hash)
    }

    pub fn unpack(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.size as usize);
        zstd_safe::decompress(&mut bytes, &self.frame)
            .expect("we wrote the frame, and it passed its checksum");
        bytes
    }

    /// The name of its file in a bundle.
    pub fn file_name(&self, kind: ArtifactKind, compress: bool) -> String {
        format!(
            "{:x}.{kind}{}",
            self.hash,
            if compress { ".zst" } else { "" }
        )
    }

    /// The content of that file.
    pub fn into_file(self, compress: bool) -> Vec<u8> {
        if compress { self.frame } else { self.unpack() }
    }
}

fn key(hash: ArtifactHash) -> Digest {
    Key::new("artifact").with(hash.as_bytes()).finish()
}
