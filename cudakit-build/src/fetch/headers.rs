//! The libraries of `[headers]`. Each lies in the cache under its hash, for all projects.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use cudakit_core::hash::ArtifactHash;

use super::{Claim, FetchError, Fetcher, archive};
use crate::{
    cache::{Cache, Digest},
    config::{HeaderSource, Headers},
    error::{Error, ErrorKind, IoContext, Result},
    support::{folders, limits::MAX_HEADER_ARCHIVE, temporary, words},
};

/// The folder of the wheel nvidia-cutlass that mirrors CUTLASS's repository.
const CUTLASS_SOURCE: &str = "cutlass_library/source";

/// Where `headers` are, once they are fetched.
pub(crate) fn headers_folder(headers: &Headers, cache: &Cache) -> PathBuf {
    cache.headers().join(format!("{:.32x}", headers.sha256))
}

impl Fetcher<'_> {
    /// Fetches the library called `name`, unless the cache has it.
    pub fn headers(&self, name: &str, headers: &Headers) -> Result<()> {
        let folder = headers_folder(headers, self.cache);
        let record = folder.with_extension("digest");
        let is_missing = || !(folder.is_dir() && record.is_file());
        if is_missing() {
            let claim = Claim::new(format!("`headers.{name}`"), &folder)?;
            if is_missing() {
                let unpacked = self.unpacked(&claim, headers)?;
                let digest = digest_of(&unpacked);
                claim.io(temporary::write_whole(&record, &|it| {
                    it.write_all(digest.as_bytes())
                }))?;
                claim.complete(&unpacked)?;
            }
        }
        // A bundle records only the archive's hash, so it must be built from the archive's files.
        if fs::read_to_string(&record).cannot("read", &record)? != digest_of(&folder) {
            return Err(was_edited(name, &folder));
        }
        match headers.include.iter().find(|it| !folder.join(it).is_dir()) {
            Some(missing) => Err(no_such_folder(name, missing, &folder)),
            None => Ok(()),
        }
    }

    fn unpacked(&self, claim: &Claim, headers: &Headers) -> Result<PathBuf, FetchError> {
        let expected = headers.sha256;
        let url = match &headers.source {
            HeaderSource::Archive(url) => url,
            HeaderSource::Cutlass(version) => {
                let pin = format!("nvidia-cutlass=={version} --hash=sha256:{expected:x}\n");
                return Ok(self.wheels(claim, &pin)?.join(CUTLASS_SOURCE));
            }
        };
        let downloaded = self.download(url, MAX_HEADER_ARCHIVE);
        let (what, url) = (claim.what.clone(), url.to_string());
        match downloaded.map(|bytes| (ArtifactHash::of(&bytes), bytes)) {
            Ok((found, bytes)) if found == expected => archive::unpack(claim, &bytes),
            Ok((found, _)) => Err(FetchError::WrongHash {
                what,
                url,
                found: format!("{found:x}"),
                expected: format!("{expected:x}"),
            }),
            Err(error) => Err(FetchError::Download { what, url, error }),
        }
    }
}

/// Covers the name and the content of each file below `folder`.
fn digest_of(folder: &Path) -> String {
    let mut hasher = blake3::Hasher::new();
    for name in folders::names_below(folder) {
        let content = Digest::of(fs::read(folder.join(&name)).unwrap_or_default());
        hasher
            .update(name.as_bytes())
            .update(b"\0")
            .update(content.as_ref());
    }
    Digest::from(hasher.finalize()).to_string()
}

fn was_edited(name: &str, folder: &Path) -> Error {
    let message = format!(
        "a file of `headers.{name}` was changed, added or removed in {}, which all projects share. Delete \
         that folder to fetch it again. To keep a change, first copy the header into a folder of `include`",
        folder.display()
    );
    Error::new(ErrorKind::Config, message)
}

fn no_such_folder(name: &str, missing: &str, folder: &Path) -> Error {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.map(|it| format!("{:?}", it.file_name())));
    names.sort();
    let message = format!(
        "`headers.{name}` has no folder {missing:?}; correct its `include`, which starts at the top of \
         the archive. That has: {}",
        words::list(names.iter().take(20))
    );
    Error::new(ErrorKind::Config, message)
}
