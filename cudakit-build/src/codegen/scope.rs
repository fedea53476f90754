//! What one area's items are called, and how its types are spelled.

use std::collections::BTreeMap;

use cudakit_core::{
    bundle::Area,
    interface::{Interface, Layout, Scalar, Shape, Type},
};

use super::names::{self, Wish};

/// Type names that a generated struct must not hide.
#[rustfmt::skip]
pub(super) const PRIMITIVES: [&str; 15] = [
    "bool", "i8", "i16", "i32", "i64", "i128", "isize",
    "u8", "u16", "u32", "u64", "u128", "usize", "f32", "f64",
];

pub(super) struct Scope<'a> {
    pub(super) area: &'a Area,
    /// The area's variant of `Area`.
    pub(super) variant: String,
    /// The struct with the launchers.
    pub(super) launchers: String,
    /// The static with the artifacts.
    pub(super) table: String,
    /// The module with the structs and enums.
    pub(super) module: String,
    /// The structs and enums that could be mapped, by C++ name: the Rust name, and the shape.
    pub(super) types: BTreeMap<&'a str, (String, &'a Shape)>,
}

/// Where a type is written.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// Beside the struct with the launchers.
    Outside,
    /// In the area's module.
    Inside,
}

impl<'a> Scope<'a> {
    /// Its module gets none of the `reserved` names.
    pub(super) fn new(area: &'a Area, reserved: &[&str]) -> Self {
        let camel = names::camel_case(&area.name);
        let launchers = names::identifier(&camel, &["Area"]);
        // A module must not have the name of any area's struct, and those start with no small letter.
        let module = match area.name.starts_with(|it: char| it.is_ascii_lowercase()) {
            true => names::identifier(&area.name, reserved),
            false => names::identifier(&format!("{}_types", area.name), &[]),
        };
        Self {
            area,
            variant: names::identifier(&camel, &["ALL"]),
            table: format!("__{launchers}"),
            launchers,
            module,
            types: types(&area.interface),
        }
    }

    pub(super) fn interface(&self) -> &'a Interface {
        &self.area.interface
    }

    /// The name of a private module to put the area's module in, if the area has no struct or enum. The area's
    /// module is then re-exported by a glob, so that a program's own `mod math` hides it and does not clash.
    pub(super) fn wrapper(&self) -> Option<String> {
        self.types
            .is_empty()
            .then(|| format!("{}_items", self.table))
    }

    /// The Rust type of a value. That of an unmapped one is an array of the same layout.
    pub(super) fn spell(&self, ty: &Type, place: Place) -> String {
        match ty {
            Type::Scalar(_) | Type::Vector(..) => Self::spell_builtin(ty).unwrap_or_default(),
            Type::Pointer { to, .. } | Type::Slice { of: to, .. } => {
                format!("__cudakit::DeviceAddress<{}>", self.pointee(to, place))
            }
            Type::Handle(handle) => format!("__cudakit::types::{handle:?}Object"),
            Type::Array(len, element) => format!("[{}; {len}]", self.spell(element, place)),
            Type::Named(name) => match (self.types.get(name.as_str()), place) {
                (Some((name, _)), Place::Inside) => name.clone(),
                (Some((name, _)), Place::Outside) => format!("self::{}::{name}", self.module),
                (None, _) => VOID.into(),
            },
            Type::Opaque {
                layout: Some(layout),
                ..
            } => {
                let word = word(*layout);
                format!(
                    "[{}; {}]",
                    word.name(),
                    layout.size() / word.layout().size()
                )
            }
            Type::Opaque { layout: None, .. } | Type::Void => VOID.into(),
        }
    }

    /// The Rust type of a scalar or a vector.
    pub(super) fn spell_builtin(ty: &Type) -> Option<String> {
        match ty {
            Type::Scalar(scalar) if scalar.is_primitive() => Some(scalar.name().into()),
            Type::Scalar(scalar) => Some(format!("__cudakit::types::{scalar:?}")),
            Type::Vector(lane, lanes) => Some(format!("__cudakit::types::{lane:?}x{lanes}")),
            _ => None,
        }
    }

    /// The Rust type behind a pointer.
    pub(super) fn pointee(&self, ty: &Type, place: Place) -> String {
        match self.interface().is_typed_pointee(ty) {
            true => self.spell(ty, place),
            false => VOID.into(),
        }
    }

    /// Why `ty`, or what it points to, has no Rust type of its own.
    pub(super) fn fallback(&self, ty: &Type) -> Option<String> {
        match ty.leaf() {
            Type::Opaque { reason, .. } => Some(reason.clone()),
            Type::Named(name) => match self.interface().shape(name) {
                Some(Shape::Struct { .. }) if !matches!(ty, Type::Pointer { .. }) => None,
                Some(_) => self.interface().unmapped(name).map(Into::into),
                None => Some(format!(
                    "nvcc does not show one definition of `{name}`, as when no device code looks into it"
                )),
            },
            _ => None,
        }
    }
}

const VOID: &str = "__cudakit::types::Void";

/// The widest integer that an unmapped value of this layout can be an array of.
pub(super) fn word(layout: Layout) -> Scalar {
    let fits = |word: &Scalar| {
        let size = word.layout().size();
        size <= layout.align() && layout.size().is_multiple_of(size)
    };
    let words = [Scalar::U64, Scalar::U32, Scalar::U16];
    words.into_iter().find(fits).unwrap_or(Scalar::U8)
}

fn types(interface: &Interface) -> BTreeMap<&str, (String, &Shape)> {
    let shapes = Vec::from_iter(
        interface
            .types
            .chunk_by(|a, b| a.name == b.name)
            .filter_map(|forms| {
                let name = forms[0].name.as_str();
                let shape = interface
                    .shape(name)
                    .filter(|it| !matches!(it, Shape::Opaque(_)))?;
                Some((name, shape))
            }),
    );
    let wish = |&(name, _): &(_, _)| Wish {
        name,
        key: name,
        params: Vec::new(),
    };
    let names = names::assign(&Vec::from_iter(shapes.iter().map(wish)), &PRIMITIVES);
    let named = shapes.into_iter().zip(names);
    named
        .map(|((cpp, shape), rust)| (cpp, (rust, shape)))
        .collect()
}
