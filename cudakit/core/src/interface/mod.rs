//! What an area offers to host code.

mod bounds;
mod contract;
mod merge;
mod parts;
mod signature;
mod stored;
mod syntax;
#[cfg(test)]
mod tests;
mod ty;
mod validate;

use std::collections::{BTreeMap, BTreeSet};

pub use bounds::Bounds;
pub use contract::Unfit;
pub use merge::Mismatch;
pub use ty::{Field, Handle, Layout, Param, Scalar, Shape, Type};
pub use validate::is_cpp_name;
pub(crate) use validate::is_symbol;

use crate::{contract::Contract, target::PtxTier};

crate::parse::stored_as_text!(Bounds, Contract, Shape, Space, Type);

/// The kernels, variables and types of an area, over all its tiers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Interface {
    /// Sorted by entry name, each once.
    pub kernels: Vec<Kernel>,
    /// Sorted. One that differs between tiers is listed once for each form.
    pub variables: Vec<Variable>,
    /// Sorted. One that differs between tiers is listed once for each form.
    pub types: Vec<Definition>,
    /// Sorted. One that differs between tiers is listed once for each form.
    pub constants: Vec<Constant>,
}

/// One `__global__` function.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Kernel {
    /// The name that the driver knows: the PTX `.entry`.
    pub entry: String,
    /// The name in the source, such as `nn::softmax<float, 4>`. Overloads share one.
    pub name: String,
    /// The tiers that have it.
    pub tiers: BTreeSet<PtxTier>,
    /// The parameters, named as in the highest tier.
    pub params: Vec<Param>,
    /// The parameters' names in each tier that has others.
    pub param_names: BTreeMap<PtxTier, Vec<String>>,
    /// The launch bounds in each tier that has any.
    pub bounds: BTreeMap<PtxTier, Bounds>,
    /// Its contract in each of its tiers, with the values of its constants there, or nothing.
    pub contracts: BTreeMap<PtxTier, Contract>,
    /// Its documentation comment, without the comment's marks.
    pub doc: String,
    /// The names of its template's parameters, as far as they are known.
    pub template_params: Vec<String>,
}

/// One constant or macro that the source exports.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Constant {
    /// The name in the source, as it was exported.
    pub name: String,
    /// An integer of at most 64 bits, `bool`, `f32` or `f64`.
    pub scalar: Scalar,
    /// Its bits as an `f64` for either kind of float, and otherwise its value.
    pub bits: i64,
    /// The enum that it is a value of, or nothing.
    pub of_enum: String,
    /// The tiers that have it in this form.
    pub tiers: BTreeSet<PtxTier>,
}

impl Constant {
    /// Its value in decimal digits, or as `true`, `inf` and the like. Rust's `parse` reads that exactly.
    pub fn value(&self) -> String {
        let float = f64::from_bits(self.bits as u64);
        match self.scalar {
            Scalar::Bool => (self.bits != 0).to_string(),
            Scalar::F32 => format!("{:?}", float as f32),
            Scalar::F64 => format!("{float:?}"),
            Scalar::U64 | Scalar::Usize => (self.bits as u64).to_string(),
            _ => self.bits.to_string(),
        }
    }

    /// Whether its type is one that can be exported, and has its value.
    pub fn is_valid(&self) -> bool {
        match self.scalar {
            Scalar::Bool | Scalar::F32 | Scalar::F64 | Scalar::U64 | Scalar::Usize => true,
            other => other
                .range()
                .is_some_and(|it| it.contains(&self.bits.into())),
        }
    }
}

/// One `extern "C"` function of an area's host code.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Function {
    /// Its name in the source.
    pub name: String,
    /// What it returns, which may be [`Type::Void`].
    pub result: Type,
    /// Its parameters.
    pub params: Vec<Param>,
    /// Why Rust cannot declare it. `result` and `params` then say nothing.
    pub unmapped: Option<String>,
}

/// One `__constant__` or `__device__` variable.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variable {
    /// The name that the driver knows.
    pub symbol: String,
    /// The name in the source, such as `nn::table`.
    pub name: String,
    /// Where it lives.
    pub space: Space,
    /// False if it is `const`: the compiler may have copied its value into the code.
    pub mutable: bool,
    /// Its type.
    pub ty: Type,
    /// The tiers that have it in this form.
    pub tiers: BTreeSet<PtxTier>,
}

/// The memory that holds a [`Variable`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Space {
    /// `__constant__`.
    Constant,
    /// `__device__`.
    Global,
    /// `__managed__`.
    Managed,
}

/// A struct or an enum that a kernel or a variable uses.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Definition {
    /// The name in the source, which a [`Type::Named`] refers to.
    pub name: String,
    /// What it is made of.
    pub shape: Shape,
    /// The tiers that show it in this form. The compiler shows only what device code looks into.
    pub tiers: BTreeSet<PtxTier>,
    /// The fields that are not the struct's own, by their names in `shape`. Each has its name in the base
    /// class that declares it, or an empty one if it is a whole base class.
    pub inherited: BTreeMap<String, String>,
}

impl Interface {
    /// What the type `name` is made of, or `None` if no tier shows it or two tiers disagree.
    pub fn shape(&self, name: &str) -> Option<&Shape> {
        let forms = self.forms(name);
        let known = forms
            .iter()
            .filter(|it| !matches!(it.shape, Shape::Opaque(_)));
        match known.max_by_key(|it| it.tiers.last()) {
            Some(best) => merge::conflict(forms).is_none().then_some(&best.shape),
            None => forms.first().map(|it| &it.shape),
        }
    }

    /// Why some tier has no layout for the type `name`.
    pub fn unmapped(&self, name: &str) -> Option<&str> {
        self.forms(name).iter().find_map(|it| match &it.shape {
            Shape::Opaque(reason) => Some(reason.as_str()),
            _ => None,
        })
    }

    /// Whether a pointer to `ty` is typed. One launcher serves every tier, so a struct that one tier
    /// could not confirm is untyped in all.
    pub fn is_typed_pointee(&self, ty: &Type) -> bool {
        match ty {
            Type::Opaque { .. } => false,
            Type::Array(_, element) if !self.is_typed_pointee(element) => false,
            Type::Named(name) if self.unmapped(name).is_some() => false,
            _ => self.layout(ty).is_some(),
        }
    }

    /// The size and alignment of `ty`. In a valid interface, every parameter has them.
    pub fn layout(&self, ty: &Type) -> Option<Layout> {
        match ty {
            Type::Scalar(scalar) => Some(scalar.layout()),
            Type::Vector(lane, lanes) => Some(lane.vector_layout(*lanes)),
            Type::Named(name) => match self.shape(name)? {
                Shape::Struct { layout, .. } => Some(*layout),
                Shape::Enum { repr, .. } => Some(repr.layout()),
                Shape::Opaque(_) => None,
            },
            Type::Pointer { .. } => Some(Layout::POINTER),
            Type::Slice { of, .. } => self.layout(of).and(Layout::POINTER.repeat(2)),
            Type::Array(len, element) => self.layout(element)?.repeat(*len),
            Type::Handle(handle) => Some(handle.layout()),
            Type::Void => None,
            Type::Opaque { layout, .. } => *layout,
        }
    }

    /// Every form of the type `name`.
    fn forms(&self, name: &str) -> &[Definition] {
        let rest = &self.types[self.types.partition_point(|it| it.name.as_str() < name)..];
        &rest[..rest.partition_point(|it| it.name == name)]
    }
}
