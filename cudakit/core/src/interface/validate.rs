//! Checks on an interface that comes from outside.

use super::{Constant, Definition, Field, Interface, Kernel, Param, Shape, Type};
use crate::limits::{MAX_KERNELS, MAX_TIERS};

impl Interface {
    /// Checks an interface read from a bundle, which is untrusted, and says what is wrong with it.
    pub(crate) fn validate(&self) -> Result<(), String> {
        if self.kernels.len() > MAX_KERNELS {
            return Err(format!("there are more than {MAX_KERNELS} kernels"));
        }
        if !self.kernels.is_sorted_by(|a, b| a.entry < b.entry) {
            return Err("its kernels are repeated or out of order".into());
        }
        if !self.variables.is_sorted_by(|a, b| a < b) || !self.types.is_sorted_by(|a, b| a < b) {
            return Err("its variables or types are repeated or out of order".into());
        }
        let mut forms = self.types.chunk_by(|a, b| a.name == b.name);
        if let Some(forms) = forms.find(|it| it.len() > MAX_TIERS) {
            return Err(format!("the type {:?} has too many forms", forms[0].name));
        }
        if let Some(variable) = self.variables.iter().find(|it| !is_symbol(&it.symbol)) {
            return Err(format!("{:?} is not a PTX name", variable.symbol));
        }
        if !self.constants.is_sorted_by(|a, b| a < b) {
            return Err("its constants are repeated or out of order".into());
        }
        let is_sound = |it: &&Constant| it.is_valid() && is_cpp_name(&it.name);
        if let Some(constant) = self.constants.iter().find(|it| !is_sound(it)) {
            return Err(format!(
                "{:?} is not a constant's name, or its value is not of its type",
                constant.name
            ));
        }
        self.types.iter().try_for_each(validate_type)?;
        self.kernels
            .iter()
            .try_for_each(|it| self.validate_kernel(it))
    }

    fn validate_kernel(&self, kernel: &Kernel) -> Result<(), String> {
        let entry = &kernel.entry;
        if !is_symbol(entry) {
            return Err(format!("{entry:?} is not a PTX name"));
        }
        let can_be_passed = |ty: &Type| {
            !matches!(ty, Type::Array(..))
                && self
                    .layout(ty)
                    .is_some_and(|it| it.size() <= Param::MAX_SIZE)
        };
        if let Some(index) = kernel.params.iter().position(|it| !can_be_passed(&it.ty)) {
            return Err(format!(
                "parameter {index} of the kernel {entry:?} has a type that cannot be passed"
            ));
        }
        if !kernel.contracts.is_empty() && !kernel.contracts.keys().eq(&kernel.tiers) {
            return Err(format!(
                "the kernel {entry:?} has a contract in only some of its tiers"
            ));
        }
        kernel.contracts.iter().try_for_each(|(&tier, contract)| {
            let bound = self.bind(kernel, tier, contract).map(drop);
            bound.map_err(|it| format!("the contract of the kernel {entry:?} is wrong: {it}"))
        })
    }
}

fn validate_type(definition: &Definition) -> Result<(), String> {
    let Shape::Struct { layout, fields } = &definition.shape else {
        return Ok(());
    };
    match Field::fit(fields, *layout) {
        true => Ok(()),
        false => Err(format!(
            "the fields of {:?} do not fit in it",
            definition.name
        )),
    }
}

pub(crate) fn is_symbol(name: &str) -> bool {
    let is_plain =
        |byte| matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'%');
    !name.is_empty() && name.bytes().all(is_plain)
}

/// Whether `name` is an identifier, or several joined by `::`.
pub fn is_cpp_name(name: &str) -> bool {
    name.split("::").all(|part| {
        part.starts_with(|it: char| !it.is_numeric())
            && part.chars().all(|it| it.is_alphanumeric() || it == '_')
    })
}
