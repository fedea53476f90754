//! The one-line forms in which a manifest stores types. TOML is slow to parse, and strings are not.

use std::{fmt, str::FromStr};

use super::{Field, Function, Handle, Layout, Param, Scalar, Shape, Space, Type};
use crate::{parse, parse::ParseError};

/// Separates the items of a list. No name or reason holds it.
pub(super) const SEPARATOR: char = ';';

pub(super) fn write_list<T: fmt::Display>(
    f: &mut fmt::Formatter<'_>,
    items: impl IntoIterator<Item = T>,
) -> fmt::Result {
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            write!(f, "{SEPARATOR} ")?;
        }
        item.fmt(f)?;
    }
    Ok(())
}

pub(super) fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split_terminator(SEPARATOR).map(str::trim_ascii_start)
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({},{})", self.size(), self.align())
    }
}

/// Reads `(SIZE,ALIGN)`, and returns what follows too.
fn layout(text: &str) -> Option<(Layout, &str)> {
    let (numbers, rest) = text.strip_prefix('(')?.split_once(')')?;
    let (size, align) = numbers.split_once(',')?;
    Some((
        Layout::new(parse::digits(size)?, parse::digits(align)?)?,
        rest,
    ))
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => f.write_str(scalar.name()),
            Self::Vector(lane, lanes) => write!(f, "{}x{lanes}", lane.name()),
            Self::Named(name) => write!(f, "{{{name}}}"),
            Self::Pointer { mutable: true, to } => write!(f, "*mut {to}"),
            Self::Pointer { mutable: false, to } => write!(f, "*const {to}"),
            Self::Slice { mutable: true, of } => write!(f, "&mut [{of}]"),
            Self::Slice { mutable: false, of } => write!(f, "&[{of}]"),
            Self::Array(len, element) => write!(f, "[{len}]{element}"),
            Self::Handle(Handle::Texture) => f.write_str("texture"),
            Self::Handle(Handle::Surface) => f.write_str("surface"),
            Self::Handle(Handle::TensorMap) => f.write_str("tensor_map"),
            Self::Void => f.write_str("void"),
            Self::Opaque {
                layout: Some(layout),
                reason,
            } => write!(f, "opaque{layout}{{{reason}}}"),
            Self::Opaque {
                layout: None,
                reason,
            } => write!(f, "opaque{{{reason}}}"),
        }
    }
}

fn ty(text: &str, depth: usize) -> Option<Type> {
    let inner = |text| Some(Box::new(ty(text, depth.checked_sub(1)?)?));
    let braced = |text: &str| Some(text.strip_prefix('{')?.strip_suffix('}')?.to_owned());
    Some(match text.as_bytes().first()? {
        b'*' => {
            let (kind, to) = text.split_once(' ')?;
            let mutable = match kind {
                "*mut" => true,
                "*const" => false,
                _ => return None,
            };
            Type::Pointer {
                mutable,
                to: inner(to)?,
            }
        }
        b'[' => {
            let (len, element) = text[1..].split_once(']')?;
            Type::Array(parse::digits(len)?, inner(element)?)
        }
        b'{' => Type::Named(braced(text)?),
        b'o' => {
            let rest = text.strip_prefix("opaque")?;
            let (layout, rest) = layout(rest).map_or((None, rest), |(it, rest)| (Some(it), rest));
            Type::Opaque {
                layout,
                reason: braced(rest)?,
            }
        }
        _ if text == "texture" => Type::Handle(Handle::Texture),
        _ if text == "surface" => Type::Handle(Handle::Surface),
        _ if text == "tensor_map" => Type::Handle(Handle::TensorMap),
        _ if text == "void" => Type::Void,
        _ => match Scalar::from_name(text) {
            Some(scalar) => Type::Scalar(scalar),
            None => {
                let (lane, lanes) = text.split_once('x')?;
                Type::vector(Scalar::from_name(lane)?, parse::digits(lanes)?)?
            }
        },
    })
}

impl FromStr for Type {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        ty(text, Self::MAX_DEPTH).ok_or_else(|| parse::error(text, "a type such as `*const f32`"))
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.ty)
    }
}

impl FromStr for Param {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (name, ty) = text
            .split_once(':')
            .ok_or_else(|| parse::error(text, "a parameter such as `x: *const f32`"))?;
        // Nothing but a parameter can be a slice.
        let ty = ty.trim_ascii_start();
        let ty = match ty.strip_suffix(']').and_then(|it| it.split_once('[')) {
            Some((kind @ ("&" | "&mut "), of)) => Type::Slice {
                mutable: kind != "&",
                of: Box::new(of.parse()?),
            },
            _ => ty.parse()?,
        };
        Ok(Self {
            name: name.to_owned(),
            ty,
        })
    }
}

/// `launch(x: *mut f32; n: i32) -> i32`, for reports.
impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(reason) = &self.unmapped {
            return write!(f, "{}, which has no declaration: {reason}", self.name);
        }
        write!(f, "{}(", self.name)?;
        write_list(f, &self.params)?;
        write!(f, ") -> {}", self.result)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.offset, self.name, self.ty)
    }
}

fn field(text: &str) -> Option<Field> {
    let (offset, rest) = text.split_once(' ')?;
    let (name, ty) = rest.split_once(':')?;
    Some(Field {
        offset: parse::digits(offset)?,
        name: name.to_owned(),
        ty: ty.trim_ascii_start().parse().ok()?,
    })
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Struct { layout, fields } => {
                write!(f, "struct{layout} ")?;
                write_list(f, fields)
            }
            Self::Enum { repr, values } => {
                write!(f, "enum({}) ", repr.name())?;
                write_list(
                    f,
                    values.iter().map(|(name, value)| format!("{name}={value}")),
                )
            }
            Self::Opaque(reason) => write!(f, "opaque {reason}"),
        }
    }
}

fn shape(text: &str) -> Option<Shape> {
    let (head, rest) = text.split_once(' ')?;
    if let Some(head) = head.strip_prefix("struct") {
        let (layout, _) = layout(head)?;
        let fields = list(rest).map(field).collect::<Option<_>>()?;
        return Some(Shape::Struct { layout, fields });
    }
    if let Some(head) = head.strip_prefix("enum(") {
        let repr = Scalar::from_name(head.strip_suffix(')')?)?;
        let range = repr.range()?;
        let value = |text: &str| {
            let (name, value) = text.split_once('=')?;
            let value = value.parse().ok().filter(|it| range.contains(it))?;
            Some((name.to_owned(), value))
        };
        let values = list(rest).map(value).collect::<Option<_>>()?;
        return Some(Shape::Enum { repr, values });
    }
    (head == "opaque").then(|| Shape::Opaque(rest.to_owned()))
}

impl FromStr for Shape {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        shape(text).ok_or_else(|| parse::error(text, "a shape such as `struct(4,4) 0 x: f32`"))
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Constant => "constant",
            Self::Global => "global",
            Self::Managed => "managed",
        })
    }
}

impl FromStr for Space {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text {
            "constant" => Ok(Self::Constant),
            "global" => Ok(Self::Global),
            "managed" => Ok(Self::Managed),
            _ => Err(parse::error(text, "`constant`, `global` or `managed`")),
        }
    }
}
