//! Files that flags name for the compilers to read, such as that of `--apply-controls`.
//!
//! No list of such flags stays complete, so any value that is the path of a file counts. The
//! path must be absolute for cicc and ptxas, which run in a folder of their own.

use std::{path::Path, sync::Arc};

use cudakit_core::target::Arch;

use super::{
    Scan,
    observed::{Observed, Paths, footprint_id},
};
use crate::{
    cache::Key,
    config::flag_values,
    project::{OUTSIDE, is_of_machine},
    stages::{Session, Subject},
};

/// Options whose value is text, an output, or an input that is followed in another way.
const OTHER_OPTIONS: &str = "D define-macro include pre-include imacros ccbin compiler-bindir \
                             o MF MD MMD time fdevice-time-trace";

/// Options of the preprocessor, which runs in the package's folder and so takes relative paths.
const OF_THE_HOST: &str = "B prefix fplugin fpass-plugin wrapper";

/// Options that name a folder, and the files in it that then replace parts of a compiler.
const FOLDER_OPTIONS: [(&str, &[&str]); 2] = [
    ("B prefix", &["cc1plus", "specs"]),
    ("ldir libdevice-directory", &["libdevice.10.bc"]),
];

impl Session<'_> {
    /// The unit's flags and those that the toolkit implies, with this machine's paths.
    pub(super) fn all_flags(&self, subject: &Subject, arch: Arch) -> Vec<String> {
        let own = subject.area.options(arch).flags;
        let words = self.toolkit.implied_flags().map(String::from);
        let own = own.iter().map(|flag| subject.places.spelled(flag));
        own.chain(words).collect()
    }

    /// The files that the unit's flags name, if there are any.
    pub(in crate::stages) fn flag_files(
        &self,
        subject: &Subject,
        arch: Arch,
    ) -> Option<Arc<Observed>> {
        let mut paths = Paths::new();
        for (option, value) in flag_values(&self.all_flags(subject, arch)) {
            let is_in = |options: &str| options.split_whitespace().any(|it| it == option);
            let names = FOLDER_OPTIONS.iter().find(|it| is_in(it.0)).map(|it| it.1);
            let inside = names
                .into_iter()
                .flatten()
                .map(|it| format!("{value}/{it}"));
            for file in inside.chain((!is_in(OTHER_OPTIONS)).then(|| value.clone())) {
                let path = subject.places.root().join(&file);
                if path.is_file() && (Path::new(&file).is_absolute() || is_in(OF_THE_HOST)) {
                    let portable = subject.places.portable(&file);
                    let name = path.file_name().unwrap_or_default().display();
                    paths.extend(is_of_machine(&portable).then(|| format!("{OUTSIDE}{name}")));
                    paths.insert(portable);
                }
            }
        }
        let list = Vec::from_iter(paths).join("\0");
        (!list.is_empty()).then(|| self.observe(subject, footprint_id(&list), &list))
    }

    /// Makes those files part of what `scan` describes.
    pub(super) fn with_flag_files(&self, subject: &Subject, arch: Arch, mut scan: Scan) -> Scan {
        if let Some(files) = self.flag_files(subject, arch) {
            scan.code = Key::new("code").with(scan.code).with(files.state).finish();
            let list = [&scan.project.paths[..], &files.paths].concat().join("\0");
            scan.project = self.observe(subject, footprint_id(&list), &list);
        }
        scan
    }
}
