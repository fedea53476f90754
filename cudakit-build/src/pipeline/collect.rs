//! The last stage: from compiled areas to a bundle and its Rust.
//!
//! It is cached whole, because parsing and printing take an unoptimised build script far longer
//! than copying does.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use cudakit_core::{
    bundle::{self, Artifact, Manifest, Origin},
    hash::ArtifactHash,
    interface::Interface,
    target::ArtifactKind,
};

use super::{
    artifact::Compressed, host, plan::Plan, schedule::Compiled, supervisor::Supervisor,
    translate::Tier,
};
use crate::{
    bundle::{ArtifactId, BuildOutput, render},
    cache::{Digest, FileState, Key, record},
    error::{Error, ErrorKind, IoContext, Result},
    frontend::{Context, contracts, cuda::nvcc::split_diagnostics},
    project::{
        HEADERS, OUTSIDE, Project, is_of_project,
        origin::{self, INCREMENTAL},
    },
    support::{limits::MAX_INPUT, words},
};

/// A whole build, as the cache holds it.
pub(super) struct Collected {
    manifest: String,
    rust: String,
    /// The artifacts, by their file names.
    files: BTreeMap<String, Compressed>,
    /// The name among `files` of the archive of host code, or nothing.
    archive: String,
    /// What the compilers said of each area, with portable paths.
    warnings: Vec<String>,
}

record!(Collected: manifest, rust, files, archive, warnings);

impl Collected {
    /// Gives the files their stored form, and shows each warning once, with this machine's paths.
    pub fn into_output(self, context: &Context) -> BuildOutput {
        let mut warnings = Vec::new();
        for (area, text) in context.project.areas.iter().zip(&self.warnings) {
            let path_map = context.path_map(area);
            warnings.extend(split_diagnostics(
                &path_map.spelled(text),
                &path_map.spelled(&area.source),
            ));
        }
        let mut seen = HashSet::new();
        warnings.retain(|warning| seen.insert(warning.lines().next().map(String::from)));
        let archive = self
            .files
            .get(&self.archive)
            .map(|it| (it.hash, it.unpack()));
        let files = self.files.into_iter();
        let files = files.map(|(name, it)| (name, it.into_file(context.project.compress)));
        BuildOutput {
            manifest: self.manifest,
            rust: self.rust,
            files: files.collect(),
            archive,
            warnings,
        }
    }
}

/// The key of the whole build, for a bundle that will lie in a folder called `folder`.
pub(super) fn key(context: &Context, plans: &[Plan], folder: &str) -> Key<Collected> {
    let areas = plans.iter().map(|plan| (area_inputs(plan), &plan.built));
    let project = (
        folder,
        context.project.compress,
        context.project.archs.is_none,
        Vec::from_iter(areas),
    );
    let Project {
        package,
        version,
        triple,
        ..
    } = context.project;
    let host = context.project.has_host_code().then_some((
        context.host_toolkit.identity,
        package,
        version,
        triple,
    ));
    Key::new("build", (context.toolkit.identity, project, host))
}

/// Covers all that shapes an area, besides the toolkit and which of its architectures are built.
pub(super) fn area_inputs(plan: &Plan) -> Digest {
    let (area, scans) = (plan.area, plan.all_scans());
    let scans = scans.map(|(arch, it)| (arch, it.exact, it.inputs.state, &it.warnings));
    let settings = (area.settings(), &area.budget, area.check_shared_addresses);
    Digest::of_value((
        &area.name,
        &area.source,
        settings,
        compilers(plan),
        Vec::from_iter(scans),
    ))
}

/// Makes the manifest and the Rust, and caches them under `key` unless a source changed
/// meanwhile or an area was built incrementally.
pub(super) fn collect(
    supervisor: &Supervisor,
    key: &Key<Collected>,
    plans: &[Plan],
    compiled: Vec<Compiled>,
    folder: &str,
) -> Result<BuildOutput> {
    let context = supervisor.context;
    let (mut areas, mut files, mut warnings) = (Vec::new(), BTreeMap::new(), Vec::new());
    let (mut source_hashes, mut objects) = (HashMap::new(), BTreeMap::new());
    for (plan, mut compiled) in plans.iter().zip(compiled) {
        warnings.push(warnings_of(plan, &compiled));
        let host = host::describe(plan, &compiled)?;
        objects.extend(compiled.host.take().map(|it| (areas.len(), it)));
        let mut origin = origin_of(plan, &mut source_hashes)?;
        if let Some(kernels) = compiled.incremental.take() {
            origin
                .settings
                .insert(INCREMENTAL.into(), origin::incremental_setting(kernels));
        }
        areas.push(bundle::Area {
            host,
            name: plan.area.name.clone(),
            origin,
            interface: interface_of(plan, &compiled)?,
            artifacts: artifacts_of(plan, compiled, &mut files),
        });
    }
    host::find_same_types(supervisor, plans, &mut areas)?;
    let mut hashes = areas.iter().flat_map(|it| it.origin.inputs.values());
    let is_settled = hashes.all(|it| *it != origin::UNKNOWN_SOURCE);
    let is_whole = areas
        .iter()
        .all(|it| !it.origin.settings.contains_key(INCREMENTAL));
    let (mut archives, mut archive) = (Vec::new(), String::new());
    if !objects.is_empty() {
        host::spread_assumptions(&mut areas, &objects);
        let (entry, image) = host::archive(context, folder, &areas, &objects)?;
        archive.clone_from(&entry.file);
        files.insert(entry.file.clone(), image);
        archives.push(entry);
    }
    let manifest = Manifest::new(areas).with_archives(archives);
    let (manifest, rust) = render(&manifest, context.project, folder)?;
    let collected = Collected {
        manifest,
        rust,
        files,
        archive,
        warnings,
    };
    if is_settled && is_whole {
        context.cache.put(key, &collected);
    }
    Ok(collected.into_output(context))
}

/// What the area was built from. `source_hashes` saves hashing a shared header for each area.
fn origin_of(
    plan: &Plan,
    source_hashes: &mut HashMap<Digest, Option<ArtifactHash>>,
) -> Result<Origin> {
    let (area, Context { env, files, .. }) = (plan.area, plan.context);
    let footprints = || plan.all_scans().map(|it| &it.1.inputs.footprint);
    let variables = footprints().flat_map(|it| &it.variables);
    let mut origin = Origin {
        source: area.source.clone(),
        language: area.kind.language(),
        toolkit: plan.context.toolkit.version().into(),
        settings: area.settings(),
        tiers: plan.tiers.clone(),
        variables: variables
            .filter_map(|name| origin::record_variable(name, env))
            .collect(),
        ..Origin::default()
    };
    origin
        .settings
        .extend(origin::environment_setting(&compilers(plan)));
    if plan.context.project.archs.is_none {
        origin.settings.extend([origin::no_archs_setting()]);
    }

    let path_map = plan.context.path_map(area);
    let paths = BTreeSet::from_iter(footprints().flat_map(|it| &it.paths).chain([&area.source]));
    // One hash among the settings stands for a library of `[headers]`, so a build that takes the
    // bundle need not fetch it.
    let is_recorded = |path: &&String| is_of_project(path) && !path.starts_with(HEADERS);
    for path in paths.into_iter().filter(is_recorded) {
        let real = origin::locate(path, &path_map, env);
        if let Some(name) = path.strip_prefix(OUTSIDE) {
            origin.unrecorded.insert(name.into());
        } else if let FileState::File(digest) = files.state(&real) {
            let hash = source_hashes
                .entry(digest)
                .or_insert_with(|| origin::hash_source(&real, Some(digest)));
            // Of a file that changed, the compiler may have read either version.
            let hash = hash.filter(|_| !files.has_changed(&real));
            if hash.is_none() && plan.context.project.is_shipped {
                MAX_INPUT.check_file(&real).cannot("read", &real)?;
                return Err(unsettled(&path_map.spelled(path)));
            }
            origin
                .inputs
                .insert(path.clone(), hash.unwrap_or(origin::UNKNOWN_SOURCE));
        } else {
            origin.absent.insert(path.clone());
        }
    }
    Ok(origin)
}

fn unsettled(file: &str) -> Error {
    let message = format!(
        "{file} keeps being written during the build, so a bundle cannot vouch for it; build again \
         once it is saved, and let no `command` or build script write to its own inputs"
    );
    Error::new(ErrorKind::SourceChanged, message)
}

/// The variables and the compiler that shape the area on this machine, besides the toolkit's version.
fn compilers(plan: &Plan) -> Vec<(&'static str, String)> {
    let variables = plan.context.toolkit.variables.iter().cloned();
    variables
        .chain(plan.front_end.compiler(plan.context))
        .collect()
}

/// Describes the area's artifacts, and adds them to `files`.
fn artifacts_of(
    plan: &Plan,
    mut compiled: Compiled,
    files: &mut BTreeMap<String, Compressed>,
) -> Vec<Artifact> {
    let mut describe = |kind, arch, min_driver, image: Compressed| {
        let file = image.file_name(kind, plan.context.project.compress);
        let (sha256, size) = (image.hash, image.size);
        files.insert(file.clone(), image);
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
            usage: BTreeMap::new(),
        }
    };
    let artifact = |id| match id {
        ArtifactId::Cubin(arch) => {
            let cubin = compiled
                .cubins
                .remove(&arch)
                .expect("all that is wanted is built");
            let (tier, driver) = (plan.tiers[&arch], plan.context.toolkit.cubin_driver());
            Artifact {
                parent_tier: Some(tier),
                parent: Some(compiled.tiers[&tier].ptx.hash),
                usage: cubin.usage,
                ..describe(ArtifactKind::Cubin, arch, driver, cubin.image)
            }
        }
        ArtifactId::Ptx(tier) => {
            let Tier { ptx, isa, .. } = &*compiled.tiers[&tier];
            let (arch, driver) = (tier.arch(), isa.min_driver());
            Artifact {
                isa: Some(*isa),
                ..describe(ArtifactKind::Ptx, arch, driver, ptx.clone())
            }
        }
    };
    plan.artifacts().into_iter().map(artifact).collect()
}

fn interface_of(plan: &Plan, compiled: &Compiled) -> Result<Interface> {
    let mut interface = Interface::default();
    for tier in compiled.tiers.values() {
        let merged = interface.merge(tier.interface.clone());
        merged
            .map_err(|it| Error::new(ErrorKind::Compile, format!("{}: {it}", plan.area.source)))?;
    }
    // A kernel may exist in some tiers only, so only a build of them all can tell that none has it.
    let is_whole = plan
        .tiers
        .values()
        .all(|it| compiled.tiers.contains_key(it));
    let mut given = plan.area.annotations.contracts.iter().filter(|_| is_whole);
    if let Some(unused) = given.find(|it| !interface.kernels.iter().any(|kernel| it.is_for(kernel)))
    {
        let names = interface.kernels.iter().map(|it| it.name.as_str());
        let nearest =
            words::nearest(&unused.pattern, names).map(|it| format!("; the nearest is `{it}`"));
        let reason = format!(
            "{} has no kernel `{}` to give a contract{}",
            plan.area.source,
            unused.pattern.escape_debug(),
            nearest.unwrap_or_default()
        );
        return Err(contracts::error(&unused.place, reason));
    }
    Ok(interface)
}

/// All that the compilers said of one area, with portable paths.
fn warnings_of(plan: &Plan, compiled: &Compiled) -> String {
    let scans = plan.built.archs().map(|arch| &plan.scans[&arch].warnings);
    let tiers = compiled.tiers.values().map(|tier| &tier.warnings);
    let cubins = compiled.cubins.values().map(|cubin| &cubin.warnings);
    let empty = plan
        .area
        .warning_if_empty()
        .filter(|_| plan.built.is_empty() && !plan.context.project.archs.is_none);
    let host_scan = plan.host_scan().map(|it| &it.1.warnings);
    let host = host_scan
        .into_iter()
        .chain(compiled.host.as_ref().map(|it| &it.warnings));
    let all = scans.chain(tiers).chain(cubins).chain(host).chain(&empty);
    all.map(|it| it.replace('\0', "")).collect()
}
