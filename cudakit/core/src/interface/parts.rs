//! The parts of a kernel's parameters, as a contract names them: fields, elements and pointers.

use std::collections::BTreeSet;

use super::{Field, Interface, Kernel, Layout, Scalar, Shape, Type};
use crate::{
    contract::{Meaning, Place},
    target::PtxTier,
};

/// The most pointers that a kernel with a contract takes, those in its structs included.
const MAX_BUFFERS: usize = 256;
/// The deepest that its structs and arrays nest.
const MAX_NESTING: usize = 100;

/// A parameter, or a part of one.
#[derive(Clone)]
pub(super) struct Part<'a> {
    /// Its name in a clause, such as `shape.dims[2]`.
    pub path: String,
    pub at: Place,
    pub ty: &'a Type,
}

impl Interface {
    /// Whether a value of type `ty` has a pointer in it.
    pub fn holds_pointer(&self, ty: &Type) -> bool {
        self.held(ty).any(|it| matches!(it, Type::Pointer { .. }))
    }

    /// `ty` and every type that a value of it is made of.
    pub fn held<'a>(&'a self, ty: &'a Type) -> impl Iterator<Item = &'a Type> {
        let (mut pending, mut seen) = (vec![ty], BTreeSet::new());
        std::iter::from_fn(move || {
            let ty = pending.pop()?;
            match ty {
                Type::Array(_, element) => pending.push(element),
                Type::Named(name) if seen.insert(name) => {
                    if let Some(Shape::Struct { fields, .. }) = self.shape(name) {
                        pending.extend(fields.iter().map(|it| &it.ty));
                    }
                }
                _ => {}
            }
            Some(ty)
        })
    }

    /// Refuses `part` unless all of `ty`, which it is or points to, has a Rust type.
    fn check_typed(&self, part: &Part, ty: &Type) -> Result<(), String> {
        let untyped = |reason: &str, remedy: &str| {
            format!(
                "the parameter `{}` is untyped, so a launcher cannot check it: {reason}; {remedy}, or give the kernel no contract",
                part.path
            )
        };
        let foreign = |reason: &str| untyped(reason, "give it a type that Rust has");
        let fault = self.held(ty).find_map(|ty| match ty {
            Type::Opaque { reason, .. } => Some(foreign(reason)),
            Type::Void => Some(foreign("it is a `void*`")),
            Type::Handle(_) => Some(foreign(
                "no clause can describe a texture, a surface or a tensor map",
            )),
            Type::Named(name) => match (self.unmapped(name), self.shape(name)) {
                (Some(reason), _) => Some(foreign(reason)),
                (_, None) => Some(untyped(
                    &format!("nvcc shows the layout of `{name}` only if device code looks into it"),
                    "use one of its fields in a kernel",
                )),
                (_, Some(Shape::Struct { layout, fields })) if !self.fit(fields, *layout) => Some(
                    format!("the fields of `{name}` overlap, or do not fit in it; build the bundle again"),
                ),
                _ => None,
            },
            _ => None,
        });
        fault.map_or(Ok(()), Err)
    }

    /// Whether each of `fields` ends before the next starts, and within the `whole` struct.
    fn fit(&self, fields: &[Field], whole: Layout) -> bool {
        let limits = fields.iter().skip(1).map(|it| it.offset);
        let mut limited = fields.iter().zip(limits.chain([whole.size()]));
        limited.all(|(field, limit)| {
            let size = self.layout(&field.ty).map(Layout::size);
            size.is_some_and(|it| field.offset.saturating_add(it) <= limit)
        })
    }

    /// Adds each pointer in `part` to `pointers`, and checks that all of it is typed.
    pub(super) fn find_pointers<'a>(
        &'a self,
        part: &Part<'a>,
        depth: usize,
        pointers: &mut Vec<Part<'a>>,
    ) -> Result<(), String> {
        if depth > MAX_NESTING || pointers.len() > MAX_BUFFERS {
            return Err(format!(
                "it is over the limit of {MAX_BUFFERS} pointers, or of {MAX_NESTING} structs within each other"
            ));
        }
        if let Type::Pointer { to, .. } | Type::Slice { of: to, .. } = part.ty {
            self.check_typed(part, to)?;
            if self.holds_pointer(to) {
                return Err(format!(
                    "`{}` leads to pointers in device memory, which a launcher cannot check; pass them as parameters, or give the kernel no contract",
                    part.path
                ));
            }
            pointers.extend(matches!(part.ty, Type::Pointer { .. }).then(|| part.clone()));
            return Ok(());
        }
        self.check_typed(part, part.ty)?;
        match self.holds_pointer(part.ty) {
            true => self
                .members(part)
                .try_for_each(|it| self.find_pointers(&it, depth + 1, pointers)),
            false => Ok(()),
        }
    }

    /// The fields of a struct, or the elements of an array.
    fn members<'a>(&'a self, whole: &Part<'a>) -> impl Iterator<Item = Part<'a>> {
        (0..).map_while(move |index| self.member(whole, index))
    }

    fn member<'a>(&'a self, whole: &Part<'a>, index: u64) -> Option<Part<'a>> {
        let (step, offset, ty) = match whole.ty {
            Type::Array(_, element) => {
                let offset = index.checked_mul(self.layout(element)?.size())?;
                (format!("[{index}]"), offset, &**element)
            }
            Type::Named(name) => {
                let Shape::Struct { fields, .. } = self.shape(name)? else {
                    return None;
                };
                let field = fields.get(index as usize)?;
                (format!(".{}", field.name), field.offset, &field.ty)
            }
            _ => return None,
        };
        let end = offset.checked_add(self.layout(ty)?.size())?;
        (end <= self.layout(whole.ty)?.size()).then(|| Part {
            path: whole.path.clone() + &step,
            at: Place {
                offset: whole.at.offset + offset as usize,
                ..whole.at
            },
            ty,
        })
    }

    /// The field that C++ means by `name` in the struct `whole`: its own, or else the only one that it
    /// inherits. Where C++ has none, it is the field that Rust calls so, such as `base`.
    fn field<'a>(&'a self, whole: &Part<'a>, name: &str) -> Result<Option<Part<'a>>, String> {
        let (mut pending, mut found, mut bases) = (vec![whole.clone()], Vec::new(), 0);
        while let Some(holder) = pending.pop() {
            let fields = Vec::from_iter(self.fields(&holder));
            if let Some((_, _, own)) = fields.iter().find(|it| it.0 == name && it.1.is_none()) {
                found.push(own.clone());
                continue;
            }
            for (_, inherited_as, field) in fields {
                match inherited_as {
                    Some("") if bases == MAX_NESTING => {
                        return Err(format!(
                            "`{}` is over the limit of {MAX_NESTING} base classes",
                            whole.path
                        ));
                    }
                    Some("") => {
                        bases += 1;
                        pending.push(field);
                    }
                    Some(original) if original == name => found.push(field),
                    _ => {}
                }
            }
        }
        match &found[..] {
            [] => Ok(self.fields(whole).find(|it| it.0 == name).map(|it| it.2)),
            [only] => Ok(Some(only.clone())),
            _ => Err(format!(
                "`{0}.{name}` is ambiguous, since `{0}` inherits several fields of that name; rename all but one",
                whole.path
            )),
        }
    }

    /// The fields of `whole`, each after its name and what [`inherited`](super::Definition::inherited) says of it.
    fn fields<'a>(
        &'a self,
        whole: &Part<'a>,
    ) -> impl Iterator<Item = (&'a str, Option<&'a str>, Part<'a>)> {
        let (forms, shape) = match whole.ty {
            Type::Named(name) => (self.forms(name), self.shape(name)),
            _ => (&[][..], None),
        };
        let fields = match shape {
            Some(Shape::Struct { fields, .. }) => &fields[..],
            _ => &[],
        };
        fields.iter().zip(self.members(whole)).map(|(field, part)| {
            let inherited_as = forms.iter().find_map(|it| it.inherited.get(&field.name));
            (field.name.as_str(), inherited_as.map(String::as_str), part)
        })
    }

    /// What `path`, which starts at `param`, stands for.
    pub(super) fn meaning(&self, param: &Part, path: &str) -> Result<Meaning, String> {
        let mut part = param.clone();
        let mut steps = path.split(['.', '[']).skip(1).peekable();
        while let Some(step) = steps.next() {
            let is_last = steps.peek().is_none();
            let member = match (part.ty, step.strip_suffix(']')) {
                (Type::Array(..), Some(index)) => {
                    index.parse().ok().and_then(|it| self.member(&part, it))
                }
                (Type::Slice { .. }, None) if is_last && step == "len" => {
                    let argument = part.at.argument + 1;
                    return integer(
                        Scalar::U64,
                        Place {
                            argument,
                            ..part.at
                        },
                        path,
                    );
                }
                (Type::Vector(lane, lanes), None) if is_last => {
                    let mut axes = ["x", "y", "z", "w"].into_iter().take((*lanes).into());
                    if let Some(axis) = axes.position(|it| it == step) {
                        let offset = part.at.offset + axis * lane.layout().size() as usize;
                        return integer(*lane, Place { offset, ..part.at }, path);
                    }
                    None
                }
                (_, None) => self.field(&part, step)?,
                _ => None,
            };
            part = member.ok_or_else(|| {
                format!("`{path}` is unknown: `{}` has no such member", part.path)
            })?;
        }
        match part.ty {
            Type::Pointer { .. } | Type::Slice { .. } => Ok(Meaning::Buffer(part.at)),
            Type::Scalar(scalar) => integer(*scalar, part.at, path),
            Type::Named(name) => match self.shape(name) {
                Some(Shape::Enum { repr, .. }) => integer(*repr, part.at, path),
                _ => Err(format!("`{path}` is a struct; name one of its fields")),
            },
            _ => Err(format!(
                "`{path}` is not one integer; name one of its elements"
            )),
        }
    }
}

/// The parameters, by their names in `tier`.
pub(super) fn params(kernel: &Kernel, tier: PtxTier) -> Vec<Part<'_>> {
    let (names, mut parts, mut argument) = (kernel.param_names.get(&tier), Vec::new(), 0);
    for (index, param) in kernel.params.iter().enumerate() {
        let path = match names.and_then(|it| it.get(index)).unwrap_or(&param.name) {
            name if name.is_empty() => format!("arg{index}"),
            name => name.clone(),
        };
        let (at, ty) = (
            Place {
                argument,
                offset: 0,
            },
            &param.ty,
        );
        parts.push(Part { path, at, ty });
        argument += if matches!(ty, Type::Slice { .. }) {
            2
        } else {
            1
        };
    }
    parts
}

fn integer(scalar: Scalar, at: Place, path: &str) -> Result<Meaning, String> {
    let signed = match scalar.name().as_bytes()[0] {
        b'i' => true,
        _ if scalar == Scalar::Bool => false,
        b'u' => false,
        _ => {
            return Err(format!(
                "`{path}` is a floating-point number, and a contract has only integers"
            ));
        }
    };
    let size = scalar.layout().size() as u8;
    Ok(Meaning::Integer { at, size, signed })
}
