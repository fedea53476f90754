//! Joining the interfaces of tiers, and taking them apart again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Definition, Interface, Kernel, Shape, Type};
use crate::{message::error_messages, target::PtxTier};

/// Two tiers disagree about what a kernel takes.
#[derive(Debug)]
pub struct Mismatch {
    what: String,
    forms: [String; 2],
}

error_messages!(Mismatch {
    Self { what, forms } => (
        "{what} differs between tiers:\n  {}\n  {}\n\
         one launcher serves every tier: give it one form for all architectures, or give each form a \
         name of its own",
        forms[0], forms[1]
    ),
});

impl Mismatch {
    fn new(what: String, mut forms: [(&BTreeSet<PtxTier>, String); 2]) -> Self {
        if forms[1] < forms[0] {
            forms.reverse();
        }
        let forms = forms.map(|(tiers, form)| {
            let tiers = Vec::from_iter(tiers.iter().map(PtxTier::to_string));
            format!("{}: {form}", tiers.join(", "))
        });
        Self { what, forms }
    }

    fn of_kernels(a: &Kernel, b: &Kernel) -> Self {
        let forms = [a, b].map(|kernel| {
            let params = Vec::from_iter(kernel.params.iter().map(|it| it.to_string()));
            (&kernel.tiers, format!("({})", params.join(", ")))
        });
        Self::new(format!("the signature of the kernel `{}`", a.name), forms)
    }
}

impl Interface {
    /// Adds the interface of other tiers. The result does not depend on the order of the calls.
    ///
    /// Tiers may differ in which kernels they have, in bounds, in the names of parameters and in
    /// variables, but not in the types that one kernel takes.
    pub fn merge(&mut self, other: Self) -> Result<(), Mismatch> {
        let mut incoming = std::mem::take(&mut self.kernels);
        incoming.extend(other.kernels);
        incoming.sort_by(|a, b| a.entry.cmp(&b.entry));
        for kernel in incoming {
            match self.kernels.last_mut() {
                Some(last) if last.entry == kernel.entry => last.merge(kernel)?,
                _ => self.kernels.push(kernel),
            }
        }
        self.variables.extend(other.variables);
        self.variables.sort();
        self.variables.dedup_by(|next, kept| {
            (&next.symbol, &next.name, next.space, next.mutable, &next.ty)
                == (&kept.symbol, &kept.name, kept.space, kept.mutable, &kept.ty)
                && absorb(&mut kept.tiers, &next.tiers)
        });
        self.types.extend(other.types);
        self.types.sort();
        self.types.dedup_by(|next, kept| {
            let is_same = (&next.name, &next.shape) == (&kept.name, &kept.shape);
            // An older bundle does not record which fields are inherited, so prefer the form that does.
            if is_same && kept.inherited < next.inherited {
                std::mem::swap(&mut kept.inherited, &mut next.inherited);
            }
            is_same && absorb(&mut kept.tiers, &next.tiers)
        });
        self.constants.extend(other.constants);
        self.constants.sort();
        self.constants.dedup_by(|next, kept| {
            (&next.name, next.scalar, next.bits, &next.of_enum)
                == (&kept.name, kept.scalar, kept.bits, &kept.of_enum)
                && absorb(&mut kept.tiers, &next.tiers)
        });
        self.check_constants()?;
        self.check_overloads()?;
        self.check_types()
    }

    /// Keeps what the given tiers have, as if no other had been merged in.
    #[inline] // Only the command calls it, so build scripts need not compile it.
    pub fn retain_tiers(&mut self, tiers: &BTreeSet<PtxTier>) {
        let narrow = |own: &mut BTreeSet<PtxTier>| {
            own.retain(|tier| tiers.contains(tier));
            !own.is_empty()
        };
        self.kernels.retain_mut(|kernel| {
            kernel.bounds.retain(|tier, _| tiers.contains(tier));
            kernel.contracts.retain(|tier, _| tiers.contains(tier));
            if !kernel.param_names.is_empty() {
                let mut names = kernel.names_by_tier();
                names.retain(|tier, _| tiers.contains(tier));
                kernel.set_names(names);
            }
            narrow(&mut kernel.tiers)
        });
        self.variables.retain_mut(|it| narrow(&mut it.tiers));
        self.types.retain_mut(|it| narrow(&mut it.tiers));
        self.constants.retain_mut(|it| narrow(&mut it.tiers));
    }

    /// A constant may have another value in each tier, but not another type.
    fn check_constants(&self) -> Result<(), Mismatch> {
        let mut pairs = self.constants.windows(2);
        match pairs.find(|it| it[0].name == it[1].name && it[0].scalar != it[1].scalar) {
            Some([a, b]) => Err(Mismatch::new(
                format!("the type of the constant `{}`", a.name),
                [a, b].map(|it| (&it.tiers, it.scalar.name().into())),
            )),
            _ => Ok(()),
        }
    }

    /// A C++ kernel whose signature changes gets another entry name, and so looks like an overload.
    /// It differs from one in that no tier has both forms.
    fn check_overloads(&self) -> Result<(), Mismatch> {
        let mut mangled = Vec::from_iter(self.kernels.iter().filter(|it| it.name != it.entry));
        mangled.sort_by_key(|kernel| (&kernel.name, kernel.tiers.len()));
        let is_mismatch = |pair: &&[&Kernel]| {
            let (a, b) = (pair[0], pair[1]);
            a.name == b.name && a.tiers.is_disjoint(&b.tiers) && !a.takes_the_same_as(b)
        };
        match mangled.windows(2).find(is_mismatch) {
            Some(pair) => Err(Mismatch::of_kernels(pair[0], pair[1])),
            None => Ok(()),
        }
    }

    /// Checks every type that a kernel can reach from its parameters.
    fn check_types(&self) -> Result<(), Mismatch> {
        if self.types.windows(2).all(|it| it[0].name != it[1].name) {
            return Ok(());
        }
        let mut seen = BTreeSet::new();
        for kernel in &self.kernels {
            let mut pending = Vec::from_iter(kernel.params.iter().map(|it| &it.ty));
            while let Some(ty) = pending.pop() {
                let Type::Named(name) = ty.leaf() else {
                    continue;
                };
                if !seen.insert(name) {
                    continue;
                }
                let forms = self.forms(name);
                if let Some(pair) = conflict(forms) {
                    return Err(Mismatch::new(
                        format!(
                            "the type `{name}`, which the kernel `{}` takes,",
                            kernel.name
                        ),
                        pair.map(|it| (&it.tiers, it.shape.to_string())),
                    ));
                }
                for form in forms {
                    if let Shape::Struct { fields, .. } = &form.shape {
                        pending.extend(fields.iter().map(|it| &it.ty));
                    }
                }
            }
        }
        Ok(())
    }
}

fn absorb(tiers: &mut BTreeSet<PtxTier>, more: &BTreeSet<PtxTier>) -> bool {
    tiers.extend(more);
    true
}

/// Two forms of one type that no single Rust type can stand for.
pub(super) fn conflict(forms: &[Definition]) -> Option<[&Definition; 2]> {
    let agree = |a: &Shape, b: &Shape| match (a, b) {
        (Shape::Opaque(_), _) | (_, Shape::Opaque(_)) => true,
        // A tier may add enumerators.
        (
            Shape::Enum { repr, values },
            Shape::Enum {
                repr: other,
                values: others,
            },
        ) => {
            let others: HashMap<_, _> = others.iter().map(|(name, value)| (name, value)).collect();
            repr == other
                && (values.iter())
                    .all(|(name, value)| others.get(name).is_none_or(|&it| it == value))
        }
        _ => false,
    };
    forms.iter().enumerate().find_map(|(index, a)| {
        let b = forms[index + 1..]
            .iter()
            .find(|b| !agree(&a.shape, &b.shape))?;
        Some([a, b])
    })
}

impl Kernel {
    fn merge(&mut self, other: Self) -> Result<(), Mismatch> {
        if self.name != other.name || !self.takes_the_same_as(&other) {
            return Err(Mismatch::of_kernels(self, &other));
        }
        if self.contracts.is_empty() != other.contracts.is_empty() {
            let forms = [&*self, &other].map(|kernel| {
                let contract = kernel.contracts.values().next();
                (
                    &kernel.tiers,
                    contract.map_or("no contract".into(), ToString::to_string),
                )
            });
            return Err(Mismatch::new(
                format!("whether the kernel `{}` has a contract", self.name),
                forms,
            ));
        }
        if self.params != other.params || self.param_names.len() + other.param_names.len() > 0 {
            let mut names = self.names_by_tier();
            names.extend(other.names_by_tier());
            self.set_names(names);
        }
        self.tiers.extend(&other.tiers);
        self.bounds.extend(other.bounds);
        self.contracts.extend(other.contracts);
        // Where tiers differ in these, any will do, as long as the order of merging does not count.
        self.doc = other.doc.max(std::mem::take(&mut self.doc));
        self.template_params = other
            .template_params
            .max(std::mem::take(&mut self.template_params));
        Ok(())
    }

    fn takes_the_same_as(&self, other: &Self) -> bool {
        (self.params.iter().map(|it| &it.ty)).eq(other.params.iter().map(|it| &it.ty))
    }

    fn names_by_tier(&self) -> BTreeMap<PtxTier, Vec<String>> {
        let own = Vec::from_iter(self.params.iter().map(|it| it.name.clone()));
        let names = |tier| self.param_names.get(tier).unwrap_or(&own).clone();
        self.tiers.iter().map(|tier| (*tier, names(tier))).collect()
    }

    fn set_names(&mut self, mut names: BTreeMap<PtxTier, Vec<String>>) {
        let highest = names.pop_last().map(|(_, it)| it).unwrap_or_default();
        names.retain(|_, it| *it != highest);
        self.param_names = names;
        for (param, name) in self.params.iter_mut().zip(highest) {
            param.name = name;
        }
    }
}
