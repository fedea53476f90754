//! The layout of structs and unions, by the rules of C.

use std::collections::{HashMap, HashSet};

use cudakit::format::{Field, Layout, Scalar, Shape, Type};

use super::{
    builtin,
    declaration::{Base, Declaration, Record, Tokens},
    demangle,
    mapper::{Mapped, Mapper},
};

/// Why a struct cannot be mapped, as what follows its name, and its layout if that is known.
type Unmapped = (String, Option<Layout>);

impl<'a> Mapper<'a> {
    /// Maps a struct behind a pointer, where only its name counts. Structs may point to themselves,
    /// so its members are left for [`Self::finish`].
    pub(super) fn pointee(&mut self, tag: &'a str) -> Mapped {
        let name = self.type_name(tag);
        self.pending.extend(name.is_some().then_some(tag));
        Mapped {
            name,
            ..Mapped::opaque(None, "a struct has no name of its own")
        }
    }

    /// Maps the structs that were only pointed to.
    pub(super) fn finish(&mut self) {
        while let Some(tag) = self.pending.pop() {
            self.record(tag);
        }
    }

    /// Maps a struct or a union that is held by value.
    pub(super) fn record(&mut self, tag: &'a str) -> Mapped {
        self.once(tag, |it| it.define(tag))
    }

    fn define(&mut self, tag: &'a str) -> Mapped {
        let name = self.type_name(tag);
        let shape = match (builtin::wide_vector(tag), self.lowered.record(tag)) {
            _ if name.as_ref().is_some_and(|it| self.rejected.contains(it)) => Some(Err((
                "has another size in the PTX than its members add up to".into(),
                None,
            ))),
            (Some(lane), _) => wide_vector(lane),
            (None, Some(record)) => Some(self.lay_out(&record, tag)),
            (None, None) => None,
        };
        let mapped = match (name.clone(), shape) {
            (_, None) => Mapped::opaque(None, "nvcc does not show the definition of a struct"),
            (None, Some(shape)) => unnamed(shape),
            (Some(name), Some(Ok((layout, fields)))) => {
                self.shapes
                    .insert(name.clone(), Shape::Struct { layout, fields });
                Mapped::new(Type::Named(name), Some(layout))
            }
            (Some(name), Some(Err((clause, layout)))) => {
                let reason = format!("`{name}` {clause}");
                self.shapes.insert(name, Shape::Opaque(reason.clone()));
                Mapped::opaque(layout, reason)
            }
        };
        Mapped { name, ..mapped }
    }

    /// Maps a member's struct or union that is defined in place.
    pub(super) fn anonymous(&mut self, record: &Record<'a>) -> Mapped {
        unnamed(self.lay_out(record, ""))
    }

    fn lay_out(
        &mut self,
        record: &Record<'a>,
        tag: &str,
    ) -> Result<(Layout, Vec<Field>), Unmapped> {
        let unreadable = || ("has a definition that could not be read".to_owned(), None);
        let mut tokens = Tokens::new(record.body);
        let mut fields = Vec::new();
        let (mut end, mut align, mut padded) = (0_u64, record.attributes.align.unwrap_or(1), false);
        while !tokens.peek().is_empty() {
            let mut member = tokens
                .declaration()
                .filter(|_| tokens.eat(";"))
                .ok_or_else(unreadable)?;
            if let Base::Anonymous(inner) = &mut member.base {
                inner.pack = record.pack;
            }
            let (ty, layout) = self.member(&member, tag).map_err(|clause| (clause, None))?;
            let natural = match record.attributes.packed || member.attributes.packed {
                true => 1,
                false => layout.align(),
            };
            let asked = natural.max(member.attributes.align.unwrap_or(1));
            let member_align = asked.min(record.pack.unwrap_or(u64::MAX)).max(1);
            let offset = match record.is_union {
                true => 0,
                false => end
                    .checked_next_multiple_of(member_align)
                    .ok_or_else(unreadable)?,
            };
            end = end.max(offset.saturating_add(layout.size()));
            align = align.max(member_align);
            padded = member.name.starts_with("__nv_no_debug_dummy");
            if !padded {
                fields.push(Field {
                    offset,
                    name: member.name.into(),
                    ty,
                });
            }
        }
        let size = end
            .max(1)
            .checked_next_multiple_of(align)
            .ok_or_else(unreadable)?;
        // The padding that nvcc spells out at the end is a check on all of the above.
        if record.attributes.unknown || (padded && size != end) {
            return Err(unreadable());
        }
        let layout = Layout::new(size, align).ok_or_else(unreadable)?;
        match record.is_union {
            true => Err(("is a union".into(), Some(layout))),
            false => Ok((layout, with_source_names(fields))),
        }
    }

    fn member(&mut self, member: &Declaration<'a>, owner: &str) -> Result<(Type, Layout), String> {
        if member.is_bit_field {
            return Err("has bit fields".into());
        }
        if member.name == "__vptr" {
            return Err("has virtual functions or bases".into());
        }
        let mapped = self.map(member, None);
        let is_in_doubt = matches!(mapped.ty.leaf(), Type::Scalar(Scalar::I64 | Scalar::U64))
            && demangle::readable(owner).contains("__int128");
        let (name, _) = member_name(member.name);
        match (mapped.ty, mapped.layout) {
            _ if is_in_doubt => Err("holds a 128-bit integer, which nvcc does not show".into()),
            (ty, Some(layout)) => Ok((ty, layout)),
            (Type::Opaque { reason, .. }, _) => {
                Err(format!("has the member `{name}`, where {reason}"))
            }
            _ => Err(format!("has the member `{name}`, whose size is not known")),
        }
    }
}

fn unnamed(shape: Result<(Layout, Vec<Field>), Unmapped>) -> Mapped {
    match shape {
        Ok((layout, _)) => Mapped::opaque(Some(layout), "a struct has no name of its own"),
        Err((clause, layout)) => Mapped::opaque(layout, format!("a type without a name {clause}")),
    }
}

fn wide_vector(lane: Scalar) -> Option<Result<(Layout, Vec<Field>), Unmapped>> {
    let field = |(name, index): (&str, u64)| Field {
        offset: index * lane.layout().size(),
        name: name.into(),
        ty: Type::Scalar(lane),
    };
    let fields = ["x", "y", "z", "w"]
        .into_iter()
        .zip(0..)
        .map(field)
        .collect();
    Some(Ok((Layout::new(32, 32)?, fields)))
}

/// A member's name in the source, and its rank among those of that name: the lowest hides the rest.
///
/// A base class is lowered to the member `__b_4Base`, or each of its members to `__b_4Base_x`.
fn member_name(lowered: &str) -> (&str, usize) {
    let (mut name, mut depth) = (lowered, 0);
    while let Some(base) = name.strip_prefix("__b_") {
        match demangle::after_name(base).and_then(|it| it.strip_prefix('_')) {
            Some(rest) => (name, depth) = (rest, depth + 1),
            None => return ("base", usize::MAX),
        }
    }
    (name, depth)
}

/// Gives each name to the member that it means in C++. Hidden members and bases get a number.
fn with_source_names(mut fields: Vec<Field>) -> Vec<Field> {
    let mut ranked = Vec::from_iter(fields.iter_mut().filter(|it| !it.name.is_empty()));
    ranked.sort_by_cached_key(|it| member_name(&it.name).1);
    let mut taken = HashSet::new();
    ranked.retain_mut(|field| {
        field.name = member_name(&field.name).0.into();
        !taken.insert(field.name.clone())
    });
    let mut numbers = HashMap::new();
    for field in ranked {
        let (name, number) = (
            field.name.clone(),
            numbers.entry(field.name.clone()).or_insert(1),
        );
        while !taken.insert(field.name.clone()) {
            *number += 1;
            field.name = format!("{name}_{number}");
        }
    }
    fields
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_member_keeps_its_name_whatever_its_base_is_called() {
        for base in ["4Base", "N2nn4BaseE", "4BaseIfE", "3Mid___b_4Base"] {
            assert_eq!(super::member_name(&format!("__b_{base}_x")).0, "x");
            assert_eq!(super::member_name(&format!("__b_{base}")).0, "base");
        }
    }
}
