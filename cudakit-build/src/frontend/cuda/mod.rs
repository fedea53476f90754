//! The front end for CUDA C++. A scan preprocesses a source, and a translation compiles that very text.

pub(crate) mod annotations;
mod bodies;
mod directives;
pub(crate) mod host;
mod identifiers;
mod inputs;
mod kernels;
mod lines;
pub(crate) mod nvcc;
mod observers;
mod partial;
mod positions;
mod preprocessed;
mod search;
pub(crate) mod signature;
mod text;

use std::{fs::File, io::Read, path::PathBuf, sync::Arc, time::Instant};

use cudakit_core::{interface::Interface, message::error_messages, ptx::Module};
pub(crate) use directives::Directives;
use inputs::Inputs;
pub(crate) use kernels::{Kernel, Kernels, Lowering};
pub(crate) use partial::{keeps_positions, warns_of_code};
pub(crate) use positions::Positions;
use preprocessed::PreprocessedCache;
use signature::KeptFiles;
pub(crate) use text::Text;

use super::{
    FrontEnd, NamedInputs, Scan, TierRule, Translation, Unit, changed, flag_files,
    snapshot::{InputSnapshot, ScanCache},
};
use crate::{
    cache::{Digest, Key, record},
    error::{Result, error_kind},
    project::{HostPart, PathMap, is_of_project},
    support::{
        limits::MAX_ARGUMENTS,
        report::Stage,
        sync::{Memo, Shared},
    },
};

/// Variables that change where the host's preprocessor looks, or what it defines.
const VARIABLES: [&str; 12] = [
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "SOURCE_DATE_EPOCH",
    "GCC_EXEC_PREFIX",
    "COMPILER_PATH",
    "CCC_OVERRIDE_OPTIONS",
    "NIX_CFLAGS_COMPILE",
    "INCLUDE",
    "CL",
    "_CL_",
];

/// Parts of the flags that can put positions into the code.
const POSITION_FLAGS: [&str; 7] = ["-G", "-g", "line", "debug", "cicc", "sanitize", "in-ptx"];

#[derive(Debug)]
enum SourceError {
    Utf16(String),
    NoMarkers(String),
    LongArguments(String),
}

error_messages!(SourceError {
    Self::Utf16(file) => "{file} is saved as UTF-16, which the compiler does not read; save it as UTF-8",
    Self::NoMarkers(file) =>
        "the preprocessor did not say which headers {file} includes, so a change to one would go unseen; \
         remove `-P`, or whatever else turns its line markers off, from `flags`, from nvcc's \
         variables and from any script around the host compiler",
    Self::LongArguments(area) =>
        "the defines, flags and include folders of the area `{area}` are over the limit of \
         {MAX_ARGUMENTS} for nvcc's command line; put the defines in a header",
});

error_kind!(SourceError => Config);

/// What the C++ areas of one build share.
#[derive(Default)]
pub(super) struct CudaCaches {
    /// The snapshot of each set of system headers.
    system: Memo<Digest, Arc<InputSnapshot>>,
    /// The directives in each file, by its path and whether it is the user's.
    directives: Memo<(PathBuf, bool), Arc<Directives>>,
    texts: Shared<PreprocessedCache>,
}

#[derive(Clone, Copy)]
pub(crate) struct Cuda<'a> {
    pub(super) caches: &'a CudaCaches,
}

/// The cached part of a [`Scan`].
struct Summary {
    /// Equal for architectures that can share a tier.
    shared_by: Digest,
    /// Equal for architectures with the same launchers, as far as the project's own code tells.
    own_code: Digest,
    code: Digest,
    exact: Digest,
    weight: usize,
    warnings: String,
}

record!(Summary: shared_by, own_code, code, exact, weight, warnings);

/// One run of the preprocessor.
struct Run {
    text: Text,
    /// The portable folders of the include search, in order.
    search: Vec<String>,
    /// The unit's path map, with the folders of the include search.
    path_map: PathMap,
    warnings: String,
}

impl FrontEnd for Cuda<'_> {
    fn scan(&self, unit: &Unit) -> Result<Scan> {
        let started = Instant::now();
        unit.context.files.wait_for_clock();
        let run = preprocess(unit)?;
        let read = run.text.files.iter().chain(Some(&unit.area.source));
        let mut own = read.filter(|it| is_of_project(it));
        if let Some(file) = own.find(|file| is_utf_16(unit.path_map.real(file))) {
            return Err(SourceError::Utf16(unit.path_map.spelled(file)).into());
        }
        let Inputs {
            project,
            system,
            is_cacheable,
        } = Inputs::of(unit, &run, self.caches)?;
        let Run { text, warnings, .. } = run;
        let summary = Summary {
            shared_by: Digest::of_value((text.code, text.sees_architecture.then_some(unit.arch))),
            own_code: text.own_code,
            code: text.code,
            exact: text.exact,
            weight: text.weight,
            warnings,
        };
        let mut settings = settings(unit);
        if is_cacheable {
            ScanCache::new(unit, &settings).put(&summary, [&project, &system]);
        }
        settings.insert("the system's headers", system.state);
        project.name_in(&mut settings, unit);
        settings.report(Stage::Preprocess, unit, started.elapsed());

        let mut texts = self.caches.texts.lock();
        // A text with the time in it cannot be made again.
        if text.sees_clock || texts.has_room() {
            texts.insert(text.exact, &text.bytes);
        }
        Ok(summary.into_scan(unit, project))
    }

    fn recall(&self, unit: &Unit) -> Option<Scan> {
        let (summary, [project, _system]) = ScanCache::new(unit, settings(unit)).get()?;
        Some(Summary::into_scan(summary, unit, project))
    }

    fn translate(&self, unit: &Unit, scan: &Scan) -> Result<Translation> {
        let started = Instant::now();
        let text = self.text(unit, scan)?;
        let output = match unit.context.project.archs.is_none {
            true => partial::outline(unit, &text)?,
            false => nvcc::translate(unit, &text)?,
        };
        let mut translation = Translation::of_ptx(unit.source(), output.ptx)?;
        translation.interface = interface(
            unit,
            &translation.module,
            &output.lowered,
            &output.stub,
            &text,
        )?;
        if !output.warnings.is_empty() {
            translation.warnings = Positions::of(&text).detach(&output.warnings);
        }
        if unit.area.host != HostPart::None {
            translation.host_stub.clone_from(&output.stub);
        }
        let (lowered, stub) = (output.lowered, output.stub);
        translation.lowering = String::from_utf8(text).ok().map(|source| Lowering {
            lowered,
            stub,
            source,
        });
        translation.took = Some(started.elapsed());
        Ok(translation)
    }

    fn locate_warnings(&self, unit: &Unit, scan: &Scan, warnings: &str) -> Result<String> {
        Ok(Positions::of(&self.text(unit, scan)?).attach(warnings))
    }

    fn annotate(&self, unit: &Unit, scan: &Scan, interface: &mut Interface) -> Result<()> {
        let inputs = (
            settings(unit),
            &unit.area.name,
            scan.exact,
            scan.inputs.state,
        );
        let key = Key::new("annotations", inputs);
        let cache = unit
            .context
            .local
            .filter(|_| unit.is_partial)
            .unwrap_or(unit.context.cache);
        let found = match cache.get(&key) {
            Some(found) => found,
            None => {
                let found = annotations::annotate(unit, &self.text(unit, scan)?, interface)?;
                // A comment may be of a newer version of its file than `scan` is.
                let mut paths = scan.inputs.footprint.paths.iter();
                if !paths.any(|it| unit.context.files.has_changed(&unit.path_map.real(it))) {
                    cache.put(&key, &found);
                }
                found
            }
        };
        found.add_to(interface, unit.arch.into());
        Ok(())
    }

    fn scans_in_parallel(&self) -> bool {
        true
    }
}

impl Cuda<'_> {
    /// The very text that `scan` describes.
    fn text(&self, unit: &Unit, scan: &Scan) -> Result<Vec<u8>> {
        if let Some(text) = self.caches.texts.lock().get(scan.exact) {
            return Ok(text);
        }
        let Run { text, .. } = preprocess(unit)?;
        if text.exact == scan.exact {
            return Ok(text.bytes);
        }
        // The cached scan may be what is out of date.
        ScanCache::<2>::new(unit, settings(unit)).forget();
        Err(changed(unit.source()))
    }
}

impl Summary {
    fn into_scan(self, unit: &Unit, inputs: Arc<InputSnapshot>) -> Scan {
        Scan {
            tier: TierRule::SharedBy(match unit.context.project.archs.is_none {
                true => self.own_code,
                false => self.shared_by,
            }),
            code: self.code,
            exact: self.exact,
            weight: self.weight,
            warnings: self.warnings,
            inputs,
        }
    }
}

/// The interface of `module`, given what the front end left of its `source`.
fn interface(
    unit: &Unit,
    module: &Module,
    lowered: &str,
    stub: &str,
    source: &[u8],
) -> Result<Interface> {
    let kept = KeptFiles {
        stub,
        lowered,
        source,
        compile: &|text, appendix| nvcc::query(unit, text, appendix),
    };
    signature::extract(module, kept)
}

fn preprocess(unit: &Unit) -> Result<Run> {
    let output =
        nvcc::preprocess(unit).map_err(|error| match argument_bytes(unit) > MAX_ARGUMENTS.0 {
            true => SourceError::LongArguments(unit.area.name.clone()).into(),
            false => error,
        })?;
    let search = output.search.iter();
    let search = search.map(|it| unit.path_map.portable(it.trim_end_matches('/')));
    let path_map = unit.path_map.with_search(&output.search);
    let text = Text::new(
        annotations::prepare(unit, output.text)?,
        &path_map,
        keeps_positions(unit),
    );
    // nvcc has every CUDA source include `cuda_runtime.h`.
    if text.files.is_empty() && (unit.area.host != HostPart::Whole || !text.bytes.starts_with(b"#"))
    {
        return Err(SourceError::NoMarkers(path_map.spelled(unit.source())).into());
    }
    Ok(Run {
        text,
        search: search.collect(),
        path_map,
        warnings: output.warnings,
    })
}

/// All that decides the preprocessed text, besides the headers that are read.
fn settings(unit: &Unit) -> NamedInputs {
    let variables = VARIABLES.map(|name| unit.context.env.var(name));
    let files = flag_files(unit).map(|it| it.state);
    let settings = (
        (unit.arch, unit.pass, unit.area.host, &unit.arch_list),
        &unit.area.include,
        &unit.options,
        unit.area.annotations.settings(),
        variables,
        files,
    );
    NamedInputs::from([
        ("the toolkit", unit.toolkit().identity),
        ("the settings", Digest::of_value(settings)),
    ])
}

/// About how much of the preprocessor's command line the unit's settings take.
fn argument_bytes(unit: &Unit) -> u64 {
    let defines = unit.options.defines.iter();
    let defines = defines.map(|(name, value)| name.len() + 1 + value.len());
    let others = unit.options.flags.iter().chain(&unit.area.include);
    let lengths = defines.chain(others.map(|it| unit.path_map.spelled(it).len()));
    lengths.map(|it| (it + r#" -D """#.len()) as u64).sum()
}

fn is_utf_16(path: PathBuf) -> bool {
    let mut start = [0; 2];
    File::open(path)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok()
        && matches!(start, [0xff, 0xfe] | [0xfe, 0xff])
}
