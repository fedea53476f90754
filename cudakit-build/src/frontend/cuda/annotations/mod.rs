//! What a source says of its kernels besides their code: `#pragma cudakit` lines, and comments.
//!
//! A scan calls [`prepare()`] on the text, since `instances` adds code. [`annotate`] does the rest once
//! a tier is compiled, so that editing a comment, or a contract in `cudakit.toml`, compiles no kernel.

mod comments;
mod defined;
mod exports;
mod head;
mod instances;
mod macros;
mod prepare;
mod query;
mod signs;
mod sites;
mod unused;

use std::collections::HashMap;

pub(crate) use comments::unindented;
use cudakit_core::{interface::Interface, target::PtxTier};
use defined::{definitions, note, own_name};
pub(super) use prepare::prepare;
use query::Question;
use sites::Line;

use crate::{
    cache::record,
    error::{Error, Result},
    frontend::{Unit, contracts},
};

/// The file that line markers name for the exports of `cudakit.toml`.
const CONFIGURED: &str = "<cudakit.toml>";

/// What is wrong with a pragma, and where it stands.
struct Mistake<'a>(Line<'a>, String);

impl Mistake<'_> {
    fn into_error(self, unit: &Unit) -> Error {
        contracts::error(&place(unit, self.0), self.1)
    }
}

fn place(unit: &Unit, line: Line) -> String {
    format!("{}({})", unit.path_map.spelled(&line.file()), line.number)
}

/// All that a source adds to the interface of one tier.
#[derive(Default)]
pub(super) struct Annotations {
    kernels: Vec<Note>,
    /// The exported constants, in an interface of their own since the cache can store one.
    exported: Interface,
}

/// What the source says of one kernel.
struct Note {
    entry: String,
    doc: String,
    template_params: Vec<String>,
    /// In a manifest's syntax, or empty.
    contract: String,
}

record!(Annotations: kernels, exported);
record!(Note: entry, doc, template_params, contract);

impl Annotations {
    /// Adds them to the `interface` of `tier`.
    pub fn add_to(self, interface: &mut Interface, tier: PtxTier) {
        interface.constants = self.exported.constants;
        let kernels = &mut interface.kernels;
        for note in self.kernels {
            if let Ok(at) = kernels.binary_search_by(|it| it.entry.cmp(&note.entry)) {
                let kernel = &mut kernels[at];
                (kernel.doc, kernel.template_params) = (note.doc, note.template_params);
                if !note.contract.is_empty() {
                    kernel
                        .contracts
                        .extend(note.contract.parse().map(|it| (tier, it)));
                }
            }
        }
    }
}

/// `bytes` as text that ends in a line end. Each byte that is not UTF-8 becomes `?`, so offsets do not change.
fn as_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len() + 1);
    for chunk in bytes.utf8_chunks() {
        text.extend([chunk.valid(), &"?".repeat(chunk.invalid().len())]);
    }
    text + "\n"
}

/// The annotations in `text`, the preprocessed source whose tier has `interface`.
pub(super) fn annotate(unit: &Unit, text: &[u8], interface: &Interface) -> Result<Annotations> {
    let text = as_text(text);
    let found = sites::find(&text, &|marker| marker.is_of_toolchain());
    let mut defined = definitions(unit, &found.sites, interface);

    let mut questions = Vec::new();
    let mut ask = |site, expression, is_needed| {
        questions.push(Question {
            site,
            expression,
            is_needed,
        });
        questions.len() - 1
    };
    let mut by_name = HashMap::<&str, Vec<usize>>::new();
    for (at, it) in defined.iter().enumerate() {
        by_name.entry(it.name).or_default().push(at);
    }
    for it in &mut defined {
        let (site, (constants, chars)) = (it.site, it.operands(unit, interface));
        let is_unclear = !it.doc.is_empty() && by_name[it.name].len() > 1;
        let is_needed =
            site.contracts().next().is_some() || !constants.is_empty() || !chars.is_empty();
        it.question = (is_unclear || is_needed).then(|| ask(site, query::WHICH.into(), is_needed));
        for name in constants {
            let question = ask(site, site.expanded(&name).into(), true);
            it.constants.push((name, question));
        }
        for name in chars {
            let question = ask(site, signs::question(&name), true);
            it.chars.push((name, question));
        }
    }
    let mut exports = Vec::new();
    for site in &found.sites {
        for (name, place) in exports::at(unit, site) {
            exports.push((name, place, ask(site, site.expanded(name).into(), true)));
        }
    }
    let asked = defined.iter().filter(|it| it.question.is_some());
    let kernels = Vec::from_iter(asked.flat_map(|it| &it.namesakes).copied());
    let answers = query::ask(unit, &text, &questions, &kernels)?;

    let mut annotations = Annotations::default();
    for (name, place, question) in exports {
        let constants = &mut annotations.exported.constants;
        exports::add(
            constants,
            name,
            answers.to(question).first(),
            unit.arch.into(),
        )
        .map_err(|it| contracts::error(&place, it))?;
    }
    annotations.exported.constants.sort();
    for kernel in &interface.kernels {
        let own = by_name.get(own_name(&kernel.name)).into_iter().flatten();
        let own = Vec::from_iter(own.map(|&at| &defined[at]));
        if let Some(pragma) = own.iter().find_map(|it| it.site.contracts().next())
            && !answers.cover(kernel)
        {
            let reason = format!(
                "nvcc does not tell whether this contract is that of `{}`; give the kernel a name of its own, outside any anonymous namespace",
                kernel.name
            );
            return Err(Mistake(pragma.line, reason).into_error(unit));
        }
        let answer = |question| answers.of(kernel, question);
        let confirmed = own.iter().find(|it| it.question.and_then(answer).is_some());
        let guessed = || {
            own.iter()
                .filter(|it| it.question.is_none())
                .max_by_key(|it| it.template_params.len())
        };
        let note = note(
            unit,
            interface,
            kernel,
            confirmed.or_else(guessed).copied(),
            &|it| answer(it)?.exact(),
        )?;
        if !(note.doc.is_empty() && note.contract.is_empty() && note.template_params.is_empty()) {
            annotations.kernels.push(note);
        }
    }
    Ok(annotations)
}

/// Takes `text` through all that needs no compiler, for the fuzzer.
#[cfg(any(test, cudakit_fuzz))]
pub(crate) fn exercise(bytes: &[u8]) {
    let text = as_text(bytes);
    let found = sites::find(&text, &|_| false);
    let lines = Vec::from_iter(text.lines());
    (0..lines.len().min(100)).for_each(|at| _ = comments::above(&lines, at));
    let expansions = vec![Vec::new(); found.sites.len()];
    unused::allow(&text, &found, lines.iter().copied());
    if let Ok(edits) =
        prepare::check(&found).and_then(|_| prepare::instantiate(&found, &expansions))
    {
        assert!(prepare::apply(text.as_bytes(), edits).len() >= text.len());
    }
}
