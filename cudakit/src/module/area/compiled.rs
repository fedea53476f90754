//! Areas of code that is given at run time.

use std::borrow::Cow;

use cudakit_core::{
    hash::ArtifactHash,
    ptx,
    ptx::{Class, Slot},
    select::{Candidate, candidate},
    table::{Bounds, Row, Tables},
    target::{Arch, ArtifactKind, CudaVersion, PtxTier},
};

use super::{
    AreaSource, extent,
    owned::{Images, OwnedArea},
};
use crate::error::{ArtifactLoadError, Error};

/// The mask of the only tier.
const TIER: u64 = 1;

/// Machine code that was assembled from an area's PTX.
#[derive(Debug)]
pub(crate) struct Cubin {
    pub(crate) target: Arch,
    pub(crate) min_driver: CudaVersion,
    pub(crate) bytes: Vec<u8>,
}

impl AreaSource {
    /// An area called `name` whose one artifact is `ptx`. Feature: `jit`.
    ///
    /// Its kernels are found by their PTX names. PTX tells little of a parameter, so a launch checks
    /// the number of arguments, the size of each, and that a float is given a float.
    ///
    /// ```
    /// let ptx = ".version 7.0\n.target sm_80\n.address_size 64\n.entry idle() { ret; }";
    /// let area = cudakit::AreaSource::from_ptx("idle", ptx)?;
    /// assert_eq!(area.tiers().to_string(), "compute_80");
    /// # Ok::<(), cudakit::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`], with the line, if its declarations cannot be read. The driver judges its
    /// code when it is loaded.
    pub fn from_ptx(name: &str, ptx: impl Into<String>) -> Result<Self, Error> {
        Self::compiled(name, ptx.into(), None, &[])
    }

    /// `names` pairs names in the source with those in the PTX.
    pub(crate) fn compiled(
        name: &str,
        mut ptx: String,
        cubin: Option<Cubin>,
        names: &[(String, String)],
    ) -> Result<Self, Error> {
        let invalid = |reason: &dyn ToString| Error::invalid("the PTX", reason.to_string());
        ptx.truncate(ptx.trim_end_matches('\0').len());
        let module = ptx::Module::parse(&ptx).map_err(|error| invalid(&error))?;
        if !extent::is_ptx_text(ptx.as_bytes()) {
            return Err(invalid(&"it has a NUL in it, or does not start as text"));
        }
        let row = |link_name: &String, signature, bounds| {
            let named = names.iter().find(|(_, lowered)| lowered == link_name);
            let name = named.map_or(link_name, |(source, _)| source).clone();
            Row {
                link_name: link_name.clone(),
                name,
                tiers: TIER,
                signature,
                bounds,
                contracts: String::new(),
            }
        };
        let mut kernels = Vec::from_iter(module.entries().iter().map(|entry| {
            let signature = Vec::from_iter(entry.params.iter().map(param)).join(",");
            row(
                &entry.name,
                signature,
                Bounds::declared([(TIER, &entry.bounds)]),
            )
        }));
        let variables = module.variables().iter();
        let mut variables =
            Vec::from_iter(variables.map(|it| row(&it.name, String::new(), Vec::new())));
        for rows in [&mut kernels, &mut variables] {
            rows.sort_by(|a, b| a.link_name.cmp(&b.link_name));
        }

        let tier = PtxTier::new(module.target());
        let artifact = |kind, target, min_driver, mut bytes: Vec<u8>| {
            let hash = ArtifactHash::of(&bytes);
            bytes.extend((kind == ArtifactKind::Ptx).then_some(0));
            (candidate(kind, target, tier, min_driver, hash), bytes)
        };
        let cubin =
            cubin.map(|it| artifact(ArtifactKind::Cubin, it.target, it.min_driver, it.bytes));
        let min_driver = module.isa().min_driver();
        let ptx = artifact(ArtifactKind::Ptx, tier.arch(), min_driver, ptx.into());
        let artifacts = Vec::from_iter(cubin.into_iter().chain([ptx]));
        let area = OwnedArea {
            name: name.to_owned(),
            tables: Tables {
                tiers: vec![tier],
                kernels,
                variables,
                constants: String::new(),
            },
            candidates: artifacts.iter().map(|it| it.0).collect(),
            images: InMemory(artifacts),
        };
        Ok(area.into_source())
    }
}

/// A parameter's part of a signature.
fn param(slot: &Slot) -> String {
    match (slot.class, slot.layout.size()) {
        (Class::Float, 4) => "f32".to_owned(),
        (Class::Float, _) => "f64".to_owned(),
        (_, size) => format!("?{size}"),
    }
}

/// Artifacts as the driver takes them, so PTX has a closing NUL.
struct InMemory(Vec<(Candidate, Vec<u8>)>);

impl Images for InMemory {
    fn image(&self, index: usize) -> Result<Option<Cow<'_, [u8]>>, ArtifactLoadError> {
        let (candidate, bytes) = &self.0[index];
        let is_whole = candidate.kind() == ArtifactKind::Ptx || extent::is_whole_cubin(bytes);
        Ok(is_whole.then_some(bytes.into()))
    }
}
