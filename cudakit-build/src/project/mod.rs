//! Settings, variables and the files on disk, resolved into a list of areas.

mod area;
mod discover;
mod error;
pub(crate) mod origin;
mod package;
mod path_map;
mod ptx_file;
mod source_kind;
mod sources;
mod targets;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

pub(crate) use area::Area;
use cudakit_core::target::Arch;
use discover::find_areas;
pub(crate) use error::ProjectError;
pub(crate) use package::{Package, feature_variable};
pub(crate) use path_map::{HEADERS, OUTSIDE, PathMap, is_machine_path, is_of_project};
pub(crate) use ptx_file::{assembles_for, ptx_text, read_ptx, unreadable};
pub(crate) use source_kind::{Crate, HostPart, PtxCommand, SourceKind};
pub(crate) use targets::{Archs, Targets};

use crate::{
    cache::Cache,
    config::{
        ArchGroup, ArchList, Config, Headers, Location, RustConfig, ToolkitConfig, Url, is_no_archs,
    },
    error::{Error, Result},
    fetch::Fetcher,
    support::env::Env,
};

/// The target triple of the machine that runs the build.
pub(crate) const NATIVE_TRIPLE: &str = env!("CUDAKIT_BUILD_TRIPLE");

/// What to build.
#[derive(Debug)]
pub(crate) struct Project {
    pub root: PathBuf,
    /// The name in `Cargo.toml`. It keeps apart the cache's records of packages whose files have
    /// the same names.
    pub package: String,
    /// The package's version. Outside a build script it is empty if it comes from the workspace.
    pub version: String,
    /// The target triple that host code is compiled for.
    pub triple: String,
    pub archs: Archs,
    /// Sorted by name.
    pub areas: Vec<Area>,
    pub compress: bool,
    /// The setting `incremental`, which only a build script heeds.
    pub incremental: Option<bool>,
    pub prebuilt: Option<PathBuf>,
    pub prebuilt_url: PrebuiltUrl,
    /// Whether `cudakit.toml` has settings for a profile or a feature.
    pub has_variants: bool,
    /// Whether the bundle is built for later builds to use, and so has to match its sources.
    pub is_shipped: bool,
    pub toolkit: ToolkitConfig,
    pub rust: RustConfig,
    /// Warnings about the settings.
    pub warnings: Vec<String>,
}

/// Where the files come from that the prebuilt bundle's folder lacks.
#[derive(Debug)]
pub(crate) enum PrebuiltUrl {
    /// There is no `prebuilt-url`, so a missing file means that the bundle is damaged.
    Unset,
    /// `CUDAKIT_PREBUILT_URL=none`: the kernels are compiled instead.
    TurnedOff,
    Folder(Url),
}

impl Project {
    /// Areas that need a feature for which `has_feature` is false are left out.
    pub fn resolve(
        root: &Path,
        config: Config,
        env: &Env,
        cache: &Cache,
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
                areas.push(Area::resolve(root, name, area, &config, env, cache)?);
            }
        }
        let package = Package::read(root);
        let strays = config.features().filter(|it| !package.has_feature(it));
        let warn = |name: &str| {
            let name = name.escape_debug();
            format!("cudakit.toml has `[feature.{name}]`, but Cargo.toml has no feature `{name}`")
        };
        let warnings = strays.map(warn).collect();
        let prebuilt = env.path("CUDAKIT_PREBUILT").or(config.prebuilt);
        if prebuilt.is_none() && config.prebuilt_url.is_some() {
            return Err(ProjectError::UrlWithoutManifest.into());
        }
        let is_none = env.var("CUDAKIT_ARCHS").is_some_and(|it| is_no_archs(&it));
        let (requested, requested_group) = if is_none {
            (None, None)
        } else {
            requested_archs(env)?
        };
        let archs = Archs {
            written: config.archs,
            requested,
            requested_group,
            is_none,
            kept: config.keep_archs.unwrap_or_default(),
            of_areas_only,
            is_shard: false,
        };
        archs.check_kept()?;
        Ok(Self {
            root: root.into(),
            package: package.name,
            version: package.version,
            triple: NATIVE_TRIPLE.into(),
            archs,
            areas,
            compress: config.compress.unwrap_or(true),
            incremental: config.incremental,
            prebuilt_url: match prebuilt {
                Some(_) => PrebuiltUrl::resolve(config.prebuilt_url, env)?,
                None => PrebuiltUrl::Unset,
            },
            prebuilt: prebuilt.map(|it| root.join(it)),
            has_variants: !config.variants.is_empty(),
            warnings,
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

    pub fn fetcher<'a>(&'a self, env: &'a Env, cache: &'a Cache) -> Fetcher<'a> {
        Fetcher {
            root: &self.root,
            env,
            cache,
            forbidden_by: self.toolkit.network_forbidden_by,
        }
    }

    /// Each library of `[headers]` that an area uses, once.
    pub fn headers(&self) -> Vec<&(String, Headers)> {
        let mut distinct = Vec::new();
        for entry in self.areas.iter().flat_map(|it| &it.headers) {
            if !distinct.contains(&entry) {
                distinct.push(entry);
            }
        }
        distinct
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

impl PrebuiltUrl {
    fn resolve(written: Option<Url>, env: &Env) -> Result<Self> {
        const VARIABLE: &str = "CUDAKIT_PREBUILT_URL";

        Ok(match env.var(VARIABLE) {
            Some(text) if text.eq_ignore_ascii_case("none") => Self::TurnedOff,
            Some(text) => Self::Folder(Url::parse(&text).map_err(|it| it.at(VARIABLE))?),
            None => written.map_or(Self::Unset, Self::Folder),
        })
    }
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
