//! CUDA C++. A scan preprocesses a source, and a translation compiles that very text.
//!
//! The scan is cached in two steps, since only a run tells which files a source depends on. The unit's
//! settings lead to the footprint of its last run, and the settings with what that footprint holds
//! today lead to the result.

mod directives;
mod footprint;
mod held;
mod inputs;
mod lines;
mod observers;
mod positions;
mod text;

use std::{fs::File, io::Read, path::PathBuf, sync::Arc, time::Instant};

use cudakit_core::target::Arch;
pub(crate) use directives::Directives;
use held::Held;
use inputs::Inputs;
pub(crate) use positions::Positions;
pub(crate) use text::Text;

use super::{
    Scan, SourceError, Translation, changed,
    observed::{Observed, Paths},
};
use crate::{
    cache::{Digest, Key},
    error::Result,
    limits::MAX_ARGUMENTS,
    nvcc::Unit,
    project::{Places, is_of_project},
    report::Stage,
    signature::Kept,
    stages::{Session, Subject},
    sync::{Memo, Shared},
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

/// What the units of one build share.
#[derive(Default)]
pub(super) struct Scratchpad {
    system: Memo<Digest, Arc<Observed>>,
    directives: Memo<(PathBuf, bool), Arc<Directives>>,
    texts: Shared<Held>,
}

/// One run of the preprocessor.
struct Run {
    text: Text,
    /// The portable folders of the include search, in order.
    search: Vec<String>,
    /// The area's places, which also know those folders.
    places: Places,
    warnings: String,
}

impl Session<'_> {
    /// The fast path: the unit's scan, if its footprint is unchanged. It starts no process.
    pub(super) fn recall_cuda(&self, subject: &Subject, arch: Arch) -> Option<Scan> {
        let key = self.scan_key(subject, arch);
        let [project, system] = self.cache.get(key.finish())?;
        let recall = |id: String| self.recall_footprint(subject, id.parse().ok()?);
        let (project, system) = (recall(project)?, recall(system)?);
        let [shape, code, exact, weight, warnings] =
            self.cache.get(result_key(key, &project, &system))?;
        Some(Scan {
            shape: shape.parse().ok()?,
            target: None,
            ptx: Arc::default(),
            code: code.parse().ok()?,
            exact: exact.parse().ok()?,
            weight: weight.parse().ok()?,
            warnings,
            project,
            variables: Vec::new(),
        })
    }

    /// Preprocesses the unit, and records it for the fast path.
    pub(super) fn scan_cuda(&self, subject: &Subject, arch: Arch) -> Result<Scan> {
        let started = Instant::now();
        self.files.wait_for_clock();
        let run = self.preprocess(subject, arch)?;
        let places = &subject.places;
        let read = run.text.files.iter().chain(Some(&subject.area.source));
        let mut own = read.filter(|it| is_of_project(it));
        if let Some(file) = own.find(|file| is_utf_16(places.real(file))) {
            return Err(SourceError::Utf16(places.spelled(file)).into());
        }
        let Inputs {
            project,
            system,
            are_known,
        } = self.inputs_of(subject, arch, &run)?;
        let Run { text, warnings, .. } = run;

        let shape = match text.sees_architecture {
            true => Key::new("shape").with(text.code).with_text(arch).finish(),
            false => text.code,
        };
        if are_known {
            let key = self.scan_key(subject, arch);
            let [shape, code, exact] = [shape, text.code, text.exact].map(|it| it.to_string());
            self.cache.put(
                key.finish(),
                &[&project.id.to_string(), &system.id.to_string()],
            );
            self.cache.put(
                result_key(key, &project, &system),
                &[&shape, &code, &exact, &text.weight.to_string(), &warnings],
            );
        }

        let mut inputs = vec![
            ("the toolkit".to_owned(), self.toolkit.identity),
            ("the settings".to_owned(), self.scan_settings(subject, arch)),
            ("the system's headers".to_owned(), system.state),
        ];
        inputs.extend(self.named_files(subject, &project));
        self.log(Stage::Preprocess, subject, arch, started, &inputs);

        let scan = Scan {
            shape,
            target: None,
            ptx: Arc::default(),
            code: text.code,
            exact: text.exact,
            weight: text.weight,
            warnings,
            project,
            variables: Vec::new(),
        };
        let mut texts = self.scratchpad.cuda.texts.lock();
        // A text with the time in it cannot be made again.
        if text.sees_clock || texts.has_room() {
            texts.insert(text.exact, &text.bytes);
        }
        Ok(scan)
    }

    /// The warnings of the result are detached from their positions.
    pub(super) fn translate_cuda(
        &self,
        subject: &Subject,
        arch: Arch,
        scan: &Scan,
        inputs: &[(String, Digest)],
    ) -> Result<Translation> {
        let started = Instant::now();
        let options = subject.area.options(arch);
        let unit = subject.unit(arch, &options);
        let text = self.text(subject, arch, scan)?;
        let output = self.nvcc.translate(unit, &text)?;

        let kept = Kept {
            stub: &output.stub,
            lowered: &output.lowered,
            source: &text,
            compile: &|text, appendix| self.nvcc.query(unit, text, appendix),
        };
        let mut translation = Translation::new(unit.source, output.ptx, kept)?;
        if !output.warnings.is_empty() {
            translation.warnings = Positions::of(&text).detach(&output.warnings);
        }
        self.log(Stage::Ptx, subject, arch, started, inputs);
        Ok(translation)
    }

    /// Gives a translation's `warnings` the positions that they have in today's text.
    pub(in crate::stages) fn attach(
        &self,
        subject: &Subject,
        arch: Arch,
        scan: &Scan,
        warnings: &str,
    ) -> Result<String> {
        Ok(Positions::of(&self.text(subject, arch, scan)?).attach(warnings))
    }

    /// The very text that `scan` describes.
    fn text(&self, subject: &Subject, arch: Arch, scan: &Scan) -> Result<Vec<u8>> {
        if let Some(text) = self.scratchpad.cuda.texts.lock().get(scan.exact) {
            return Ok(text);
        }
        let Run { text, .. } = self.preprocess(subject, arch)?;
        if text.exact == scan.exact {
            return Ok(text.bytes);
        }
        // The record may be what is out of date.
        self.cache.put(self.scan_key(subject, arch).finish(), &[]);
        Err(changed(&subject.area.source))
    }

    fn preprocess(&self, subject: &Subject, arch: Arch) -> Result<Run> {
        let options = subject.area.options(arch);
        let unit = subject.unit(arch, &options);
        let output = self.nvcc.preprocess(unit).map_err(|error| {
            match argument_bytes(unit) > MAX_ARGUMENTS.0 {
                true => SourceError::LongArguments(unit.name.into()).into(),
                false => error,
            }
        })?;
        let own = options.flags.iter().map(String::as_str);
        let mut flags = own.chain(self.toolkit.implied_flags());
        let keep_positions = flags.any(|flag| POSITION_FLAGS.iter().any(|it| flag.contains(it)));
        let search = output
            .search
            .iter()
            .map(|it| subject.places.portable(it.trim_end_matches('/')));
        let places = subject.places.with_search(&output.search);
        let text = Text::new(output.text, &places, keep_positions);
        // nvcc has every source include `cuda_runtime.h`.
        if text.files.is_empty() {
            return Err(SourceError::NoMarkers(places.spelled(unit.source)).into());
        }
        Ok(Run {
            text,
            search: search.collect(),
            places,
            warnings: output.warnings,
        })
    }

    fn scan_key(&self, subject: &Subject, arch: Arch) -> Key {
        Key::new("scan")
            .with(self.toolkit.identity)
            .with(self.scan_settings(subject, arch))
            .with(&self.project.package)
            .with(&subject.area.source)
            .with_text(arch)
    }

    fn scan_settings(&self, subject: &Subject, arch: Arch) -> Digest {
        let options = subject.area.options(arch);
        Key::new("settings")
            .with_all(VARIABLES.map(|name| self.env.var(name).unwrap_or_default()))
            .with_all(&subject.area.include)
            .with_all(
                options
                    .defines
                    .iter()
                    .flat_map(|(name, value)| [name, value]),
            )
            .with_all(&options.flags)
            .finish()
    }
}

fn result_key(unit: Key, project: &Observed, system: &Observed) -> Digest {
    unit.with(project.state).with(system.state).finish()
}

/// About how much of the preprocessor's command line the unit's settings take.
fn argument_bytes(unit: Unit) -> u64 {
    let defines = unit.options.defines.iter();
    let defines = defines.map(|(name, value)| name.len() + 1 + value.len());
    let others = unit.options.flags.iter().chain(unit.include);
    let lengths = defines.chain(others.map(|it| unit.places.spelled(it).len()));
    lengths.map(|it| (it + r#" -D """#.len()) as u64).sum()
}

fn is_utf_16(path: PathBuf) -> bool {
    let mut start = [0; 2];
    File::open(path)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok()
        && matches!(start, [0xff, 0xfe] | [0xfe, 0xff])
}
