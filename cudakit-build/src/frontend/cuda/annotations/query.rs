//! Asks nvcc which kernels are compiled from a definition, and what the constants in their contracts are.
//!
//! The questions stand in the definition's body. So they see all that the kernel does, its
//! template's arguments too, and the PTX has the answers once for each instance:
//!
//! ```text
//! asm volatile("// __cudakit_value 3 %0" :: "n"((long long)(WARPS * COLUMNS)));
//! .entry _Z8row_sumsIfLi64EEvPKT_PS0_i(…) {
//!     // __cudakit_value 3 256
//! ```
//!
//! An exported constant gets a kernel of its own in place of the pragma, whose parameter has its type.

use std::collections::HashMap;

use cudakit_core::interface::Kernel;

use super::{
    prepare::{self, Edit},
    signs,
    sites::{Site, Subject},
};
use crate::{
    cache::{Digest, Key, record},
    error::Result,
    frontend::{
        Unit,
        cuda::{
            Text, bodies,
            nvcc::{self, Reply},
            signature::{self, FILE, blamed_lines},
        },
        flag_files,
    },
    support::demangle,
};

const VALUE: &str = "__cudakit_value";
/// The expression whose answers only tell which kernels are compiled from a definition. It is valid
/// anywhere, so it is never dropped when nvcc reports an error on its line.
pub(super) const WHICH: &str = "0";

/// A constant expression, to be evaluated at a site.
pub(super) struct Question<'a> {
    pub site: &'a Site<'a>,
    pub expression: String,
    /// False if only a comment depends on it, so that it must fail no build.
    pub is_needed: bool,
}

/// The value of one question in one kernel.
pub(super) struct Answer {
    /// The question's index.
    pub question: usize,
    pub entry: String,
    /// The bits of the value as a `long long`, and as a `double`.
    pub integer: u64,
    pub float: u64,
    /// For an export, its type in a manifest's syntax, and the enum that it is of.
    pub scalar: String,
    pub of_enum: String,
}

record!(Answer: question, entry, integer, float, scalar, of_enum);

impl Answer {
    /// The value, if it is an integer of at most 64 bits with either sign.
    pub fn exact(&self) -> Option<i128> {
        let readings = [i128::from(self.integer as i64), self.integer.into()];
        readings
            .into_iter()
            .find(|&it| it as f64 == f64::from_bits(self.float))
    }
}

/// The answers from one run of nvcc.
#[derive(Default)]
pub(super) struct Answers {
    /// In the order of their questions.
    answers: Vec<Answer>,
    /// The kernels that it had, with or without questions.
    entries: Vec<String>,
}

record!(Answers: answers, entries);

impl Answers {
    /// The answers to `question`, one for each kernel. There are none if nvcc refused it.
    pub fn to(&self, question: usize) -> &[Answer] {
        let rest = &self.answers[self.answers.partition_point(|it| it.question < question)..];
        &rest[..rest.partition_point(|it| it.question == question)]
    }

    /// The answer to `question` in `kernel`.
    pub fn of(&self, kernel: &Kernel, question: usize) -> Option<&Answer> {
        find(kernel, self.to(question), |it| &it.entry)
    }

    /// Whether the compile had `kernel`.
    pub fn cover(&self, kernel: &Kernel) -> bool {
        find(kernel, &self.entries, |it| it).is_some()
    }
}

/// The item whose entry name is that of `kernel`. The names are also compared demangled, since two runs
/// of nvcc may name an anonymous namespace differently.
fn find<'a, T>(kernel: &Kernel, items: &'a [T], entry: fn(&T) -> &String) -> Option<&'a T> {
    items
        .iter()
        .find(|it| *entry(it) == kernel.entry)
        .or_else(|| {
            let symbol = demangle::demangle(&kernel.entry)
                .filter(|_| demangle::is_of_one_file(&kernel.entry))?;
            let mut alike = items
                .iter()
                .filter(|it| demangle::demangle(entry(it)).as_ref() == Some(&symbol));
            alike
                .next()
                .filter(|_| symbol.params.is_some() && alike.next().is_none())
        })
}

/// What becomes of the kernels' own code in a query.
#[derive(Clone, Copy, PartialEq)]
enum Bodies {
    /// The compile is quick, and an edit within a kernel does not repeat it.
    Emptied,
    Kept,
}

/// The answers to `questions` about `source`, whose sites are in order. They concern `kernels`.
pub(super) fn ask(
    unit: &Unit,
    source: &str,
    questions: &[Question],
    kernels: &[&Kernel],
) -> Result<Answers> {
    let all = Vec::from_iter(questions.iter().enumerate());
    // Emptying may break the source, or lose an instance that only another kernel names.
    if let Ok(answers) = attempt(unit, source, all.clone(), Bodies::Emptied)?
        && kernels.iter().all(|it| answers.cover(it))
    {
        return Ok(answers);
    }
    let needed = Vec::from_iter(all.iter().copied().filter(|it| it.1.is_needed));
    match attempt(unit, source, all, Bodies::Kept)? {
        Err(_) if needed.len() < questions.len() => attempt(unit, source, needed, Bodies::Kept)?,
        outcome => outcome,
    }
}

/// Asks until nvcc refuses none of the `questions` that are left. The inner error is its refusal of the source.
fn attempt(
    unit: &Unit,
    source: &str,
    mut questions: Vec<(usize, &Question)>,
    bodies: Bodies,
) -> Result<Result<Answers>> {
    if questions.is_empty() {
        return Ok(Ok(Answers::default()));
    }
    let mut text = with_questions(unit, source, &questions, bodies);
    let code = Text::new(text.clone().into(), &unit.path_map, false).code;
    let settings = (
        &unit.options.flags,
        flag_files(unit).map(|it| it.state),
        &unit.area.name,
    );
    let key = Key::new(
        "constants",
        Digest::of_value((unit.toolkit().identity, unit.arch, settings, code)),
    );
    if let Some(answers) = unit.context.cache.get(&key) {
        return Ok(Ok(answers));
    }
    loop {
        match nvcc::query(unit, text.as_bytes(), "")? {
            Reply::Compiled { lowered, ptx } => {
                let answers = read(&ptx, &lowered);
                unit.context.cache.put(&key, &answers);
                return Ok(Ok(answers));
            }
            Reply::Refused { messages, error } => {
                let (blamed, before) = (blamed_lines(&messages), questions.len());
                questions
                    .retain(|(index, it)| it.expression == WHICH || !blamed.contains(&(index + 1)));
                if questions.len() == before {
                    return Ok(Err(error));
                }
                text = with_questions(unit, source, &questions, bodies);
            }
        }
    }
}

/// `source` with the `questions`.
fn with_questions(
    unit: &Unit,
    source: &str,
    questions: &[(usize, &Question)],
    bodies: Bodies,
) -> String {
    let global = bodies::MARKERS[usize::from(unit.toolkit().host.is_msvc())];
    let at_site = |questions: &[(usize, &Question)]| -> Edit {
        let (site, mut lines) = (questions[0].1.site, String::new());
        for (index, Question { expression, .. }) in questions {
            // Only an `n` operand has to be constant, and only a `d` operand shows a float's bits.
            let statement = format!(
                "asm volatile(\"// {VALUE} {index} %0 %1\" :: \"n\"((long long)CONSTANT), \"d\"((double)({expression})));"
            );
            // The line's number is how an error names the question.
            lines += &format!("\n# {} \"{FILE}\"\n", index + 1);
            lines += &match site.subject {
                Subject::Definition(_) => statement.replacen("CONSTANT", &format!("({expression})"), 1),
                // The cast of a float that is too large for an integer would be no constant.
                Subject::Export(..) => format!(
                    "extern \"C++\" {global} void {VALUE}_{index}(decltype({expression})) {{ {} }}",
                    statement.replacen("CONSTANT", &format!("((double)({expression}) < 2e19 && (double)({expression}) > -1e19 ? ({expression}) : (decltype({expression}))0)"), 1)
                ),
            };
        }
        match &site.subject {
            Subject::Definition(it) if bodies == Bodies::Kept => {
                (it.body.start..it.body.start, lines + &site.line.marker())
            }
            Subject::Definition(it) => (it.body.clone(), lines + &it.end.marker()),
            Subject::Export(_, range) => (range.clone(), lines + &site.line.marker()),
        }
    };
    let edits = questions
        .chunk_by(|a, b| a.1.site.start == b.1.site.start)
        .map(at_site);
    let edited = prepare::apply(source.as_bytes(), edits.collect());
    let text = signs::PRELUDE.to_owned() + &String::from_utf8_lossy(&edited);
    match bodies {
        Bodies::Emptied => bodies::emptied_except(&text, &|body| text[body].contains(VALUE)),
        Bodies::Kept => text,
    }
}

/// The answers in `ptx`. The `lowered` source has the types of exports.
fn read(ptx: &str, lowered: &str) -> Answers {
    let mut entries = Vec::new();
    let (mut answers, mut registers, mut entry) = (Vec::new(), HashMap::new(), "");
    for line in ptx.lines() {
        let words = line
            .split([' ', '\t', ',', ';', '('])
            .filter(|it| !it.is_empty());
        match Vec::from_iter(words)[..] {
            [".entry", name, ..] | [_, ".entry", name, ..] => {
                entry = name;
                entries.push(name.into());
            }
            ["mov.f64" | "mov.b64", register, value] => _ = registers.insert(register, value),
            ["//", VALUE, question, integer, float] => {
                let answer = || {
                    Some(Answer {
                        question: question.parse().ok()?,
                        entry: entry.into(),
                        integer: bits(integer)?,
                        float: bits(registers.get(float).unwrap_or(&float))?,
                        scalar: String::new(),
                        of_enum: String::new(),
                    })
                };
                answers.extend(answer());
            }
            _ => {}
        }
    }
    let mut exports = Vec::from_iter(answers.iter_mut().filter(|it| it.entry.contains(VALUE)));
    let types = signature::sole_params(
        lowered,
        &Vec::from_iter(exports.iter().map(|it| it.entry.as_str())),
    );
    for (answer, ty) in exports.iter_mut().zip(types) {
        if let Some((scalar, of_enum)) = ty {
            (answer.scalar, answer.of_enum) = (scalar.name().into(), of_enum);
        }
    }
    answers.sort_by_key(|it| it.question);
    Answers { answers, entries }
}

/// The 64 bits of an operand of PTX: `-1`, or `0d3FF0000000000000`.
fn bits(operand: &str) -> Option<u64> {
    match operand.strip_prefix("0d") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => operand.parse::<i128>().ok().map(|it| it as u64),
    }
}
