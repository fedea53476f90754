//! Asks the host compiler for the types of a source's `extern "C"` functions.
//!
//! An appendix to the source instantiates a template for the result and for each parameter of each
//! function. The object then has an undefined symbol for each, whose mangled name is the answer:
//!
//! ```text
//! cudakit_ffi::part<FUNCTION, PARAMETERS, INDEX, SIZE, ALIGN, IS_TRIVIAL, ENUM'S_INTEGER, TYPE>::symbol
//! ```

use std::collections::BTreeMap;

use cudakit_core::{
    bundle::HostCode,
    interface::{Function, Layout, Param, Scalar, Type},
};

use super::{
    binutils::symbols,
    definitions::{self, Definition, param_name},
};
use crate::{
    error::Result,
    frontend::{
        CompileError, Unit,
        cuda::{nvcc::host::HostSource, signature::builtin},
    },
    project::is_of_project,
    support::demangle,
};

/// The file that the compiler's messages name for the lines that ask. Line `n` asks about function `n`.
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
template <int F, class R, class... A> void describe(R (*)(A...)) { each<F, sizeof...(A), 0, R, A...>::use(); }
}
";

/// The compiler's answer about the result (index 0) or a parameter of a function.
struct Part {
    params: usize,
    /// The layout of a struct or a union.
    layout: Option<Layout>,
    is_trivial: bool,
    /// The integer that an enum is stored as.
    integer: Option<Scalar>,
    /// As the demangler spells it, such as `float const*`.
    ty: String,
}

/// Describes the functions with the sorted `names`, which `source` defines. `text` is its preprocessed text.
pub(super) fn describe(
    unit: &Unit,
    source: &HostSource,
    text: &[u8],
    names: &[&str],
) -> Result<HostCode> {
    let text = String::from_utf8_lossy(if names.is_empty() { &[] } else { text });
    let found = definitions::find(&text, names);
    let definitions = Vec::from_iter(
        names
            .iter()
            .map(|name| found.functions.get(name).map_or(&[][..], Vec::as_slice)),
    );
    // A function that shares its name with another has no one type, so it is not asked about.
    let path = |at: usize| match definitions[at] {
        [] => Some(format!("::{}", names[at])),
        [one] => Some(one.path.clone()),
        _ => None,
    };
    let questions = Vec::from_iter((0..names.len()).filter_map(|at| Some((at + 1, path(at)?))));
    let parts = ask(unit, source, questions)?;

    let mut host = HostCode::default();
    for (at, &name) in names.iter().enumerate() {
        let parts = Vec::from_iter(parts.range((at + 1, 0)..(at + 2, 0)).map(|it| it.1));
        let mapped = signature(&parts, definitions[at].first(), &mut host.types);
        let unmapped = mapped.as_ref().err().cloned();
        let (result, params) = mapped.unwrap_or((Type::Void, Vec::new()));
        host.functions.push(Function {
            name: name.into(),
            result,
            params,
            unmapped,
        });
    }
    let used = host
        .functions
        .iter()
        .flat_map(|it| it.params.iter().map(|it| &it.ty).chain([&it.result]));
    let headers = used.filter_map(|ty| match ty.leaf() {
        Type::Named(name) => Some((name.clone(), found.types.get(name)?.clone())),
        _ => None,
    });
    host.defined_in = headers.filter(|it| is_of_project(&it.1)).collect();
    Ok(host)
}

/// The parts of the functions at the numbered paths, by that number and their index. Those that the
/// compiler refuses have none, and cost another compile.
fn ask(
    unit: &Unit,
    source: &HostSource,
    mut questions: Vec<(usize, String)>,
) -> Result<BTreeMap<(usize, usize), Part>> {
    // It is quicker unoptimised, but intrinsics and fortified functions then may not compile.
    let mut flags = vec!["-g0", "-w", "-O0"];
    while !questions.is_empty() {
        let lines = questions.iter().map(|(number, path)| {
            format!("#line {number} \"{FILE}\"\nvoid cudakit_ffi_{number}() {{ cudakit_ffi::describe<{number}>(&{path}); }}\n")
        });
        let appendix = TEMPLATES.to_owned() + &String::from_iter(lines);
        let mut error = match source.compile("", &appendix, &flags) {
            Ok((object, _)) => {
                let symbols = symbols(unit.toolkit(), &object)?;
                return Ok(symbols
                    .iter()
                    .filter_map(|it| Part::parse(&it.name))
                    .collect());
            }
            Err(error) => error,
        };
        let said = error
            .downcast_mut::<CompileError>()
            .map(|it| it.to_string())
            .unwrap_or_default();
        let before = questions.len();
        questions.retain(|(number, _)| !said.contains(&format!("{FILE}:{number}:")));
        if questions.len() == before && flags.pop_if(|it| *it == "-O0").is_none() {
            return Err(error);
        }
    }
    Ok(BTreeMap::new())
}

/// The result and the parameters of a function, or why Rust cannot declare it. Adds the enums and
/// structs that are passed by value to `types`.
fn signature(
    parts: &[&Part],
    definition: Option<&Definition>,
    types: &mut BTreeMap<String, Type>,
) -> Result<(Type, Vec<Param>), String> {
    let Some((result, params)) = parts.split_first() else {
        return Err(
            "it takes a variable number of arguments, or a C++ function shares its name".into(),
        );
    };
    if params.len() != result.params {
        return Err("it takes or returns a type of the C++ library".into());
    }
    let definition = definition.filter(|it| it.params.len() == params.len());
    let mut mapped = Vec::new();
    for (at, part) in params.iter().enumerate() {
        let tokens = definition.map_or(&[][..], |it| &it.params[at]);
        mapped.push(Param {
            name: param_name(tokens).into(),
            ty: part.map(tokens, types)?,
        });
    }
    Ok((
        result.map(definition.map_or(&[], |it| &it.result), types)?,
        mapped,
    ))
}

impl Part {
    fn parse(symbol: &str) -> Option<((usize, usize), Self)> {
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
            params: params.parse().ok()?,
            layout: Layout::new(size.parse().ok()?, align.parse().ok()?),
            is_trivial: is_trivial == "true",
            integer: builtin::keywords(integer),
            // A result may be `const`.
            ty: ty.trim_end_matches(" const").into(),
        };
        Some(((function.parse().ok()?, index.parse().ok()?), part))
    }

    /// The type, which the source spells with `tokens`.
    fn map(&self, tokens: &[&str], types: &mut BTreeMap<String, Type>) -> Result<Type, String> {
        let (name, ty) = (&self.ty, map(&self.ty, tokens));
        if !self.is_trivial {
            return Err(format!(
                "it passes `{name}` by value, which is not trivially copyable"
            ));
        }
        let by_value = match (&ty, self.integer, self.layout) {
            _ if ty.depth() > Type::MAX_DEPTH => return Err("its pointers nest too deeply".into()),
            (Type::Named(_), Some(integer), _) => Type::Scalar(integer),
            (Type::Named(_), _, layout @ Some(_)) => Type::Opaque {
                layout,
                reason: "a struct".into(),
            },
            (Type::Named(_), ..) => {
                return Err(format!("it passes `{name}`, which Rust does not have"));
            }
            _ => return Ok(ty),
        };
        types.insert(name.clone(), by_value);
        Ok(ty)
    }
}

fn map(ty: &str, tokens: &[&str]) -> Type {
    if let Some(pointee) = ty.strip_suffix(['*', '&']) {
        let unqualified = pointee.trim_end_matches(" const");
        let (is_function, is_array) = (unqualified.ends_with(')'), unqualified.ends_with(']'));
        return Type::Pointer {
            mutable: unqualified == pointee && !is_function,
            to: Box::new(if is_function || is_array {
                Type::Void
            } else {
                map(unqualified, tokens)
            }),
        };
    }
    // The mangled name has lost the typedef that makes an integer a size.
    let typedef = tokens.iter().find_map(|it| builtin::typedef(it));
    match (ty, builtin::keywords(ty), typedef) {
        ("void", ..) => Type::Void,
        ("bool", ..) => Type::Scalar(Scalar::Bool),
        (_, Some(Scalar::U64), Some(size @ Scalar::Usize))
        | (_, Some(Scalar::I64), Some(size @ Scalar::Isize)) => Type::Scalar(size),
        (_, Some(scalar), _) => Type::Scalar(scalar),
        _ => builtin::record(ty).unwrap_or_else(|| Type::Named(ty.into())),
    }
}
