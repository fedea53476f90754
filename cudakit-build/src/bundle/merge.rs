//! Joins bundles that were built from one project for different architectures or target triples.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
};

use cudakit_core::{
    bundle::{Archive, Area, Artifact, Folder, HostCode, Manifest, NO_ARCHS, Origin},
    target::ArtifactKind,
};

use super::Bundle;
use crate::{
    error::{Error, ErrorKind, Result},
    project::origin::{INCREMENTAL, UNKNOWN_SOURCE, differing_settings},
};

/// The bundle that one build for all the shards' architectures would give. Every file is checked.
pub(crate) fn merge(shards: &[Folder]) -> Result<Bundle> {
    for (at, second) in shards.iter().enumerate() {
        let mut settings = second
            .manifest()
            .areas
            .iter()
            .flat_map(|it| it.origin.settings.keys());
        if settings.any(|it| it == INCREMENTAL || it == NO_ARCHS) {
            let message = format!(
                "{} was built incrementally or with CUDAKIT_ARCHS=none; make shards with `cargo cudakit build`",
                second.path().display()
            );
            return Err(Error::new(ErrorKind::Bundle, message));
        }
        for first in &shards[..at] {
            if let Some(difference) = conflict(first.manifest(), second.manifest()) {
                let (first, second) = (first.path().display(), second.path().display());
                let message = format!(
                    "{first} and {second} are not shards of one build: {difference}.\n\
                     Build every shard from one commit, with one toolkit."
                );
                return Err(Error::new(ErrorKind::Bundle, message));
            }
        }
    }

    let (mut areas, mut files) = (BTreeMap::<&str, Area>::new(), BTreeMap::new());
    let mut archives = BTreeMap::new();
    for shard in shards {
        for file in shard.manifest().files() {
            files.insert(file.name.into(), shard.read_stored(file)?);
        }
        archives.extend(
            shard
                .manifest()
                .archives
                .iter()
                .map(|it| (&it.target, it.clone())),
        );
        for area in &shard.manifest().areas {
            match areas.get_mut(area.name.as_str()) {
                Some(whole) => add(whole, area.clone())?,
                None => _ = areas.insert(&area.name, area.clone()),
            }
        }
    }
    for area in areas.values_mut().filter(|area| !area.artifacts.is_empty()) {
        // A shard with no artifact of an area still has the kernels of the area's lowest tier. Drop
        // those unless some shard has built that tier.
        area.interface
            .retain_tiers(&area.artifacts.iter().map(Artifact::tier).collect());
    }
    Ok(Bundle {
        manifest: Manifest::new(areas.into_values().collect())
            .with_archives(archives.into_values().collect()),
        archive: None,
        files,
    })
}

/// Whether the shards' tiers were planned over one list, as they are when the project wrote one.
pub(crate) fn share_one_plan(shards: &[Folder]) -> bool {
    let plans = |at: usize| {
        shards[at]
            .manifest()
            .areas
            .iter()
            .map(|it| &it.origin.tiers)
    };
    (1..shards.len()).all(|at| plans(at).eq(plans(0)))
}

fn add(whole: &mut Area, mut part: Area) -> Result<()> {
    part.artifacts.retain(|it| !whole.artifacts.contains(it));
    whole.artifacts.extend(part.artifacts);
    whole.origin.tiers.extend(part.origin.tiers);
    whole.origin.inputs.extend(part.origin.inputs);
    whole.origin.variables.extend(part.origin.variables);
    whole.origin.absent.extend(part.origin.absent);
    whole.origin.unrecorded.extend(part.origin.unrecorded);
    if let Some((whole, part)) = whole.host.as_mut().zip(part.host) {
        for (name, areas) in part.same_types {
            whole.same_types.entry(name).or_default().extend(areas);
        }
    }
    let merged = whole.interface.merge(part.interface);
    merged.map_err(|it| Error::new(ErrorKind::Bundle, it))
}

/// The first thing in which two shards disagree.
fn conflict(a: &Manifest, b: &Manifest) -> Option<String> {
    let names = BTreeSet::from_iter(a.areas.iter().chain(&b.areas).map(|it| &it.name));
    let in_area = names.into_iter().find_map(|name| {
        let difference = match (a.area(name), b.area(name)) {
            (Some(a), Some(b)) => origin_conflict(&a.origin, &b.origin)
                .or_else(|| host_conflict(a, b))
                .or_else(|| artifact_conflict(a, b))?,
            (Some(_), None) => "only the first has it".into(),
            (None, _) => "only the second has it".into(),
        };
        Some(format!("in the area `{name}`, {difference}"))
    });
    in_area.or_else(|| {
        let differs = |x: &&Archive| b.archives.iter().any(|y| y.target == x.target && y != *x);
        let target = a.archives.iter().find(differs)?.target.escape_debug();
        Some(format!(
            "the host code for {target} differs, as it does with another host compiler"
        ))
    })
}

fn host_conflict(a: &Area, b: &Area) -> Option<String> {
    if a.host.is_some() && !a.origin.tiers.keys().eq(b.origin.tiers.keys()) {
        return Some("host code needs one list of `archs` in cudakit.toml for all shards".into());
    }
    // Which types are the same depends on the tiers that a shard has.
    let own = |area: &Area| {
        area.host.clone().map(|it| HostCode {
            same_types: BTreeMap::new(),
            ..it
        })
    };
    (own(a) != own(b)).then(|| "the host functions differ".into())
}

fn origin_conflict(a: &Origin, b: &Origin) -> Option<String> {
    let differ = |what: &str, a: &dyn Debug, b: &dyn Debug| {
        Some(format!("{what} is {a:?} in one and {b:?} in the other"))
    };
    if a.source != b.source {
        return differ("the source", &a.source, &b.source);
    }
    if a.toolkit != b.toolkit {
        return differ("the toolkit", &a.toolkit, &b.toolkit);
    }
    if let Some((key, a, b)) = differing_settings(&a.settings, &b.settings).next() {
        return differ(&format!("`{}`", key.escape_debug()), &a, &b);
    }
    let mut variables = a.variables.iter();
    if let Some((name, _)) =
        variables.find(|(name, hash)| b.variables.get(*name).is_some_and(|it| it != *hash))
    {
        return Some(format!("the variable {} differs", name.escape_debug()));
    }
    let differs = |one: &Origin, other: &Origin| {
        let mut inputs = one.inputs.iter();
        let found = inputs.find(|(path, hash)| {
            **hash == UNKNOWN_SOURCE
                || lacked(other, path)
                || other.inputs.get(*path).is_some_and(|it| it != *hash)
        });
        found.map(|(path, _)| format!("{} differs", path.escape_debug()))
    };
    differs(a, b).or_else(|| differs(b, a)).or_else(|| {
        let (arch, _) = a
            .tiers
            .iter()
            .find(|(arch, tier)| b.tiers.get(arch).is_some_and(|it| it != *tier))?;
        Some(format!(
            "{arch} is in different tiers, so their `archs` differ"
        ))
    })
}

/// Whether the build of `origin` would have read a file at `path`, and found none there.
fn lacked(origin: &Origin, path: &str) -> bool {
    let mut folders = path.match_indices('/').map(|(at, _)| &path[..=at]);
    origin.absent.contains(path)
        || (folders.any(|it| origin.absent.contains(it)) && !origin.inputs.contains_key(path))
}

fn artifact_conflict(a: &Area, b: &Area) -> Option<String> {
    let ptx_of = |it: &Artifact| match it.kind {
        ArtifactKind::Ptx => Some(it.sha256),
        _ => it.parent,
    };
    let mut pairs = a
        .artifacts
        .iter()
        .flat_map(|x| b.artifacts.iter().map(move |y| (x, y)));
    pairs.find_map(|(x, y)| {
        if x.is_compressed() != y.is_compressed() {
            Some("`compress` differs".into())
        } else if x.tier() == y.tier() && ptx_of(x) != ptx_of(y) {
            Some(format!(
                "the PTX of {} differs, as it can with another host compiler",
                x.tier()
            ))
        } else {
            ((x.kind, x.arch) == (y.kind, y.arch) && x != y).then(|| format!("the {x} differs"))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_one_shard_read_and_the_other_lacked_in_its_folder_is_a_conflict() {
        let origin = |files: &[&str]| {
            let input = |&it: &&str| (it.into(), cudakit_core::hash::ArtifactHash::of(b""));
            Origin {
                inputs: files.iter().map(input).collect(),
                absent: ["tables/".into()].into(),
                ..Origin::default()
            }
        };
        let old = origin(&["tables/a"]);
        assert_eq!(
            origin_conflict(&old, &origin(&["tables/a", "sm_90.rs"])),
            None
        );
        let conflict = origin_conflict(&old, &origin(&["tables/a", "tables/more/b"]));
        assert_eq!(conflict.unwrap(), "tables/more/b differs");
    }

    #[test]
    fn shards_must_agree_on_the_variables_that_both_read() {
        let with = |name: &str, value: &[u8]| Origin {
            variables: [(name.into(), cudakit_core::hash::ArtifactHash::of(value))].into(),
            ..Origin::default()
        };
        let conflict = |other| origin_conflict(&with("TILE", b"64"), &other);
        assert_eq!(
            conflict(with("TILE", b"128")).unwrap(),
            "the variable TILE differs"
        );
        assert_eq!(
            conflict(with("TILE", b"64")).or(conflict(with("STEP", b""))),
            None
        );
    }
}
