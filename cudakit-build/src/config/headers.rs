//! Libraries of headers that are fetched: the entries of `[headers]`.

use cudakit_core::hash::ArtifactHash;

use super::{Problem, Url};
use crate::support::words;

/// Each version of NVIDIA's wheel nvidia-cutlass, without its last `.0`, and the wheel's SHA-256.
const CUTLASS: &str = include_str!("cutlass.txt");

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Headers {
    pub source: HeaderSource,
    /// The hash of the wheel or the archive.
    pub sha256: ArtifactHash,
    /// The folders to search, from the top of the archive.
    pub include: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum HeaderSource {
    /// A version of the wheel.
    Cutlass(&'static str),
    Archive(Url),
}

impl Headers {
    /// The name of the one library that a version is enough for.
    pub const CUTLASS: &str = "cutlass";

    /// CUTLASS, by a version such as `3.5.0`, `v3.5.0` or `3.5`.
    pub fn cutlass(version: &str) -> Result<Self, Problem> {
        let plain = |it: &str| {
            let numbers = it.trim().trim_start_matches(['=', 'v', 'V']);
            numbers.trim_end_matches(".0").to_owned()
        };
        let known = || CUTLASS.lines().filter_map(|line| line.split_once(' '));
        match known().find(|it| plain(it.0) == plain(version)) {
            Some((version, hash)) => Ok(Self {
                source: HeaderSource::Cutlass(version),
                sha256: parse_sha256(hash)?,
                include: vec!["include".into(), "tools/util/include".into()],
            }),
            None => Err(Problem::CutlassVersion {
                version: version.into(),
                known: words::list(known().map(|it| it.0)),
            }),
        }
    }

    /// The archive at `url`. With no `include`, its top folder is searched.
    pub fn archive(url: Url, sha256: ArtifactHash, include: &[String]) -> Result<Self, Problem> {
        let folder = |typed: &String| {
            let text = typed.trim().replace('\\', "/");
            let parts = Vec::from_iter(text.split('/').filter(|it| !["", "."].contains(it)));
            match text.starts_with('/') || text.contains(':') || parts.contains(&"..") {
                true => Err(Problem::HeaderFolder(typed.clone())),
                false => Ok(parts.join("/")),
            }
        };
        let mut include = include.iter().map(folder).collect::<Result<Vec<_>, _>>()?;
        if include.is_empty() {
            include.push(String::new());
        }
        Ok(Self {
            source: HeaderSource::Archive(url),
            sha256,
            include,
        })
    }
}

/// Reads a hash as sha256sum, PowerShell or a release's page prints it.
pub(crate) fn parse_sha256(text: &str) -> Result<ArtifactHash, Problem> {
    let lower = text.trim().to_ascii_lowercase();
    let digits = lower.strip_prefix("sha256:").unwrap_or(&lower);
    digits.parse().map_err(|_| Problem::Sha256(text.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_of_cutlass_is_taken_in_any_spelling_and_never_rounded() {
        let source = |version| Headers::cutlass(version).map(|it| it.source).ok();
        for version in ["3.5.0", "v3.5.0", "3.5", "3.5.0.0"] {
            assert_eq!(source(version), Some(HeaderSource::Cutlass("3.5.0")));
        }
        assert_eq!(source("3").or(source("3.50")).or(source("3.5.2")), None);
        assert!(CUTLASS.lines().all(|line| source(&line[..5]).is_some()));
    }

    #[test]
    fn a_folder_of_an_archive_stays_inside_it() {
        let folders = |typed: &str| {
            let url = Url::parse("file:///a.tar").unwrap();
            Headers::archive(url, ArtifactHash::of(b""), &[typed.into()]).map(|it| it.include)
        };
        assert_eq!(folders(r".\lib\include/").unwrap(), ["lib/include"]);
        for typed in ["/usr/include", "a/../..", r"C:\x"] {
            assert!(folders(typed).is_err(), "{typed}");
        }
    }
}
