//! The front end for a crate of Rust kernels, which Cargo builds once for each architecture.

mod builder;
mod diagnostics;
mod inputs;
pub(crate) mod notes;
mod package;
pub(crate) mod signature;
mod sysroot;
mod toolchain;

use std::{collections::BTreeSet, sync::Arc};

use builder::CrateBuilder;
pub(super) use builder::isolate;
use cudakit_core::target::PtxIsa;
use toolchain::Toolchain;

use super::{Context, FrontEnd, NamedInputs, Scan, Translation, Unit, program::ProgramCache};
use crate::{
    cache::Digest,
    error::{Error, ErrorKind, Result},
    fetch::offline,
    project::Crate,
    support::sync::Shared,
};

/// What the crates of one build share. Whoever needs either first makes it, and the others wait.
#[derive(Default)]
pub(super) struct RustTools {
    toolchain: Shared<Option<Arc<Toolchain>>>,
    builder: Shared<Option<Arc<CrateBuilder>>>,
}

pub(super) struct Rust<'a> {
    pub settings: &'a Crate,
    pub tools: &'a RustTools,
    pub runs: ProgramCache,
}

impl FrontEnd for Rust<'_> {
    fn recall(&self, unit: &Unit) -> Option<Scan> {
        self.runs.recall(unit, &self.inputs(unit).ok()?)
    }

    fn scan(&self, unit: &Unit) -> Result<Scan> {
        if self.settings.is_left_out {
            let message = format!(
                "the published package lacks the kernel crate {}, so only its prebuilt bundle can be used",
                unit.source()
            );
            // As with a missing toolkit, the error then also says why the bundle does not match.
            return Err(Error::new(ErrorKind::Toolkit, message));
        }
        let builder = once(&self.tools.builder, || {
            CrateBuilder::new(self.toolchain(unit.context)?, unit.context)
        })?;
        self.runs.run(unit, self.inputs(unit)?, &|| {
            builder.build(unit, self.settings)
        })
    }

    fn translate(&self, unit: &Unit, scan: &Scan) -> Result<Translation> {
        translate(unit.source(), &self.runs.ptx(scan))
    }

    fn compiler(&self, context: &Context) -> Option<(&'static str, String)> {
        Some(("RUSTC", self.toolchain(context).ok()?.version.clone()))
    }
}

impl Rust<'_> {
    fn toolchain(&self, context: &Context) -> Result<Arc<Toolchain>> {
        once(&self.tools.toolchain, || Toolchain::find(context))
    }

    /// All that decides a build of the crate, besides the files and variables that it reads.
    fn inputs(&self, unit: &Unit) -> Result<NamedInputs> {
        let context = unit.context;
        let configs = offline::config_files(&context.project.root).into_iter();
        let configs = configs.filter(|it| context.env.is_file(it));
        let configs = Vec::from_iter(configs.map(|it| context.files.state(&it)));
        Ok(NamedInputs::from([
            ("rustc", self.toolchain(context)?.identity),
            ("the toolkit", context.toolkit.identity),
            ("Cargo's configuration", Digest::of_value(configs)),
            ("the settings", Digest::of_value((self.settings, unit.arch))),
        ]))
    }
}

fn once<T>(slot: &Shared<Option<Arc<T>>>, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
    let mut slot = slot.lock();
    match &*slot {
        Some(value) => Ok(Arc::clone(value)),
        None => Ok(Arc::clone(slot.insert(Arc::new(make()?)))),
    }
}

/// Acts on what `cudakit-device` left in rustc's output: signatures, contracts, and shared arrays to declare.
fn translate(file: &str, output: &str) -> Result<Translation> {
    let (mut text, mut signatures, mut all_notes) = (String::new(), Vec::new(), Vec::new());
    let (mut arrays, mut private) = (BTreeSet::new(), BTreeSet::new());
    for line in output.split_inclusive('\n') {
        if let Some(array) = line.trim_ascii_start().strip_prefix("// cudakit declare ") {
            arrays.insert(array);
        } else if let Some(signature) = signature::Signature::in_line(line) {
            signatures.push(signature);
        } else if let Some(notes) = signature::text_in_line(line, "notes") {
            all_notes.push(notes);
        } else {
            if line.starts_with(".global ") {
                private.extend(
                    line.split([' ', '[', ';'])
                        .find(|it| it.starts_with(is_name)),
                );
            }
            text.push_str(line);
        }
    }
    const HEADER: &str = ".address_size 64\n";
    let text = text.replacen(HEADER, &(HEADER.to_owned() + &String::from_iter(arrays)), 1);

    let mut translation = Translation::of_ptx(file, text)?;
    let Translation {
        interface, module, ..
    } = &mut translation;
    interface
        .variables
        .retain(|it| !private.contains(it.symbol.as_str()));
    signature::apply(&signatures, module, interface);
    for (entry, text) in all_notes {
        notes::apply(entry, &text, file, interface)?;
    }
    // rustc declares the version that its own code needs, and knows nothing of inline assembly.
    translation.newest_isa = PtxIsa::new(99, 0);
    Ok(translation)
}

fn is_name(first: char) -> bool {
    first == '_' || first.is_ascii_alphabetic()
}
