//! Asks nvcc for the values of expressions, such as `sizeof(Params)`, in one extra compile.
//!
//! The questions are appended to the tier's preprocessed source, so they see all its declarations
//! and flags. The bodies of its kernels are [emptied](bodies), which makes the compile quick.
//!
//! A [`Question::Constant`] initialises a device variable, and the front end prints its value in the
//! lowered source:
//!
//! ```text
//! __attribute__((device)) __decltype(sizeof(P)) __cudakit_answer_7 = sizeof(P);
//! static __device__ __var_used__ unsigned long __cudakit_answer_7 = 8UL;
//! ```
//!
//! A [`Question::Computed`] is an operand of inline assembly in a kernel, and the PTX has its value:
//!
//! ```text
//! asm volatile("// __cudakit_answer_8 %0" :: "l"((long long)((char*)((P*)origin + 1) - origin)));
//! mov.u64 %rd1, 8;
//! // __cudakit_answer_8 %rd1
//! ```

use std::collections::{BTreeSet, HashMap};

use super::lowered::Lowered;
use crate::{
    error::Result,
    frontend::cuda::{bodies, nvcc::Reply},
};

/// Compiles the first text, which is preprocessed, followed by the second, as the tier is compiled.
pub(crate) type Compile<'a> = &'a dyn Fn(&[u8], &str) -> Result<Reply>;

/// The file that nvcc's messages name for the appended lines.
pub(crate) const FILE: &str = "cudakit-questions";
const ANSWER: &str = "__cudakit_answer_";

/// What questions may use besides the source's own declarations.
///
/// The pragma lets them name private types, members and bases. `__cudakit_class<int X::*>::type` is
/// the class `X` even where a function or a variable hides its name, since only types are looked up
/// before `::`. `__cudakit_type<T>::type` lets an array or a function type be followed by `*`.
const PRELUDE: &str = "\
#pragma nv_diag_suppress 265, 269, 410
template <class> struct __cudakit_class;
template <class T> struct __cudakit_class<int T::*> { typedef T type; };
template <class T> struct __cudakit_type { typedef T type; };
";

/// The address that a [`Question::Computed`] may name. It is not null, which casts treat apart.
pub(super) const ORIGIN: &str = "__cudakit_origin";

/// A C++ expression, and which part of nvcc is to evaluate it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Question {
    /// A constant expression, for the front end.
    Constant(String),
    /// An integer that device code computes from [`ORIGIN`], for the code generator.
    Computed(String),
}

pub(super) enum Answer {
    Integer(i128),
    /// A pointer to the struct or the union with this lowered tag.
    RecordPointer(String),
}

impl Answer {
    pub(super) fn unsigned(&self) -> Option<u64> {
        match *self {
            Self::Integer(value) => value.try_into().ok(),
            Self::RecordPointer(_) => None,
        }
    }
}

/// A question that nvcc refuses, or does not reduce to a value, has `None`.
pub(super) type Answers = HashMap<Question, Option<Answer>>;

/// Answers `questions` about the preprocessed `source`. Those that nvcc refuses cost another compile.
pub(super) fn ask(questions: &[Question], source: &[u8], compile: Compile<'_>) -> Result<Answers> {
    let (mut answers, mut accepted) = (Answers::new(), Vec::new());
    for question in questions {
        if answers.insert(question.clone(), None).is_none() {
            // The number of a question is also its line, by which an error names it.
            accepted.push((accepted.len() + 1, question));
        }
    }
    let mut emptied = str::from_utf8(source).ok().map(bodies::emptied);
    while !accepted.is_empty() {
        let text = emptied.as_ref().map_or(source, String::as_bytes);
        match compile(text, &appendix(&accepted))? {
            Reply::Compiled { lowered, ptx } => {
                let (lowered, computed) = (Lowered::index(&lowered), computed(&ptx));
                for (number, question) in accepted {
                    let name = format!("{ANSWER}{number}");
                    let answer = match lowered.pointee_tag(&name) {
                        Some(tag) => Some(Answer::RecordPointer(tag.into())),
                        None => (lowered.integer(&name))
                            .or(computed.get(&*name).copied())
                            .map(Answer::Integer),
                    };
                    answers.insert(question.clone(), answer);
                }
                break;
            }
            Reply::Refused { messages, error } => {
                let blamed = blamed_lines(&messages);
                // The source compiled before, so an error in it means that something other than a body was emptied.
                if (blamed.is_empty() || blames_source(&messages)) && emptied.take().is_some() {
                    continue;
                }
                let before = accepted.len();
                accepted.retain(|(line, _)| !blamed.contains(line));
                // No question is to blame, so the machine is, as when memory runs out. Such a failure is not cached.
                if accepted.len() == before {
                    return Err(error);
                }
            }
        }
    }
    Ok(answers)
}

fn appendix(questions: &[(usize, &Question)]) -> String {
    let (mut variables, mut statements) = (String::new(), String::new());
    for (number, question) in questions {
        let (marker, name) = (
            format!("# {number} \"{FILE}\""),
            format!("{ANSWER}{number}"),
        );
        match question {
            Question::Constant(it) => {
                variables +=
                    &format!("{marker}\n__attribute__((device)) __decltype({it}) {name} = {it};\n");
            }
            Question::Computed(it) => {
                statements += &format!(
                    "{marker}\nasm volatile(\"// {name} %0\" :: \"l\"((long long)({it})));\n"
                );
            }
        }
    }
    // The origin is a variable, so that the front end leaves the arithmetic to the code generator.
    format!(
        "\n{PRELUDE}{variables}__attribute__((global)) void __cudakit_questions() {{\n\
         char* {ORIGIN} = (char*)(1ULL << 32);\n{statements}}}\n"
    )
}

/// The values of the computed answers in `ptx`, by name.
fn computed(ptx: &str) -> HashMap<&str, i128> {
    let (mut registers, mut answers) = (HashMap::new(), HashMap::new());
    let start = ptx.find("__cudakit_questions").unwrap_or(ptx.len());
    for line in ptx[start..].lines() {
        let words = line
            .split([' ', '\t', ',', ';'])
            .filter(|it| !it.is_empty());
        match Vec::from_iter(words)[..] {
            ["mov.u64" | "mov.b64", register, value] => _ = registers.insert(register, value),
            ["//", name, operand] if name.starts_with(ANSWER) => {
                let value = registers.get(operand).unwrap_or(&operand).parse::<i128>();
                answers.extend(value.map(|it| (name, it)));
            }
            _ => {}
        }
    }
    answers
}

/// The lines that `messages` name, as `FILE(7)` or, below an error in a template, `line 7 of FILE`.
pub(crate) fn blamed_lines(messages: &str) -> BTreeSet<usize> {
    let line = |(at, _)| {
        let (before, after) = (&messages[..at], &messages[at + FILE.len()..]);
        let number = match after.strip_prefix('(') {
            Some(rest) => rest.split(')').next()?,
            None => before.strip_suffix(" of ")?.rsplit(' ').next()?,
        };
        number.parse().ok()
    };
    messages.match_indices(FILE).filter_map(line).collect()
}

fn blames_source(messages: &str) -> bool {
    let mut errors = messages.lines().filter_map(|it| it.split_once("): error"));
    errors.any(|(place, _)| !place.contains(FILE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_blames_its_own_line_or_the_one_that_instantiated_its_template() {
        let own = "cudakit-questions(12): error: identifier \"P\" is undefined\n";
        let template = "a.cu(3): error: static assertion failed\n\
            detected during instantiation of class \"A<1>\" at line 7 of cudakit-questions\n";
        assert_eq!(blamed_lines(&[own, template].concat()), [7, 12].into());
        assert!(!blames_source(own) && blames_source(template));
    }

    #[test]
    fn a_value_that_the_code_generator_did_not_fold_is_no_answer() {
        let ptx = ".entry __cudakit_questions() {\n\tmov.b64 \t%rd1, 56;\n\
            \t// __cudakit_answer_1 %rd1\n\tsub.s64 %rd2, %rd1, %rd0;\n\t// __cudakit_answer_2 %rd2\n}";
        assert_eq!(computed(ptx), [("__cudakit_answer_1", 56)].into());
    }
}
