//! Finds a kernel by any of its names.

use cudakit_core::target::Arch;

use crate::{
    cli::{shell, table::Table},
    codegen::excerpt::Launcher,
    error::{Error, ErrorKind, Result},
};

/// The most kernels that the error for an unknown name lists.
const MAX_LISTED: usize = 20;

/// How well a typed name fits a kernel, from worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// It is the name in the source, less namespaces or template arguments.
    Shortened,
    /// It is the name in the source, which overloads share.
    Source,
    /// It is the symbol or the method, which no other kernel of the area has.
    Unique,
}

/// The one kernel that `typed` names. `launchers` are those that were compiled for `arch`.
pub(super) fn find<'a>(
    typed: &str,
    launchers: &'a [Launcher<'a>],
    arch: Arch,
) -> Result<&'a Launcher<'a>> {
    let name = without_spaces(typed);
    let fitting = Vec::from_iter(
        launchers
            .iter()
            .filter_map(|it| Some((fit(&name, it)?, it))),
    );
    // A better fit in another area wins only over a shortened name: `add` is as much the name of
    // one area's C++ kernel as of another's `extern "C"` kernel.
    let is_beaten = |fit: Fit, launcher: &Launcher| {
        fitting.iter().any(|(better, other)| {
            *better > fit && (fit == Fit::Shortened || other.area.name == launcher.area.name)
        })
    };
    let best = fitting.iter().filter(|(fit, it)| !is_beaten(*fit, it));
    let message = match Vec::from_iter(best.map(|it| it.1)).as_slice() {
        [only] => return Ok(only),
        [] => unknown(typed, launchers, arch),
        several => format!(
            "{typed:?} names {} kernels; give the method of one, as it is listed here:\n{}",
            several.len(),
            table(several)
        ),
    };
    Err(Error::new(ErrorKind::Config, message.trim_end()))
}

/// `typed` has no spaces.
fn fit(typed: &str, launcher: &Launcher) -> Option<Fit> {
    let method = typed.strip_prefix(&format!("{}::", launcher.owner));
    let [method, own] =
        [method.unwrap_or(typed), &launcher.method].map(|it| it.trim_start_matches("r#"));
    let name = without_spaces(&launcher.symbols[0].name);
    if method == own || launcher.symbols.iter().any(|it| it.entry == typed) {
        Some(Fit::Unique)
    } else if typed == name {
        Some(Fit::Source)
    } else {
        is_shortened(typed, &name).then_some(Fit::Shortened)
    }
}

/// Whether `typed` is `name` less some outer namespaces, less its template arguments, or both.
fn is_shortened(typed: &str, name: &str) -> bool {
    let template = name.split('<').next().unwrap_or(name);
    let inner = template.match_indices("::").map(|(at, _)| at + "::".len());
    let mut starts = std::iter::once(0).chain(inner);
    starts.any(|start| typed == &name[start..] || typed == &template[start..])
}

fn without_spaces(text: &str) -> String {
    text.replace(char::is_whitespace, "")
}

/// The message for a name that fits no kernel. It lists the kernels with the nearest names first.
fn unknown(typed: &str, launchers: &[Launcher], arch: Arch) -> String {
    let start: String = typed.chars().take(100).collect();
    let mut nearest = Vec::from_iter(launchers);
    nearest.sort_by_cached_key(|it| {
        let names = [&it.symbols[0].name, &it.method];
        let distances = names.map(|name| strsim::levenshtein(&start, name));
        distances.into_iter().min()
    });
    nearest.truncate(MAX_LISTED);
    let listed = match launchers.len() {
        0 => "No kernel was found at all.".into(),
        1..=MAX_LISTED => "These were found:".into(),
        count => format!("The nearest of {} are:", shell::count(count, "kernel")),
    };
    format!(
        "there is no kernel {typed:?} for {arch}; if it exists only for another architecture, name that \
         with --arch. {listed}\n{}",
        table(&nearest)
    )
}

fn table(launchers: &[&Launcher]) -> Table<4> {
    let row = |it: &&Launcher| {
        [
            format!("{}::{}", it.owner, it.method),
            it.symbols[0].name.clone(),
            it.area.name.clone(),
            it.symbols[0].entry.clone(),
        ]
    };
    Table::new(
        ["method", "name", "area", "symbol"],
        launchers.iter().map(row),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_shortened_only_by_whole_namespaces_and_argument_lists() {
        let name = "a::nn::scale<b::T,4>";
        for typed in ["scale", "nn::scale", "a::nn::scale", "scale<b::T,4>"] {
            assert!(is_shortened(typed, name), "{typed}");
        }
        for typed in ["", "cale", "n::scale", "a::scale", "scale<b::T>", "T,4>"] {
            assert!(!is_shortened(typed, name), "{typed}");
        }
    }
}
