//! The signatures of Rust kernels, which `#[kernel]` leaves in the PTX as statics.
//!
//! Each is a line of parameters and a line `PATH=SHAPE` for each struct, in the manifest's syntax.

use std::collections::{BTreeSet, HashMap};

use cudakit_core::{
    interface::{Definition, Field, Interface, Param, Shape, Type},
    ptx,
};

/// The signature of one kernel.
pub(crate) struct Signature<'a> {
    entry: &'a str,
    text: String,
}

impl<'a> Signature<'a> {
    /// The signature that a line of PTX defines, if it does.
    pub fn in_line(line: &'a str) -> Option<Self> {
        let (entry, text) = text_in_line(line, "signature")?;
        let text = text.replace("r#", "");
        Some(Self { entry, text })
    }

    fn definitions(&self) -> impl Iterator<Item = (&str, &str)> {
        self.text
            .lines()
            .skip(1)
            .filter_map(|it| it.split_once('='))
    }
}

/// The kernel and the text of the static of this `kind` that a line of PTX defines, if it does.
pub(super) fn text_in_line<'a>(line: &'a str, kind: &str) -> Option<(&'a str, String)> {
    let rest = line.strip_prefix(".visible .global .align 1 .b8 __cudakit_")?;
    let (entry, rest) = rest
        .strip_prefix(kind)?
        .strip_prefix('_')?
        .split_once('[')?;
    let numbers = rest.split_once('{')?.1.split_once('}')?.0.split(',');
    let bytes: Option<_> = numbers.map(|it| it.trim().parse::<u8>().ok()).collect();
    Some((entry, String::from_utf8(bytes?).ok()?))
}

/// Gives the kernels of `interface`, which has only what `module` tells, their Rust names and types.
pub(crate) fn apply(signatures: &[Signature], module: &ptx::Module, interface: &mut Interface) {
    let mut definitions = HashMap::new();
    signatures
        .iter()
        .for_each(|it| definitions.extend(it.definitions()));
    // A struct goes by its own name, unless two have it.
    let mut uses = HashMap::<_, usize>::new();
    for path in definitions.keys() {
        *uses.entry(own_name(path)).or_default() += 1;
    }
    let name = |path: &str| match definitions.contains_key(path) && uses[own_name(path)] == 1 {
        true => own_name(path).to_owned(),
        false => path.to_owned(),
    };
    let shorten = |text: &str| -> String {
        let pieces = text.split_inclusive(['{', '}']);
        pieces
            .map(|it| {
                it.strip_suffix('}')
                    .map_or(it.into(), |path| name(path) + "}")
            })
            .collect()
    };

    let tiers = BTreeSet::from([module.target().into()]);
    for (path, shape) in &definitions {
        interface.types.push(Definition {
            inherited: Default::default(),
            name: name(path),
            shape: read_shape(&shorten(shape)),
            tiers: tiers.clone(),
        });
    }
    interface.types.sort();

    let entries =
        HashMap::<_, _>::from_iter(module.entries().iter().map(|it| (it.name.as_str(), it)));
    for Signature { entry, text } in signatures {
        let at = interface
            .kernels
            .binary_search_by(|it| it.entry.as_str().cmp(entry));
        let list = shorten(text.lines().next().unwrap_or_default());
        if let (Ok(at), Some(entry)) = (at, entries.get(entry))
            && let Some(params) = read_params(&list, &entry.params, interface)
        {
            interface.kernels[at].params = params;
        }
    }
}

fn own_name(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}

fn read_shape(text: &str) -> Shape {
    if let Ok(Shape::Struct { layout, mut fields }) = text.parse() {
        let has_size = |field: &Field| !matches!(field.ty, Type::Array(0, _));
        fields.retain(has_size);
        // Without `#[repr(C)]`, rustc lays the fields out in any order.
        fields.sort();
        if Field::fit(&fields, layout) {
            return Shape::Struct { layout, fields };
        }
    }
    Shape::Opaque("it has a part without a size".into())
}

/// The parameters in `list`, if the PTX bears them out.
fn read_params(list: &str, mut slots: &[ptx::Slot], interface: &Interface) -> Option<Vec<Param>> {
    let mut params = Vec::new();
    for text in list.split_terminator(';') {
        let text = text.strip_prefix("mut ").unwrap_or(text).trim_start();
        let mut param: Param = text.parse().ok()?;
        let count = if matches!(param.ty, Type::Slice { .. }) {
            2
        } else {
            1
        };
        let own = slots.split_off(..count)?;
        let size: u64 = own.iter().map(|it| it.layout.size()).sum();
        if interface.layout(&param.ty)?.size() != size {
            return None;
        }
        if matches!(param.ty, Type::Array(..)) {
            param.ty = Type::Opaque {
                layout: Some(own[0].layout),
                reason: "it is an array".into(),
            };
        }
        params.push(param);
    }
    slots.is_empty().then_some(params)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_struct_that_ends_in_an_empty_one_is_opaque_and_not_invalid() {
        let shape = read_shape("struct(4,4) 0 x: u32;4 end: {Empty};");
        assert_eq!(shape.to_string(), "opaque it has a part without a size");
    }
}
