//! Structs and unions: which members they have, and whether Rust can have the same.

use std::collections::{HashMap, HashSet};

use cudakit_core::interface::{Field, Scalar, Shape, Type};

use super::{
    builtin,
    declaration::{Base, Declaration, Record, Tokens},
    demangle,
    layout::{Member, source_name, split_bases},
    mapper::{Mapped, Mapper},
};

/// The members that lowering adds as padding.
const PADDING: [&str; 2] = ["__nv_no_debug_dummy", "__dummy_empty"];

impl<'a> Mapper<'a> {
    /// Maps a struct behind a pointer, where only its name counts. Structs may point to themselves,
    /// so its members are left for [`Self::finish`].
    pub(super) fn pointee(&mut self, tag: &'a str) -> Mapped {
        let name = self.type_name(tag);
        self.pending.extend(name.is_some().then_some(tag));
        Mapped {
            name,
            ..Mapped::opaque("a struct has no name of its own")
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
        let (name, record) = (self.type_name(tag), self.lowered.record(tag));
        let members = match (builtin::wide_vector(tag), &record) {
            (Some(lane), _) => Ok(wide_vector(lane)),
            (None, Some(record)) => self.members(record, tag),
            (None, None) => {
                let hidden = Mapped::opaque("nvcc does not show the definition of a struct");
                return Mapped { name, ..hidden };
            }
        };
        let is_union = record.is_some_and(|it| it.is_union);
        let Some(name) = name else {
            return unnamed(members.as_deref(), is_union);
        };

        let is_plain_data = members.is_ok();
        let measured = match members {
            _ if self.rejected.contains(&name) => Err("has another size in the PTX".into()),
            Ok(_) if is_union => Err("is a union".into()),
            Ok(members) => self.layouts.of(tag, members).map_err(|it| it.to_string()),
            Err(clause) => Err(clause),
        };
        let (shape, mapped) = match measured {
            Ok((layout, fields)) => {
                let originals = Vec::from_iter(fields.iter().map(|it| inherited_as(&it.name)));
                let fields = with_source_names(fields);
                let inherited = fields.iter().zip(originals);
                let inherited =
                    inherited.filter_map(|(it, original)| Some((it.name.clone(), original?)));
                self.inherited
                    .entry(name.clone())
                    .or_default()
                    .extend(inherited);
                let mapped = Mapped::new(Type::Named(name.clone()), Some(layout));
                (Shape::Struct { layout, fields }, mapped)
            }
            Err(clause) => {
                let reason = format!("`{name}` {clause}");
                let mapped = Mapped {
                    is_plain_data,
                    ..Mapped::opaque(&reason)
                };
                (Shape::Opaque(reason), mapped)
            }
        };
        self.shapes.insert(name.clone(), shape);
        Mapped {
            name: Some(name),
            ..mapped
        }
    }

    /// Maps a struct or a union that is defined in place.
    pub(super) fn anonymous(&mut self, record: &Record<'a>) -> Mapped {
        unnamed(self.members(record, "").as_deref(), record.is_union)
    }

    /// The members of `record`, or why it cannot be mapped, worded to follow its name.
    fn members(&mut self, record: &Record<'a>, tag: &str) -> Result<Vec<Member<'a>>, String> {
        let declarations = declarations(record).ok_or("has a definition that could not be read")?;
        let members = declarations.iter().map(|it| self.member(it, tag));
        // An anonymous member with no members has nothing to ask about, and nothing to hold.
        members
            .filter(|it| !it.as_ref().is_ok_and(|it| it.parts.is_empty()))
            .collect()
    }

    fn member(&mut self, member: &Declaration<'a>, owner: &str) -> Result<Member<'a>, String> {
        if member.is_bit_field {
            return Err("has bit fields".into());
        }
        if member.name == "__vptr" {
            return Err("has virtual functions or bases".into());
        }
        let mapped = self.map(member, None);
        let is_in_doubt = matches!(mapped.ty.leaf(), Type::Scalar(Scalar::I64 | Scalar::U64))
            && demangle::readable(owner).contains("__int128");
        let name = source_name(member.name);
        match mapped.ty {
            _ if is_in_doubt => Err("holds a 128-bit integer, which nvcc does not show".into()),
            ty if mapped.is_plain_data => Ok(Member {
                name: member.name,
                ty,
                size: mapped.layout.map(|it| it.size()),
                parts: parts(member),
            }),
            Type::Opaque { reason, .. } => Err(format!("has the member `{name}`, where {reason}")),
            _ => Err(format!("has the member `{name}`, whose size is not known")),
        }
    }
}

/// The members of `record`, less the padding.
fn declarations<'a>(record: &Record<'a>) -> Option<Vec<Declaration<'a>>> {
    let (mut tokens, mut members) = (Tokens::new(record.body), Vec::new());
    while !tokens.peek().is_empty() {
        members.push(tokens.declaration().filter(|_| tokens.eat(";"))?);
    }
    members.retain(|it| {
        !PADDING
            .iter()
            .any(|name| source_name(it.name).starts_with(name))
    });
    (!record.attributes.unknown).then_some(members)
}

/// The names by which C++ reaches a member that has been mapped, and so does not nest without end.
fn parts<'a>(member: &Declaration<'a>) -> Vec<&'a str> {
    match (&member.base, member.name) {
        (Base::Anonymous(record), "") => {
            let inner = declarations(record).unwrap_or_default();
            inner.iter().flat_map(parts).collect()
        }
        (_, name) => vec![name],
    }
}

fn unnamed(members: Result<&[Member<'_>], &String>, is_union: bool) -> Mapped {
    let reason = match members {
        Ok(_) if is_union => "a type without a name is a union".into(),
        Ok(_) => "a struct has no name of its own".into(),
        Err(clause) => format!("a type without a name {clause}"),
    };
    Mapped {
        is_plain_data: members.is_ok(),
        ..Mapped::opaque(reason)
    }
}

fn wide_vector(lane: Scalar) -> Vec<Member<'static>> {
    let member = |name| Member {
        name,
        ty: Type::Scalar(lane),
        size: Some(lane.layout().size()),
        parts: vec![name],
    };
    ["x", "y", "z", "w"].map(member).into()
}

/// The name of an inherited member in its base class, which is empty for the base class itself.
fn inherited_as(lowered: &str) -> Option<String> {
    let (bases, own) = split_bases(lowered);
    (!bases.is_empty()).then(|| own.unwrap_or_default().into())
}

/// Gives each name to the member that it means in C++. Hidden members and bases get a number.
fn with_source_names(mut fields: Vec<Field>) -> Vec<Field> {
    let mut ranked = Vec::from_iter(fields.iter_mut().filter(|it| !it.name.is_empty()));
    // A member hides those of its name that lie behind more bases.
    ranked.sort_by_cached_key(|it| match split_bases(&it.name) {
        (bases, Some(_)) => bases.len(),
        (_, None) => usize::MAX,
    });
    let mut taken = HashSet::new();
    ranked.retain_mut(|field| {
        field.name = source_name(&field.name).into();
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
