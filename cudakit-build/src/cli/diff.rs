//! `cargo cudakit diff`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::{Path, PathBuf},
};

use cudakit_core::{
    bundle::Folder,
    hash::ArtifactHash,
    target::{Arch, ArtifactKind},
};
use object::{Object, ObjectSection};
use serde::Serialize;

use super::{
    Shell,
    shell::{self, BAD, GOOD, WARNING},
};
use crate::{cache::Digest, config::Resource, error::Result, support::words};

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// The older bundle's folder
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The newer bundle's folder
    #[arg(value_name = "B")]
    after: PathBuf,
}

/// Stands in place of an area's name for an archive, which holds code of them all.
const HOST_CODE: &str = "host code";

/// What is compared of one bundle. Keys are an area's name, then a kernel's entry or an artifact.
#[derive(Default)]
struct Side {
    kernels: BTreeMap<(String, String), Kernel>,
    /// The declaration of each host function.
    functions: BTreeMap<(String, String), String>,
    /// The archives of host code are among them, under [`HOST_CODE`].
    artifacts: BTreeMap<(String, String), Artifact>,
}

#[derive(Clone, Serialize)]
struct Kernel {
    name: String,
    signature: String,
    /// Each form that its contract has in some tier.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    contracts: BTreeSet<String>,
    cubins: BTreeMap<Arch, Code>,
}

/// One kernel in one cubin.
#[derive(Clone, PartialEq, Serialize)]
struct Code {
    registers: u32,
    shared: u32,
    spills: u32,
    /// Bytes of machine code.
    size: u64,
    #[serde(skip)]
    digest: Digest,
}

#[derive(Clone, PartialEq, Serialize)]
struct Artifact {
    size: u64,
    sha256: ArtifactHash,
}

#[derive(Serialize)]
struct Change<T> {
    change: Kind,
    area: String,
    id: String,
    before: Option<T>,
    after: Option<T>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Added,
    Removed,
    Changed,
}

#[derive(Serialize)]
struct Changes {
    kernels: Vec<Change<Kernel>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    functions: Vec<Change<String>>,
    artifacts: Vec<Change<Artifact>>,
}

impl Arguments {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let (before, after) = (Side::read(&self.before)?, Side::read(&self.after)?);
        shell.report(&Changes {
            kernels: compare(&before.kernels, &after.kernels, Kernel::is_like),
            functions: compare(&before.functions, &after.functions, PartialEq::eq),
            artifacts: compare(&before.artifacts, &after.artifacts, PartialEq::eq),
        })
    }
}

impl Side {
    fn read(path: &Path) -> Result<Self> {
        let folder = Folder::open(path)?;
        let mut side = Self::default();
        for area in &folder.manifest().areas {
            let key = |id: &str| (area.name.clone(), id.to_owned());
            for kernel in &area.interface.kernels {
                let signature = area.interface.signature(kernel);
                side.kernels.insert(
                    key(&kernel.entry),
                    Kernel {
                        name: kernel.name.clone(),
                        signature,
                        contracts: kernel.contracts.values().map(ToString::to_string).collect(),
                        cubins: BTreeMap::new(),
                    },
                );
            }
            for function in area.host.iter().flat_map(|it| &it.functions) {
                side.functions
                    .insert(key(&function.name), function.to_string());
            }
            for artifact in &area.artifacts {
                side.artifacts.insert(
                    key(&artifact.to_string()),
                    Artifact {
                        size: artifact.size,
                        sha256: artifact.sha256,
                    },
                );
                if artifact.kind != ArtifactKind::Cubin {
                    continue;
                }
                let cubin = folder.read(artifact)?;
                let functions = functions(&cubin).unwrap_or_default();
                for (entry, usage) in &artifact.usage {
                    let Some(kernel) = side.kernels.get_mut(&key(entry)) else {
                        continue;
                    };
                    let text = functions.get(entry.as_str()).copied().unwrap_or_default();
                    let (registers, shared, spills) =
                        (usage.registers, usage.shared, Resource::Spills.of(usage));
                    kernel.cubins.insert(
                        artifact.arch,
                        Code {
                            registers,
                            shared,
                            spills,
                            size: text.len() as u64,
                            digest: Digest::of(text),
                        },
                    );
                }
            }
        }
        for archive in &folder.manifest().archives {
            let (size, sha256) = (archive.size, archive.sha256);
            let key = (
                HOST_CODE.into(),
                format!("archive {}", shell::plain(&archive.target)),
            );
            side.artifacts.insert(key, Artifact { size, sha256 });
        }
        Ok(side)
    }
}

/// Each function's machine code.
fn functions(cubin: &[u8]) -> Option<BTreeMap<&str, &[u8]>> {
    let file = object::File::parse(cubin).ok()?;
    Some(
        file.sections()
            .filter_map(|it| Some((it.name().ok()?.strip_prefix(".text.")?, it.data().ok()?)))
            .collect(),
    )
}

impl Kernel {
    /// A new architecture changes the artifacts, not the kernels.
    fn is_like(&self, other: &Self) -> bool {
        let is_same = |(arch, code)| other.cubins.get(arch).is_none_or(|it| it == code);
        self.signature == other.signature
            && self.contracts == other.contracts
            && self.cubins.iter().all(is_same)
    }
}

fn compare<T: Clone>(
    before: &BTreeMap<(String, String), T>,
    after: &BTreeMap<(String, String), T>,
    is_like: fn(&T, &T) -> bool,
) -> Vec<Change<T>> {
    let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let change = |key: &(String, String)| {
        let (before, after) = (before.get(key).cloned(), after.get(key).cloned());
        let change = match (&before, &after) {
            (Some(before), Some(after)) if is_like(before, after) => return None,
            (Some(_), Some(_)) => Kind::Changed,
            (Some(_), None) => Kind::Removed,
            (None, _) => Kind::Added,
        };
        Some(Change {
            change,
            area: key.0.clone(),
            id: key.1.clone(),
            before,
            after,
        })
    };
    keys.into_iter().filter_map(change).collect()
}

/// `32`, or `32 -> 40`.
fn transition<T>(sides: [Option<&T>; 2], show: impl Fn(&T) -> String) -> String {
    let mut shown: Vec<_> = sides.into_iter().flatten().map(show).collect();
    shown.dedup();
    shell::plain(&shown.join(" -> "))
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (style, word) = match self {
            Self::Added => (GOOD, "added"),
            Self::Removed => (BAD, "removed"),
            Self::Changed => (WARNING, "changed"),
        };
        write!(f, "{style}{word:7}{style:#}")
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Change {
            change,
            area,
            before,
            after,
            ..
        } in &self.kernels
        {
            let sides = [before.as_ref(), after.as_ref()];
            writeln!(
                f,
                "{change} {area}: {}",
                transition(sides, |it| it.name.clone())
            )?;
            if matches!(sides, [Some(a), Some(b)] if a.signature != b.signature) {
                writeln!(
                    f,
                    "          {}",
                    transition(sides, |it| format!("({})", it.signature))
                )?;
            }
            if matches!(sides, [Some(a), Some(b)] if a.contracts != b.contracts) {
                let contracts = |it: &Kernel| format!("contract [{}]", words::list(&it.contracts));
                writeln!(f, "          {}", transition(sides, contracts))?;
            }
            let archs: BTreeSet<_> = sides
                .iter()
                .flatten()
                .flat_map(|it| it.cubins.keys())
                .collect();
            for arch in archs {
                let codes = sides.map(|side| side?.cubins.get(arch));
                let figure = |of: fn(&Code) -> u64| transition(codes, |it| of(it).to_string());
                let [registers, spills, shared, size] = [
                    |it: &Code| it.registers.into(),
                    |it: &Code| it.spills.into(),
                    |it: &Code| it.shared.into(),
                    |it: &Code| it.size,
                ]
                .map(figure);
                writeln!(
                    f,
                    "          {arch:7}  registers {registers}, spills {spills}, shared {shared}, size {size}"
                )?;
            }
        }
        for it in &self.functions {
            let declaration = transition([it.before.as_ref(), it.after.as_ref()], String::clone);
            writeln!(f, "{} {}: {declaration}", it.change, it.area)?;
        }
        for Change {
            change,
            area,
            id,
            before,
            after,
        } in &self.artifacts
        {
            writeln!(
                f,
                "{change} {area}: {id}, {}",
                transition([before.as_ref(), after.as_ref()], |it| shell::size(it.size))
            )?;
        }
        match (self.kernels.len(), self.artifacts.len()) {
            (0, 0) if self.functions.is_empty() => writeln!(f, "no differences"),
            (kernels, artifacts) => writeln!(
                f,
                "{} and {} differ",
                shell::count(kernels, "kernel"),
                shell::count(artifacts, "artifact")
            ),
        }
    }
}
