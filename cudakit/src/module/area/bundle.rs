//! Areas of a bundle on disk.

use std::{borrow::Cow, path::Path, sync::Arc};

use cudakit_core::{
    bundle,
    bundle::{BundleError, Folder},
    select::Candidate,
    target::{ArtifactKind, PtxTier},
};

use super::{
    AreaSource, Bounds, ImageError, KernelInfo, Store, Symbol, extent,
    owned::{StoredKernel, StoredSymbol},
};

/// A bundle on disk, as `cargo cudakit build` writes it.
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
        let areas = (0..folder.manifest().areas.len()).map(|index| {
            let area = StoredArea::new(Arc::clone(&folder), index).map_err(|reason| {
                let reason = format!(
                    "in the area {:?}, {reason}",
                    folder.manifest().areas[index].name
                );
                folder.invalid(&reason)
            })?;
            Ok(AreaSource::shared(Arc::new(area)))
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

/// An area of a manifest, with the tables that generated code would have for it.
struct StoredArea {
    folder: Arc<Folder>,
    index: usize,
    tiers: Vec<PtxTier>,
    kernels: Vec<StoredKernel>,
    /// Each with its signature.
    variables: Vec<(StoredSymbol, String)>,
}

impl StoredArea {
    fn new(folder: Arc<Folder>, index: usize) -> Result<Self, &'static str> {
        let area = &folder.manifest().areas[index];
        let tiers = area.tiers();
        let bit = |tier| tiers.binary_search(tier).map_or(0, |bit| 1 << bit);

        let mut kernels = Vec::new();
        for kernel in &area.interface.kernels {
            let bounds = kernel.bounds.iter();
            let bounds = bounds.map(|(tier, it)| Bounds::declared(bit(tier), it));
            kernels.push(StoredKernel {
                symbol: StoredSymbol::new(
                    &kernel.entry,
                    &kernel.name,
                    kernel.tiers.iter().map(bit).sum(),
                )?,
                signature: area.interface.signature(kernel),
                bounds: bounds.collect(),
            });
        }

        // A variable is listed once for each form that it takes.
        let by_symbol = area
            .interface
            .variables
            .chunk_by(|a, b| a.symbol == b.symbol);
        let variables = by_symbol.map(|forms| {
            let tiers = forms.iter().flat_map(|form| &form.tiers);
            let mask = tiers.fold(0, |mask, tier| mask | bit(tier));
            let symbol = StoredSymbol::new(&forms[0].symbol, &forms[0].name, mask);
            symbol.map(|it| (it, area.interface.variable_signature(forms)))
        });
        Ok(Self {
            variables: variables.collect::<Result<_, _>>()?,
            kernels,
            tiers,
            index,
            folder,
        })
    }

    fn area(&self) -> &bundle::Area {
        &self.folder.manifest().areas[self.index]
    }
}

impl Store for StoredArea {
    fn name(&self) -> &str {
        &self.area().name
    }

    fn tiers(&self) -> &[PtxTier] {
        &self.tiers
    }

    fn candidates(&self) -> Vec<Candidate> {
        let artifacts = self.area().artifacts.iter();
        artifacts.map(bundle::Artifact::candidate).collect()
    }

    fn image(&self, index: usize) -> Result<Cow<'_, [u8]>, ImageError> {
        let artifact = &self.area().artifacts[index];
        let mut bytes = self.folder.read(artifact).map_err(ImageError::Bundle)?;
        let is_whole = match artifact.kind {
            ArtifactKind::Ptx => extent::is_ptx_text(&bytes),
            _ => extent::is_whole_cubin(&bytes),
        };
        bytes.push(0);
        is_whole.then_some(bytes.into()).ok_or(ImageError::Damaged)
    }

    fn kernel_count(&self) -> usize {
        self.kernels.len()
    }

    fn kernel(&self, index: usize) -> KernelInfo<'_> {
        self.kernels[index].borrow()
    }

    fn variable_count(&self) -> usize {
        self.variables.len()
    }

    fn variable(&self, index: usize) -> Symbol<'_> {
        self.variables[index].0.borrow()
    }

    fn variable_signature(&self, index: usize) -> &str {
        &self.variables[index].1
    }
}
