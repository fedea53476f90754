//! Asks the host compiler for the types of a source's `extern "C"` functions.

use std::collections::BTreeMap;

use cudakit_core::{
    bundle::HostCode,
    interface::{Function, Param, Scalar, Type},
};

use super::{
    definitions::{self, Definition, param_name},
    query::{Part, Question, ask},
};
use crate::{
    error::Result,
    frontend::{
        Unit,
        cuda::{nvcc::host::HostSource, signature::builtin},
    },
};

/// Describes the functions with the sorted `names`, which `source` defines. `text` is its preprocessed text.
pub(super) fn describe(
    unit: &Unit,
    source: &HostSource,
    text: &[u8],
    names: &[&str],
) -> Result<HostCode> {
    let text = String::from_utf8_lossy(if names.is_empty() { &[] } else { text });
    let definitions = definitions::find(&text, names);
    // A function that shares its name with another has no one type, so it is not asked about.
    let path = |at: usize| match &definitions[at][..] {
        [] => Some(format!("::{}", names[at])),
        [one] => Some(one.path.clone()),
        _ => None,
    };
    let question = |at| {
        path(at).map(|path| Question {
            assertions: String::new(),
            function: format!("&{path}"),
        })
    };
    let questions = Vec::from_iter((0..names.len()).map(question));
    let answers = ask(unit, source, questions.iter().map(Option::as_ref))?;

    let mut host = HostCode::default();
    for (at, &name) in names.iter().enumerate() {
        let mapped = signature(&answers[at], definitions[at].first(), &mut host.types);
        let unmapped = mapped.as_ref().err().cloned();
        let (result, params) = mapped.unwrap_or((Type::Void, Vec::new()));
        host.functions.push(Function {
            name: name.into(),
            result,
            params,
            unmapped,
        });
    }
    Ok(host)
}

/// The result and the parameters of a function, or why Rust cannot declare it. Adds the enums and
/// structs that are passed by value to `types`.
fn signature(
    parts: &[Part],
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
    /// The type, which the source spells with `tokens`.
    fn map(&self, tokens: &[&str], types: &mut BTreeMap<String, Type>) -> Result<Type, String> {
        let (name, ty) = (&self.ty, map(&self.ty, tokens));
        if name.split([' ', '*', '&']).next() == Some(HostCode::CHAR)
            && ty.depth() <= Type::MAX_DEPTH
        {
            return Ok(of_plain_char(ty));
        }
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

/// `ty` with a named `char` in place of its `i8`, since Rust's C strings have the target's sign.
fn of_plain_char(ty: Type) -> Type {
    match ty {
        Type::Scalar(Scalar::I8) => Type::Named(HostCode::CHAR.into()),
        Type::Pointer { mutable, to } => Type::Pointer {
            mutable,
            to: Box::new(of_plain_char(*to)),
        },
        other => other,
    }
}

/// The type that the demangler spells `ty`, and the source with `tokens`.
pub(super) fn map(ty: &str, tokens: &[&str]) -> Type {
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
