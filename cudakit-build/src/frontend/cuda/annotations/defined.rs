//! Matches the compiled kernels to their definitions in the source, and gives each its contract and comment.
//!
//! One definition gives many kernels if it is a template, and overloads give several definitions one name.

use std::collections::{BTreeSet, HashMap};

use cudakit_core::{
    contract::{self, Contract},
    interface::{Interface, Kernel},
};

use super::{
    Note, comments, macros, place, signs,
    sites::{Site, Subject},
};
use crate::{
    error::Result,
    frontend::{
        Unit,
        contracts::{self, Clauses},
    },
    support::limits::MAX_CUDA_TEXT,
};

const HIDDEN_RESULT: &str = "a kernel's parameters are known only if its result is spelled `void`; write it so, \
    and make an `enable_if` a template parameter, as in `std::enable_if_t<(N > 0), int> = 0`";

/// `name` without its namespaces and its template arguments.
pub(super) fn own_name(name: &str) -> &str {
    let template = name.split('<').next().unwrap_or(name);
    template.rsplit("::").next().unwrap_or(template)
}

/// One definition in the source, and the kernels that may have been compiled from it.
pub(super) struct Defined<'a> {
    pub site: &'a Site<'a>,
    /// Without namespaces.
    pub name: &'a str,
    pub template_params: &'a [String],
    returns_void: bool,
    pub doc: String,
    /// The kernels that have its name. Overloads and specialisations share one.
    pub namesakes: Vec<&'a Kernel>,
    /// The index of the question whose answers say which `namesakes` are compiled from it. It is `None`
    /// if nothing depends on that.
    pub question: Option<usize>,
    /// Each constant that their contracts may name, with the index of the question for its value.
    pub constants: Vec<(String, usize)>,
    /// Each operand that may be a plain `char`, with the index of the [question for its sign](signs).
    pub chars: Vec<(String, usize)>,
}

/// The definitions among `sites` that some kernel of `interface` has the name of.
pub(super) fn definitions<'a>(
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
        // The preprocessor also takes a lone CR for the end of a line.
        let file = String::from_utf8_lossy(&file)
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        let lines = Vec::from_iter(file.trim_start_matches('\u{feff}').lines());
        for site in sites {
            if let Subject::Definition(definition) = &site.subject
                && let Some(namesakes) = by_name.get(own_name(&definition.name))
            {
                defined.push(Defined {
                    site,
                    name: own_name(&definition.name),
                    template_params: &definition.template_params,
                    returns_void: definition.returns_void,
                    doc: contracts::bounded(comments::above(
                        &lines,
                        (site.line.number as usize).saturating_sub(1),
                    )),
                    namesakes: namesakes.clone(),
                    question: None,
                    constants: Vec::new(),
                    chars: Vec::new(),
                });
            }
        }
    }
    defined
}

impl Defined<'_> {
    /// The names that nvcc must be asked about, in each contract that a kernel of this definition may have:
    /// the constants, and the parameters or fields that may be a plain `char`.
    pub fn operands(&self, unit: &Unit, interface: &Interface) -> (Vec<String>, Vec<String>) {
        let own = Vec::from_iter(
            self.site
                .contracts()
                .filter_map(|it| Contract::parse(it.text).ok()),
        );
        let mut names = BTreeSet::new();
        own.iter().for_each(|it| names.extend(it.names()));
        for given in &unit.area.annotations.contracts {
            if self.namesakes.iter().any(|it| given.is_for(it)) {
                names.extend(given.contract.names());
            }
        }
        let (mut constants, mut chars) = (Vec::new(), Vec::new());
        for name in names {
            let has_it = |kernel: &&Kernel| {
                kernel
                    .params
                    .iter()
                    .any(|it| it.name == contract::root(name))
            };
            if !self.namesakes.iter().all(has_it) {
                constants.push(name.into());
            }
            if self.namesakes.iter().any(|it| interface.is_i8(it, name)) {
                chars.push(name.into());
            }
        }
        if !chars.is_empty() {
            chars.push(signs::ANY_CHAR.into());
        }
        (constants, chars)
    }
}

/// The contract and the comment of `kernel`, whose definition is `defined`. `value` gives the kernel's
/// answer to the question with an index.
pub(super) fn note(
    unit: &Unit,
    interface: &Interface,
    kernel: &Kernel,
    defined: Option<&Defined>,
    value: &dyn Fn(usize) -> Option<i128>,
) -> Result<Note> {
    let pragmas = defined.iter().flat_map(|it| it.site.contracts());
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
    let answer =
        |asked: &[(String, usize)], name: &str| value(asked.iter().find(|it| it.0 == name)?.1);
    let value = |name: &str| answer(&defined?.constants, name);
    let blame = |part: &Clauses, reason| contracts::wrong(kernel, part, &reason);
    let mut contract = contracts::check(interface, kernel, &clauses, &value).map_err(|error| {
        let is_undeclared =
            !kernel.params.is_empty() && kernel.params.iter().all(|it| it.name.is_empty());
        match is_undeclared && defined.is_some_and(|it| !it.returns_void) {
            true => blame(&clauses[0], HIDDEN_RESULT.into()),
            false => error,
        }
    })?;
    if let Some(Defined {
        site,
        constants,
        chars,
        ..
    }) = defined
        && let Some(checked) = &contract
    {
        for part in &clauses {
            for (name, _) in constants {
                macros::check_operand(&part.text, name, site.expanded(name))
                    .map_err(|it| blame(part, it))?;
            }
        }
        let is_unsigned = |name: &str| {
            let answer = answer(chars, name).or_else(|| answer(chars, signs::ANY_CHAR));
            interface.is_i8(kernel, name) && answer != Some(0)
        };
        let missing = signs::missing_clauses(checked, &is_unsigned);
        if let Some(last) = clauses.last_mut().filter(|_| !missing.is_empty()) {
            last.text += &missing;
            contract = contracts::check(interface, kernel, &clauses, &value)?;
        }
    }
    Ok(Note {
        entry: kernel.entry.clone(),
        doc: defined.map(|it| it.doc.clone()).unwrap_or_default(),
        template_params: defined
            .filter(|_| kernel.name.ends_with('>'))
            .map(|it| it.template_params.into())
            .unwrap_or_default(),
        contract: contract.map(|it| it.to_string()).unwrap_or_default(),
    })
}
