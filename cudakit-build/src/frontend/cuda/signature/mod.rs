//! The C++ signatures of kernels, from the files that nvcc keeps, checked against the PTX.
//!
//! Names and types come from `*.cudafe1.gpu`, and what that file blurs comes from the mangled names
//! in `*.cudafe1.stub.c`. The layouts of structs come from a second, small compile: see
//! [`layout`]. NVIDIA documents neither file, so whatever is not understood, is not confirmed, or
//! disagrees with the PTX falls back to the PTX's size and a reason.

pub(crate) mod builtin;
mod declaration;
mod handles;
mod layout;
mod lowered;
mod mapper;
mod query;
mod record;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use cudakit_core::{
    interface::{Definition, Handle, Interface, Param, Scalar, Shape, Type},
    ptx::{self, Class, Slot},
    target::PtxTier,
};
use layout::Layouts;
use lowered::Lowered;
use mapper::{Mapped, Mapper};
use query::Compile;
pub(super) use query::{FILE, blamed_lines};

use crate::{
    error::Result,
    frontend::ptx::{Declarations, describe},
    support::demangle::{self, Symbol},
};

/// What `nvcc --keep` leaves of a tier besides its PTX.
#[derive(Clone, Copy)]
pub(crate) struct KeptFiles<'a> {
    /// `*.cudafe1.stub.c`, or nothing.
    pub stub: &'a str,
    /// `*.cudafe1.gpu`, or nothing.
    pub lowered: &'a str,
    /// The preprocessed text that was compiled.
    pub source: &'a [u8],
    /// Is called only if there are structs to lay out.
    pub compile: Compile<'a>,
}

/// The interface of the tier that `module` is.
pub(crate) fn extract(module: &ptx::Module, kept: KeptFiles<'_>) -> Result<Interface> {
    let symbols = symbols(module, kept.stub);
    let lowered = Lowered::index(if kept.stub.contains("__cudaRegister") {
        kept.lowered
    } else {
        ""
    });
    let source = String::from_utf8_lossy(kept.source);
    // The first pass finds the structs, and a second gives them nvcc's layouts. A struct that the
    // PTX then contradicts may already be in use elsewhere, so that takes another pass.
    let (mut layouts, mut rejected) = (Layouts::default(), BTreeSet::new());
    loop {
        let mapper = Mapper::new(&lowered, &layouts, &source, rejected.clone());
        let mut declared = CppDeclarations {
            mapper,
            symbols: &symbols,
        };
        let mut interface = describe(module, Some(&mut declared));
        let mut mapper = declared.mapper;
        mapper.finish();
        let (contradicted, questions) = (mapper.rejected, layouts.unasked.take());
        if !questions.is_empty() {
            layouts
                .answers
                .extend(query::ask(&questions, kept.source, kept.compile)?);
        } else if contradicted == rejected {
            let tiers = BTreeSet::from([PtxTier::new(module.target())]);
            let define = |(name, shape)| Definition {
                inherited: mapper.inherited.remove(&name).unwrap_or_default(),
                name,
                shape,
                tiers: tiers.clone(),
            };
            interface
                .types
                .extend(mapper.shapes.into_iter().map(define));
            return Ok(interface);
        } else {
            rejected = contradicted;
        }
    }
}

/// For each of the kernels `entries`, the type of its one parameter if that is a number, with the name of
/// the enum that it is, if any.
pub(super) fn sole_params(lowered: &str, entries: &[&str]) -> Vec<Option<(Scalar, String)>> {
    let (lowered, layouts) = (Lowered::index(lowered), Layouts::default());
    let mut mapper = Mapper::new(&lowered, &layouts, "", BTreeSet::new());
    let of_kernel = |entry: &&str| {
        let original = demangle::demangle(entry)?
            .params
            .and_then(|mut it| it.pop());
        let declared = lowered.params(entry)?.pop()?;
        match mapper
            .map(&declared, Some(&original.unwrap_or_default()))
            .ty
        {
            Type::Scalar(scalar) => Some((scalar, String::new())),
            Type::Named(name) => match mapper.shapes.get(&name)? {
                Shape::Enum { repr, .. } => Some((*repr, name)),
                _ => None,
            },
            _ => None,
        }
    };
    entries.iter().map(of_kernel).collect()
}

/// Each kernel's C++ symbol, by entry name. The stub has one even for an `extern "C"` kernel.
fn symbols<'a>(module: &'a ptx::Module, stub: &str) -> HashMap<&'a str, Symbol> {
    const PREFIX: &str = "void __device_stub_";

    let entries = BTreeSet::from_iter(module.entries().iter().map(|it| it.name.as_str()));
    let in_stub = stub.match_indices(PREFIX).filter_map(|(at, _)| {
        let (symbol, _) = stub[at + PREFIX.len()..].split_once('(')?;
        Some(symbol)
    });
    let by_entry = |mangled: &str| {
        let symbol = demangle::demangle(mangled)?;
        let unqualified = || entries.get(symbol.name.rsplit("::").next()?);
        Some((*entries.get(mangled).or_else(unqualified)?, symbol))
    };
    let all = BTreeSet::from_iter(in_stub.chain(entries.iter().copied()));
    all.into_iter().filter_map(by_entry).collect()
}

/// The declarations in the kept files, mapped to the interface's types.
struct CppDeclarations<'a, 'b> {
    mapper: Mapper<'a>,
    symbols: &'b HashMap<&'b str, Symbol>,
}

impl Declarations for CppDeclarations<'_, '_> {
    fn params(&mut self, entry: &ptx::Entry) -> Option<Vec<Param>> {
        let (mapper, count) = (&mut self.mapper, entry.params.len());
        let symbol = self.symbols.get(entry.name.as_str())?;
        let declared = mapper
            .lowered
            .params(&entry.name)
            .filter(|it| it.len() == count)?;
        let originals = symbol.params.as_ref().filter(|it| it.len() == count);
        let params = declared.iter().zip(&entry.params).enumerate();
        let params = params.map(|(index, (declaration, &slot))| {
            let original = originals.as_ref().map(|it| innermost(&it[index]));
            let name = param_name(declaration.name);
            let handle = match originals.map(|it| it[index].as_str()) {
                Some("CUtensorMap_st") => Some(Handle::TensorMap),
                Some("unsigned long long") => mapper.handle(&symbol.name, &name),
                _ => None,
            };
            let mapped = match handle {
                Some(handle) => Mapped::new(Type::Handle(handle), Some(handle.layout())),
                None => mapper.map(declaration, original),
            };
            let ty = checked(mapper, mapped, slot);
            Param { name, ty }
        });
        Some(params.collect())
    }

    fn variable(&mut self, variable: &ptx::Variable) -> Option<(Type, bool)> {
        let declaration = self.mapper.lowered.variables.get(variable.name.as_str())?;
        let mapped = self.mapper.map(declaration, None);
        let mutable = !mapped.is_const;
        Some((checked(&mut self.mapper, mapped, variable.slot), mutable))
    }
}

/// The mapped type if the PTX bears it out, and otherwise the PTX's size with a reason.
fn checked(mapper: &mut Mapper<'_>, mapped: Mapped, slot: Slot) -> Type {
    let is_float = matches!(mapped.ty.leaf(), Type::Scalar(Scalar::F32 | Scalar::F64));
    let class_agrees = match (&mapped.ty, slot.class) {
        (Type::Scalar(_), Class::Integer) => !is_float,
        (Type::Scalar(_), Class::Float) => is_float,
        (Type::Pointer { .. }, Class::Float) => false,
        _ => true,
    };
    // The compiler may align a parameter or a variable more than its type needs.
    let agrees = mapped.layout.is_some_and(|layout| {
        class_agrees && layout.size() == slot.layout.size() && layout.align() <= slot.layout.align()
    });
    let reason = match mapped.ty {
        Type::Opaque { reason, .. } => reason,
        ty if agrees => return ty,
        _ => {
            mapper.rejected.extend(mapped.name);
            "its type disagrees with the PTX".into()
        }
    };
    Type::Opaque {
        layout: Some(slot.layout),
        reason,
    }
}

/// `Mode` of `Mode const*`.
fn innermost(mut ty: &str) -> &str {
    loop {
        ty = match ty.as_bytes().last() {
            Some(b'*' | b'&') => &ty[..ty.len() - 1],
            Some(b']') => &ty[..ty.rfind('[').unwrap_or(0)],
            _ => match ty.strip_suffix(" const") {
                Some(unqualified) => unqualified,
                None => return ty,
            },
        };
    }
}

/// Lowering calls an unnamed parameter `__T4`, and one of the pack `xs` `__2_LINE_COLUMN_xs`.
fn param_name(lowered: &str) -> String {
    let is_number = |text: &str| text.parse::<u64>().is_ok();
    let name = match lowered.strip_prefix("__") {
        Some(rest) if rest.strip_prefix('T').is_some_and(is_number) => "",
        Some(rest) if rest.starts_with(|it: char| it.is_ascii_digit()) => {
            rest.trim_start_matches(|it: char| it.is_ascii_digit() || it == '_')
        }
        _ => lowered,
    };
    name.to_owned()
}
