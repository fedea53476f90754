//! An exported constant: a `const` if it has one value, and always a method that asks the loaded module.

use cudakit_core::interface::{Constant, Scalar, Shape};

use super::{
    code::{emit, span},
    names::{self, Namespaces},
    scope::Scope,
};

pub(super) struct Exported<'a> {
    /// One for each value that it has in some tier.
    forms: &'a [Constant],
    name: String,
    method: String,
    /// The generated enum that it is a value of.
    of_enum: Option<&'a str>,
}

pub(super) fn list<'a>(scope: &'a Scope<'a>, taken: &mut Namespaces) -> Vec<Exported<'a>> {
    let exported = |forms: &'a [Constant]| {
        let (first, word) = (&forms[0], names::flatten(&forms[0].name));
        let is_its_enum = |it: &&(String, &Shape)| matches!(it.1, Shape::Enum { repr, .. } if *repr == first.scalar);
        Exported {
            forms,
            name: taken.item(&word),
            method: taken.method(&word),
            of_enum: scope
                .types
                .get(first.of_enum.as_str())
                .filter(is_its_enum)
                .map(|it| it.0.as_str()),
        }
    };
    scope
        .interface()
        .constants
        .chunk_by(|a, b| a.name == b.name)
        .map(exported)
        .collect()
}

impl Exported<'_> {
    /// Writes its `const` into the area's module, if it has one.
    pub fn write_item(&self, out: &mut String) {
        let [constant] = self.forms else {
            return;
        };
        let (ty, float) = (constant.scalar.name(), f64::from_bits(constant.bits as u64));
        let value = match constant.scalar {
            Scalar::F32 if !(float as f32).is_finite() => {
                format!("f32::from_bits({:#x})", (float as f32).to_bits())
            }
            Scalar::F64 if !float.is_finite() => format!("f64::from_bits({:#x})", float.to_bits()),
            _ => constant.value(),
        };
        emit!(out, "\n/// The constant {}.", span(&constant.name));
        match self.of_enum {
            Some(of_enum) => emit!(
                out,
                "pub const {}: {of_enum} = {of_enum}({value});",
                self.name
            ),
            None => emit!(out, "pub const {}: {ty} = {value};", self.name),
        }
    }

    /// Writes its method of the area's struct.
    pub fn write_method(&self, out: &mut String, scope: &Scope) {
        let Constant { name, scalar, .. } = &self.forms[0];
        let (ty, wrap) = match self
            .of_enum
            .map(|it| format!("self::{}::{it}", scope.module))
        {
            Some(path) => (path.clone(), format!(".map({path})")),
            None => (scalar.name().into(), String::new()),
        };
        emit!(
            out,
            "\n    /// The value of the constant {} in the loaded tier.",
            span(name)
        );
        emit!(
            out,
            "    pub fn {}(&self) -> __core::result::Result<{ty}, __cudakit::KernelError> {{",
            self.method
        );
        emit!(out, "        self.0.constant({name:?}){wrap}\n    }}");
    }
}
