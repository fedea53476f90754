//! The libraries of `[headers]`. Each lies in the cache under its hash, for all projects.

use std::{
    fs,
    path::{Path, PathBuf},
};

use cudakit_core::hash::ArtifactHash;

use super::{Claim, FetchError, Fetcher, archive};
use crate::{
    cache::Cache,
    config::{HeaderSource, Headers},
    error::{Error, ErrorKind, Result},
    support::{limits::MAX_HEADER_ARCHIVE, words},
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
        if !folder.is_dir() {
            let claim = Claim::new(format!("`headers.{name}`"), &folder)?;
            if !folder.is_dir() {
                claim.complete(&self.unpacked(&claim, headers)?)?;
            }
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
