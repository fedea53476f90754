//! Checking arguments against a kernel's parameters at run time.
//!
//! A signature is its parameters, separated by commas:
//!
//! | Parameter | Takes |
//! |---|---|
//! | `f32`, `F16`, `F32x4`, … | a value of that type |
//! | `{16}`, `{16 any text}` | a struct, enum or array of 16 bytes |
//! | `*const T`, `*mut T` | a buffer of `T`, which is one of the above or `void` |
//! | `?16` | anything of 16 bytes |

use std::any::TypeId;

use cudakit_core::parse;

use crate::{
    error::{KernelErrorKind, LaunchResult},
    types::{ArgType, NamedType, Type},
};

/// The size of a pointer on the device.
const POINTER: usize = 8;

/// A kernel's parameters, parsed for quick checks.
#[derive(Debug)]
pub(crate) struct Signature(Box<[(Param, Box<str>)]>);

#[derive(Debug, Clone, Copy)]
enum Param {
    Value(Pattern),
    Const(Pattern),
    Mut(Pattern),
    Opaque(Option<usize>),
}

#[derive(Debug, Clone, Copy)]
enum Pattern {
    Named(NamedType),
    Sized(usize),
    Any,
    /// A name from a later version of the bundle's format. Nothing is known to pass for it.
    Unknown,
}

impl Signature {
    /// Whether the compiler cannot check a typed launch of `text` in full.
    pub(crate) fn has_opaque(text: &str) -> bool {
        text.split(',').any(|param| param.starts_with('?'))
    }

    pub(crate) fn parse(text: &str) -> Self {
        let params = text.split_terminator(',');
        Self(params.map(|it| (Param::parse(it), it.into())).collect())
    }

    /// Checks the number of the arguments, and the type of each.
    pub(crate) fn check(&self, args: impl ExactSizeIterator<Item = ArgType>) -> LaunchResult {
        self.check_where(args, |_| true)
    }

    /// Checks only the arguments that a typed launcher has no type for.
    pub(crate) fn check_opaque(
        &self,
        args: impl ExactSizeIterator<Item = ArgType>,
    ) -> LaunchResult {
        self.check_where(args, |param| matches!(param, Param::Opaque(_)))
    }

    /// Checks what [`check`](Self::check) takes by its size alone: each struct, enum or array must be of
    /// the type that was `generated` for it.
    pub(crate) fn check_exactly(
        &self,
        args: impl Iterator<Item = ArgType>,
        generated: impl Fn(&str) -> Option<TypeId>,
    ) -> LaunchResult {
        for (index, ((_, text), arg)) in self.0.iter().zip(args).enumerate() {
            let (
                Some(start),
                ArgType::Value(given) | ArgType::Shared(given) | ArgType::Exclusive(given),
            ) = (text.find('{'), arg)
            else {
                continue;
            };
            let expected = match generated(&text[start..]) {
                Some(id) if id == given.id => continue,
                Some(_) => "of the very type that the kernel's launcher takes",
                None => {
                    "of a generated type, which a bundle on disk lacks, so use the kernel's launcher"
                }
            };
            return Err(Box::new(KernelErrorKind::ArgumentType {
                index,
                expected: expected.into(),
                given: arg.to_string(),
            }));
        }
        Ok(())
    }

    fn check_where(
        &self,
        args: impl ExactSizeIterator<Item = ArgType>,
        wanted: impl Fn(Param) -> bool,
    ) -> LaunchResult {
        if args.len() != self.0.len() {
            return Err(Box::new(KernelErrorKind::ArgumentCount {
                expected: self.0.len(),
                given: args.len(),
            }));
        }
        for (index, ((param, text), arg)) in self.0.iter().zip(args).enumerate() {
            if wanted(*param) && !param.accepts(arg) {
                return Err(Box::new(KernelErrorKind::ArgumentType {
                    index,
                    expected: spell(text),
                    given: arg.to_string(),
                }));
            }
        }
        Ok(())
    }
}

impl Param {
    fn parse(text: &str) -> Self {
        if let Some(element) = text.strip_prefix("*const ") {
            Self::Const(Pattern::parse(element))
        } else if let Some(element) = text.strip_prefix("*mut ") {
            Self::Mut(Pattern::parse(element))
        } else if let Some(size) = text.strip_prefix('?') {
            Self::Opaque(parse::digits(size))
        } else {
            Self::Value(Pattern::parse(text))
        }
    }

    fn accepts(self, given: ArgType) -> bool {
        match (self, given) {
            (Self::Opaque(size), ArgType::Value(value)) => size == Some(value.size),
            (Self::Opaque(size), _) => size == Some(POINTER),
            (Self::Value(Pattern::Any), _) => false,
            (Self::Value(pattern), ArgType::Value(value)) => pattern.matches(value),
            (Self::Const(_) | Self::Mut(_), ArgType::Null) => true,
            (Self::Const(pattern), ArgType::Shared(element) | ArgType::Exclusive(element))
            | (Self::Mut(pattern), ArgType::Exclusive(element)) => pattern.matches(element),
            _ => false,
        }
    }
}

impl Pattern {
    fn parse(text: &str) -> Self {
        match (text, sized(text)) {
            ("void", _) => Self::Any,
            (_, Some(size)) => Self::Sized(size),
            _ => NamedType::named(text).map_or(Self::Unknown, Self::Named),
        }
    }

    fn matches(self, given: Type) -> bool {
        match self {
            Self::Named(known) => known.matches(given.id),
            Self::Sized(size) => given.size == size,
            Self::Any => true,
            Self::Unknown => false,
        }
    }
}

/// The size in `{16}` or `{16 any text}`.
fn sized(text: &str) -> Option<usize> {
    parse::digits(text.strip_prefix('{')?.split([' ', '}']).next()?)
}

/// A parameter, in words.
fn spell(text: &str) -> String {
    let element = |text| match sized(text) {
        Some(size) => format!("a type of {size} bytes"),
        None if text == "void" => "any type".to_owned(),
        None => format!("`{}`", text.escape_debug()),
    };
    if let Some(text) = text.strip_prefix("*const ") {
        format!("a buffer of {}", element(text))
    } else if let Some(text) = text.strip_prefix("*mut ") {
        format!("an exclusive borrow of a buffer of {}", element(text))
    } else if let Some(size) = text.strip_prefix('?') {
        format!("{} bytes", size.escape_debug())
    } else {
        element(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::F32x4;

    fn accepts(param: &str, given: ArgType) -> bool {
        Param::parse(param).accepts(given)
    }

    #[test]
    fn a_scalar_must_have_the_parameters_type_and_not_just_its_size() {
        assert!(accepts("i32", ArgType::Value(Type::of::<i32>())));
        assert!(accepts("u64", ArgType::Value(Type::of::<usize>())));
        assert!(accepts("F32x4", ArgType::Value(Type::of::<F32x4>())));
        assert!(!accepts("i32", ArgType::Value(Type::of::<f32>())));
        assert!(!accepts("u64", ArgType::Value(Type::of::<u32>())));
        assert!(!accepts("u64", ArgType::Null));
    }

    #[test]
    fn only_an_exclusive_borrow_or_null_passes_for_a_mutable_pointer() {
        let float = Type::of::<f32>();
        assert!(accepts("*mut f32", ArgType::Exclusive(float)));
        assert!(accepts("*mut f32", ArgType::Null));
        assert!(accepts("*const f32", ArgType::Exclusive(float)));
        assert!(accepts("*const void", ArgType::Shared(float)));
        assert!(!accepts("*mut f32", ArgType::Shared(float)));
        assert!(!accepts("*mut void", ArgType::Shared(float)));
        assert!(!accepts("*const i32", ArgType::Shared(float)));
        assert!(!accepts("*const f32", ArgType::Value(Type::of::<u64>())));
    }

    #[test]
    fn structs_and_unmapped_types_go_by_size() {
        let pair = Type::of::<[u32; 2]>();
        assert!(accepts("{8 Pair 3fa9}", ArgType::Value(pair)));
        assert!(accepts("*const {8}", ArgType::Shared(pair)));
        assert!(accepts("?8", ArgType::Value(pair)));
        assert!(accepts("?8", ArgType::Shared(pair)));
        assert!(!accepts("{12}", ArgType::Value(pair)));
        assert!(!accepts("?16", ArgType::Null));
    }

    #[test]
    fn a_parameter_that_cannot_be_read_takes_nothing() {
        for param in ["f128", "void", "?", "?x", "{", "{}", "*", "*const "] {
            assert!(
                !accepts(param, ArgType::Value(Type::of::<u64>())),
                "{param}"
            );
            assert!(
                !accepts(param, ArgType::Shared(Type::of::<u8>())),
                "{param}"
            );
        }
    }
}
