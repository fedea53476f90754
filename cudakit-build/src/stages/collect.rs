//! The last stage: from compiled areas to a bundle and its Rust.
//!
//! It is cached whole, because parsing and printing take an unoptimised build script far longer
//! than copying does.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use cudakit_core::{
    bundle,
    bundle::{Artifact, Manifest, Origin},
    hash::ArtifactHash,
    interface::Interface,
    target::ArtifactKind,
};

use super::{Session, compile::Compiled, packed::Packed, plan::Plan, translate::Tier};
use crate::{
    Error, ErrorKind,
    bundle::{Bundle, Product, Slot, origin},
    cache::{Digest, Key, State},
    error::{IoContext, Result},
    limits::MAX_INPUT,
    nvcc::split_diagnostics,
    project::{Area, Front, OUTSIDE, is_of_project},
    words,
};

#[derive(Debug, thiserror::Error)]
#[error("{file}: {reason}")]
struct Inconsistent {
    file: String,
    reason: cudakit_core::interface::Mismatch,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} keeps being written during the build, so a bundle cannot vouch for it; build again once \
     it is saved, and let no `command` or build script write to its own inputs"
)]
struct Unsettled(String);

impl Session<'_> {
    pub(super) fn product_key(&self, plans: &[Plan], folder: &str) -> Digest {
        let mut key = Key::new("product")
            .with(self.toolkit.identity)
            .with(folder)
            .with([u8::from(self.project.compress)]);
        for plan in plans {
            let area = plan.subject.area;
            key = key
                .with(format!(
                    "{:?}",
                    (&area.name, &area.source, area.settings(), &area.budget)
                ))
                .with(format!(
                    "{:?}",
                    (area.check_shared_addresses, self.compilers(area))
                ))
                .with_all(self.variables(plan).values().map(|it| it.to_string()))
                .with_all(plan.built.names())
                .with_all(plan.scans.keys().map(|arch| arch.to_string()))
                .with_all(
                    plan.scans
                        .values()
                        .flat_map(|scan| [scan.exact, scan.project.state]),
                )
                .with_all(plan.scans.values().map(|scan| &scan.warnings));
        }
        key.finish()
    }

    pub(super) fn recall_product(&self, key: Digest, plans: &[Plan]) -> Option<Product> {
        let [manifest, rust, names, warnings] = self.cache.get(key)?;
        let files = names.lines().map(|name| {
            let packed = Packed::recall(name.split('.').next()?, self.cache)?;
            Some((name.into(), packed.into_file(self.project.compress)))
        });
        let files = files.collect::<Option<_>>()?;
        Some(Product {
            manifest,
            rust,
            files,
            warnings: show_warnings(plans, &warnings),
        })
    }

    pub(super) fn collect(
        &self,
        key: Digest,
        plans: &[Plan],
        compiled: Vec<Compiled>,
        folder: &str,
    ) -> Result<Product> {
        let warnings: Vec<_> = plans
            .iter()
            .zip(&compiled)
            .map(|(plan, it)| warnings_of(plan, it))
            .collect();
        let warnings = warnings.join("\0");

        let (mut areas, mut files) = (Vec::new(), BTreeMap::new());
        let mut is_settled = true;
        for (plan, compiled) in plans.iter().zip(compiled) {
            areas.push(bundle::Area {
                name: plan.subject.area.name.clone(),
                origin: self.origin(plan, &mut is_settled)?,
                interface: interface(plan, &compiled)?,
                artifacts: self.artifacts(plan, compiled, &mut files),
            });
        }
        let bundle = Bundle {
            manifest: Manifest::new(areas),
            files,
        };
        let product = bundle.into_product(self.project, folder, show_warnings(plans, &warnings))?;
        if is_settled {
            let names = Vec::from_iter(product.files.keys().map(String::as_str)).join("\n");
            self.cache
                .put(key, &[&product.manifest, &product.rust, &names, &warnings]);
        }
        Ok(product)
    }

    fn origin(&self, plan: &Plan, is_settled: &mut bool) -> Result<Origin> {
        let area = plan.subject.area;
        let mut origin = Origin {
            source: area.source.clone(),
            toolkit: self.toolkit.version().into(),
            settings: area.settings(),
            tiers: plan.tiers.clone(),
            variables: self.variables(plan),
            ..Origin::default()
        };
        origin
            .settings
            .extend(origin::environment_setting(&self.compilers(area)));
        let mut paths = BTreeSet::new();
        paths.insert(&area.source);
        paths.extend(plan.scans.values().flat_map(|scan| &scan.project.paths));
        for path in paths.into_iter().filter(|path| is_of_project(path)) {
            let real = origin::locate(path, &plan.subject.places, self.env);
            if let Some(name) = path.strip_prefix(OUTSIDE) {
                origin.unrecorded.insert(name.into());
            } else if let State::File(digest) = self.files.state(&real) {
                // Of a file that changed, the compiler may have read either version.
                let hash = self
                    .source_hashes
                    .get(digest, || origin::hash_source(&real, Some(digest)))
                    .filter(|_| !self.files.has_changed(&real));
                if hash.is_none() && self.project.is_shipped {
                    MAX_INPUT.check_file(&real).cannot("read", &real)?;
                    let file = plan.subject.places.spelled(path);
                    return Err(Error::new(ErrorKind::SourceChanged, Unsettled(file)));
                }
                *is_settled &= hash.is_some();
                origin
                    .inputs
                    .insert(path.clone(), hash.unwrap_or(origin::UNKNOWN_SOURCE));
            } else {
                origin.absent.insert(path.clone());
            }
        }
        Ok(origin)
    }

    fn variables(&self, plan: &Plan) -> BTreeMap<String, ArtifactHash> {
        let names = plan.scans.values().flat_map(|scan| &scan.variables);
        names
            .filter_map(|name| origin::record_variable(name, self.env))
            .collect()
    }

    /// What shapes the area on this machine, besides the toolkit's version.
    fn compilers(&self, area: &Area) -> Vec<(&'static str, String)> {
        let mut variables = self.toolkit.variables.clone();
        if let Front::Crate(_) = area.front {
            variables.extend(
                self.rust_toolchain()
                    .map(|it| ("RUSTC", it.version.clone())),
            );
        }
        variables
    }

    /// Describes the area's artifacts, and adds their bytes to `files`.
    fn artifacts(
        &self,
        plan: &Plan,
        mut compiled: Compiled,
        files: &mut BTreeMap<String, Vec<u8>>,
    ) -> Vec<Artifact> {
        let compress = self.project.compress;
        let mut describe = |kind, arch, min_driver, packed: Packed| {
            let (file, sha256, size) = (packed.file_name(kind, compress), packed.hash, packed.size);
            files
                .entry(file.clone())
                .or_insert_with(|| packed.into_file(compress));
            let usage = BTreeMap::new();
            Artifact {
                kind,
                arch,
                sha256,
                file,
                size,
                min_driver,
                isa: None,
                parent_tier: None,
                parent: None,
                usage,
            }
        };
        let artifact = |slot| match slot {
            Slot::Cubin(arch) => {
                let cubin = compiled
                    .cubins
                    .remove(&arch)
                    .expect("all that is wanted is built");
                let (tier, driver) = (plan.tiers[&arch], self.toolkit.cubin_driver());
                Artifact {
                    parent_tier: Some(tier),
                    parent: Some(compiled.tiers[&tier].ptx.hash),
                    usage: cubin.usage,
                    ..describe(ArtifactKind::Cubin, arch, driver, cubin.image)
                }
            }
            Slot::Ptx(tier) => {
                let Tier { ptx, isa, .. } = &*compiled.tiers[&tier];
                Artifact {
                    isa: Some(*isa),
                    ..describe(
                        ArtifactKind::Ptx,
                        tier.arch(),
                        isa.min_driver(),
                        ptx.clone(),
                    )
                }
            }
        };
        plan.slots().into_iter().map(artifact).collect()
    }
}

fn interface(plan: &Plan, compiled: &Compiled) -> Result<Interface> {
    let mut interface = Interface::default();
    for tier in compiled.tiers.values() {
        interface.merge(tier.interface.clone()).map_err(|reason| {
            Error::new(
                ErrorKind::Compile,
                Inconsistent {
                    file: plan.subject.area.source.clone(),
                    reason,
                },
            )
        })?;
    }
    Ok(interface)
}

/// All that the compilers said of one area, with portable paths.
fn warnings_of(plan: &Plan, compiled: &Compiled) -> String {
    let scans = plan.built.archs().map(|arch| &plan.scans[&arch].warnings);
    let tiers = compiled.tiers.values().map(|tier| &tier.warnings);
    let cubins = compiled.cubins.values().map(|cubin| &cubin.warnings);
    let area = plan.subject.area;
    let unused = match &area.front {
        Front::Ready(files) if plan.built.is_empty() => Some(format!(
            "{}: warning: PTX for {} cannot be assembled for any architecture that is built, so the \
             area `{}` is empty; give it `archs`\n",
            area.source,
            words::list(files.keys()),
            area.name
        )),
        _ => None,
    };
    scans
        .chain(tiers)
        .chain(cubins)
        .chain(&unused)
        .map(|it| it.replace('\0', ""))
        .collect()
}

/// Each warning once, with this machine's paths. `stored` has the areas' texts, between NULs.
fn show_warnings(plans: &[Plan], stored: &str) -> Vec<String> {
    let mut warnings = Vec::new();
    for (plan, text) in plans.iter().zip(stored.split('\0')) {
        let places = &plan.subject.places;
        warnings.extend(split_diagnostics(
            &places.spelled(text),
            &places.spelled(&plan.subject.area.source),
        ));
    }
    let mut seen = HashSet::new();
    warnings.retain(|warning| seen.insert(warning.lines().next().map(String::from)));
    warnings
}
