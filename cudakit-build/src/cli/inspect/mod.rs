//! `cargo cudakit inspect`.

mod choice;
mod contents;

use std::{
    fs,
    path::{Path, PathBuf},
};

use cudakit_core::{
    bundle::{Area, Folder},
    message::error_messages,
    target::{Arch, ArtifactKind, CudaVersion},
};

use super::Shell;
use crate::{
    bundle::ArtifactId,
    error::{Error, ErrorKind, IoContext, Result},
    support::words,
};

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// The bundle's folder
    #[arg(value_name = "DIR")]
    bundle: PathBuf,
    /// Show this area alone
    #[arg(long, value_name = "NAME")]
    area: Option<String>,
    /// Show which artifact a GPU of this compute capability gets, and why
    #[arg(long, value_name = "CAPABILITY", conflicts_with = "extract")]
    gpu: Option<Arch>,
    /// The CUDA version of that GPU's driver [default: new enough for every artifact]
    #[arg(long, value_name = "VERSION", requires = "gpu")]
    driver: Option<CudaVersion>,
    /// Unpack one artifact: `sm_90` is a cubin, and `compute_80` is PTX
    #[arg(long, value_name = "TARGET", requires = "out")]
    extract: Option<String>,
    /// The file to unpack it into
    #[arg(long, value_name = "FILE", requires = "extract")]
    out: Option<PathBuf>,
}

#[derive(Debug)]
enum InspectError {
    NoArea(String, String),
    WhichArea(String),
    NoArtifact {
        area: String,
        target: String,
        known: String,
    },
}

error_messages!(InspectError {
    Self::NoArea(area, known) => "the bundle has no area `{area}`; it has: {known}",
    Self::WhichArea(known) => "choose the area to extract from with --area; the bundle has: {known}",
    Self::NoArtifact { area, target, known } =>
        "the area `{area}` has no artifact `{target}`; it has: {known}",
});

impl Arguments {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let folder = Folder::open(&self.bundle)?;
        let all = &folder.manifest().areas;
        let names = || words::list(all.iter().map(|area| &area.name));
        let fail = |error| Err(Error::new(ErrorKind::Config, error));
        let areas = match &self.area {
            None => all.as_slice(),
            Some(name) => match folder.manifest().area(name) {
                Some(area) => std::slice::from_ref(area),
                None => return fail(InspectError::NoArea(name.clone(), names())),
            },
        };
        match (self.gpu, self.extract.zip(self.out), areas) {
            (Some(gpu), ..) => {
                shell.report(&choice::Choices::new(areas, gpu.capability(), self.driver))
            }
            (_, Some((target, out)), [area]) => extract(&folder, area, &target, &out, shell),
            (_, Some(_), _) => fail(InspectError::WhichArea(names())),
            (None, None, _) => shell.report(&contents::Contents::new(&folder, areas)),
        }
    }
}

fn extract(folder: &Folder, area: &Area, target: &str, out: &Path, shell: &Shell) -> Result<()> {
    let kind = if target.to_lowercase().starts_with("compute") {
        ArtifactKind::Ptx
    } else {
        ArtifactKind::Cubin
    };
    let Some(artifact) = area
        .artifacts
        .iter()
        .find(|it| it.kind == kind && target.parse() == Ok(it.arch))
    else {
        let known = words::list(area.artifacts.iter().map(ArtifactId::of));
        let error = InspectError::NoArtifact {
            area: area.name.clone(),
            target: target.into(),
            known,
        };
        return Err(Error::new(ErrorKind::Config, error));
    };
    fs::write(out, folder.read(artifact)?).cannot("write", out)?;
    shell.status(
        "Extracted",
        format_args!("the {artifact} of {} into {}", area.name, out.display()),
    );
    shell.json(&serde_json::json!({
        "file": out.display().to_string(),
        "size": artifact.size,
        "sha256": artifact.sha256,
    }))
}
