//! Asks the host compiler for types.
//!
//! An appendix to the source instantiates a template for the result and for each parameter of a
//! function. The object then has an undefined symbol for each, whose mangled name is the answer:
//!
//! ```text
//! cudakit_ffi::part<QUESTION, PARAMETERS, INDEX, SIZE, ALIGN, IS_TRIVIAL, ENUM'S_INTEGER, TYPE>::symbol
//! ```

use cudakit_core::interface::{Layout, Scalar};

use super::binutils::symbols;
use crate::{
    error::Result,
    frontend::{
        CompileError, Unit,
        cuda::{nvcc::host::HostSource, signature::builtin},
    },
    support::demangle,
};

/// The file that the compiler's messages name for the lines that ask. Line `n` is question `n`.
const FILE: &str = "cudakit-ffi";

const TEMPLATES: &str = "
namespace cudakit_ffi {
template <int F, int N, int I, unsigned long Size, unsigned long Align, bool Trivial, class Integer, class T>
struct part { static int symbol; };
template <class T, bool = __is_enum(T), bool = __is_class(T) || __is_union(T)> struct of {
  template <int F, int N, int I> static void use() { part<F, N, I, 0, 0, true, void, T>::symbol = 0; }
};
template <class T> struct of<T, true, false> {
  template <int F, int N, int I> static void use() { part<F, N, I, 0, 0, true, __underlying_type(T), T>::symbol = 0; }
};
template <class T> struct of<T, false, true> {
  template <int F, int N, int I> static void use() {
    part<F, N, I, sizeof(T), __alignof__(T), __is_trivially_copyable(T), void, T>::symbol = 0;
  }
};
template <int F, int N, int I, class... T> struct each { static void use() {} };
template <int F, int N, int I, class T, class... Rest> struct each<F, N, I, T, Rest...> {
  static void use() { of<T>::template use<F, N, I>(); each<F, N, I + 1, Rest...>::use(); }
};
template <class T, unsigned long... Extents> struct element {};
template <class T> struct element<T> { typedef T type; };
template <class T, unsigned long N> struct element<T[N]> {};
template <class T, unsigned long N, unsigned long... Rest> struct element<T[N], N, Rest...> : element<T, Rest...> {};
struct anything { template <class T> operator T() const; };
template <int F, class R, class... A> void describe(R (*)(A...)) { each<F, sizeof...(A), 0, R, A...>::use(); }
}
";

/// Asks for the type of a function.
#[derive(PartialEq, Hash)]
pub(super) struct Question {
    /// Declarations on one line. If they do not compile, the question gets no answer.
    pub assertions: String,
    /// An expression that points to the function.
    pub function: String,
}

/// The compiler's answer about the result (index 0) or a parameter of a function.
pub(super) struct Part {
    index: usize,
    /// How many parameters the function has.
    pub params: usize,
    /// The layout of a struct or a union.
    pub layout: Option<Layout>,
    pub is_trivial: bool,
    /// The integer that an enum is stored as.
    pub integer: Option<Scalar>,
    /// As the demangler spells it, such as `float const*`.
    pub ty: String,
}

/// The result and the parameters of the function in each of the `questions`. One that the compiler
/// refuses has no parts, and costs another compile.
pub(super) fn ask<'a>(
    unit: &Unit,
    source: &HostSource,
    questions: impl IntoIterator<Item = Option<&'a Question>>,
) -> Result<Vec<Vec<Part>>> {
    let (mut answers, mut lines) = (Vec::<Vec<Part>>::new(), Vec::new());
    for (number, question) in (1_usize..).zip(questions) {
        answers.push(Vec::new());
        if let Some(Question {
            assertions,
            function,
        }) = question
        {
            let line = format!(
                "#line {number} \"{FILE}\"\nnamespace cudakit_ffi_{number} {{ {assertions} \
                 void ask() {{ cudakit_ffi::describe<{number}>({function}); }} }}\n"
            );
            lines.push((number, line));
        }
    }
    // It is quicker unoptimised, but intrinsics and fortified functions then may not compile.
    let mut flags = vec!["-g0", "-w", "-fno-access-control", "-O0"];
    while !lines.is_empty() {
        let mut appendix = TEMPLATES.to_owned();
        lines.iter().for_each(|(_, line)| appendix += line);
        let mut error = match source.compile("", &appendix, &flags) {
            Ok((object, _)) => {
                let symbols = symbols(unit.toolkit(), &object)?;
                for (number, part) in symbols.iter().filter_map(|it| Part::parse(&it.name)) {
                    let parts = &mut answers[number - 1];
                    parts.insert(parts.partition_point(|it| it.index < part.index), part);
                }
                break;
            }
            Err(error) => error,
        };
        let said = error
            .downcast_mut::<CompileError>()
            .map(|it| it.to_string())
            .unwrap_or_default();
        let before = lines.len();
        lines.retain(|(number, _)| !said.contains(&format!("{FILE}:{number}:")));
        if lines.len() == before && flags.pop_if(|it| *it == "-O0").is_none() {
            return Err(error);
        }
    }
    Ok(answers)
}

impl Part {
    /// The part that `symbol` describes, with the number of its question.
    pub(super) fn parse(symbol: &str) -> Option<(usize, Self)> {
        let name = symbol
            .starts_with("_ZN11cudakit_ffi4part")
            .then(|| demangle::exact(symbol))??;
        let arguments = name
            .strip_prefix("cudakit_ffi::part<")?
            .strip_suffix(">::symbol")?;
        let [
            function,
            params,
            index,
            size,
            align,
            is_trivial,
            integer,
            ty,
        ] = Vec::from_iter(arguments.splitn(8, ", ")).try_into().ok()?;
        let part = Self {
            index: index.parse().ok()?,
            params: params.parse().ok()?,
            layout: Layout::new(size.parse().ok()?, align.parse().ok()?),
            is_trivial: is_trivial == "true",
            integer: builtin::keywords(integer),
            // A result may be `const`.
            ty: ty.trim_end_matches(" const").into(),
        };
        Some((function.parse().ok()?, part))
    }
}
