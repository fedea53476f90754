//! The short form of a kernel's parameters, which the runtime checks arguments against.

use std::{collections::BTreeSet, fmt::Write};

use super::{Interface, Kernel, Scalar, Shape, Type, Variable};

impl Interface {
    /// The parameters of `kernel`, such as `f32,*const F16,{8 1c9f03aa},?4`.
    ///
    /// A struct, an enum or an array is its size and a digest of its definition, and what could not
    /// be mapped is its size alone. A slice is a pointer and a `u64`.
    pub fn signature(&self, kernel: &Kernel) -> String {
        let mut text = String::new();
        for param in &kernel.params {
            if !text.is_empty() {
                text.push(',');
            }
            match &param.ty {
                Type::Pointer { mutable, to } | Type::Slice { mutable, of: to } => {
                    text.push_str(if *mutable { "*mut " } else { "*const " });
                    match self.is_typed_pointee(to) {
                        true => self.write_value(&mut text, to),
                        false => text.push_str("void"),
                    }
                    if matches!(param.ty, Type::Slice { .. }) {
                        text.push_str(",u64");
                    }
                }
                ty => self.write_value(&mut text, ty),
            }
        }
        text
    }

    /// The types of one variable's `forms`, written as those of parameters are.
    pub fn variable_signature(&self, forms: &[Variable]) -> String {
        let mut text = String::new();
        for form in forms {
            text.extend((!text.is_empty()).then_some('|'));
            self.write_value(&mut text, &form.ty);
        }
        text
    }

    /// `ty` as a signature has it, by value or behind a pointer.
    pub fn value_signature(&self, ty: &Type) -> String {
        let mut text = String::new();
        self.write_value(&mut text, ty);
        text
    }

    fn write_value(&self, text: &mut String, ty: &Type) {
        _ = match (ty, self.layout(ty)) {
            (_, None) => text.write_str("void"),
            (Type::Scalar(Scalar::Usize), _) => text.write_str("u64"),
            (Type::Scalar(Scalar::Isize), _) => text.write_str("i64"),
            (Type::Scalar(scalar), _) if scalar.is_primitive() => text.write_str(scalar.name()),
            (Type::Scalar(scalar), _) => write!(text, "{scalar:?}"),
            (Type::Vector(lane, lanes), _) => write!(text, "{lane:?}x{lanes}"),
            (Type::Handle(handle), _) => write!(text, "{handle:?}Object"),
            (Type::Pointer { .. }, _) => text.write_str("{8}"),
            (Type::Opaque { .. }, Some(layout)) => write!(text, "?{}", layout.size()),
            (_, Some(layout)) => {
                write!(text, "{{{} {:08x}}}", layout.size(), self.digest(ty))
            }
        };
    }

    /// Digests what `ty` holds by value. Enumerators are left out, since a tier may add some.
    fn digest(&self, ty: &Type) -> u32 {
        let mut digest = Digest::START;
        let mut seen = BTreeSet::new();
        let mut pending = vec![ty];
        while let Some(ty) = pending.pop() {
            _ = write!(digest, "{ty};");
            match ty {
                Type::Array(_, element) => pending.push(element),
                Type::Named(name) if seen.insert(name) => match self.shape(name) {
                    Some(shape @ Shape::Struct { fields, .. }) => {
                        _ = write!(digest, "{shape}");
                        pending.extend(fields.iter().map(|field| &field.ty));
                    }
                    Some(Shape::Enum { repr, .. }) => _ = digest.write_str(repr.name()),
                    _ => {}
                },
                _ => {}
            }
        }
        digest.0
    }
}

/// FNV-1a. It tells apart definitions that have drifted, and is no defence against forgery.
struct Digest(u32);

impl Digest {
    const START: Self = Self(0x811c_9dc5);
}

impl Write for Digest {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        for byte in text.bytes() {
            self.0 = (self.0 ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        }
        Ok(())
    }
}
