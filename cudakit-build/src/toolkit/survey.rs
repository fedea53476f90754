//! Every toolkit in sight, where a build stops at the first.

use std::path::{Path, PathBuf};

use super::{Finder, Toolkit, fetch::RELEASES};

/// One nvcc, where it was found, and whether it can be used.
pub(crate) struct Sighting {
    pub origin: &'static str,
    pub nvcc: PathBuf,
    pub toolkit: Result<Toolkit, String>,
}

impl Finder<'_> {
    /// Each nvcc once, in the order of the search.
    pub fn survey(&self) -> Vec<Sighting> {
        let named = self
            .env
            .path("CUDAKIT_TOOLKIT")
            .map(|path| ("CUDAKIT_TOOLKIT", self.root.join(path)));
        let searched = self
            .places()
            .into_iter()
            .flat_map(|(origin, list)| list(self).into_iter().map(move |it| (origin, it)));
        let mut sightings: Vec<Sighting> = Vec::new();
        for (origin, path) in named.into_iter().chain(searched) {
            let Some(nvcc) = self
                .nvcc_at(&path)
                .filter(|nvcc| sightings.iter().all(|it| it.nvcc != *nvcc))
            else {
                continue;
            };
            let toolkit = match self.examine(&path) {
                Ok(examined) => examined.map_err(|reason| reason.to_string()),
                Err(error) => Err(error.to_string()),
            };
            sightings.push(Sighting {
                origin,
                nvcc,
                toolkit,
            });
        }
        sightings
    }

    /// The releases that can be fetched.
    pub fn releases() -> Vec<&'static str> {
        RELEASES.map(|release| release.name).into()
    }
}

impl Toolkit {
    /// The folder above that of the real nvcc.
    pub fn root(&self) -> &Path {
        let bin = self.wrapped_bin.as_deref().or(self.nvcc.parent());
        bin.and_then(Path::parent).unwrap_or(&self.nvcc)
    }
}
