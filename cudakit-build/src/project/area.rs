//! One source with all its settings.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use cudakit_core::target::Arch;

use super::{
    Archs, HEADERS, HostPart, PathMap, ProjectError, SourceKind, Targets, assembles_for, locate,
    source_kind::is_plain_cpp,
};
use crate::{
    cache::Cache,
    config::{Annotations, ArchList, AreaConfig, Config, Headers, Options, Outputs, Resource},
    error::Result,
    fetch::headers_folder,
    support::{env::Env, words},
};

/// One source with all its settings. Its paths are portable, also those in flags.
#[derive(Debug)]
pub(crate) struct Area {
    pub name: String,
    /// The file that stands for it: its source, its lowest tier, its manifest or its first input.
    pub source: String,
    pub kind: SourceKind,
    pub host: HostPart,
    pub path_map: PathMap,
    /// The folders of the include search. Those of `headers` come last.
    pub include: Vec<String>,
    pub headers: Vec<(String, Headers)>,
    pub lower_isa: bool,
    pub check_shared_addresses: bool,
    pub budget: BTreeMap<Resource, u32>,
    pub own_archs: Option<ArchList>,
    pub min_arch: Option<Arch>,
    pub annotations: Annotations,
    options: Options,
    per_arch: BTreeMap<Arch, Options>,
}

impl Area {
    pub(super) fn targets(&self, archs: &Archs, defaults: &ArchList) -> Targets {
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

    pub(super) fn resolve(
        root: &Path,
        name: String,
        area: AreaConfig,
        config: &Config,
        env: &Env,
        cache: &Cache,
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
        common.headers.retain(|_| is_cuda);
        for (name, headers) in &common.headers {
            let folder = headers_folder(headers, cache);
            path_map.label(&format!("{}{name}", &HEADERS[1..]), &folder);
            include.extend(
                headers
                    .include
                    .iter()
                    .map(|it| path_map.adopt(&folder.join(it))),
            );
        }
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
            headers: common.headers,
            lower_isa: common.lower_isa.unwrap_or(true),
            check_shared_addresses: common.check_shared_addresses.unwrap_or(true),
            budget: common.budget,
            own_archs: area.archs,
            min_arch: area.min_arch,
            annotations: area.annotations,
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
        for (name, headers) in &self.headers {
            record(
                format!("headers.{name}"),
                vec![format!("{:x}", headers.sha256)],
            );
        }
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
        for (key, values) in self.annotations.settings() {
            record(key, values);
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
