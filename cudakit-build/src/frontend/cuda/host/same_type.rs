//! Asks the host compiler whether a source's struct or enum is the same as one of another area.
//!
//! A function may take a struct that only another file's kernels take, and so only that area has a
//! Rust type for. One name proves nothing, nor does one header, since macros can change what it
//! defines. So the compiler confirms the size, and each member's name, offset and type.

use std::collections::BTreeSet;

use cudakit_core::interface::{Field, Interface, Layout, Scalar, Shape, Type};

use super::{
    functions::map,
    query::{Part, Question, ask},
};
use crate::{
    error::Result,
    frontend::{
        Scan, Unit,
        cuda::{Cuda, nvcc::host::HostSource},
    },
};

/// All that must hold of a source's type for an area's Rust type to stand for it.
#[derive(PartialEq, Hash)]
pub(crate) struct SameType {
    /// Asks about a function with one parameter for each of `members`.
    question: Question,
    /// The type of each member, or of its elements if it is an array.
    members: Vec<Type>,
}

impl SameType {
    /// The conditions for the type `name` of `interface`, and for the types that it holds or points to.
    pub fn new(name: &str, interface: &Interface) -> Self {
        let (mut assertions, mut params, mut members) = (String::new(), Vec::new(), Vec::new());
        let (mut pending, mut seen) = (vec![name], BTreeSet::new());
        while let Some(name) = pending.pop() {
            if !seen.insert(name) {
                continue;
            }
            let (alias, mut conditions) = (format!("cudakit_{}", seen.len()), Vec::new());
            assertions += &format!("typedef ::{name} {alias}; ");
            match interface.shape(name) {
                Some(Shape::Enum { repr, values }) => {
                    conditions.push(has_layout(&alias, repr.layout()));
                    conditions.push(format!("__is_enum({alias})"));
                    conditions.extend(values.iter().map(|(name, value)| {
                        format!(
                            "(unsigned long long){alias}::{name} == {}ULL",
                            *value as u64
                        )
                    }));
                }
                Some(Shape::Struct { layout, fields }) => {
                    conditions.push(has_layout(&alias, *layout));
                    let sizes = fields.iter().map(|it| size(&it.ty, interface));
                    if sizes.sum::<u64>() < layout.size() {
                        assertions += &has_no_more_members(&alias, fields.len());
                    }
                    pending.extend(fields.iter().filter_map(|it| match it.ty.leaf() {
                        leaf @ Type::Named(name) if interface.layout(leaf).is_some() => {
                            Some(name.as_str())
                        }
                        _ => None,
                    }));
                    for Field { offset, name, ty } in with_inherited(fields, interface) {
                        conditions.push(format!(
                            "__builtin_offsetof({alias}, {name}) == {offset} && sizeof({alias}::{name}) == {}",
                            size(&ty, interface)
                        ));
                        let (mut element, mut extents) = (&ty, String::new());
                        while let Type::Array(len, inner) = element {
                            extents += &format!(", {len}");
                            element = inner;
                        }
                        if !matches!(element, Type::Opaque { .. } | Type::Handle(_)) {
                            params.push(format!(
                                "cudakit_ffi::element<decltype({alias}::{name}){extents}>::type"
                            ));
                            members.push(element.clone());
                        }
                    }
                }
                _ => conditions.push("false".into()),
            }
            assertions += &format!("static_assert({}, \"\"); ", conditions.join(" && "));
        }
        let function = format!("(void (*)({}))0", params.join(", "));
        let question = Question {
            assertions,
            function,
        };
        Self { question, members }
    }

    fn holds(&self, answer: &[Part]) -> bool {
        let is_same = |(member, part): (&Type, &Part)| match member {
            // nvcc shows a member of an enum type as an integer, whose size is asserted.
            Type::Scalar(integer) if part.integer.is_some() => integer.range().is_some(),
            _ => agree(member, &map(&part.ty, &[])),
        };
        answer.len() == 1 + self.members.len() && self.members.iter().zip(&answer[1..]).all(is_same)
    }
}

impl Cuda<'_> {
    /// Whether each of `types` holds in the host code that `scan` describes.
    pub fn confirm(&self, unit: &Unit, scan: &Scan, types: &[SameType]) -> Result<Vec<bool>> {
        let source = HostSource::new(unit, &self.text(unit, scan)?)?;
        let answers = ask(unit, &source, types.iter().map(|it| Some(&it.question)))?;
        Ok(types
            .iter()
            .zip(answers)
            .map(|(it, answer)| it.holds(&answer))
            .collect())
    }
}

fn has_layout(alias: &str, layout: Layout) -> String {
    format!(
        "sizeof({alias}) == {} && alignof({alias}) == {}",
        layout.size(),
        layout.align()
    )
}

/// Asserts that no other member lies in a struct's padding: it takes `count` initialisers, and no more.
/// That counts members only in an aggregate, since a constructor takes what it likes.
fn has_no_more_members(alias: &str, count: usize) -> String {
    let all = "{}, ".repeat(count);
    format!(
        "template <class T> char takes_more_{alias}(decltype(T{{{all}cudakit_ffi::anything()}})*); \
         template <class T> long takes_more_{alias}(...); \
         static_assert(__is_aggregate({alias}) && sizeof({alias}{{{all}}}) \
         && sizeof(takes_more_{alias}<{alias}>(0)) > 1, \"\"); "
    )
}

/// The members that have a name in C++, with those of each base class in its place.
fn with_inherited(fields: &[Field], interface: &Interface) -> Vec<Field> {
    let mut members = Vec::new();
    for field in fields.iter().filter(|it| !it.name.is_empty()) {
        let is_base = field
            .name
            .trim_end_matches(|it: char| it.is_ascii_digit() || it == '_')
            == "base";
        let base = match &field.ty {
            Type::Named(name) if is_base => interface.shape(name),
            _ => None,
        };
        if let Some(Shape::Struct { fields, .. }) = base {
            members.extend(
                with_inherited(fields, interface)
                    .into_iter()
                    .map(|it| Field {
                        offset: field.offset + it.offset,
                        ..it
                    }),
            );
        } else {
            members.push(field.clone());
        }
    }
    members
}

fn size(ty: &Type, interface: &Interface) -> u64 {
    interface.layout(ty).map_or(0, Layout::size)
}

/// Whether a member's type on the `device` is its type on the `host`, whose answer has no typedefs.
fn agree(device: &Type, host: &Type) -> bool {
    match (device, host) {
        (Type::Pointer { to: device, .. }, Type::Pointer { to: host, .. }) => agree(device, host),
        (Type::Opaque { .. } | Type::Handle(_), _)
        | (Type::Scalar(Scalar::Usize), Type::Scalar(Scalar::U64))
        | (Type::Scalar(Scalar::Isize), Type::Scalar(Scalar::I64)) => true,
        _ => device == host,
    }
}
