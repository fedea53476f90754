//! `#pragma cudakit export`: the constants that a source hands to Rust.

use std::collections::BTreeSet;

use cudakit_core::{
    interface::{Constant, Scalar, Type, is_cpp_name},
    target::PtxTier,
};

use super::{
    place,
    query::Answer,
    sites::{Site, Subject},
};
use crate::frontend::{Unit, cuda::signature::builtin};

/// The names in the `text` of an `export` pragma.
pub(super) fn names(text: &str) -> Result<Vec<&str>, String> {
    let names = Vec::from_iter(text.split([' ', '\t', ',']).filter(|it| !it.is_empty()));
    match !names.is_empty() && names.iter().all(|it| is_cpp_name(it)) {
        true => Ok(names),
        false => Err(
            "`export` takes the names of constants or macros, as in `export WARPS tile::ROWS`"
                .into(),
        ),
    }
}

/// The names that are exported at `site`, each with where it was given.
pub(super) fn at<'a>(unit: &'a Unit, site: &Site<'a>) -> Vec<(&'a str, String)> {
    match site.subject {
        Subject::Export("", _) => {
            let given = unit.area.annotations.exports.iter();
            given.map(|it| (it.0.as_str(), it.1.clone())).collect()
        }
        Subject::Export(text, _) => {
            let names = names(text).into_iter().flatten();
            names.map(|it| (it, place(unit, site.line))).collect()
        }
        Subject::Definition(_) => Vec::new(),
    }
}

/// Adds the constant `name` of `tier` to `constants`, unless it is there.
pub(super) fn add(
    constants: &mut Vec<Constant>,
    name: &str,
    answer: Option<&Answer>,
    tier: PtxTier,
) -> Result<(), String> {
    let constant = constant(name, answer, tier)?;
    match constants.iter().find(|it| it.name == name) {
        None => constants.push(constant),
        Some(first) if *first == constant => {}
        Some(_) => {
            return Err(format!(
                "`{name}` is exported already, with another value; name one of the two with its namespace"
            ));
        }
    }
    Ok(())
}

/// The constant `name` of `tier`, from what nvcc said of it.
fn constant(name: &str, answer: Option<&Answer>, tier: PtxTier) -> Result<Constant, String> {
    let constant = answer.and_then(|answer| {
        let Ok(Type::Scalar(scalar)) = answer.scalar.parse() else {
            return None;
        };
        let bits = match scalar {
            Scalar::F32 | Scalar::F64 => answer.float as i64,
            _ => builtin::same_bits(scalar, answer.exact()?) as i64,
        };
        Some(Constant {
            name: name.into(),
            scalar,
            bits,
            of_enum: answer.of_enum.clone(),
            tiers: BTreeSet::from([tier]),
        })
    });
    constant.filter(Constant::is_valid).ok_or_else(|| format!(
        "`{name}` is unknown here, or cannot be exported. It must be defined above, outside any function, as a \
         constant or a macro whose value is an integer of at most 64 bits, an enum, a `bool`, a `float` or a `double`"
    ))
}
