//! The structs and enums that an area's kernels and variables use.

use std::collections::{HashMap, HashSet};

use cudakit_core::interface::{Field, Layout, Scalar, Shape, Type};

use super::{
    code::{emit, prose, span},
    cpp,
    names::{self, Taken},
    scope::{self, Place, Scope},
};

/// `owners` gives, for each type, the index in `scopes` of the area that defines it.
pub(super) fn write(
    body: &mut String,
    scopes: &[Scope<'_>],
    index: usize,
    owners: &HashMap<&str, usize>,
) {
    let scope = &scopes[index];
    for (cpp, (name, shape)) in &scope.types {
        emit!(body);
        let owner = &scopes[owners[cpp]];
        match shape {
            _ if owners[cpp] != index => {
                let path = format!("super::{}::{}", owner.module, owner.types[cpp].0);
                match owner.types[cpp].0 == *name {
                    true => emit!(body, "pub use {path};"),
                    false => emit!(body, "pub use {path} as {name};"),
                }
            }
            Shape::Struct { layout, fields } => write_struct(body, scope, cpp, *layout, fields),
            Shape::Enum { repr, values } => write_enum(body, cpp, name, *repr, values),
            Shape::Opaque(_) => {}
        }
    }
}

/// Not a Rust enum, since C++ lets one hold any value of its integer, such as flags joined by `|`.
fn write_enum(out: &mut String, cpp: &str, name: &str, repr: Scalar, values: &[(String, i128)]) {
    emit!(out, "/// The enum {}.", span(cpp));
    emit!(
        out,
        "#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]"
    );
    emit!(
        out,
        "#[repr(transparent)]\npub struct {name}(pub {});",
        repr.name()
    );
    emit!(out, "\nimpl {name} {{");
    let mut taken = Taken::default();
    for (enumerator, value) in values {
        let constant = taken.add(names::identifier(enumerator, &[]));
        emit!(out, "    /// The enumerator {}.", span(enumerator));
        emit!(out, "    pub const {constant}: Self = Self({value});");
    }
    emit!(out, "}}\n\n__cudakit::__private::value!(unsafe {name});");
}

fn write_struct(out: &mut String, scope: &Scope<'_>, cpp: &str, layout: Layout, fields: &[Field]) {
    let name = &scope.types[cpp].0;
    let Plan { repr, members } = Plan::new(scope, layout, fields);
    emit!(out, "/// The struct {}.", span(cpp));
    emit!(
        out,
        "#[derive(Debug, Clone, Copy, PartialEq)]\n#[repr({repr})]\npub struct {name} {{"
    );
    for Member { name, ty, doc, .. } in &members {
        emit!(out, "    /// {doc}\n    pub {name}: {ty},");
    }
    emit!(out, "}}\n\nimpl __core::default::Default for {name} {{");
    emit!(
        out,
        "    fn default() -> Self {{\n        // SAFETY: zero is a value of each field.\n        unsafe {{ __core::mem::zeroed() }}\n    }}\n}}"
    );
    let types = Vec::from_iter(members.iter().map(|member| &*member.ty)).join(", ");
    emit!(
        out,
        "\n__cudakit::__private::value!(unsafe {name} of [{types}]);\n\nconst _: () = {{"
    );
    emit!(
        out,
        "    __core::assert!(__core::mem::size_of::<{name}>() == {});",
        layout.size()
    );
    emit!(
        out,
        "    __core::assert!(__core::mem::align_of::<{name}>() == {});",
        layout.align()
    );
    for Member {
        name: member,
        offset,
        ..
    } in &members
    {
        emit!(
            out,
            "    __core::assert!(__core::mem::offset_of!({name}, {member}) == {offset});"
        );
    }
    emit!(out, "}};");
}

/// How Rust can lay a struct out as C++ did.
struct Plan {
    repr: String,
    members: Vec<Member>,
}

struct Member {
    name: String,
    ty: String,
    offset: u64,
    doc: String,
}

impl Plan {
    fn new(scope: &Scope<'_>, whole: Layout, fields: &[Field]) -> Self {
        let sized = Vec::from_iter(
            fields
                .iter()
                .filter_map(|it| Some((it, rust_layout(scope, &it.ty)?))),
        );
        let fits = |offset: u64, align| offset.is_multiple_of(align) && align <= whole.align();
        // `packed` cannot raise a struct's alignment, so some member has to bring it.
        let is_packed = sized
            .iter()
            .any(|(field, it)| !fits(field.offset, it.align()))
            && sized.iter().any(|(field, it)| {
                can_be_packed(scope, &field.ty)
                    && it.align() >= whole.align()
                    && fits(field.offset, whole.align())
            });

        let mut members = Vec::new();
        let mut taken = Taken::default();
        let names = field_names(fields, &mut taken);
        let mut add = |name, ty, offset, doc| {
            members.push(Member {
                name,
                ty,
                offset,
                doc,
            });
        };
        let padding = "Padding, which kernels do not read.";
        let (mut end, mut reached) = (0_u64, 1);
        for (Field { offset, name, ty }, rust_name) in fields.iter().zip(names) {
            let Some(layout) = rust_layout(scope, ty) else {
                continue;
            };
            if *offset < end || offset + layout.size() > whole.size() {
                continue;
            }
            let mut doc = span(&cpp::declaration(ty, name, false));
            let mut align = if is_packed {
                layout.align().min(whole.align())
            } else {
                layout.align()
            };
            let mut spelled = scope.spell(ty, Place::Inside);
            if !fits(*offset, align) || (is_packed && !can_be_packed(scope, ty)) {
                (align, spelled) = (1, format!("[u8; {}]", layout.size()));
                doc += ", as bytes: Rust cannot put its type here";
            } else if let Some(reason) = scope.fallback(ty) {
                doc += &format!(", untyped: {}", prose(&reason));
            }
            if end.next_multiple_of(align) < *offset {
                add(
                    taken.add(format!("_pad{end}")),
                    format!("[u8; {}]", offset - end),
                    end,
                    padding.into(),
                );
            }
            add(rust_name, spelled, *offset, doc + ".");
            (end, reached) = (offset + layout.size(), reached.max(align));
        }
        if end.next_multiple_of(whole.align()) < whole.size() {
            add(
                taken.add(format!("_pad{end}")),
                format!("[u8; {}]", whole.size() - end),
                end,
                padding.into(),
            );
        }
        let repr = match (is_packed, reached < whole.align()) {
            (true, _) => format!("C, packed({})", whole.align()),
            (false, true) => format!("C, align({})", whole.align()),
            (false, false) => "C".into(),
        };
        Self { repr, members }
    }
}

/// The Rust name of each of `fields`, in a struct and in its `…Ref` form.
///
/// Names that Rust takes as they are come first, so a field `self_` keeps its name beside a field `self`.
pub(super) fn field_names(fields: &[Field], taken: &mut Taken) -> Vec<String> {
    let mut names = vec![String::new(); fields.len()];
    for wants_unchanged in [true, false] {
        for (field, slot) in fields.iter().zip(&mut names) {
            let name = match field.name.as_str() {
                "" => format!("anonymous{}", field.offset),
                name => names::identifier(name, &[]),
            };
            if (name.trim_start_matches("r#") == field.name) == wants_unchanged {
                *slot = taken.add(name);
            }
        }
    }
    names
}

/// The layout of the Rust type for `ty`.
fn rust_layout(scope: &Scope<'_>, ty: &Type) -> Option<Layout> {
    let layout = scope.interface().layout(ty)?;
    match ty {
        Type::Opaque { .. } => Layout::new(layout.size(), scope::word(layout).layout().align()),
        _ => Some(layout),
    }
}

/// Whether `ty` is sure to hold no type with `repr(align)`, which a packed struct cannot contain.
fn can_be_packed(scope: &Scope<'_>, ty: &Type) -> bool {
    !may_be_aligned(scope, ty) && !holds_vector(scope, ty)
}

/// Whether `ty`, or the element of an array, may have `repr(align)` itself.
fn may_be_aligned(scope: &Scope<'_>, ty: &Type) -> bool {
    match ty {
        Type::Array(_, element) => may_be_aligned(scope, element),
        Type::Vector(..) => true,
        Type::Named(name) => matches!(
            scope.interface().shape(name),
            Some(Shape::Struct { layout, .. }) if layout.align() > 1
        ),
        _ => false,
    }
}

/// Whether a struct that is aligned to one byte has a `uchar3` or a `char3` for a field, at any
/// depth. Like every vector, those have `repr(align)`. rustc does not look for it in arrays.
fn holds_vector(scope: &Scope<'_>, ty: &Type) -> bool {
    let (mut pending, mut seen) = (vec![ty], HashSet::new());
    while let Some(ty) = pending.pop() {
        match ty {
            Type::Vector(lane, lanes) if lane.vector_layout(*lanes).align() == 1 => return true,
            Type::Named(name) if seen.insert(name) => {
                let Some(Shape::Struct { fields, .. }) = scope.interface().shape(name) else {
                    continue;
                };
                // A wider number makes the struct packed itself, and its vectors bytes.
                let is_wide =
                    |it: &Field| matches!(it.ty, Type::Scalar(it) if it.layout().size() > 1);
                if !fields.iter().any(is_wide) {
                    pending.extend(fields.iter().map(|it| &it.ty));
                }
            }
            _ => {}
        }
    }
    false
}
