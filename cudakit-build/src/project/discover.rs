//! Finds a project's areas: the files that `sources` matches, and the tables that name their own.

use std::{collections::BTreeMap, path::Path};

use super::{ProjectError, base, source_kind::is_plain_cpp, sources::Glob};
use crate::{
    config::{AreaConfig, Config, Location, Source},
    error::Result,
    support::{env::Env, limits::MAX_AREAS, words},
};

/// The second applies only if `host-code` is on for the whole build.
const DEFAULT_SOURCES: [&str; 2] = ["kernels/**/*.cu", "kernels/**/*.cpp"];

/// Every area with its source, whatever features it needs.
pub(super) fn find_areas(
    root: &Path,
    config: &Config,
    env: &Env,
) -> Result<BTreeMap<String, AreaConfig>> {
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
