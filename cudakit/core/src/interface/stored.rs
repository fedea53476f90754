//! The keys under which a manifest stores an interface. A list is one string, which is faster to read.

use super::{Constant, Definition, Function, Interface, Kernel, Variable};
use crate::stored::stored_as_table;

stored_as_table!(Interface {
    "kernel" => kernels: optional,
    "variable" => variables: optional,
    "type" => types: optional,
    "constant" => constants: optional
});

stored_as_table!(Kernel {
    "entry" => entry: required,
    "name" => name: required,
    "tiers" => tiers: required as tiers,
    "params" => params: required as params,
    "param-names" => param_names: optional,
    "bounds" => bounds: optional,
    "contract" => contracts: optional,
    "doc" => doc: optional,
    "template-params" => template_params: optional
});

stored_as_table!(Constant {
    "name" => name: required,
    "type" => scalar: required as scalar,
    "bits" => bits: required,
    "enum" => of_enum: optional,
    "tiers" => tiers: required as tiers
});

stored_as_table!(Variable {
    "symbol" => symbol: required,
    "name" => name: required,
    "space" => space: required,
    "mutable" => mutable: required,
    "type" => ty: required,
    "tiers" => tiers: required as tiers
});

stored_as_table!(Definition {
    "name" => name: required,
    "shape" => shape: required,
    "tiers" => tiers: required as tiers,
    "inherited" => inherited: optional
});

stored_as_table!(Function {
    "name" => name: required,
    "result" => result: required,
    "params" => params: required as params,
    "unmapped" => unmapped: optional
});

mod scalar {
    use super::super::Scalar;
    use crate::parse::{self, ParseError};

    pub fn write(scalar: &Scalar) -> String {
        scalar.name().into()
    }

    pub fn read(text: &str) -> Result<Scalar, ParseError> {
        Scalar::from_name(text).ok_or_else(|| parse::error(text, "a type such as `i32`"))
    }
}

/// Tiers, as in `"sm_75 sm_80"`.
mod tiers {
    use std::collections::BTreeSet;

    use crate::{parse::ParseError, target::PtxTier};

    pub fn write(tiers: &BTreeSet<PtxTier>) -> String {
        Vec::from_iter(tiers.iter().map(|tier| tier.arch().to_string())).join(" ")
    }

    pub fn read(text: &str) -> Result<BTreeSet<PtxTier>, ParseError> {
        text.split_ascii_whitespace().map(str::parse).collect()
    }
}

/// Parameters, as in `"a: f32; x: *const f32"`.
mod params {
    use super::super::{Param, syntax};
    use crate::parse::ParseError;

    pub fn write(params: &[Param]) -> String {
        Vec::from_iter(params.iter().map(Param::to_string)).join(&format!("{} ", syntax::SEPARATOR))
    }

    pub fn read(text: &str) -> Result<Vec<Param>, ParseError> {
        syntax::list(text).map(str::parse).collect()
    }
}
