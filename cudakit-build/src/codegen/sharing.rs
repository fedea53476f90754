//! Which areas have one and the same type, as when they include one header.

use std::collections::HashMap;

use cudakit_core::interface::{Shape, Type};

use super::scope::Scope;

/// For each area, and each of its types by C++ name, the index of the area that defines it in Rust.
///
/// That is the first area where the type, and all that it holds or points to, is the same. So a
/// buffer of structs that one area's kernel fills can go to another's.
pub(super) fn owners<'a>(scopes: &[Scope<'a>]) -> Vec<HashMap<&'a str, usize>> {
    let mut definers = HashMap::<_, Vec<usize>>::new();
    let mut all: Vec<HashMap<&str, usize>> = Vec::new();
    for (index, scope) in scopes.iter().enumerate() {
        // Types may point to each other, so start from every definition of the same shape, and drop
        // those whose members differ. No two definitions are the same, so at most one is left.
        let mut candidates = HashMap::<&str, Vec<usize>>::new();
        let mut users = HashMap::<&str, Vec<&str>>::new();
        for (&name, &(_, shape)) in &scope.types {
            candidates.insert(name, definers.entry((name, shape)).or_default().clone());
            members(shape).for_each(|member| users.entry(member).or_default().push(name));
        }
        let mut pending = Vec::from_iter(scope.types.keys().copied());
        while let Some(name) = pending.pop() {
            let agrees = |&area: &usize| {
                members(scope.types[name].1).all(|it| {
                    match (candidates.get(it), all[area].get(it)) {
                        (Some(ours), Some(theirs)) => ours.binary_search(theirs).is_ok(),
                        (ours, theirs) => ours.is_none() && theirs.is_none(),
                    }
                })
            };
            let left = Vec::from_iter(candidates[name].iter().copied().filter(agrees));
            if left.len() < candidates[name].len() {
                candidates.insert(name, left);
                pending.extend(users.get(name).into_iter().flatten());
            }
        }
        let mut owners = HashMap::new();
        for (&name, &(_, shape)) in &scope.types {
            let earlier = candidates[name].first().copied();
            if earlier.is_none() {
                definers.entry((name, shape)).or_default().push(index);
            }
            owners.insert(name, earlier.unwrap_or(index));
        }
        all.push(owners);
    }
    all
}

/// The structs and enums that a shape names.
fn members(shape: &Shape) -> impl Iterator<Item = &str> {
    let fields = match shape {
        Shape::Struct { fields, .. } => &fields[..],
        _ => &[],
    };
    fields.iter().filter_map(|field| match field.ty.leaf() {
        Type::Named(name) => Some(name.as_str()),
        _ => None,
    })
}
