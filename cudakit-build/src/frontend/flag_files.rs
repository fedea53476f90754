//! Files that flags name for the compilers to read, such as that of `--apply-controls`.
//!
//! No list of such flags stays complete, so any value that is the path of a file counts. The
//! path must be absolute for cicc and ptxas, which run in a folder of their own.

use std::{path::Path, sync::Arc};

use super::{
    Scan, Unit,
    snapshot::{InputSnapshot, Paths},
};
use crate::{
    cache::Digest,
    config::flag_values,
    project::{OUTSIDE, is_machine_path},
};

/// Options whose value is text, an output, or an input that is followed in another way.
const OTHER_OPTIONS: &str = "D define-macro include pre-include imacros ccbin compiler-bindir \
                             o MF MD MMD time fdevice-time-trace";

/// Options of the preprocessor, which runs in the package's folder and so takes relative paths.
const HOST_OPTIONS: &str = "B prefix fplugin fpass-plugin wrapper";

/// Options that name a folder, and the files in it that then replace parts of a compiler.
const FOLDER_OPTIONS: [(&str, &[&str]); 2] = [
    ("B prefix", &["cc1plus", "specs"]),
    ("ldir libdevice-directory", &["libdevice.10.bc"]),
];

/// The unit's flags and those that the toolkit implies, with this machine's paths.
pub(super) fn all_flags(unit: &Unit) -> Vec<String> {
    let own = unit
        .options
        .flags
        .iter()
        .map(|it| unit.path_map.spelled(it));
    own.chain(unit.context.toolkit.implied_flags().map(String::from))
        .collect()
}

/// The files that the unit's flags name, if there are any.
pub(crate) fn flag_files(unit: &Unit) -> Option<Arc<InputSnapshot>> {
    let mut paths = Paths::new();
    for (option, value) in flag_values(&all_flags(unit)) {
        let is_in = |options: &str| options.split_whitespace().any(|it| it == option);
        let names = FOLDER_OPTIONS.iter().find(|it| is_in(it.0)).map(|it| it.1);
        let inside = names
            .into_iter()
            .flatten()
            .map(|it| format!("{value}/{it}"));
        for file in inside.chain((!is_in(OTHER_OPTIONS)).then(|| value.clone())) {
            let path = unit.path_map.root().join(&file);
            if path.is_file() && (Path::new(&file).is_absolute() || is_in(HOST_OPTIONS)) {
                let portable = unit.path_map.portable(&file);
                let name = path.file_name().unwrap_or_default().display();
                paths.extend(is_machine_path(&portable).then(|| format!("{OUTSIDE}{name}")));
                paths.insert(portable);
            }
        }
    }
    (!paths.is_empty()).then(|| InputSnapshot::take(unit, paths))
}

/// Makes the files that the unit's flags name part of what `scan` describes.
///
/// [`Scan::exact`] stays as it is: a front end finds the scanned text by it.
pub(crate) fn add_flag_files(unit: &Unit, mut scan: Scan) -> Scan {
    if let Some(files) = flag_files(unit) {
        scan.code = Digest::of_value((scan.code, files.state));
        let mut footprint = scan.inputs.footprint.clone();
        footprint.paths.extend_from_slice(&files.footprint.paths);
        scan.inputs = InputSnapshot::take(unit, footprint);
    }
    scan
}
