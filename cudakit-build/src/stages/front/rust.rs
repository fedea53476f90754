//! A crate of Rust kernels, which Cargo builds once for each architecture.

use std::{collections::BTreeSet, sync::Arc};

use cudakit_core::{
    ptx,
    target::{Arch, PtxIsa},
};

use super::{
    Scan, Translation,
    produced::{Produced, Settings},
};
use crate::{
    cache::{Digest, Key},
    error::Result,
    project::Crate,
    rustc::{Toolchain, Workshop},
    signature::{self, Kept},
    stages::{Session, Subject},
    sync::Shared,
    toolkit,
};

/// What the crates of one build share. Whoever needs either first makes it, and the others wait.
#[derive(Default)]
pub(super) struct Scratchpad {
    toolchain: Shared<Option<Arc<Toolchain>>>,
    workshop: Shared<Option<Arc<Workshop>>>,
}

impl Session<'_> {
    pub(super) fn recall_crate(
        &self,
        subject: &Subject,
        settings: &Crate,
        arch: Arch,
    ) -> Option<Scan> {
        self.recall_produced(subject, &self.crate_settings(settings, arch).ok()?)
    }

    pub(super) fn scan_crate(
        &self,
        subject: &Subject,
        settings: &Crate,
        arch: Arch,
    ) -> Result<Scan> {
        let workshop = once(&self.scratchpad.rust.workshop, || {
            let (toolchain, folder) = (self.rust_toolchain()?, self.nvcc.folder()?);
            Workshop::new(
                toolchain,
                self.toolkit,
                folder,
                self.env,
                self.cache,
                self.report,
            )
        })?;
        self.produce(subject, arch, self.crate_settings(settings, arch)?, &|| {
            let options = Default::default();
            let unit = subject.unit(arch, &options);
            let built = workshop.build(unit, settings, self.project.toolkit.is_offline)?;
            Ok(Produced {
                ptx: ptx::with_target(&built.ptx, arch),
                warnings: built.warnings,
                paths: built
                    .paths
                    .into_iter()
                    .chain(settings.inputs.clone())
                    .collect(),
                variables: built.variables,
            })
        })
    }

    pub(in crate::stages) fn rust_toolchain(&self) -> Result<Arc<Toolchain>> {
        once(&self.scratchpad.rust.toolchain, || {
            Toolchain::find(self.project, self.env, self.cache, self.files)
        })
    }

    fn crate_settings(&self, settings: &Crate, arch: Arch) -> Result<Settings> {
        let configs = toolkit::cargo_config_files(&self.project.root).into_iter();
        let configs = configs.filter(|it| self.env.is_file(it));
        let configs = Key::new("configs").with_all(configs.map(|it| self.files.state(&it)));
        let own = format!(
            "{:?}",
            (
                &settings.features,
                &settings.rustflags,
                &settings.inputs,
                arch
            )
        );
        Ok(vec![
            ("rustc".into(), self.rust_toolchain()?.identity),
            ("the toolkit".into(), self.toolkit.identity),
            ("Cargo's configuration".into(), configs.finish()),
            ("the settings".into(), Digest::of(own)),
        ])
    }
}

fn once<T>(slot: &Shared<Option<Arc<T>>>, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
    let mut slot = slot.lock();
    match &*slot {
        Some(value) => Ok(Arc::clone(value)),
        None => Ok(Arc::clone(slot.insert(Arc::new(make()?)))),
    }
}

/// Acts on what `cudakit-device` left in rustc's output: signatures, and shared arrays to declare.
pub(super) fn translate(file: &str, output: &str) -> Result<Translation> {
    let (mut text, mut signatures) = (String::new(), Vec::new());
    let (mut arrays, mut private) = (BTreeSet::new(), BTreeSet::new());
    for line in output.split_inclusive('\n') {
        if let Some(array) = line.trim_ascii_start().strip_prefix("// cudakit declare ") {
            arrays.insert(array);
        } else if let Some(signature) = signature::rust::Signature::in_line(line) {
            signatures.push(signature);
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

    let mut translation = Translation::new(file, text, Kept::NOTHING)?;
    let Translation {
        interface, module, ..
    } = &mut translation;
    interface
        .variables
        .retain(|it| !private.contains(it.symbol.as_str()));
    signature::rust::apply(&signatures, module, interface);
    // rustc declares the version that its own code needs, and knows nothing of inline assembly.
    translation.newest_isa = PtxIsa::new(99, 0);
    Ok(translation)
}

fn is_name(first: char) -> bool {
    first == '_' || first.is_ascii_alphabetic()
}
