//! `cargo cudakit show`.
//!
//! A kernel's names are known only once its area is compiled. So the command first compiles each area
//! to the PTX of one architecture, and then builds what it prints for the one area that has the kernel.
//! Both builds go through the cache that the build script uses.

mod names;
pub(super) mod ptx;
mod sass;

use std::fmt;

use cudakit_core::{
    bundle::{Manifest, StoredFile},
    message::error_messages,
    target::{Arch, ArtifactKind},
};
use sass::Disassembler;
use serde::Serialize;

use super::{Context, Shell, arch, shard, shell};
use crate::{
    bundle::BuildOutput,
    codegen::excerpt::{self, Launcher},
    config::{ArchList, Outputs},
    error::{Error, ErrorKind, Result, error_kind},
    project::{HostPart, Project},
    support::report::Report,
    toolkit::Toolkit,
};

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("form").required(true))]
pub(super) struct Arguments {
    /// The kernel's name in its source, its symbol, or the name of its Rust method
    kernel: String,
    /// Print its PTX, and that of the functions that it calls
    #[arg(long, group = "form")]
    ptx: bool,
    /// Print its machine code, which takes cuobjdump
    #[arg(long, group = "form")]
    sass: bool,
    /// Print its launcher
    #[arg(long, group = "form")]
    rust: bool,
    /// Compile and search this area alone
    #[arg(long, value_name = "NAME")]
    area: Option<String>,
    /// The architecture [default: the newest that the kernel's area is built for]
    #[arg(long, value_name = "ARCH")]
    arch: Option<Arch>,
}

#[derive(Debug)]
enum ShowError {
    NoDeviceCode,
    NotBuilt {
        area: String,
        arch: Arch,
    },
    NotInArtifact {
        area: String,
        artifact: String,
        name: String,
    },
}

error_messages!(ShowError {
    Self::NoDeviceCode =>
        "there are no kernels to show in plain C++; name an area whose source is device code",
    Self::NotBuilt { area, arch } =>
        "the area `{area}` is not built for {arch}; leave out --arch, or see the area's `archs` and \
         `min-arch` in cudakit.toml",
    Self::NotInArtifact { area, artifact, name } =>
        "the {artifact} of the area `{area}` has no kernel `{name}`; choose another --arch",
});

error_kind!(ShowError => Config);

/// One kernel's code. As text, it is the code alone.
#[derive(Serialize)]
struct Shown {
    area: String,
    /// The name in the source.
    name: String,
    /// The name that the driver knows.
    entry: String,
    /// The launcher, such as `Math::axpy`.
    method: String,
    /// What the code was compiled for. A launcher serves every architecture.
    arch: Option<Arch>,
    code: String,
}

/// A bundle for one architecture.
struct Built {
    arch: Arch,
    manifest: Manifest,
    output: BuildOutput,
}

impl Arguments {
    pub fn run(self, context: &Context, shell: &Shell) -> Result<()> {
        let project = project(context, self.area.as_deref())?;
        project.warnings.iter().for_each(|it| shell.warn(it));
        let toolkit = context.with_finder(&project.toolkit, |it| it.find())?;
        let find_disassembler = || Disassembler::find(&toolkit, &context.env);
        let disassembler = self.sass.then(find_disassembler).transpose()?;

        let searched = self.build(context, shell, project, &toolkit, ArtifactKind::Ptx)?;
        searched
            .output
            .warnings
            .iter()
            .for_each(|it| shell.warn(it));
        let areas = searched.manifest.areas.iter();
        let launchers = Vec::from_iter(areas.flat_map(excerpt::launchers));
        let launcher = names::find(&self.kernel, &launchers, searched.arch)?;
        if self.rust {
            let (entry, code) = (&launcher.symbols[0].entry, launcher.rust.clone());
            return shell.report(&Shown::new(launcher, entry, None, code));
        }

        let kind = match self.sass {
            true => ArtifactKind::Cubin,
            false => ArtifactKind::Ptx,
        };
        let project = self::project(context, Some(&launcher.area.name))?;
        let built = self.build(context, shell, project, &toolkit, kind)?;
        let (arch, entry, bytes) = built.artifact_with(launcher, kind)?;
        let code = match disassembler {
            Some(disassembler) => disassembler.kernel(&bytes, entry)?,
            None => ptx::kernel(&String::from_utf8_lossy(&bytes), entry)?,
        };
        let shown = Shown::new(launcher, entry, Some(arch), code);
        let name = shell::plain(&shown.name);
        shell.status(
            "Showing",
            format_args!("`{name}` of the area `{}` ({kind} {arch})", shown.area),
        );
        shell.report(&shown)
    }

    /// Builds the artifacts of one `kind` for one architecture.
    fn build(
        &self,
        context: &Context,
        shell: &Shell,
        mut project: Project,
        toolkit: &Toolkit,
        kind: ArtifactKind,
    ) -> Result<Built> {
        let areas = project.areas.iter().filter(|it| it.host != HostPart::Whole);
        let newest = areas.filter_map(|it| arch::newest(&project, it, toolkit));
        let newest = newest.max().ok_or(ShowError::NoDeviceCode)?;
        let arch = self.arch.unwrap_or(newest);
        toolkit.require(arch)?;
        narrow(&mut project, toolkit, arch, kind);
        let output = context.watched(&project, &Report::new(), shell, |it| it.build())?;
        let manifest = Manifest::parse(&output.manifest).map_err(damaged)?;
        Ok(Built {
            arch,
            manifest,
            output,
        })
    }
}

/// The package, with only `area` if one is named.
fn project(context: &Context, area: Option<&str>) -> Result<Project> {
    let mut project = context.project()?;
    project.is_shipped = false;
    if let Some(name) = area {
        shard::keep_areas(&mut project, &[name.into()])?;
    }
    // A kernel that is over its budget is one whose code its author needs to read.
    project.areas.iter_mut().for_each(|it| it.budget.clear());
    Ok(project)
}

/// Has `project` build only the artifacts of one `kind` that serve `arch`. Tiers are still planned over
/// all the architectures of a whole build, so the code is that build's, and so are the cache's entries.
fn narrow(project: &mut Project, toolkit: &Toolkit, arch: Arch, kind: ArtifactKind) {
    let outputs = Outputs {
        cubin: kind == ArtifactKind::Cubin,
        ptx: kind == ArtifactKind::Ptx,
    };
    let of_kind = |list: &ArchList| ArchList::from_iter(list.archs().map(|it| (it, outputs)));
    let archs = &mut project.archs;
    let group = archs.requested_group.take();
    let requested = archs
        .requested
        .replace([(arch, outputs)].into_iter().collect());
    let whole = (archs.written.take().or(requested))
        .or_else(|| Some(group?.among(toolkit.archs())))
        .unwrap_or_else(ArchList::common);
    archs.written = Some(of_kind(&whole));
    for area in &mut project.areas {
        area.own_archs = area.own_archs.as_ref().map(of_kind);
    }
}

impl Built {
    /// Finds the artifact that has the kernel of `launcher`. Returns its architecture, the kernel's
    /// symbol in it, and its unpacked bytes.
    fn artifact_with(
        &self,
        launcher: &Launcher,
        kind: ArtifactKind,
    ) -> Result<(Arch, &str, Vec<u8>)> {
        let not_built = || ShowError::NotBuilt {
            area: launcher.area.name.clone(),
            arch: self.arch,
        };
        let area = (self.manifest.area(&launcher.area.name)).ok_or_else(not_built)?;
        // An area that lists both sm_90 and sm_90a has both built for either.
        let of_kind = area.artifacts.iter().filter(|it| it.kind == kind);
        let tier = area.origin.tiers.get(&self.arch);
        let artifact = of_kind.max_by_key(|it| (it.arch == self.arch, Some(&it.tier()) == tier));
        let artifact = artifact.ok_or_else(not_built)?;

        let same_method = excerpt::launchers(area).into_iter();
        let kernel = same_method
            .filter(|it| it.method == launcher.method)
            .flat_map(|it| it.symbols)
            .find(|it| it.tiers.contains(&artifact.tier()))
            .ok_or_else(|| ShowError::NotInArtifact {
                area: area.name.clone(),
                artifact: artifact.to_string(),
                name: shell::plain(&launcher.symbols[0].name),
            })?;
        let stored = self.output.files.get(&artifact.file);
        let bytes = StoredFile::from(artifact).unpack(stored.map_or(&[], Vec::as_slice));
        Ok((artifact.arch, &kernel.entry, bytes.map_err(damaged)?))
    }
}

fn damaged(cause: impl fmt::Display) -> Error {
    let message = format!(
        "the build's result cannot be read: {cause}; empty the cache with `cargo cudakit cache prune \
         --max-size 0`"
    );
    Error::new(ErrorKind::Bundle, message)
}

impl Shown {
    fn new(launcher: &Launcher, entry: &str, arch: Option<Arch>, code: String) -> Self {
        Self {
            area: launcher.area.name.clone(),
            name: launcher.symbols[0].name.clone(),
            entry: entry.into(),
            method: format!("{}::{}", launcher.owner, launcher.method),
            arch,
            code,
        }
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.code)
    }
}
