//! Installs NVIDIA's wheels into the cache.

use std::env::consts;

use super::{Finder, Toolkit, ToolkitError, Unusable, fit::Versions};
use crate::{
    cache::FileHashes,
    fetch::{Claim, Fetcher},
};

/// A release that can be fetched.
#[derive(Clone, Copy)]
pub(super) struct Release {
    pub name: &'static str,
    /// The newest GCC, Clang, MSVC and glibc 2.x that it takes. The first three are the limits in
    /// its `crt/host_config.h`. glibc 2.42 declares `rsqrt`, and headers before 13.2 contradict it.
    pub newest_hosts: Versions,
    /// For pip. All five wheels are pinned: on its own, pip would pair nvcc with a newer nvvm,
    /// whose PTX that nvcc's ptxas refuses.
    requirements: &'static str,
}

macro_rules! release {
    ($name:literal, $newest_hosts:expr) => {
        Release {
            name: $name,
            newest_hosts: $newest_hosts,
            requirements: include_str!(concat!("wheels/", $name, ".txt")),
        }
    };
}

/// Oldest first.
pub(super) const RELEASES: [Release; 6] = [
    release!("13.0", [15, 20, 1949, 41]),
    release!("13.1", [15, 21, 1949, 41]),
    release!("13.2", [15, 21, 1959, u32::MAX]),
    release!("13.3", [15, 21, 1959, u32::MAX]),
    release!("13.4", [16, 22, 1959, u32::MAX]),
    release!("13.5", [16, 22, 1959, u32::MAX]),
];

impl Release {
    /// Its folder among the cache's toolkits.
    pub fn folder_name(&self) -> String {
        format!("cuda-{}-{}-{}", self.name, consts::OS, consts::ARCH)
    }
}

impl Finder<'_> {
    /// The oldest release that the pin admits and that works on this host.
    ///
    /// Should the likeliest one not work after all, the newest is taken and none in between, since
    /// each is a large download.
    pub fn fetch(&self) -> Result<Toolkit, ToolkitError> {
        let releases = self.admitted_releases();
        let Some((likeliest, newest)) = self.likeliest(&releases)?.zip(releases.last()) else {
            let pin = self.config.version.clone();
            return Err(ToolkitError::NoWheels(
                pin.expect("only a pin rules out releases"),
            ));
        };
        let toolkit = self.fetch_release(&likeliest)?;
        match likeliest.name == newest.name || self.fits(&toolkit)? {
            true => Ok(toolkit),
            false => self.fetch_release(newest),
        }
    }

    /// One release from the cache, installed first unless it is there and whole.
    fn fetch_release(&self, wanted: &Release) -> Result<Toolkit, ToolkitError> {
        let folder = self.cache.toolkits().join(wanted.folder_name());
        let unusable = |reason| ToolkitError::FetchedUnusable {
            folder: folder.clone(),
            reason,
        };
        let claim = Claim::new(format!("CUDA {}", wanted.name), &folder)?;
        match self.examine(&folder)? {
            Ok(toolkit) => return Ok(toolkit),
            Err(reason @ (Unusable::NotPinned { .. } | Unusable::HostCompiler(_))) => {
                return Err(unusable(reason));
            }
            Err(_) => {}
        }
        claim.complete(&self.fetcher().wheels(&claim, wanted.requirements)?)?;

        // The files are newer than this build's view of the disk, so take a fresh one.
        let finder = Finder {
            files: &FileHashes::new(),
            ..*self
        };
        finder.examine(&folder)?.map_err(unusable)
    }

    pub fn fetcher(&self) -> Fetcher<'_> {
        Fetcher {
            root: self.root,
            env: self.env,
            cache: self.cache,
            forbidden_by: self.config.network_forbidden_by,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_release_pins_five_wheels_with_hashes() {
        for Release {
            name: release,
            requirements,
            ..
        } in RELEASES
        {
            let joined = requirements.replace("\\\n", "");
            let wheels: Vec<_> = joined
                .lines()
                .filter(|line| !line.starts_with('#'))
                .collect();
            assert_eq!(wheels.len(), 5);
            assert!(
                wheels
                    .iter()
                    .all(|line| line.contains("==") && line.contains("--hash=sha256:"))
            );
            for compiler in ["nvidia-cuda-nvcc", "nvidia-nvvm"] {
                assert!(joined.contains(&format!("{compiler}=={release}.")));
            }
        }
    }
}
