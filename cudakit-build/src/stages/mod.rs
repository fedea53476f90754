//! The way from sources to a bundle: scan the sources, plan tiers, translate them to PTX,
//! assemble cubins.
//!
//! Each stage is a function of content, and is cached under the hash of all that it reads.

pub(crate) mod addresses;
mod assemble;
mod collect;
mod compile;
mod explain;
pub(crate) mod front;
mod packed;
mod plan;
mod tiers;
mod translate;

use std::path::Path;

use cudakit_core::{hash::ArtifactHash, target::Arch};

use crate::{
    bundle::Product,
    cache::{Cache, Digest, Files, Key},
    config::Options,
    env::Env,
    error::Result,
    nvcc::{Nvcc, Unit},
    project::{Area, Places, Project},
    report::Report,
    sync::Memo,
    toolkit::Toolkit,
};

/// One run of the stages over a project.
pub(crate) struct Session<'a> {
    project: &'a Project,
    toolkit: &'a Toolkit,
    env: &'a Env,
    cache: &'a Cache,
    files: &'a Files,
    report: &'a Report,
    nvcc: Nvcc<'a>,
    scratchpad: front::Scratchpad,
    source_hashes: Memo<Digest, Option<ArtifactHash>>,
}

/// What a [`Session`] borrows.
pub(crate) struct Surroundings<'a> {
    pub env: &'a Env,
    pub cache: &'a Cache,
    pub files: &'a Files,
    pub report: &'a Report,
    /// Where compilers may write.
    pub scratch: &'a Path,
}

/// An area, with the toolkit among its places.
struct Subject<'a> {
    area: &'a Area,
    places: Places,
    /// Equal for areas whose portable paths lead to the same files.
    layout: Digest,
}

impl<'a> Session<'a> {
    pub fn new(project: &'a Project, toolkit: &'a Toolkit, around: Surroundings<'a>) -> Self {
        let Surroundings {
            env,
            cache,
            files,
            report,
            scratch,
        } = around;
        // A launcher changes where a result comes from, never what it is.
        let wrapper = Env::untracked("CUDAKIT_WRAPPER").map(|name| {
            match Path::new(&name).components().count() {
                1 => name.into(),
                _ => project.root.join(name),
            }
        });
        Self {
            project,
            toolkit,
            env,
            cache,
            files,
            report,
            nvcc: Nvcc {
                toolkit,
                wrapper,
                scratch,
            },
            scratchpad: front::Scratchpad::default(),
            source_hashes: Memo::default(),
        }
    }

    /// Builds the project into a bundle that will lie in a folder called `folder`.
    pub fn build(&self, folder: &str) -> Result<Product> {
        let plans = self
            .report
            .phase("preprocess and plan tiers", || self.plan())?;
        let key = self.product_key(&plans, folder);
        if let Some(product) = self
            .report
            .phase("look up the bundle", || self.recall_product(key, &plans))
        {
            return Ok(product);
        }
        let compiled = self
            .report
            .phase("compile PTX and cubins", || self.compile(&plans))?;
        self.report.phase("make the bundle and the Rust", || {
            self.collect(key, &plans, compiled, folder)
        })
    }

    fn subject(&self, area: &'a Area) -> Subject<'a> {
        let places = area.places.with_toolkit(&self.toolkit.spelled_root());
        let layout = Key::new("layout")
            .with_all(places.labels().flat_map(|(a, b)| [a, b]))
            .finish();
        Subject {
            area,
            places,
            layout,
        }
    }
}

impl Subject<'_> {
    fn unit<'u>(&'u self, arch: Arch, options: &'u Options) -> Unit<'u> {
        let Area { name, include, .. } = self.area;
        Unit {
            name,
            source: self.area.source_for(arch),
            include,
            places: &self.places,
            options,
            arch,
        }
    }
}
