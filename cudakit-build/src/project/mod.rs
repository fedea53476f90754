//! Settings, variables and the files on disk, resolved into a list of areas.

mod error;
pub(crate) mod origin;
mod path_map;
mod ptx_file;
mod source_kind;
mod sources;
mod targets;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use cudakit_core::target::Arch;
pub(crate) use error::ProjectError;
pub(crate) use path_map::{OUTSIDE, PathMap, is_machine_path, is_of_project};
pub(crate) use ptx_file::{assembles_for, ptx_text, read_ptx, unreadable};
use source_kind::is_plain_cpp;
pub(crate) use source_kind::{Crate, HostPart, PtxCommand, SourceKind};
use sources::Glob;
pub(crate) use targets::{Archs, Targets};

use crate::{
    config::{
        ArchGroup, ArchList, AreaConfig, Config, Location, Options, Outputs, Resource, RustConfig,
        Source, ToolkitConfig,
    },
    error::{Error, Result},
    support::{env::Env, limits::MAX_AREAS, words},
};

/// The second applies where the whole build has `host-code`.
const DEFAULT_SOURCES: [&str; 2] = ["kernels/**/*.cu", "kernels/**/*.cpp"];

/// The target triple of the machine that runs the build.
pub(crate) const NATIVE_TRIPLE: &str = env!("CUDAKIT_BUILD_TRIPLE");

/// What to build.
#[derive(Debug)]
pub(crate) struct Project {
    pub root: PathBuf,
    /// The name in `Cargo.toml`. It keeps apart the cache's records of packages whose files have
    /// the same names.
    pub package: String,
    /// The version in `Cargo.toml`, unless that comes from the workspace.
    pub version: String,
    /// The target triple that host code is compiled for.
    pub triple: String,
    pub archs: Archs,
    /// Sorted by name.
    pub areas: Vec<Area>,
    pub compress: bool,
    pub prebuilt: Option<PathBuf>,
    /// Whether the bundle is built for later builds to use, and so has to match its sources.
    pub is_shipped: bool,
    pub toolkit: ToolkitConfig,
    pub rust: RustConfig,
}

/// One source with all its settings. Its paths are portable, also those in flags.
#[derive(Debug)]
pub(crate) struct Area {
    pub name: String,
    /// The file that stands for it: its source, its lowest tier, its manifest or its first input.
    pub source: String,
    pub kind: SourceKind,
    pub host: HostPart,
    pub path_map: PathMap,
    pub include: Vec<String>,
    pub lower_isa: bool,
    pub check_shared_addresses: bool,
    pub budget: BTreeMap<Resource, u32>,
    pub own_archs: Option<ArchList>,
    pub min_arch: Option<Arch>,
    options: Options,
    per_arch: BTreeMap<Arch, Options>,
}

impl Project {
    /// Areas that need a feature for which `has_feature` is false are left out.
    pub fn resolve(
        root: &Path,
        config: Config,
        env: &Env,
        has_feature: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        let mut areas = Vec::new();
        let mut of_areas_only = ArchList::default();
        for (name, area) in find_areas(root, &config, env)? {
            if let (Some(own), Some(written)) = (&area.archs, &config.archs) {
                let is_new = |arch: Arch| {
                    written
                        .archs()
                        .all(|it| it.capability() != arch.capability())
                };
                of_areas_only.extend(own.filtered(is_new).iter());
            }
            if area
                .required_features
                .iter()
                .all(|feature| has_feature(feature))
            {
                areas.push(Area::resolve(root, name, area, &config, env)?);
            }
        }
        let (requested, requested_group) = requested_archs(env)?;
        let archs = Archs {
            written: config.archs,
            requested,
            requested_group,
            kept: config.keep_archs.unwrap_or_default(),
            of_areas_only,
            is_shard: false,
        };
        archs.check_kept()?;
        Ok(Self {
            root: root.into(),
            package: package_key(root, "name").unwrap_or_default(),
            version: package_key(root, "version").unwrap_or_default(),
            triple: NATIVE_TRIPLE.into(),
            archs,
            areas,
            compress: config.compress.unwrap_or(true),
            prebuilt: env
                .path("CUDAKIT_PREBUILT")
                .or(config.prebuilt)
                .map(|it| root.join(it)),
            is_shipped: false,
            toolkit: config.toolkit,
            rust: config.rust,
        })
    }

    /// The architectures of `area`, given those to build where none are named and those that the
    /// toolkit has.
    pub fn targets(&self, area: &Area, defaults: &ArchList, supported: &BTreeSet<Arch>) -> Targets {
        let mut archs = self.archs.clone();
        let group = archs.requested_group.map(|it| it.among(supported));
        archs.requested = archs.requested.or(group);
        area.targets(&archs, defaults)
    }

    /// Whether any area's host code is compiled.
    pub fn has_host_code(&self) -> bool {
        self.areas.iter().any(|area| area.host != HostPart::None)
    }

    /// What a prebuilt bundle must hold of `area`. It has every launcher without `keep-archs`.
    pub fn wanted_of_bundle(&self, area: &Area) -> ArchList {
        let archs = Archs {
            kept: ArchList::default(),
            ..self.archs.clone()
        };
        area.targets(&archs, &ArchList::default()).built
    }
}

impl Area {
    fn targets(&self, archs: &Archs, defaults: &ArchList) -> Targets {
        let all = archs.targets(self.own_archs.as_ref(), self.min_arch, defaults);
        let is_served = |arch| match self.kind {
            SourceKind::Ptx(_) => self.file_for(arch).is_some(),
            _ => self.host != HostPart::Whole,
        };
        Targets {
            planned: all.planned.filtered(is_served),
            built: all.built.filtered(is_served),
        }
    }

    fn resolve(
        root: &Path,
        name: String,
        area: AreaConfig,
        config: &Config,
        env: &Env,
    ) -> Result<Self> {
        let mut path_map = PathMap::new(root);
        if let Some(out_dir) = Env::untracked("OUT_DIR") {
            path_map.label("OUT_DIR", Path::new(&out_dir));
        }
        let mut common = config.common.clone();
        common.overlay(area.common.clone());
        let include = common
            .include
            .iter()
            .map(|it| locate(it, &mut path_map, env));
        let mut include: Vec<_> = include.collect::<Result<_>>()?;
        let (kind, source) = SourceKind::resolve(&name, &area, &config.rust, &mut path_map, env)?;
        let is_cuda = matches!(kind, SourceKind::Cuda);
        // nvcc is handed no other kind of source by its path.
        include.retain(|_| is_cuda);
        for path in include.iter().chain(is_cuda.then_some(&source)) {
            let spelled = path_map.spelled(path);
            if spelled.contains(|it: char| it.is_control() || "$`\"\\\u{fffd}".contains(it)) {
                return Err(ProjectError::UnsafePath(spelled).into());
            }
        }
        for options in common.per_arch.values_mut().chain([&mut common.options]) {
            if !is_cuda {
                options.defines.clear();
            }
            options
                .flags
                .iter_mut()
                .for_each(|flag| adopt_flag(flag, &mut path_map));
        }
        let host = match is_cuda && common.host_code == Some(true) {
            true if is_plain_cpp(&source) => HostPart::Whole,
            true => HostPart::Half,
            false => HostPart::None,
        };
        Ok(Self {
            host,
            name,
            source,
            kind,
            path_map,
            include,
            lower_isa: common.lower_isa.unwrap_or(true),
            check_shared_addresses: common.check_shared_addresses.unwrap_or(true),
            budget: common.budget,
            own_archs: area.archs,
            min_arch: area.min_arch,
            options: common.options,
            per_arch: common.per_arch,
        })
    }

    /// Of ready PTX, the file with the highest target that can be assembled for `arch`.
    pub fn file_for(&self, arch: Arch) -> Option<(&Arch, &String)> {
        match &self.kind {
            SourceKind::Ptx(files) => files
                .iter()
                .rfind(|(target, _)| assembles_for(**target, arch)),
            _ => None,
        }
    }

    /// The architectures to build where none are named, out of those that are `supported`.
    pub fn default_archs(&self, supported: &BTreeSet<Arch>) -> ArchList {
        let mut defaults = ArchList::common().filtered(|arch| supported.contains(&arch));
        if let SourceKind::Ptx(files) = &self.kind {
            // Each file is built by default, also one for a target such as sm_90a.
            let used =
                BTreeSet::from_iter(defaults.archs().filter_map(|it| Some(self.file_for(it)?.0)));
            let unused = files
                .keys()
                .filter(|it| !used.contains(it) && supported.contains(it));
            defaults.extend(unused.map(|&it| (it, Outputs::BOTH)));
        }
        defaults
    }

    /// The architecture that gives the area its launchers when none is built.
    pub fn lowest_arch(&self, supported: &BTreeSet<Arch>) -> Option<Arch> {
        match self.kind {
            SourceKind::Ptx(_) => supported
                .iter()
                .copied()
                .find(|&it| self.file_for(it).is_some()),
            _ => self.min_arch.filter(|_| self.host != HostPart::Whole),
        }
    }

    /// The warning for an area of ready PTX that no architecture is built for.
    pub fn warning_if_empty(&self) -> Option<String> {
        let SourceKind::Ptx(files) = &self.kind else {
            return None;
        };
        Some(format!(
            "{}: warning: PTX for {} cannot be assembled for any architecture that is built, so the \
             area `{}` is empty; give it `archs`\n",
            self.source,
            words::list(files.keys()),
            self.name
        ))
    }

    /// The file to blame for the code of `arch`.
    pub fn source_for(&self, arch: Arch) -> &str {
        self.file_for(arch).map_or(&self.source, |it| it.1)
    }

    /// The defines and flags for `arch`.
    pub fn options(&self, arch: Arch) -> Options {
        let mut options = self.options.clone();
        for (&only, more) in &self.per_arch {
            if only == arch || only == arch.capability().into() {
                options.overlay(more);
            }
        }
        options
    }

    /// The settings that shape the artifacts, as the manifest records them.
    pub fn settings(&self) -> BTreeMap<String, Vec<String>> {
        let mut settings = BTreeMap::new();
        let mut record = |key: String, values: Vec<String>| {
            if !values.is_empty() {
                settings.insert(key, values);
            }
        };
        record("include".into(), self.include.clone());
        let per_arch = self
            .per_arch
            .iter()
            .map(|(arch, it)| (format!("arch.{arch}."), it));
        for (prefix, options) in per_arch.chain([(String::new(), &self.options)]) {
            let defines = options
                .defines
                .iter()
                .map(|(name, value)| format!("{name}={value}"));
            record(format!("{prefix}defines"), defines.collect());
            record(format!("{prefix}flags"), options.flags.clone());
        }
        for (key, values) in self.kind.settings(&self.source) {
            record(key.into(), values);
        }
        if self.host != HostPart::None {
            record("host-code".into(), vec!["true".into()]);
        }
        if !self.lower_isa {
            record("lower-isa".into(), vec!["false".into()]);
        }
        settings
    }
}

/// Makes an absolute path in a flag portable: the whole flag, or what follows `-I` or `=`.
fn adopt_flag(flag: &mut String, path_map: &mut PathMap) {
    let start = match flag.find('=') {
        _ if flag.starts_with("-I") => 2,
        Some(equals) if flag.starts_with('-') && !flag.starts_with("-D") => equals + 1,
        _ => 0,
    };
    let path = Path::new(&flag[start..]);
    if path.is_absolute() && path.exists() {
        let portable = path_map.adopt(path);
        flag.replace_range(start.., &portable);
    }
}

/// Read from the file and not from Cargo's variable, so that the command finds the same one.
fn package_key(root: &Path, key: &str) -> Option<String> {
    let text = std::fs::read_to_string(root.join("Cargo.toml")).ok()?;
    let manifest = toml::de::DeTable::parse(&text).ok()?.into_inner();
    Some(
        manifest
            .get("package")?
            .get_ref()
            .get(key)?
            .get_ref()
            .as_str()?
            .into(),
    )
}

/// The portable path of `location`.
fn locate(location: &Location, path_map: &mut PathMap, env: &Env) -> Result<String> {
    let base = base(path_map.root(), location, env)?;
    if let Some(variable) = &location.variable {
        path_map.label(variable, &base);
    }
    Ok(path_map.adopt(&base.join(&location.path)))
}

/// The folder in which the path of `location` starts.
fn base(root: &Path, location: &Location, env: &Env) -> Result<PathBuf> {
    let Some(name) = &location.variable else {
        return Ok(root.into());
    };
    let value = env
        .path(name)
        .ok_or_else(|| ProjectError::Unset(name.clone()))?;
    Ok(root.join(value))
}

/// Every area with its source, whatever features it needs.
fn find_areas(root: &Path, config: &Config, env: &Env) -> Result<BTreeMap<String, AreaConfig>> {
    let glob = |location: &Location| Glob::new(&base(root, location, env)?, &location.path);
    let exclude: Vec<_> = config.exclude.iter().map(glob).collect::<Result<_>>()?;
    let has_host_code = config.common.host_code == Some(true);
    let defaults = DEFAULT_SOURCES.map(Location::literal);
    let defaults = &defaults[..1 + usize::from(has_host_code)];

    let mut found = BTreeMap::<String, Location>::new();
    for location in config.sources.as_deref().unwrap_or(defaults) {
        let files = glob(location)?.find(env)?;
        if files.is_empty() && config.sources.is_some() && config.areas.is_empty() {
            return Err(ProjectError::NoMatch(location.path.clone()).into());
        }
        let base = base(root, location, env)?;
        for (mut name, file) in files {
            if exclude.iter().any(|glob| glob.covers(&file)) {
                continue;
            }
            // `sums.cpp` often lies beside `sums.cu`.
            if has_host_code && is_plain_cpp(&file) && file.with_extension("cu").is_file() {
                name += "_cpp";
            }
            if !cudakit_core::bundle::is_area_name(&name) {
                return Err(ProjectError::Unnamed(file).into());
            }
            let path = file
                .strip_prefix(&base)
                .unwrap_or(&file)
                .components()
                .collect();
            let source = Location {
                variable: location.variable.clone(),
                path,
            };
            if let Some(first) = found
                .insert(name.clone(), source.clone())
                .filter(|it| *it != source)
            {
                return Err(ProjectError::Clash {
                    name,
                    first: first.path,
                    second: source.path,
                }
                .into());
            }
        }
    }

    let mut areas = config.areas.clone();
    if let Some((name, _)) = areas
        .iter()
        .find(|(name, it)| it.source.is_none() && !found.contains_key(*name))
    {
        let nearest = words::nearest(name, found.keys().map(String::as_str)).map(Into::into);
        return Err(ProjectError::NoSource {
            name: name.clone(),
            nearest,
        }
        .into());
    }
    for (name, source) in found {
        areas
            .entry(name)
            .or_default()
            .source
            .get_or_insert(Source::Files(vec![source]));
    }
    match areas.len() {
        0 => Err(ProjectError::NoAreas(root.into()).into()),
        1..=MAX_AREAS => Ok(areas),
        count => Err(ProjectError::TooManyAreas(count).into()),
    }
}

fn requested_archs(env: &Env) -> Result<(Option<ArchList>, Option<ArchGroup>)> {
    let native = || -> Result<Vec<Arch>> {
        let devices =
            cudakit_core::probe::devices().map_err(|it| ProjectError::Native(it.to_string()))?;
        if devices.is_empty() {
            return Err(ProjectError::Native("the driver sees no GPU".into()).into());
        }
        Ok(devices
            .iter()
            .map(|device| device.capability.into())
            .collect())
    };
    let mut names = ["CUDAKIT_ARCHS", "CUDA_COMPUTE_CAP"].into_iter();
    let Some((name, text)) = names.find_map(|name| Some((name, env.var(name)?))) else {
        return Ok((None, None));
    };
    if let Some(group) = ArchGroup::parse(&text) {
        return Ok((None, Some(group)));
    }
    if text.to_ascii_lowercase().contains("native") {
        env.var("CUDA_VISIBLE_DEVICES");
    }
    let list = ArchList::parse_with(&text, native, |problem| Error::from(problem.at(name)))?;
    Ok((Some(list), None))
}
