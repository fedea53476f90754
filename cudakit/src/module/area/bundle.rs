//! Areas of a bundle on disk.

use std::{borrow::Cow, path::Path, sync::Arc};

use cudakit_core::{
    bundle::{Artifact, BundleError, Folder},
    target::ArtifactKind,
};

use super::{
    AreaSource, extent,
    owned::{Images, OwnedArea},
};
use crate::error::ArtifactLoadError;

/// A bundle on disk, as `cargo cudakit build` writes it. Feature: `bundle`.
///
/// With one, an application can ship kernels for a new GPU without being rebuilt. An artifact is
/// read when it is loaded, and checked against its hash then. The hashes find damage, not forgery:
/// a bundle is code, so keep it where only those who may change the application can write.
///
/// ```no_run
/// use cudakit::{Bundle, Gpu, load_artifact};
///
/// let gpu = Gpu::open(0)?;
/// let bundle = Bundle::open("kernels")?;
/// let math = bundle.area("math").ok_or("the bundle has no area `math`")?;
/// let module = load_artifact(&gpu, math)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Typed launchers
/// `kernels::Math::try_from(module)` puts a program's own launchers on such a module. It checks that each
/// kernel that the two builds share has the same signature, and the same contract if the launchers' own has
/// one. Variables and exported constants must agree too, except for the value of a constant that differs
/// between the launchers' own tiers.
#[derive(Debug, Clone)]
pub struct Bundle {
    /// Sorted by name.
    areas: Vec<AreaSource>,
}

impl Bundle {
    /// Reads the manifest in the folder `path`.
    ///
    /// # Errors
    /// The manifest is missing, malformed, past a limit, or of a newer format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, BundleError> {
        let folder = Arc::new(Folder::open(path.as_ref())?);
        let areas = folder
            .manifest()
            .areas
            .iter()
            .enumerate()
            .filter(|(_, area)| area.host.as_ref().is_none_or(|it| !it.host_only))
            .map(|(index, area)| {
                let tables = area.tables();
                if tables
                    .kernels
                    .iter()
                    .chain(&tables.variables)
                    .any(|it| it.link_name.contains('\0'))
                {
                    let reason = format!("in the area {:?}, a name has a NUL in it", area.name);
                    return Err(folder.invalid(&reason));
                }
                let folder = Arc::clone(&folder);
                let candidates = area.artifacts.iter().map(Artifact::candidate).collect();
                let (name, images) = (
                    area.name.clone(),
                    Files {
                        folder,
                        area: index,
                    },
                );
                Ok(OwnedArea {
                    name,
                    tables,
                    candidates,
                    images,
                }
                .into_source())
            });
        Ok(Self {
            areas: areas.collect::<Result<_, _>>()?,
        })
    }

    /// The area called `name`.
    pub fn area(&self, name: &str) -> Option<AreaSource> {
        let at = self.areas.binary_search_by(|area| area.name().cmp(name));
        at.ok().map(|at| self.areas[at].clone())
    }

    /// Every area, in the order of their names.
    pub fn areas(&self) -> &[AreaSource] {
        &self.areas
    }
}

/// The artifacts of the area with this index in a bundle's manifest.
struct Files {
    folder: Arc<Folder>,
    area: usize,
}

impl Images for Files {
    fn image(&self, index: usize) -> Result<Option<Cow<'_, [u8]>>, ArtifactLoadError> {
        let artifact = &self.folder.manifest().areas[self.area].artifacts[index];
        let mut bytes = self.folder.read(artifact)?;
        let is_whole = match artifact.kind {
            ArtifactKind::Ptx => extent::is_ptx_text(&bytes),
            _ => extent::is_whole_cubin(&bytes),
        };
        bytes.extend((artifact.kind == ArtifactKind::Ptx).then_some(0));
        Ok(is_whole.then_some(bytes.into()))
    }
}
