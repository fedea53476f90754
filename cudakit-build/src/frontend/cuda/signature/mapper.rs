//! From lowered C types to those of the interface.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cudakit_core::interface::{Handle, Layout, Scalar, Shape, Type};

use super::{
    builtin,
    declaration::{Base, Declaration, Layer},
    demangle,
    handles::{self, Handles},
    layout::Layouts,
    lowered::Lowered,
};
use crate::frontend::cuda::identifiers;

/// The deepest that typedefs and members may nest.
const MAX_NESTING: usize = 100;

/// Maps the types of one tier, and collects the structs and enums that they name.
pub(super) struct Mapper<'a> {
    pub(super) lowered: &'a Lowered<'a>,
    pub(super) layouts: &'a Layouts,
    /// The preprocessed source.
    source: &'a str,
    pub(super) shapes: BTreeMap<String, Shape>,
    /// What each struct inherits, as its definition in the interface says it.
    pub(super) inherited: HashMap<String, BTreeMap<String, String>>,
    /// The structs whose size the PTX contradicts.
    pub(super) rejected: BTreeSet<String>,
    /// What each definition maps to, by its tag, or by the typedef that names one without.
    mapped: HashMap<&'a str, Mapped>,
    /// The tags of structs met behind pointers, which may not be mapped yet.
    pub(super) pending: Vec<&'a str>,
    /// The tag for each C++ name, or `None` where several read alike, as `Tag<1>` and `Tag<1L>` do.
    tags: HashMap<String, Option<&'a str>>,
    /// The words of the statements that mention a 128-bit integer, once they are needed.
    wide_words: Option<BTreeSet<&'a str>>,
    /// The parameters that are texture or surface objects, once they are needed.
    handles: Option<Handles<'a>>,
    nesting: usize,
}

/// A type, and what the mapping of types around it needs to know.
#[derive(Clone)]
pub(super) struct Mapped {
    /// Where this is [`Type::Named`], the name has a shape, and that shape is not opaque.
    pub(super) ty: Type,
    /// `None` where the type is opaque or `void`.
    pub(super) layout: Option<Layout>,
    /// Whether a typed struct can hold it, if only as bytes.
    pub(super) is_plain_data: bool,
    pub(super) is_const: bool,
    /// The name of the struct that this is, mapped or not.
    pub(super) name: Option<String>,
}

impl Mapped {
    pub(super) fn new(ty: Type, layout: Option<Layout>) -> Self {
        Self {
            ty,
            layout,
            is_plain_data: layout.is_some(),
            is_const: false,
            name: None,
        }
    }

    fn scalar(scalar: Scalar) -> Self {
        Self::new(Type::Scalar(scalar), Some(scalar.layout()))
    }

    pub(super) fn opaque(reason: impl Into<String>) -> Self {
        let (layout, reason) = (None, reason.into());
        Self::new(Type::Opaque { layout, reason }, layout)
    }

    fn wrap(self, layer: Layer) -> Self {
        match (layer, self.ty) {
            (Layer::Pointer { is_const }, ty) => {
                // A struct keeps its name behind a pointer, since another tier may know more of it.
                let to = Box::new(match (self.name, ty) {
                    (Some(name), _) => Type::Named(name),
                    (None, ty) => ty,
                });
                let ty = Type::Pointer {
                    mutable: !self.is_const,
                    to,
                };
                Self {
                    is_const,
                    ..Self::new(ty, Some(Layout::POINTER))
                }
            }
            (Layer::Array(len), ty) => {
                let layout = len.and_then(|len| self.layout?.repeat(len));
                let array = match (ty, len.zip(layout)) {
                    (Type::Opaque { reason, .. }, _) => Self {
                        is_plain_data: self.is_plain_data && len.is_some_and(|it| it > 0),
                        ..Self::opaque(reason)
                    },
                    (ty, Some((len, _))) => Self::new(Type::Array(len, Box::new(ty)), layout),
                    (_, None) => Self::opaque("an array has no length"),
                };
                Self {
                    is_const: self.is_const,
                    ..array
                }
            }
            (Layer::Function, _) => Self {
                is_const: true,
                ..Self::opaque("it is a function")
            },
        }
    }
}

impl<'a> Mapper<'a> {
    pub(super) fn new(
        lowered: &'a Lowered<'a>,
        layouts: &'a Layouts,
        source: &'a str,
        rejected: BTreeSet<String>,
    ) -> Self {
        let mut tags = HashMap::new();
        for &tag in &lowered.tags {
            if let Some(name) = demangle::exact(tag) {
                tags.entry(name)
                    .and_modify(|it| *it = None)
                    .or_insert(Some(tag));
            }
        }
        Self {
            lowered,
            layouts,
            source,
            rejected,
            shapes: BTreeMap::new(),
            inherited: HashMap::new(),
            mapped: HashMap::new(),
            pending: Vec::new(),
            tags,
            wide_words: None,
            handles: None,
            nesting: 0,
        }
    }

    /// Maps the type of `declaration`.
    ///
    /// Lowering turns some enums into their integer, and `__int128` into `long long`. `original` is
    /// the name of the innermost C++ type, where a mangled name tells it, and undoes that.
    pub(super) fn map(&mut self, declaration: &Declaration<'a>, original: Option<&str>) -> Mapped {
        self.map_within(declaration, original, false)
    }

    /// Maps the definition `key` the first time that it is met, however many kernels use it.
    pub(super) fn once(&mut self, key: &'a str, map: impl FnOnce(&mut Self) -> Mapped) -> Mapped {
        if let Some(mapped) = self.mapped.get(key) {
            return mapped.clone();
        }
        self.mapped
            .insert(key, Mapped::opaque("a struct holds itself"));
        let mapped = map(self);
        self.mapped.insert(key, mapped.clone());
        mapped
    }

    fn map_within(
        &mut self,
        declaration: &Declaration<'a>,
        original: Option<&str>,
        behind_pointer: bool,
    ) -> Mapped {
        if self.nesting >= MAX_NESTING {
            return Mapped::opaque("it nests too deeply");
        }
        let behind_pointer = match declaration.layers.first() {
            None => behind_pointer,
            Some(layer) => matches!(layer, Layer::Pointer { .. }),
        };
        self.nesting += 1;
        let mut mapped = self.base(declaration, original, behind_pointer);
        self.nesting -= 1;
        mapped.is_const |= declaration.base_is_const;
        for &layer in &declaration.layers {
            mapped = mapped.wrap(layer);
        }
        if declaration.attributes.unknown || mapped.ty.depth() > Type::MAX_DEPTH {
            return Mapped::opaque("its type has a form that is not known");
        }
        mapped
    }

    fn base(
        &mut self,
        declaration: &Declaration<'a>,
        original: Option<&str>,
        behind_pointer: bool,
    ) -> Mapped {
        match &declaration.base {
            Base::Builtin(name) if name == "void" => Mapped::new(Type::Void, None),
            Base::Builtin(name)
                if original.is_none()
                    && name.ends_with("long long")
                    && self.may_be_wide(declaration.name) =>
            {
                Mapped::opaque("nvcc does not say whether an integer has 64 or 128 bits")
            }
            Base::Builtin(name) => match builtin::keywords(name) {
                Some(scalar) => self.scalar(scalar, original),
                None => Mapped::opaque(format!("Rust has no `{name}`")),
            },
            Base::Typedef(name) => {
                if let Some(scalar) = builtin::typedef(name) {
                    return self.scalar(scalar, original);
                }
                let Some(typedef) = self.lowered.typedefs.get(name) else {
                    return Mapped::opaque(format!("`{name}` is not known"));
                };
                let mut mapped = match typedef.base {
                    Base::Anonymous(_) => self.once(name, |it| it.map(typedef, None)),
                    _ => self.map_within(typedef, original, behind_pointer),
                };
                if let Some(align) = typedef.attributes.align {
                    mapped.layout = mapped.layout.and_then(|it| Layout::new(it.size(), align));
                }
                mapped
            }
            Base::Enum(tag) => self.once(tag, |it| it.enumeration(tag, None)),
            Base::Record(tag) => match builtin::record(tag) {
                Some(Type::Scalar(scalar)) => Mapped::scalar(scalar),
                Some(ty @ Type::Vector(lane, lanes)) => {
                    Mapped::new(ty, Some(lane.vector_layout(lanes)))
                }
                _ if behind_pointer => self.pointee(tag),
                _ => self.record(tag),
            },
            Base::Anonymous(record) => self.anonymous(record),
        }
    }

    fn scalar(&mut self, lowered: Scalar, original: Option<&str>) -> Mapped {
        let Some(original) = original else {
            return Mapped::scalar(lowered);
        };
        let tag = self.tags.get(original).copied().flatten();
        match (
            builtin::keywords(original),
            tag.filter(|it| self.lowered.is_enum(it)),
        ) {
            (Some(wide @ (Scalar::I128 | Scalar::U128)), _) => Mapped::scalar(wide),
            (None, Some(tag)) if lowered.range().is_some() => {
                self.once(tag, |it| it.enumeration(tag, Some(lowered)))
            }
            _ if matches!(original, "long double" | "__float128") => {
                Mapped::opaque(format!("Rust has no `{original}`"))
            }
            _ => Mapped::scalar(lowered),
        }
    }

    /// Maps an enum. Lowering keeps one as an enum only if C gives it the same integer as C++ did.
    fn enumeration(&mut self, tag: &str, repr: Option<Scalar>) -> Mapped {
        use Scalar::{I8, I16, I32, I64, U8, U16, U32, U64};

        let Some(definition) = self.lowered.enumerators(tag) else {
            return Mapped::opaque("the values of an enum could not be read");
        };
        let candidates: &[Scalar] = match &repr {
            Some(repr) => std::slice::from_ref(repr),
            None if definition.attributes.packed => &[U8, I8, U16, I16, U32, I32, U64, I64],
            None => &[I32, U32, I64, U64],
        };
        let holds_all = |repr: &&Scalar| {
            let range = repr.range();
            range.is_some_and(|range| definition.values.iter().all(|it| range.contains(&it.1)))
        };
        let Some(&repr) = candidates.iter().find(holds_all) else {
            return Mapped::opaque("the values of an enum do not fit its integer");
        };
        let Some(name) = self.type_name(tag) else {
            return Mapped::scalar(repr);
        };
        let values = definition.values.iter().filter_map(|&(name, value)| {
            let name = demangle::exact(name)?;
            Some((name.rsplit("::").next()?.to_owned(), value))
        });
        let values = values.collect();
        self.shapes
            .insert(name.clone(), Shape::Enum { repr, values });
        Mapped::new(Type::Named(name), Some(repr.layout()))
    }

    /// What the integer `param` of `kernel` is in the source, if it is more than that.
    pub(super) fn handle(&mut self, kernel: &str, param: &str) -> Option<Handle> {
        let own = kernel.split('<').next()?.rsplit("::").next()?;
        let handles = self
            .handles
            .get_or_insert_with(|| handles::find(self.source));
        handles.get(&(own, param)).copied()
    }

    /// Whether the `long long` called `name` may be an `__int128` in the source.
    ///
    /// For a struct's member, nvcc has the last word. One that is doubted here is untyped all the
    /// same, since programs pass such a struct as `i128`s, and a typed launcher would refuse those.
    fn may_be_wide(&mut self, name: &str) -> bool {
        let source = self.source;
        let words = self.wide_words.get_or_insert_with(|| {
            const ENDS: [char; 3] = [';', '{', '}'];
            let statement = |(at, _)| {
                let start = source[..at].rfind(ENDS).map_or(0, |it| it + 1);
                &source[start..source[at..].find(ENDS).map_or(source.len(), |it| at + it)]
            };
            // Those with parentheses are functions, of which the C++ library has many.
            let is_data = |it: &&str| {
                !it.contains('(') || it.contains("align") || it.contains("__attribute__((device))")
            };
            source
                .match_indices("__int128")
                .map(statement)
                .filter(is_data)
                .flat_map(identifiers::words)
                .collect()
        });
        let name = demangle::readable(name);
        let own = name.rsplit("::").next().unwrap_or_default();
        // A declaration without a name may be any of those statements.
        let is_mentioned = words.contains(own) || (own.is_empty() && !words.is_empty());
        source.is_empty() || name.contains("__int128") || is_mentioned
    }

    /// The C++ name of a struct or an enum, if it has one of its own that every tier agrees on.
    pub(super) fn type_name(&self, tag: &str) -> Option<String> {
        let number = tag.strip_prefix("__C").or(tag.strip_prefix("__E"));
        let is_made_up = number.is_some_and(|it| it.parse::<u64>().is_ok());
        demangle::exact(tag).filter(|name| !is_made_up && self.tags.get(name) != Some(&None))
    }
}
