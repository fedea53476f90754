//! Areas that are not embedded, and so have their tables on the heap.

use std::{
    borrow::Cow,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use cudakit_core::{
    select::Candidate,
    table::{Row, Tables},
    target::PtxTier,
};

use super::{AreaSource, KernelInfo, Store, Symbol, source::Handle};
use crate::error::ArtifactLoadError;

/// Gives the bytes of the artifact with this index, as [`Store::image`] does.
pub(super) trait Images: Send + Sync {
    fn image(&self, index: usize) -> Result<Option<Cow<'_, [u8]>>, ArtifactLoadError>;
}

pub(super) struct OwnedArea<I> {
    pub name: String,
    pub tables: Tables,
    pub candidates: Vec<Candidate>,
    pub images: I,
}

impl<I: Images + 'static> OwnedArea<I> {
    pub fn into_source(self) -> AreaSource {
        // A bundle that is opened again has the same areas. Editing a contract changes no artifact.
        let contracts = Vec::from_iter(self.tables.kernels.iter().map(|it| &it.contracts));
        let content = (&self.name, contracts, &self.tables.constants);
        let id = BuildHasherDefault::<DefaultHasher>::new().hash_one(content);
        AreaSource(Handle::Shared(Arc::new(self), id))
    }
}

impl<I: Images> Store for OwnedArea<I> {
    fn name(&self) -> &str {
        &self.name
    }

    fn tiers(&self) -> &[PtxTier] {
        &self.tables.tiers
    }

    fn candidates(&self) -> Vec<Candidate> {
        self.candidates.clone()
    }

    fn image(&self, index: usize) -> Result<Option<Cow<'_, [u8]>>, ArtifactLoadError> {
        self.images.image(index)
    }

    fn kernel_count(&self) -> usize {
        self.tables.kernels.len()
    }

    fn kernel(&self, index: usize) -> KernelInfo<'_> {
        borrowed(&self.tables.kernels[index])
    }

    fn variable_count(&self) -> usize {
        self.tables.variables.len()
    }

    fn variable(&self, index: usize) -> Symbol<'_> {
        borrowed(&self.tables.variables[index]).symbol
    }

    fn variable_signature(&self, index: usize) -> &str {
        &self.tables.variables[index].signature
    }

    fn constants(&self) -> &str {
        &self.tables.constants
    }
}

fn borrowed(row: &Row) -> KernelInfo<'_> {
    KernelInfo::new(&row.link_name, &row.name, row.tiers, &row.signature)
        .with_bounds(&row.bounds)
        .with_contracts(&row.contracts)
}
