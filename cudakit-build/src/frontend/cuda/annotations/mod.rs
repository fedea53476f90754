//! What a source says of its kernels besides their code: `#pragma cudakit` lines, and comments.
//!
//! A scan [`prepare`]s the text, since `instances` adds code. All else is worked out by [`annotate`] once
//! a tier is compiled, so that editing a comment, or a contract in `cudakit.toml`, compiles no kernel.

mod comments;
mod instances;
mod macros;
mod prepare;
mod query;
mod sites;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub(crate) use comments::unindented;
use cudakit_core::{
    contract::{self, Contract},
    interface::{Constant, Interface, Kernel, Scalar, Type, is_cpp_name},
    target::PtxTier,
};
pub(super) use prepare::prepare;
use query::{Answer, Question};
use sites::{Line, Site, Subject};

use crate::{
    cache::record,
    error::{Error, Result},
    frontend::{
        Unit,
        contracts::{self, Clauses},
    },
    support::{demangle, limits::MAX_CUDA_TEXT},
};

/// The file that line markers name for the exports of `cudakit.toml`.
const CONFIGURED: &str = "<cudakit.toml>";

/// What is wrong with a pragma, and where it stands.
#[derive(Debug)]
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
    /// By entry name.
    kernels: BTreeMap<String, Note>,
    /// It has only constants.
    exported: Interface,
}

#[derive(Default)]
struct Note {
    doc: String,
    template_params: Vec<String>,
    /// In a manifest's syntax, or empty.
    contract: String,
}

record!(Annotations: kernels, exported);
record!(Note: doc, template_params, contract);

impl Annotations {
    /// Adds them to the `interface` of `tier`.
    pub fn add_to(mut self, interface: &mut Interface, tier: PtxTier) {
        interface.constants = self.exported.constants;
        for kernel in &mut interface.kernels {
            if let Some(note) = self.kernels.remove(&kernel.entry) {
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

/// `bytes` with a `?` for each byte that is not UTF-8, so that all keeps its place, and with a last line end.
fn as_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len() + 1);
    for chunk in bytes.utf8_chunks() {
        text.extend([chunk.valid(), &"?".repeat(chunk.invalid().len())]);
    }
    text + "\n"
}

/// The front end's `warnings` about `text`, less those that call a constant unused though a pragma names it.
pub(super) fn without_false_warnings(warnings: String, text: &[u8]) -> String {
    const UNUSED: &str = "#177-D: variable \"";

    if !warnings.contains(UNUSED) {
        return warnings;
    }
    let text = as_text(text);
    let named =
        Vec::from_iter(sites::pragmas(&text).flat_map(|it| it.split(|it| !sites::is_word(it))));
    let mut is_false = false;
    let is_kept = |line: &&str| {
        if !line.starts_with(char::is_whitespace) {
            let variable = line
                .split_once(UNUSED)
                .and_then(|it| it.1.split('"').next()?.rsplit("::").next());
            is_false = variable.is_some_and(|it| named.contains(&it));
        }
        !is_false
    };
    warnings.split_inclusive('\n').filter(is_kept).collect()
}

/// The names in the `text` of an `export` pragma.
fn exported_names(text: &str) -> Result<Vec<&str>, String> {
    let names = Vec::from_iter(text.split([' ', '\t', ',']).filter(|it| !it.is_empty()));
    match !names.is_empty() && names.iter().all(|it| is_cpp_name(it)) {
        true => Ok(names),
        false => Err(
            "`export` takes the names of constants or macros, as in `export WARPS tile::ROWS`"
                .into(),
        ),
    }
}

/// `name` without its namespaces and its template arguments.
fn own_name(name: &str) -> &str {
    let template = name.split('<').next().unwrap_or(name);
    template.rsplit("::").next().unwrap_or(template)
}

/// One definition, and what is known of the kernels that come of it.
struct Defined<'a> {
    site: &'a Site<'a>,
    /// Without namespaces.
    name: &'a str,
    template_params: &'a [String],
    doc: String,
    /// The kernels that have its name. Overloads and specialisations share one.
    namesakes: Vec<&'a Kernel>,
    /// The question whose answers say which of those are its own, unless all are.
    question: Option<usize>,
    /// The question for each constant that their contracts may name.
    constants: BTreeMap<String, usize>,
}

/// The annotations in `text`, the preprocessed source whose tier has `interface`.
pub(super) fn annotate(unit: &Unit, text: &[u8], interface: &Interface) -> Result<Annotations> {
    let text = as_text(text);
    let found = sites::find(&text, &|marker| marker.is_of_toolchain());
    let mut defined = definitions(unit, &found.sites, interface);
    let names = Vec::from_iter(defined.iter().map(|it| constant_names(unit, it)));

    let (mut questions, mut exports) = (Vec::new(), Vec::new());
    let mut ask = |site, expression| {
        questions.push(Question { site, expression });
        questions.len() - 1
    };
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (at, it) in defined.iter().enumerate() {
        by_name.entry(it.name).or_default().push(at);
    }
    for (it, names) in defined.iter_mut().zip(&names) {
        let is_unclear = !it.doc.is_empty() && by_name[it.name].len() > 1;
        let has_contract = it.site.pragmas.iter().any(|it| it.keyword == "contract");
        it.question = (is_unclear || has_contract || !names.is_empty()).then(|| ask(it.site, "0"));
        for name in names {
            it.constants
                .insert(name.clone(), ask(it.site, it.site.expanded(name)));
        }
    }
    for site in &found.sites {
        let names = match site.subject {
            Subject::Export("", _) => Vec::from_iter(
                unit.area
                    .annotations
                    .exports
                    .iter()
                    .map(|it| (it.0.as_str(), it.1.clone())),
            ),
            Subject::Export(names, _) => Vec::from_iter(
                exported_names(names)
                    .into_iter()
                    .flatten()
                    .map(|it| (it, place(unit, site.line))),
            ),
            Subject::Definition(_) => continue,
        };
        exports.extend(
            names
                .into_iter()
                .map(|(name, place)| (name, place, ask(site, site.expanded(name)))),
        );
    }
    let mut answers = Vec::from_iter(questions.iter().map(|_| Vec::new()));
    for answer in query::ask(unit, &text, &questions)? {
        if let Some(answers) = answers.get_mut(answer.question) {
            answers.push(answer);
        }
    }

    let mut annotations = Annotations::default();
    for (name, place, question) in exports {
        let constants = &mut annotations.exported.constants;
        let constant = constant(name, answers[question].first(), unit.arch.into())
            .map_err(|it| contracts::error(&place, it))?;
        match constants.iter().find(|it| it.name == name) {
            None => constants.push(constant),
            Some(first) if *first == constant => {}
            Some(_) => {
                return Err(contracts::error(
                    &place,
                    format!(
                        "`{name}` is exported already, with another value; name one of the two with its namespace"
                    ),
                ));
            }
        }
    }
    annotations.exported.constants.sort();
    for kernel in &interface.kernels {
        let own = by_name.get(own_name(&kernel.name)).into_iter().flatten();
        let own = Vec::from_iter(own.map(|&at| &defined[at]));
        let answer = |question: usize| answer_for(kernel, &answers[question]);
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
            annotations.kernels.insert(kernel.entry.clone(), note);
        }
    }
    Ok(annotations)
}

/// The definitions among `sites` that some kernel of `interface` has the name of.
fn definitions<'a>(
    unit: &Unit,
    sites: &'a [Site<'a>],
    interface: &'a Interface,
) -> Vec<Defined<'a>> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for kernel in &interface.kernels {
        by_name
            .entry(own_name(&kernel.name))
            .or_default()
            .push(kernel);
    }
    let mut defined = Vec::new();
    for sites in sites.chunk_by(|a, b| a.line.file() == b.line.file()) {
        // A `#line` may name a file that is not there, which then has no comments.
        let file = MAX_CUDA_TEXT
            .read_file(&unit.path_map.real(&sites[0].line.file()))
            .unwrap_or_default();
        let file = String::from_utf8_lossy(&file);
        let lines = Vec::from_iter(file.trim_start_matches('\u{feff}').lines());
        for site in sites {
            if let Subject::Definition(definition) = &site.subject
                && let Some(namesakes) = by_name.get(own_name(&definition.name))
            {
                defined.push(Defined {
                    site,
                    name: own_name(&definition.name),
                    template_params: &definition.template_params,
                    doc: contracts::bounded(comments::above(
                        &lines,
                        (site.line.number as usize).saturating_sub(1),
                    )),
                    namesakes: namesakes.clone(),
                    question: None,
                    constants: BTreeMap::new(),
                });
            }
        }
    }
    defined
}

/// The names that are no parameters, in any contract that a kernel of `defined` may have.
fn constant_names(unit: &Unit, defined: &Defined) -> BTreeSet<String> {
    let pragmas = defined
        .site
        .pragmas
        .iter()
        .filter(|it| it.keyword == "contract");
    let own = Vec::from_iter(pragmas.filter_map(|it| Contract::parse(it.text).ok()));
    let given = unit
        .area
        .annotations
        .contracts
        .iter()
        .filter(|it| defined.namesakes.iter().any(|kernel| it.is_for(kernel)));
    let names = own
        .iter()
        .chain(given.map(|it| &it.contract))
        .flat_map(Contract::names);
    let is_param = |name: &str| {
        let has_it = |kernel: &&Kernel| {
            kernel
                .params
                .iter()
                .any(|it| it.name == contract::root(name))
        };
        defined.namesakes.iter().all(has_it)
    };
    names.filter(|it| !is_param(it)).map(String::from).collect()
}

/// The one of `answers` that is of `kernel`. Two runs of nvcc may name an anonymous namespace differently.
fn answer_for<'a>(kernel: &Kernel, answers: &'a [Answer]) -> Option<&'a Answer> {
    answers
        .iter()
        .find(|it| it.entry == kernel.entry)
        .or_else(|| {
            let symbol = demangle::demangle(&kernel.entry)
                .filter(|_| demangle::is_of_one_file(&kernel.entry))?;
            let mut alike = answers
                .iter()
                .filter(|it| demangle::demangle(&it.entry).as_ref() == Some(&symbol));
            alike
                .next()
                .filter(|_| symbol.params.is_some() && alike.next().is_none())
        })
}

/// What is said of `kernel`, which comes of `defined`. `value` gives the answer to a question.
fn note(
    unit: &Unit,
    interface: &Interface,
    kernel: &Kernel,
    defined: Option<&Defined>,
    value: &dyn Fn(usize) -> Option<i128>,
) -> Result<Note> {
    let pragmas = defined
        .iter()
        .flat_map(|it| &it.site.pragmas)
        .filter(|it| it.keyword == "contract");
    let mut clauses = Vec::from_iter(pragmas.map(|it| Clauses {
        text: it.text.into(),
        place: place(unit, it.line),
    }));
    for given in unit
        .area
        .annotations
        .contracts
        .iter()
        .filter(|it| it.is_for(kernel))
    {
        if let Some(first) = clauses.first() {
            return Err(contracts::error(
                &given.place,
                format!(
                    "`{}` has a contract already, from {}; keep one of the two",
                    kernel.name, first.place
                ),
            ));
        }
        clauses.push(Clauses {
            text: given.contract.to_string(),
            place: given.place.clone(),
        });
    }
    let value = |name: &str| value(*defined?.constants.get(name)?);
    let contract = contracts::check(interface, kernel, &clauses, &value)?;
    Ok(Note {
        doc: defined.map(|it| it.doc.clone()).unwrap_or_default(),
        template_params: defined
            .filter(|_| kernel.name.ends_with('>'))
            .map(|it| it.template_params.into())
            .unwrap_or_default(),
        contract: contract.map(|it| it.to_string()).unwrap_or_default(),
    })
}

/// The constant `name` of `tier`, from what nvcc said of it.
fn constant(name: &str, answer: Option<&Answer>, tier: PtxTier) -> Result<Constant, String> {
    let constant = answer.and_then(|answer| {
        let Ok(Type::Scalar(scalar)) = answer.scalar.parse() else {
            return None;
        };
        let is_float = matches!(scalar, Scalar::F32 | Scalar::F64);
        (is_float || answer.exact().is_some()).then(|| Constant {
            name: name.into(),
            scalar,
            bits: if is_float {
                answer.float
            } else {
                answer.integer
            } as i64,
            of_enum: answer.of_enum.clone(),
            tiers: BTreeSet::from([tier]),
        })
    });
    constant.filter(Constant::is_valid).ok_or_else(|| format!(
        "`{name}` is unknown here, or cannot be exported. It must be defined above, outside any function, as a \
         constant or a macro whose value is an integer of at most 64 bits, an enum, a `bool`, a `float` or a `double`"
    ))
}

/// Takes `text` through all that needs no compiler, for the fuzzer.
#[cfg(any(test, cudakit_fuzz))]
pub(crate) fn exercise(bytes: &[u8]) {
    let text = as_text(bytes);
    let found = sites::find(&text, &|_| false);
    let lines = Vec::from_iter(text.lines());
    (0..lines.len().min(100)).for_each(|at| _ = comments::above(&lines, at));
    let expansions = vec![Vec::new(); found.sites.len()];
    if let Ok(edits) =
        prepare::check(&found).and_then(|_| prepare::instantiate(&text, &found, &expansions))
    {
        assert!(prepare::apply(text.as_bytes(), edits).len() >= text.len());
    }
}
