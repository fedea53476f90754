//! Files that flags name for the compilers to read, such as that of `--apply-controls`.
//!
//! No list of such flags stays complete, so any value that is the path of a file counts. Only an
//! absolute path can work, since the front end and the assembler run in a folder of their own.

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

impl Session<'_> {
    /// The unit's flags and the words of nvcc's variables, with this machine's paths.
    pub(super) fn all_flags(&self, subject: &Subject, arch: Arch) -> Vec<String> {
        let own = subject.area.options(arch).flags;
        let variables = self.toolkit.variables.iter();
        let words = variables.flat_map(|(_, value)| value.split_whitespace().map(String::from));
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
            let is_other = OTHER_OPTIONS.split_whitespace().any(|it| it == option);
            let path = Path::new(&value);
            if !is_other && path.is_absolute() && path.is_file() {
                let portable = subject.places.portable(&value);
                let name = path.file_name().unwrap_or_default().display();
                paths.extend(is_of_machine(&portable).then(|| format!("{OUTSIDE}{name}")));
                paths.insert(portable);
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
