//! `manifest.toml`: what a bundle holds, and what it was built from.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde_core::Deserialize;

use super::{Archive, HostCode, Language, StoredFile, Usage, parse_toml};
use crate::{
    bundle::BundleErrorKind,
    hash::ArtifactHash,
    interface::Interface,
    limits::{MAX_AREAS, MAX_BUNDLE, MAX_MANIFEST, MAX_NAME_BYTES, MAX_TIERS},
    message::error_messages,
    target::{Arch, ArtifactKind, CudaVersion, PtxIsa, PtxTier},
};

/// The newest format that this version reads. Only a bundle with host code is written in it.
pub const FORMAT: u32 = 2;

/// The key among an area's settings which says that it was built with `CUDAKIT_ARCHS=none`.
pub const NO_ARCHS: &str = "archs";

/// A manifest that the reader would refuse.
#[derive(Debug)]
pub struct Unstorable(String);

error_messages!(Unstorable {
    Self(reason) => "cannot write the bundle: {reason}; split the kernels over several sources or builds",
});

/// The description of a bundle.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Manifest {
    pub(super) format: u32,
    /// Sorted by name.
    pub areas: Vec<Area>,
    /// Sorted by target.
    pub archives: Vec<Archive>,
}

/// All that was built from one source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Area {
    /// See [`is_area_name`].
    pub name: String,
    /// What the area was built from.
    pub origin: Origin,
    /// Cubins, then PTX, each sorted by architecture.
    pub artifacts: Vec<Artifact>,
    /// What the artifacts offer to host code.
    pub interface: Interface,
    /// Its host code, if that is compiled.
    pub host: Option<HostCode>,
}

/// The sources, settings and toolkit of an area. Shards of one build have equal ones.
///
/// Beside the keys of `cudakit.toml` that are not at their defaults, `settings` can have these:
///
/// - `headers.NAME`: the SHA-256 of that library's archive, whose files are not among `inputs`;
/// - `environment`: nvcc's variables without any paths, and for a Rust crate rustc's version;
/// - `incremental` (`true`, then the kernels that were compiled) or `archs` (`none`). A result with
///   either matches no project, and nor does one with any `unrecorded` input.
///
/// A hash in `inputs` leaves out a byte order mark. One of all zeros means that the file was edited
/// during a build script's run, which `cargo cudakit build` never writes. Below a folder of
/// `absent`, a C++ source ignores names that end in `manifest.toml`, `.cubin`, `.ptx`, `.host.a` or
/// `.zst`. `variables` leaves out Cargo's and rustup's own, and those that hold an absolute path.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Origin {
    /// The source, relative to the package.
    pub source: String,
    /// The source's language, which the reader takes from `settings`.
    pub language: Language,
    /// The toolkit's full version.
    pub toolkit: String,
    /// Each setting that shapes the artifacts, by its key in `cudakit.toml`.
    pub settings: BTreeMap<String, Vec<String>>,
    /// The tier of each architecture that tiers were planned over, built or not.
    pub tiers: BTreeMap<Arch, PtxTier>,
    /// The hash of the source and of each header of the project, with CRLF read as LF.
    pub inputs: BTreeMap<String, ArtifactHash>,
    /// Paths where a new file would have been included instead of one that was. One that ends in
    /// `/` is a folder, and stands for each file below it that is neither hidden nor among `inputs`.
    pub absent: BTreeSet<String>,
    /// The names of headers that were found outside the project, and so are not among `inputs`.
    pub unrecorded: BTreeSet<String>,
    /// For each variable that a crate read, the hash of `NAME=VALUE`, or of `NAME` if it was unset.
    pub variables: BTreeMap<String, ArtifactHash>,
}

/// One image that the driver can load.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Artifact {
    /// Machine code or PTX.
    pub kind: ArtifactKind,
    /// What a cubin was assembled for, or the `.target` of PTX.
    pub arch: Arch,
    /// The hash of the unpacked bytes.
    pub sha256: ArtifactHash,
    /// The file's name in the bundle's folder. One that ends in `.zst` is a zstd frame.
    pub file: String,
    /// The number of unpacked bytes. PTX is stored without a closing NUL.
    pub size: u64,
    /// The oldest driver that loads it: for a cubin, the first of its toolkit's major release, and for
    /// PTX, the one that introduced its ISA.
    pub min_driver: CudaVersion,
    /// For PTX, its `.version`.
    pub isa: Option<PtxIsa>,
    /// For a cubin, the tier that it was assembled from.
    pub parent_tier: Option<PtxTier>,
    /// For a cubin, the hash of that tier's PTX, which the bundle need not hold.
    pub parent: Option<ArtifactHash>,
    /// For a cubin, the resources of each kernel, by entry name.
    pub usage: BTreeMap<String, Usage>,
}

impl Artifact {
    /// The tier whose kernels the artifact holds.
    pub fn tier(&self) -> PtxTier {
        self.parent_tier.unwrap_or(PtxTier::new(self.arch))
    }

    /// Whether the file is a zstd frame.
    pub fn is_compressed(&self) -> bool {
        StoredFile::from(self).is_compressed()
    }

    fn validate(&self) -> Result<(), String> {
        StoredFile::from(self).validate()?;
        match self.kind {
            ArtifactKind::Ptx if self.isa.is_none() => Err(format!("its {self} has no `isa`")),
            ArtifactKind::Cubin if self.parent_tier.is_none() => {
                Err(format!("its {self} has no `parent-tier`"))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.arch)
    }
}

/// Whether `name` can name an area: letters, digits and `_`, with at least one that is not `_`.
pub fn is_area_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.chars().any(char::is_alphanumeric)
        && name.chars().all(|it| it.is_alphanumeric() || it == '_')
}

impl Manifest {
    /// A manifest of `areas`, in canonical order.
    pub fn new(mut areas: Vec<Area>) -> Self {
        areas.sort_by(|a, b| a.name.cmp(&b.name));
        for area in &mut areas {
            area.artifacts
                .sort_by_key(|artifact| (artifact.kind, artifact.arch));
        }
        let has_host_code = areas.iter().any(|area| area.host.is_some());
        Self {
            format: if has_host_code { FORMAT } else { 1 },
            areas,
            archives: Vec::new(),
        }
    }

    /// Gives the manifest the `archives` with its areas' host code.
    #[must_use]
    pub fn with_archives(self, mut archives: Vec<Archive>) -> Self {
        archives.sort_by(|a, b| a.target.cmp(&b.target));
        Self { archives, ..self }
    }

    /// Reads and checks an untrusted manifest.
    pub fn parse(text: &str) -> Result<Self, BundleErrorKind> {
        let malformed = |error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start));
            let place = before.map(|it| format!("line {}: ", 1 + it.matches('\n').count()));
            BundleErrorKind::invalid(place.unwrap_or_default() + error.message())
        };
        let table = parse_toml(text).map_err(malformed)?;
        // A newer format need not have the keys of this one, so its number comes first.
        let format = table.get_ref().get("format").and_then(|value| {
            let number = value.get_ref().as_integer()?;
            u32::from_str_radix(number.as_str(), number.radix()).ok()
        });
        if let Some(found) = format.filter(|&format| format > FORMAT) {
            return Err(BundleErrorKind::NewerFormat {
                found,
                supported: FORMAT,
            });
        }
        let mut parsed = Self::deserialize(toml::Deserializer::from(table)).map_err(malformed)?;
        if !(1..=FORMAT).contains(&parsed.format) {
            let reason = format!("there is no format {}", parsed.format);
            return Err(BundleErrorKind::invalid(reason));
        }
        for Area { origin, .. } in &mut parsed.areas {
            origin.language = Language::from_settings(&origin.settings);
        }
        let manifest = Self::new(parsed.areas).with_archives(parsed.archives);
        manifest.validate().map_err(BundleErrorKind::invalid)?;
        Ok(manifest)
    }

    /// The text of `manifest.toml`. Equal manifests give equal bytes.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a manifest holds only values that TOML has")
    }

    /// The text of a manifest that is about to be written, which must pass the reader's checks.
    pub fn to_checked_toml(&self) -> Result<String, Unstorable> {
        self.validate().map_err(Unstorable)?;
        let text = self.to_toml();
        match text.len() as u64 <= MAX_MANIFEST.0 {
            true => Ok(text),
            false => Err(Unstorable(format!(
                "its manifest is over the limit of {MAX_MANIFEST}"
            ))),
        }
    }

    /// The area called `name`.
    pub fn area(&self, name: &str) -> Option<&Area> {
        let at = self
            .areas
            .binary_search_by(|area| area.name.as_str().cmp(name));
        at.ok().map(|at| &self.areas[at])
    }

    /// Every artifact of every area.
    pub fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        self.areas.iter().flat_map(|area| &area.artifacts)
    }

    /// The file of every artifact and archive.
    pub fn files(&self) -> impl Iterator<Item = StoredFile<'_>> {
        let archives = self.archives.iter().map(StoredFile::from);
        self.artifacts().map(StoredFile::from).chain(archives)
    }

    fn validate(&self) -> Result<(), String> {
        if let Some(pair) = self
            .archives
            .windows(2)
            .find(|it| it[0].target == it[1].target)
        {
            return Err(format!("it has two archives for {:?}", pair[0].target));
        }
        self.archives.iter().try_for_each(Archive::validate)?;
        if self.areas.len() > MAX_AREAS {
            return Err(format!("it is over the limit of {MAX_AREAS} areas"));
        }
        if let Some(pair) = self.areas.windows(2).find(|it| it[0].name == it[1].name) {
            return Err(format!("it lists the area {:?} twice", pair[0].name));
        }
        self.areas.iter().try_for_each(|area| {
            area.validate()
                .map_err(|reason| format!("in the area {:?}, {reason}", area.name))
        })?;
        match self.files().map(|it| it.size).sum::<u64>() <= MAX_BUNDLE.0 {
            true => Ok(()),
            false => Err(format!("unpacked, it is over the limit of {MAX_BUNDLE}")),
        }
    }
}

impl Area {
    /// The tiers whose kernels its artifacts hold, lowest first.
    pub fn tiers(&self) -> Vec<PtxTier> {
        Vec::from_iter(BTreeSet::from_iter(
            self.artifacts.iter().map(Artifact::tier),
        ))
    }

    fn validate(&self) -> Result<(), String> {
        if !is_area_name(&self.name) {
            return Err("the name is not made of letters, digits and `_`".into());
        }
        // The names go into Cargo's directives, which are lines.
        let mut variables = self.origin.variables.keys();
        if let Some(name) =
            variables.find(|it| it.is_empty() || it.contains(['\0', '\n', '\r', '=']))
        {
            return Err(format!("{name:?} is not the name of a variable"));
        }
        let same =
            |pair: &&[Artifact]| (pair[0].kind, pair[0].arch) == (pair[1].kind, pair[1].arch);
        if let Some(pair) = self.artifacts.windows(2).find(same) {
            return Err(format!("the {} is listed twice", pair[0]));
        }
        if self.tiers().len() > MAX_TIERS {
            return Err(format!("there are more than {MAX_TIERS} tiers"));
        }
        self.artifacts.iter().try_for_each(Artifact::validate)?;
        self.host.iter().try_for_each(HostCode::validate)?;
        self.interface.validate()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifest(extra: &str, artifact: &str) -> String {
        format!(
            "format = 1\n{extra}\n[[area]]\nname = 'a'\n{extra}\n[area.origin]\n{extra}\n\
             [[area.artifact]]\nkind = 'ptx'\narch = 'sm_80'\nsha256 = '{}'\nfile = 'a.ptx'\n\
             size = 1\nmin-driver = '11.0'\nisa = '7.0'\n{extra}\n{artifact}\n\
             [[area.interface.kernel]]\nentry = 'k'\nname = 'k'\ntiers = '80'\nparams = ''\n{extra}",
            "0".repeat(64)
        )
    }

    #[test]
    fn keys_that_a_later_version_adds_are_skipped() {
        let read = |extra, usage| Manifest::parse(&manifest(extra, usage)).unwrap();
        assert_eq!(
            read("later = { list = [1] }", "usage.k = 'later=x registers=2'"),
            read("", "usage.k = 'registers=2'")
        );
    }

    #[test]
    fn a_newer_format_is_named_whatever_its_values_are() {
        let text = manifest("", "").replace("'ptx'", "'tile'");
        let error = Manifest::parse(&text).unwrap_err().to_string();
        assert!(error.contains("line 9: `tile` is not"), "{error}");
        let newer = Manifest::parse(&text.replace("format = 1", "format = 3"));
        assert!(matches!(
            newer,
            Err(BundleErrorKind::NewerFormat { found: 3, .. })
        ));
    }

    #[test]
    fn deep_tables_fit_the_stack_of_a_thread() {
        let open = format!("{{ {} = ", ["a"; 70].join("."));
        let text = format!("a = {}1{}", open.repeat(70), "}".repeat(70));
        let error = Manifest::parse(&text).unwrap_err().to_string();
        assert!(error.ends_with("nested past the limit of 32"), "{error}");
    }

    #[test]
    fn what_would_not_be_read_is_not_written() {
        let valid = Manifest::parse(&manifest("", "")).unwrap();
        let refusal = |change: fn(&mut Area)| {
            let mut area = valid.areas[0].clone();
            change(&mut area);
            let manifest = Manifest::new(vec![area]);
            manifest.to_checked_toml().unwrap_err().to_string()
        };
        let with_tiers = refusal(|area| {
            let tier = |at| Artifact {
                arch: Arch::new(at, 0),
                ..area.artifacts[0].clone()
            };
            area.artifacts = (2..67).map(tier).collect();
        });
        assert!(with_tiers.contains("more than 64 tiers"), "{with_tiers}");
        let with_line = refusal(|area| {
            area.origin.variables = [("A\nB".into(), ArtifactHash::of(b""))].into();
        });
        assert!(
            with_line.contains("not the name of a variable"),
            "{with_line}"
        );
        assert!(refusal(|area| area.artifacts[0].size = 2 << 30).contains("limit of 1 GiB"));
    }
}
