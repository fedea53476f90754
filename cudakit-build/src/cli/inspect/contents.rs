//! What a bundle holds.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, fs,
};

use cudakit_core::{
    bundle,
    bundle::{Folder, Usage},
    hash::ArtifactHash,
    target::{Arch, ArtifactKind, CudaVersion, PtxIsa, PtxTier},
};
use serde::Serialize;

use crate::{
    cli::{
        shell::{self, GOOD},
        table::Table,
    },
    config::Resource,
    project::origin::INCREMENTAL,
    support::words,
};

#[derive(Serialize)]
pub(super) struct Contents<'a> {
    areas: Vec<Area<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    archives: &'a [bundle::Archive],
}

#[derive(Serialize)]
struct Area<'a> {
    name: &'a str,
    source: &'a str,
    toolkit: &'a str,
    /// If it was built incrementally, the kernels that were compiled for that.
    incremental: Option<&'a [String]>,
    /// Whether it was built with `CUDAKIT_ARCHS=none`.
    launchers_only: bool,
    tiers: BTreeSet<PtxTier>,
    artifacts: Vec<Artifact>,
    kernels: Vec<Kernel<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a bundle::HostCode>,
}

#[derive(Serialize)]
struct Artifact {
    kind: ArtifactKind,
    arch: Arch,
    tier: PtxTier,
    isa: Option<PtxIsa>,
    min_driver: CudaVersion,
    size: u64,
    /// There is none if the folder lacks the file, as one with only the manifest does.
    stored_size: Option<u64>,
    sha256: ArtifactHash,
}

#[derive(Serialize)]
struct Kernel<'a> {
    name: &'a str,
    entry: &'a str,
    tiers: &'a BTreeSet<PtxTier>,
    usage: BTreeMap<Arch, Resources>,
}

#[derive(Serialize)]
struct Resources {
    registers: u32,
    shared: u32,
    stack: u32,
    spill_stores: u32,
    spill_loads: u32,
    /// The larger of the spill stores and loads, which is what the table shows.
    #[serde(skip)]
    spills: u32,
}

impl<'a> Contents<'a> {
    pub fn new(folder: &'a Folder, areas: &'a [bundle::Area]) -> Self {
        Self {
            archives: &folder.manifest().archives,
            areas: areas.iter().map(|area| Area::new(folder, area)).collect(),
        }
    }
}

impl<'a> Area<'a> {
    fn new(folder: &Folder, area: &'a bundle::Area) -> Self {
        let artifact = |it: &bundle::Artifact| {
            let path = folder.path().join(&it.file);
            let stored_size = fs::symlink_metadata(path).ok().map(|it| it.len());
            let bundle::Artifact {
                kind,
                arch,
                isa,
                min_driver,
                size,
                sha256,
                ..
            } = *it;
            Artifact {
                kind,
                arch,
                tier: it.tier(),
                isa,
                min_driver,
                size,
                stored_size,
                sha256,
            }
        };
        let kernel = |kernel: &'a cudakit_core::interface::Kernel| {
            let usage = area.artifacts.iter().filter_map(|it| {
                let usage = it.usage.get(&kernel.entry)?;
                let Usage {
                    registers,
                    shared,
                    stack,
                    spill_stores,
                    spill_loads,
                } = *usage;
                Some((
                    it.arch,
                    Resources {
                        registers,
                        shared,
                        stack,
                        spill_stores,
                        spill_loads,
                        spills: Resource::Spills.of(usage),
                    },
                ))
            });
            Kernel {
                name: &kernel.name,
                entry: &kernel.entry,
                tiers: &kernel.tiers,
                usage: usage.collect(),
            }
        };
        Self {
            host: area.host.as_ref(),
            name: &area.name,
            source: &area.origin.source,
            toolkit: &area.origin.toolkit,
            incremental: area
                .origin
                .settings
                .get(INCREMENTAL)
                .and_then(|it| it.get(1..)),
            launchers_only: area.origin.settings.contains_key(bundle::NO_ARCHS),
            tiers: area.artifacts.iter().map(bundle::Artifact::tier).collect(),
            artifacts: area.artifacts.iter().map(artifact).collect(),
            kernels: area.interface.kernels.iter().map(kernel).collect(),
        }
    }
}

impl Kernel<'_> {
    /// One figure over all cubins: `32`, or `28-40`.
    fn range(&self, figure: fn(&Resources) -> u32) -> String {
        let figures = || self.usage.values().map(figure);
        match figures().min().zip(figures().max()) {
            None => "-".into(),
            Some((least, most)) if least == most => least.to_string(),
            Some((least, most)) => format!("{least}-{most}"),
        }
    }
}

impl fmt::Display for Area<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (source, toolkit) = (shell::plain(self.source), shell::plain(self.toolkit));
        let kernels = shell::count(self.kernels.len(), "kernel");
        writeln!(
            f,
            "{GOOD}{}{GOOD:#}: {kernels} from {source}, built by CUDA {toolkit}",
            self.name
        )?;
        if let Some(compiled) = self.incremental {
            let count = shell::count(compiled.len(), "kernel");
            writeln!(
                f,
                "  built incrementally, with {count} compiled: {}",
                shell::plain(&compiled.join(", "))
            )?;
        }
        if self.launchers_only {
            writeln!(
                f,
                "  built with CUDAKIT_ARCHS=none, so it has no device code"
            )?;
        }
        let artifacts = self.artifacts.iter().map(|it| {
            [
                format!("{} {}", it.kind, it.arch),
                it.tier.to_string(),
                it.isa.map(|isa| isa.to_string()).unwrap_or_default(),
                it.min_driver.to_string(),
                shell::size(it.size),
                it.stored_size.map_or("not here".into(), shell::size),
                format!("{:.12x}", it.sha256),
            ]
        });
        writeln!(
            f,
            "{}",
            Table::new(
                [
                    "artifact", "tier", "ISA", "driver", "size", "stored", "sha256"
                ],
                artifacts
            )
        )?;
        let kernels = self.kernels.iter().map(|it| {
            [
                it.name.into(),
                it.range(|it| it.registers),
                it.range(|it| it.shared),
                it.range(|it| it.stack),
                it.range(|it| it.spills),
                if it.tiers.is_superset(&self.tiers) {
                    "all".into()
                } else {
                    words::list(it.tiers)
                },
            ]
        });
        writeln!(
            f,
            "{}",
            Table::new(
                ["kernel", "registers", "shared", "stack", "spills", "tiers"],
                kernels
            )
        )?;
        let functions = self.host.iter().flat_map(|it| &it.functions);
        let functions = Vec::from_iter(functions.map(|it| [it.to_string()]));
        if !functions.is_empty() {
            writeln!(f, "{}", Table::new(["host function"], functions))?;
        }
        Ok(())
    }
}

impl fmt::Display for Contents<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.areas.iter().try_for_each(|area| area.fmt(f))?;
        for bundle::Archive {
            target,
            size,
            sha256,
            ..
        } in self.archives
        {
            let (target, size) = (shell::plain(target), shell::size(*size));
            writeln!(
                f,
                "{GOOD}host code{GOOD:#} for {target}: {size}, {sha256:.12x}\n"
            )?;
        }
        let artifacts = || self.areas.iter().flat_map(|area| &area.artifacts);
        writeln!(
            f,
            "{}, {}: {} stored, {} unpacked",
            shell::count(self.areas.len(), "area"),
            shell::count(artifacts().count(), "artifact"),
            shell::size(artifacts().filter_map(|it| it.stored_size).sum()),
            shell::size(artifacts().map(|it| it.size).sum()),
        )
    }
}
