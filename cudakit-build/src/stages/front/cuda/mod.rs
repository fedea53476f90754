//! CUDA C++. A scan preprocesses a source, and a translation compiles that very text.
//!
//! The scan is cached in two steps, since only a run tells which files a source depends on. The unit's
//! settings lead to the footprint of its last run, and the settings with what that footprint holds
//! today lead to the result.

mod directives;
mod footprint;
mod held;
mod positions;
mod text;

use std::{fs::File, io::Read, path::PathBuf, sync::Arc, time::Instant};

use cudakit::Arch;

pub(crate) use directives::Directives;
use footprint::Tracer;
use held::Held;
pub(crate) use positions::Positions;
pub(crate) use text::Text;

use super::{
    Scan, SourceError, Translation, changed,
    observed::{Observed, Paths},
};
use crate::{
    Error, ErrorKind,
    bundle::origin,
    cache::{Digest, Key, State},
    error::Result,
    project::is_of_project,
    report::Stage,
    stages::{Session, Subject},
    sync::{Memo, Shared},
};

/// Variables that change where the host's preprocessor looks, or what it defines.
const VARIABLES: [&str; 8] = [
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "SOURCE_DATE_EPOCH",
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
    directives: Memo<PathBuf, Arc<Directives>>,
    texts: Shared<Held>,
}

impl Session<'_> {
    /// The fast path: the unit's scan, if its footprint is unchanged. It starts no process.
    pub(super) fn recall_cuda(&self, subject: &Subject, arch: Arch) -> Option<Scan> {
        let key = self.scan_key(subject, arch);
        let [project, system] = self.cache.get(key.finish())?;
        let recall = |id: String| self.recall_footprint(subject, id.parse().ok()?);
        let (project, system) = (recall(project)?, recall(system)?);
        let [code, exact, weight, warnings] = self.cache.get(result_key(key, &project, &system))?;
        Some(Scan {
            shape: code.parse().ok()?,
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
        let (text, search, warnings) = self.preprocess(subject, arch)?;
        let places = &subject.places;

        let (mut own, others): (Paths, Paths) =
            text.files.iter().cloned().partition(|it| is_of_project(it));
        own.insert(subject.area.source.clone());
        if let Some(file) = own.iter().find(|file| is_utf_16(places.real(file))) {
            return Err(Error::new(
                ErrorKind::Config,
                SourceError::Utf16(places.spelled(file)),
            ));
        }
        let directives = &self.scratchpad.cuda.directives;
        let tracer = Tracer {
            places,
            files: self.files,
            search: &search,
            directives,
        };
        let (mut paths, is_complete) = tracer.of_project(&own);
        let outside = text.outside.iter();
        paths.extend(outside.map(|path| origin::name_outsider(path.as_ref(), places, self.env)));
        let project = self.record_footprint(subject, paths);
        let shared = Key::new("system")
            .with(subject.layout)
            .with_all(&search)
            .with_all(&others);
        let system = self.scratchpad.cuda.system.get(shared.finish(), || {
            self.record_footprint(subject, tracer.of_system(&others))
        });

        let key = self.scan_key(subject, arch);
        let is_settled = |file: &String| {
            let path = places.real(file);
            matches!(self.files.state(&path), State::File(_)) && self.files.is_settled(&path)
        };
        // If a file changed under the preprocessor, its text may belong to neither version.
        if is_complete && own.iter().chain(&others).all(is_settled) {
            let (code, exact, weight) = (
                text.code.to_string(),
                text.exact.to_string(),
                text.weight.to_string(),
            );
            self.cache.put(
                key.finish(),
                &[&project.id.to_string(), &system.id.to_string()],
            );
            self.cache.put(
                result_key(key, &project, &system),
                &[&code, &exact, &weight, &warnings],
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
            shape: text.code,
            target: None,
            ptx: Arc::default(),
            code: text.code,
            exact: text.exact,
            weight: text.weight,
            warnings,
            project,
            variables: Vec::new(),
        };
        let texts = &self.scratchpad.cuda.texts;
        texts.lock().insert(text.exact, &text.bytes);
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

        let source = String::from_utf8_lossy(&text);
        let kept = [&*output.stub, &output.lowered, &source];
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
        let (text, ..) = self.preprocess(subject, arch)?;
        if text.exact == scan.exact {
            return Ok(text.bytes);
        }
        // The record may be what is out of date, as when the code uses `__TIME__`.
        self.cache.put(self.scan_key(subject, arch).finish(), &[]);
        Err(changed(&subject.area.source))
    }

    /// Returns the text, the portable include search and the warnings.
    fn preprocess(&self, subject: &Subject, arch: Arch) -> Result<(Text, Vec<String>, String)> {
        let options = subject.area.options(arch);
        let output = self.nvcc.preprocess(subject.unit(arch, &options))?;
        let mut flags = options
            .flags
            .iter()
            .chain(self.toolkit.variables.iter().map(|it| &it.1));
        let keep_positions = flags.any(|flag| POSITION_FLAGS.iter().any(|it| flag.contains(it)));
        let search = output
            .search
            .iter()
            .map(|it| subject.places.portable(it.trim_end_matches('/')));
        Ok((
            Text::new(output.text, &subject.places, keep_positions),
            search.collect(),
            output.warnings,
        ))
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

fn is_utf_16(path: PathBuf) -> bool {
    let mut start = [0; 2];
    File::open(path)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok()
        && matches!(start, [0xff, 0xfe] | [0xfe, 0xff])
}
