//! What the build puts into the binary.

use std::{any::TypeId, borrow::Cow, fmt, hash::Hash};

use cudakit_core::{
    hash::ArtifactHash,
    select::{Candidate, Policy, Selection, candidate},
    target::{Arch, ArtifactKind, ComputeCapability, CudaVersion, PtxIsa, PtxTier, TierSet},
};

use super::{AreaSource, Image, KernelInfo, VariableInfo};
use crate::util::debug_fields;

/// The trait of the generated `Area` enum, which has a variant for each area of a build.
///
/// ```
/// use cudakit::KernelArea;
///
/// fn list<Area: KernelArea>() {
///     for area in Area::ALL {
///         println!("{}: {}", area.name(), area.embedded().tiers());
///     }
/// }
/// ```
#[doc(alias = "translation_unit")]
pub trait KernelArea: Copy + Eq + Hash + fmt::Debug + Send + Sync + 'static {
    /// Every area, in the order of their names.
    const ALL: &'static [Self];

    /// All that the binary holds for this area.
    fn embedded(self) -> &'static AreaPtx;

    /// The area's name, as in `cudakit.toml`.
    fn name(self) -> &'static str {
        self.embedded().name()
    }
}

/// All that one area embeds: its PTX tiers, and the cubins assembled from them.
#[doc(alias("EmbeddedArea", "fatbin"))]
pub struct AreaPtx {
    name: &'static str,
    pub(super) tiers: &'static [PtxTier],
    cubins: &'static [EmbeddedCubin],
    ptx: &'static [EmbeddedPtx],
    pub(super) kernels: &'static [KernelInfo<'static>],
    pub(super) variables: &'static [VariableInfo<'static>],
    pub(super) constants: &'static str,
    pub(super) types: &'static [GeneratedType],
    pub(super) is_outline: bool,
}

/// A type as signatures write it, and the Rust type that was generated for it.
type GeneratedType = (&'static str, fn() -> TypeId);

impl AreaPtx {
    /// For generated code. `kernels` and `variables` are sorted by their PTX names.
    ///
    /// # Safety
    /// The driver is given no length, so each image that unpacks must be a whole cubin or PTX text,
    /// as its list says, and an uncompressed cubin must be aligned to 16 bytes. Launches are
    /// checked against the tables, which must describe that code.
    #[doc(hidden)]
    pub const unsafe fn new(
        name: &'static str,
        tiers: &'static [PtxTier],
        cubins: &'static [EmbeddedCubin],
        ptx: &'static [EmbeddedPtx],
        kernels: &'static [KernelInfo<'static>],
        variables: &'static [VariableInfo<'static>],
    ) -> Self {
        assert!(tiers.len() <= 64, "an area can have at most 64 tiers");
        Self {
            name,
            tiers,
            cubins,
            ptx,
            kernels,
            variables,
            constants: "",
            types: &[],
            is_outline: false,
        }
    }

    /// For generated code, of an area that exports constants.
    #[doc(hidden)]
    #[must_use]
    pub const fn with_constants(self, constants: &'static str) -> Self {
        Self { constants, ..self }
    }

    /// For generated code, of an area whose kernels with contracts take structs, enums or arrays.
    ///
    /// # Safety
    /// Each type must be the one that its text means.
    #[doc(hidden)]
    #[must_use]
    pub const unsafe fn with_types(self, types: &'static [GeneratedType]) -> Self {
        Self { types, ..self }
    }

    /// For generated code, of a build with `CUDAKIT_ARCHS=none`.
    #[doc(hidden)]
    #[must_use]
    pub const fn without_device_code(self) -> Self {
        Self {
            is_outline: true,
            ..self
        }
    }

    /// The area's name, as in `cudakit.toml`.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The tiers whose code is here, as PTX or in a cubin.
    pub fn tiers(&self) -> TierSet {
        self.tiers.iter().copied().collect()
    }

    /// The cubins, lowest target first.
    pub const fn cubins(&self) -> &'static [EmbeddedCubin] {
        self.cubins
    }

    /// The PTX, lowest tier first.
    pub const fn ptx(&self) -> &'static [EmbeddedPtx] {
        self.ptx
    }

    /// Which artifact `device` would get under `driver`, and why. It needs neither.
    pub fn select(
        &'static self,
        device: ComputeCapability,
        driver: CudaVersion,
        policy: &Policy,
    ) -> Selection {
        AreaSource::from(self).select(device, driver, policy)
    }

    pub(super) fn artifacts(&self) -> impl Iterator<Item = (Candidate, &Image)> {
        let cubins = self.cubins.iter().map(|it| (it.identity, &it.image));
        cubins.chain(self.ptx.iter().map(|it| (it.identity, &it.image)))
    }
}

debug_fields!(AreaPtx, |it| name: it.name, cubins: it.cubins, ptx: it.ptx);

/// Machine code for one architecture, embedded in the binary.
#[derive(Debug)]
pub struct EmbeddedCubin {
    identity: Candidate,
    image: Image,
}

impl EmbeddedCubin {
    /// For generated code.
    #[doc(hidden)]
    pub const fn new(
        target: Arch,
        tier: PtxTier,
        min_driver: CudaVersion,
        hash: ArtifactHash,
        image: Image,
    ) -> Self {
        let identity = candidate(ArtifactKind::Cubin, target, tier, min_driver, hash);
        Self { identity, image }
    }

    /// What it was assembled for.
    pub fn target(&self) -> Arch {
        self.identity.target()
    }

    /// The tier that it was assembled from.
    pub fn tier(&self) -> PtxTier {
        self.identity.tier()
    }
}

/// The PTX of one tier, embedded in the binary.
#[derive(Debug)]
pub struct EmbeddedPtx {
    identity: Candidate,
    isa: PtxIsa,
    image: Image,
}

impl EmbeddedPtx {
    /// For generated code.
    #[doc(hidden)]
    pub const fn new(
        tier: PtxTier,
        isa: PtxIsa,
        min_driver: CudaVersion,
        hash: ArtifactHash,
        image: Image,
    ) -> Self {
        Self {
            identity: candidate(ArtifactKind::Ptx, tier.arch(), tier, min_driver, hash),
            isa,
            image,
        }
    }

    /// Its `.target`.
    pub fn tier(&self) -> PtxTier {
        self.identity.tier()
    }

    /// Its `.version`.
    pub fn isa(&self) -> PtxIsa {
        self.isa
    }
}

macro_rules! artifact_methods {
    ($($type:ty),*) => {$(
        impl $type {
            /// The oldest driver that loads it.
            pub fn min_driver(&self) -> CudaVersion {
                self.identity.min_driver()
            }

            /// The hash of its uncompressed bytes.
            pub fn hash(&self) -> ArtifactHash {
                self.identity.hash()
            }

            /// The number of its uncompressed bytes.
            pub fn size(&self) -> usize {
                self.image.size()
            }

            /// Its uncompressed bytes, for another loader or a tool. `None` if the binary is
            /// damaged.
            pub fn bytes(&self) -> Option<Cow<'static, [u8]>> {
                self.image.bytes()
            }
        }
    )*};
}
artifact_methods!(EmbeddedCubin, EmbeddedPtx);
