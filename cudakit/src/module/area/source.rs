//! One view of an area, wherever it is kept.

use std::{any::TypeId, borrow::Cow, fmt, sync::Arc};

use cudakit_core::{
    select::{Candidate, Policy, Selection, select},
    target::{ArtifactKind, ComputeCapability, CudaVersion, PtxTier, TierSet},
};

use super::{AreaPtx, KernelArea, KernelInfo, Symbol};
use crate::{error::ArtifactLoadError, util::unwind_safe};

/// An area to load from: one that is embedded, or one of a bundle on disk.
///
/// A generated `Area` converts into it, so it is rarely named. Clones are cheap.
///
/// ```
/// # fn f(area: impl cudakit::KernelArea) {
/// use cudakit::{AreaSource, ComputeCapability, CudaVersion, Policy};
///
/// let source: AreaSource = area.into();
/// let (ada, driver) = (ComputeCapability::new(8, 9), CudaVersion::new(12, 6));
/// println!("{}", source.select(ada, driver, &Policy::new()));
/// # }
/// ```
#[derive(Clone)]
pub struct AreaSource(pub(super) Handle);

#[derive(Clone)]
pub(super) enum Handle {
    Embedded(&'static AreaPtx),
    /// With its [`id`](AreaSource::id).
    #[cfg_attr(not(feature = "bundle"), expect(dead_code))]
    Shared(Arc<dyn Store>, u64),
}

/// What the loader needs of a place where an area is kept.
pub(crate) trait Store: Send + Sync {
    fn name(&self) -> &str;

    /// The tiers that the masks of the tables stand for.
    fn tiers(&self) -> &[PtxTier];

    fn candidates(&self) -> Vec<Candidate>;

    /// The bytes of the `index`th candidate: a whole cubin, or PTX with a closing NUL. `None` if
    /// they are damaged.
    fn image(&self, index: usize) -> Result<Option<Cow<'_, [u8]>>, ArtifactLoadError>;

    fn kernel_count(&self) -> usize;

    /// Kernels are sorted by their PTX names.
    fn kernel(&self, index: usize) -> KernelInfo<'_>;

    fn variable_count(&self) -> usize;

    /// Variables are sorted by their PTX names.
    fn variable(&self, index: usize) -> Symbol<'_>;

    /// The type of that variable, written as in a kernel's signature. It is empty if unknown.
    fn variable_signature(&self, index: usize) -> &str;

    /// As `Tables::constants`.
    fn constants(&self) -> &str;

    /// The generated type that a signature means by `text`, such as `{8 1c9f03aa}`. Only an embedded area
    /// has any, and only for its kernels with contracts.
    fn generated_type(&self, _text: &str) -> Option<TypeId> {
        None
    }
}

unwind_safe!(AreaSource);

impl AreaSource {
    /// The area's name, as in `cudakit.toml`.
    pub fn name(&self) -> &str {
        self.store().name()
    }

    /// The tiers whose code it has, as PTX or in a cubin.
    pub fn tiers(&self) -> TierSet {
        self.store().tiers().iter().copied().collect()
    }

    /// Which artifact `device` would get under `driver`, and why. It needs neither.
    pub fn select(
        &self,
        device: ComputeCapability,
        driver: CudaVersion,
        policy: &Policy,
    ) -> Selection {
        select(self.store().candidates(), device, driver, policy)
    }

    /// Whether it was built with `CUDAKIT_ARCHS=none`.
    pub(crate) fn is_outline(&self) -> bool {
        matches!(self.0, Handle::Embedded(area) if area.is_outline)
    }

    pub(crate) fn store(&self) -> &dyn Store {
        match &self.0 {
            Handle::Embedded(area) => *area,
            Handle::Shared(store, _) => &**store,
        }
    }

    /// A number that tells it from other areas with an artifact of the same hash.
    #[inline]
    pub(crate) fn id(&self) -> u64 {
        match &self.0 {
            Handle::Embedded(area) => std::ptr::from_ref(*area).addr() as u64,
            Handle::Shared(_, id) => *id,
        }
    }

    pub(crate) fn is(&self, area: &AreaPtx) -> bool {
        matches!(self.0, Handle::Embedded(it) if std::ptr::eq(it, area))
    }
}

impl From<&'static AreaPtx> for AreaSource {
    fn from(area: &'static AreaPtx) -> Self {
        Self(Handle::Embedded(area))
    }
}

impl<K: KernelArea> From<K> for AreaSource {
    fn from(area: K) -> Self {
        area.embedded().into()
    }
}

impl fmt::Debug for AreaSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AreaSource").field(&self.name()).finish()
    }
}

impl Store for AreaPtx {
    fn name(&self) -> &str {
        self.name()
    }

    fn tiers(&self) -> &[PtxTier] {
        self.tiers
    }

    fn candidates(&self) -> Vec<Candidate> {
        self.artifacts().map(|(candidate, _)| candidate).collect()
    }

    fn image(&self, index: usize) -> Result<Option<Cow<'_, [u8]>>, ArtifactLoadError> {
        let artifact = self.artifacts().nth(index);
        Ok(artifact.and_then(|(it, image)| match it.kind() {
            ArtifactKind::Ptx => image.unpack(),
            _ => image.bytes(),
        }))
    }

    fn kernel_count(&self) -> usize {
        self.kernels.len()
    }

    fn kernel(&self, index: usize) -> KernelInfo<'_> {
        self.kernels[index]
    }

    fn variable_count(&self) -> usize {
        self.variables.len()
    }

    fn variable(&self, index: usize) -> Symbol<'_> {
        self.variables[index].symbol
    }

    fn variable_signature(&self, index: usize) -> &str {
        self.variables[index].signature
    }

    fn constants(&self) -> &str {
        self.constants
    }

    fn generated_type(&self, text: &str) -> Option<TypeId> {
        self.types.iter().find(|it| it.0 == text).map(|it| it.1())
    }
}
