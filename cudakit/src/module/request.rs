//! The exact artifact to load.

use std::borrow::Cow;

use cudakit_core::{
    hash::ArtifactHash,
    select::{Candidate, Policy, select},
};

use super::area::AreaSource;
use crate::{
    device::DeviceAttributes, driver::LoadFailure, error::ArtifactLoadError, types::LoadedArtifact,
};

/// The exact artifact to load, chosen before the driver sees a byte.
///
/// ```no_run
/// # fn f(area: impl cudakit::KernelArea) -> Result<(), Box<dyn std::error::Error>> {
/// use cudakit::{Gpu, Jit, ModuleRequest, Policy, load_artifact};
///
/// let gpu = Gpu::open(0)?;
/// let request = ModuleRequest::select(area, gpu.attributes(), &Policy::new().jit(Jit::Forbid))?;
/// println!("loading {}", request.artifact());
/// let module = load_artifact(&gpu, request)?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct ModuleRequest {
    pub(super) area: AreaSource,
    /// The artifact's place among the area's candidates.
    pub(super) index: usize,
    candidate: Candidate,
}

impl ModuleRequest {
    /// The artifact of `area` that fits `device` best under `policy`.
    ///
    /// The choice is a pure function of the artifacts, the compute capability, the driver's version and
    /// `policy`; [`Selection`](crate::Selection) gives its order. Artifacts that need a newer driver are passed
    /// over. There is no list of known GPUs, so a future device gets PTX.
    ///
    /// CUDA 13 renamed Thor from 10.1 to 11.0, so an 11.0 device also takes PTX for `sm_101a` and `sm_101f`.
    /// That has not run on such a device.
    ///
    /// # Errors
    /// [`ArtifactLoadError::NoArtifact`], which says why each was passed over, or
    /// [`ArtifactLoadError::NoDeviceCode`].
    pub fn select(
        area: impl Into<AreaSource>,
        device: &DeviceAttributes,
        policy: &Policy,
    ) -> Result<Self, ArtifactLoadError> {
        let area = area.into();
        if area.is_outline() {
            let area = area.name().to_owned();
            return Err(ArtifactLoadError::NoDeviceCode { area });
        }
        let selection = area.select(device.compute_capability(), device.driver_version(), policy);
        Self::find(area, selection.candidates(), |it| it.rejection().is_none())
            .map_err(|area| ArtifactLoadError::NoArtifact { area, selection })
    }

    /// The artifact of `area` with this hash, and no other. Loading checks it against the device.
    ///
    /// # Errors
    /// [`ArtifactLoadError::UnknownHash`], if the area has none.
    pub fn pinned(
        area: impl Into<AreaSource>,
        hash: ArtifactHash,
    ) -> Result<Self, ArtifactLoadError> {
        let area = area.into();
        let candidates = area.store().candidates();
        Self::find(area, &candidates, |it| it.hash() == hash)
            .map_err(|area| ArtifactLoadError::UnknownHash { area, hash })
    }

    /// The area.
    pub fn area(&self) -> &AreaSource {
        &self.area
    }

    /// The identity that the module will have.
    pub fn artifact(&self) -> LoadedArtifact {
        LoadedArtifact::new(&self.candidate)
    }

    /// The artifact's unpacked bytes: a cubin, or PTX with a closing NUL.
    ///
    /// They are what `cuModuleLoadData` takes, for an application that loads and keeps its modules
    /// itself, as with cudarc's `Ptx::from_binary`.
    ///
    /// ```no_run
    /// # fn f(area: impl cudakit::KernelArea) -> Result<(), Box<dyn std::error::Error>> {
    /// use cudakit::{Gpu, ModuleRequest, Policy};
    ///
    /// let gpu = Gpu::open(0)?;
    /// let request = ModuleRequest::select(area, gpu.attributes(), &Policy::new())?;
    /// println!("{} has {} bytes", request.artifact(), request.image()?.len());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`ArtifactLoadError::Damaged`], or the error of a bundle whose file cannot be read.
    pub fn image(&self) -> Result<Cow<'_, [u8]>, ArtifactLoadError> {
        let image = self.area.store().image(self.index)?;
        image.ok_or_else(|| ArtifactLoadError::Damaged {
            area: self.area.name().to_owned(),
            artifact: Box::new(self.artifact()),
        })
    }

    pub(crate) fn refused(&self, LoadFailure { error, log }: LoadFailure) -> ArtifactLoadError {
        ArtifactLoadError::Refused {
            area: self.area.name().to_owned(),
            artifact: Box::new(self.artifact()),
            error,
            log,
        }
    }

    /// The request for the first of `candidates` that is `wanted`, or else the area's name.
    fn find(
        area: AreaSource,
        candidates: &[Candidate],
        wanted: impl FnMut(&Candidate) -> bool,
    ) -> Result<Self, String> {
        match candidates.iter().position(wanted) {
            Some(index) => Ok(Self {
                area,
                index,
                candidate: candidates[index],
            }),
            None => Err(area.name().to_owned()),
        }
    }
}

/// What [`load_artifact`](crate::load_artifact) takes: a generated `Area`, anything else that
/// converts into an [`AreaSource`], or a [`ModuleRequest`].
///
/// Only cudakit implements this trait.
pub trait Loadable: Settle {}

impl<T: Settle> Loadable for T {}

/// The private methods of [`Loadable`], which also seal it.
pub trait Settle {
    /// The artifact to load, which `device` can run.
    fn settle(self, device: &DeviceAttributes) -> Result<ModuleRequest, ArtifactLoadError>;
}

impl<A: Into<AreaSource>> Settle for A {
    fn settle(self, device: &DeviceAttributes) -> Result<ModuleRequest, ArtifactLoadError> {
        ModuleRequest::select(self, device, &Policy::new())
    }
}

impl Settle for ModuleRequest {
    /// A request may have been pinned, or made for another device.
    fn settle(self, device: &DeviceAttributes) -> Result<ModuleRequest, ArtifactLoadError> {
        let (capability, driver) = (device.compute_capability(), device.driver_version());
        let policy = Policy::new().older_cubins(true);
        let selection = select(vec![self.candidate], capability, driver, &policy);
        match selection.chosen() {
            Some(_) => Ok(self),
            None => Err(ArtifactLoadError::Incompatible {
                area: self.area.name().to_owned(),
                selection,
            }),
        }
    }
}
