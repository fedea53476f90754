//! The folder of a shard of some areas, which `build --areas` writes and `merge` reads.

use std::{fs, io::Write, path::Path};

use cudakit_core::bundle::MANIFEST_FILE;

use crate::{
    config::check_name,
    error::{Error, ErrorKind, IoContext, Result},
    project::Project,
    support::{temporary, words},
};

/// The one file of such a shard.
pub(super) const FILE: &str = "areas.shard";

/// Leaves the project with the areas that `names` lists.
pub(super) fn keep_areas(project: &mut Project, names: &[String]) -> Result<()> {
    let known = || project.areas.iter().map(|it| it.name.as_str());
    let find = |typed: &str| {
        let name = check_name(typed).ok();
        name.filter(|name| known().any(|it| it == name))
            .ok_or_else(|| {
                let nearest = words::nearest(typed, known()).unwrap_or_default();
                let message = format!("there is no area {typed:?}; the nearest is `{nearest}`");
                Error::new(ErrorKind::Config, message)
            })
    };
    let names = names.iter().map(|it| find(it.trim()));
    let names = names.collect::<Result<Vec<_>>>()?;
    project.areas.retain(|it| names.contains(&it.name));
    Ok(())
}

/// Makes `folder` ready to take a shard, before the compilers run.
pub(super) fn claim(folder: &Path) -> Result<()> {
    if folder.join(MANIFEST_FILE).exists() {
        let message = format!(
            "{} holds a bundle; give the shard a folder of its own",
            folder.display()
        );
        return Err(Error::new(ErrorKind::Bundle, message));
    }
    fs::create_dir_all(folder).cannot("create", folder)
}

pub(super) fn write(folder: &Path, bytes: &[u8]) -> Result<()> {
    let path = folder.join(FILE);
    temporary::write_whole(&path, &|file| file.write_all(bytes)).cannot("write", &path)
}
