//! The C++ signatures of kernels, from the files that nvcc keeps, checked against the PTX.
//!
//! Names and types come from `*.cudafe1.gpu`, and what that file blurs comes from the mangled names
//! in `*.cudafe1.stub.c`. The layouts of structs come from a second, small compile: see
//! [`layout`]. NVIDIA documents neither file, so whatever is not understood, is not confirmed, or
//! disagrees with the PTX falls back to the PTX's size and a reason.

mod bodies;
pub(crate) mod builtin;
mod declaration;
mod handles;
mod layout;
mod lowered;
mod mapper;
mod query;
mod record;
pub(crate) mod rust;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cudakit_core::{
    interface::{Bounds, Definition, Handle, Interface, Kernel, Param, Scalar, Type, Variable},
    ptx,
    ptx::{Class, Slot},
    target::PtxTier,
};
use declaration::Declaration;
use layout::Layouts;
use lowered::Lowered;
use mapper::{Mapped, Mapper};
use query::Compile;

pub(crate) use crate::demangle::readable;
use crate::{
    demangle::{self, Symbol},
    error::Result,
    nvcc::Reply,
    project::unreadable,
};

/// What nvcc leaves of a tier besides its PTX.
#[derive(Clone, Copy)]
pub(crate) struct Kept<'a> {
    /// `*.cudafe1.stub.c`, or nothing.
    pub stub: &'a str,
    /// `*.cudafe1.gpu`, or nothing.
    pub lowered: &'a str,
    /// The preprocessed text that was compiled.
    pub source: &'a [u8],
    /// Is called only if there are structs to lay out.
    pub compile: Compile<'a>,
}

impl Kept<'_> {
    /// For PTX that nvcc did not make here.
    pub const NOTHING: Kept<'static> = Kept {
        stub: "",
        lowered: "",
        source: &[],
        compile: &|_, _| {
            let (lowered, ptx) = Default::default();
            Ok(Reply::Compiled { lowered, ptx })
        },
    };
}

/// The interface of the tier that `module` is. `file` is its source, for errors.
pub(crate) fn extract(file: &str, module: &ptx::Module, kept: Kept<'_>) -> Result<Interface> {
    let too_large = |it: &&ptx::Entry| {
        it.params
            .iter()
            .any(|it| it.layout.size() > Param::MAX_SIZE)
    };
    if let Some(ptx::Entry { name, .. }) = module.entries().iter().find(too_large) {
        let reason = format!(
            "a parameter of the kernel `{name}` is far larger than any GPU takes: pass a pointer"
        );
        return Err(unreadable(file, &reason));
    }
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
        let mut mapper = Mapper::new(&lowered, &layouts, &source, rejected.clone());
        let interface = describe(module, &symbols, &mut mapper);
        let (contradicted, questions) = (mapper.rejected, layouts.unasked.take());
        if !questions.is_empty() {
            layouts
                .answers
                .extend(query::ask(&questions, kept.source, kept.compile)?);
        } else if contradicted == rejected {
            return Ok(interface);
        } else {
            rejected = contradicted;
        }
    }
}

fn describe(
    module: &ptx::Module,
    symbols: &HashMap<&str, Symbol>,
    mapper: &mut Mapper<'_>,
) -> Interface {
    let tiers = BTreeSet::from([PtxTier::new(module.target())]);
    let mut interface = Interface::default();
    for entry in module.entries() {
        let bounds = tiers.iter().map(|&tier| (tier, entry.bounds));
        interface.kernels.push(Kernel {
            entry: entry.name.clone(),
            name: demangle::readable(&entry.name),
            tiers: tiers.clone(),
            params: params(mapper, entry, symbols.get(entry.name.as_str())),
            param_names: BTreeMap::new(),
            bounds: bounds.filter(|(_, it)| *it != Bounds::default()).collect(),
        });
    }
    let variables = module.variables().iter();
    interface.variables = variables
        .filter_map(|it| variable(mapper, it, &tiers))
        .collect();
    mapper.finish();
    interface.types = Vec::from_iter(std::mem::take(&mut mapper.shapes).into_iter().map(
        |(name, shape)| Definition {
            name,
            shape,
            tiers: tiers.clone(),
        },
    ));
    interface.kernels.sort_by(|a, b| a.entry.cmp(&b.entry));
    interface.variables.sort();
    interface.variables.dedup();
    interface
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

fn params<'a>(mapper: &mut Mapper<'a>, entry: &ptx::Entry, symbol: Option<&Symbol>) -> Vec<Param> {
    let count = entry.params.len();
    let declared = mapper
        .lowered
        .params(&entry.name)
        .filter(|it| it.len() == count);
    let Some((symbol, declared)) = symbol.zip(declared) else {
        let param = |&slot| Param {
            name: String::new(),
            ty: from_ptx(slot),
        };
        return entry.params.iter().map(param).collect();
    };
    let originals = symbol.params.as_ref().filter(|it| it.len() == count);
    let params = declared.iter().zip(&entry.params).enumerate();
    let param = |(index, (declaration, &slot)): (usize, (&Declaration<'a>, &Slot))| {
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
    };
    params.map(param).collect()
}

fn variable(
    mapper: &mut Mapper<'_>,
    variable: &ptx::Variable,
    tiers: &BTreeSet<PtxTier>,
) -> Option<Variable> {
    const LIBRARIES: [&str; 7] = [
        "$",
        "__",
        "cuda::",
        "std::",
        "cub::",
        "thrust::",
        "cooperative_groups::",
    ];

    // A function's `static` has no exact name, and is its own affair, like those of libraries.
    let name = demangle::exact(&variable.name)?;
    if LIBRARIES.iter().any(|prefix| name.starts_with(prefix)) {
        return None;
    }
    let (ty, mutable) = match mapper.lowered.variables.get(variable.name.as_str()) {
        Some(declaration) => {
            let mapped = mapper.map(declaration, None);
            let mutable = !mapped.is_const;
            (checked(mapper, mapped, variable.slot), mutable)
        }
        None => (from_ptx(variable.slot), true),
    };
    Some(Variable {
        symbol: variable.name.clone(),
        name,
        space: variable.space,
        mutable,
        ty,
        tiers: tiers.clone(),
    })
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

/// All that PTX tells: an integer there may be of either sign, or a pointer.
fn from_ptx(slot: Slot) -> Type {
    match (slot.class, slot.layout.size()) {
        (Class::Float, 4) => Type::Scalar(Scalar::F32),
        (Class::Float, _) => Type::Scalar(Scalar::F64),
        _ => Type::Opaque {
            layout: Some(slot.layout),
            reason: "only the PTX is known".into(),
        },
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
