//! The text of a template's traits, and the names that its launchers share with them.

use std::collections::BTreeSet;

use cudakit_core::interface::{Scalar, Type};

use super::{Argument, Dependence, Instance, Names, Template};
use crate::codegen::{
    code::{emit, plain, span},
    kernel::{spell_subject, subject},
    names::{self, Taken},
    scope::{PRIMITIVES, Place, Scope},
};

const INSTANCES: &str = "const INSTANCES: &'static [__cudakit::__private::Instance]";
/// What a type must be for a kernel to take it, and for a caller to make a tensor of it.
const DATA: &str = "__cudakit::Value + __cudakit::Element";

/// One generic launcher of a template.
pub(in crate::codegen) struct Generic<'a> {
    pub(super) template: &'a Template<'a>,
    pub(super) scope: &'a Scope<'a>,
    pub(super) names: &'a Names,
    /// The Rust name of each of the template's parameters.
    pub(super) params: Vec<String>,
    /// The indices of those that are generic parameters of the launcher.
    pub(super) generic: Vec<usize>,
    /// The one that implements the trait: the first type. Without one, the area's struct does.
    pub(super) implementor: Option<usize>,
}

impl<'a> Template<'a> {
    /// Its generic launchers. `values` are the structs and statics in scope, which a parameter cannot hide.
    pub(in crate::codegen) fn generics(
        &'a self,
        scope: &'a Scope<'a>,
        values: &BTreeSet<&str>,
    ) -> Vec<Generic<'a>> {
        Vec::from_iter(
            self.launchers
                .iter()
                .map(|it| self.generic(scope, it, values)),
        )
    }

    fn generic(
        &'a self,
        scope: &'a Scope<'a>,
        names: &'a Names,
        values: &BTreeSet<&str>,
    ) -> Generic<'a> {
        let mut taken = Taken::default();
        for known in values
            .iter()
            .chain(&PRIMITIVES)
            .chain(&["Area", "queue", "launch"])
        {
            taken.add((*known).into());
        }
        let name = |(at, constant): (usize, &Option<Scalar>)| {
            let given = self
                .model()
                .template_params
                .get(at)
                .filter(|it| !it.is_empty());
            let made_up = || format!("{}{at}", if constant.is_some() { 'N' } else { 'T' });
            let name = given.map_or_else(made_up, Clone::clone);
            let is_argument = names.is_dynamic && constant.is_some();
            taken.add(names::identifier(
                &if is_argument {
                    name.to_lowercase()
                } else {
                    name
                },
                &["None", "Some", "Ok", "Err"],
            ))
        };
        let all = 0..self.constants.len();
        Generic {
            template: self,
            scope,
            names,
            params: self.constants.iter().enumerate().map(name).collect(),
            generic: all
                .filter(|&at| !names.is_dynamic || self.constants[at].is_none())
                .collect(),
            implementor: self.constants.iter().position(Option::is_none),
        }
    }
}

impl Generic<'_> {
    /// The indices of the trait's own generic parameters.
    pub(super) fn of_trait(&self) -> impl Iterator<Item = usize> {
        self.generic
            .iter()
            .copied()
            .filter(|&at| Some(at) != self.implementor)
    }

    fn is_data(&self, at: usize) -> bool {
        self.template
            .dependences
            .contains(&Dependence::Parameter(at))
    }

    /// The declaration of a generic parameter.
    pub(super) fn declare(&self, at: usize) -> String {
        match (self.template.constants[at], &self.params[at]) {
            (Some(ty), name) => format!("const {name}: {}", ty.name()),
            (None, name) if self.is_data(at) && Some(at) != self.implementor => {
                format!("{name}: __cudakit::Value")
            }
            (None, name) => name.clone(),
        }
    }

    /// The trait's associated types, each with the index of its parameter of the kernel.
    pub(super) fn associated(&self) -> Vec<(usize, String)> {
        let (mut taken, params) = (
            Taken::default(),
            self.template.model().params.iter().enumerate(),
        );
        let params = params.filter(|it| self.template.dependences[it.0] == Dependence::Associated);
        let word = |at, name: &str| {
            if name.is_empty() {
                format!("Arg{at}")
            } else {
                names::camel_case(name)
            }
        };
        params
            .map(|(at, it)| {
                (
                    at,
                    taken.add(names::identifier(&word(at, &it.name), &["INSTANCES"])),
                )
            })
            .collect()
    }

    /// Writes the launcher's bound, and its implementations, into the area's module.
    pub(in crate::codegen) fn write_trait(&self, out: &mut String) {
        let (
            Template {
                name, instances, ..
            },
            Names { bound, method, .. },
        ) = (self.template, self.names);
        emit!(
            out,
            "\n/// The bound of `{method}`: it holds for the instances of {} that were built.",
            span(name)
        );
        emit!(
            out,
            "///\n/// # Safety\n/// Only generated code implements it."
        );
        let (lack, note) = match self.template.is_partial {
            true => (
                " with a contract",
                "list them in `#pragma cudakit instances`, or give their specialisation a `#pragma cudakit contract`",
            ),
            false => ("", "add them to the kernel's `#pragma cudakit instances`"),
        };
        let message = format!(
            "no instance of `{}` was built{lack} for these arguments",
            plain(name).replace(['{', '}'], "?")
        );
        emit!(
            out,
            "#[diagnostic::on_unimplemented(message = {message:?}, note = {note:?})]"
        );
        let is_data = self.implementor.is_some_and(|it| self.is_data(it));
        let supertraits = if is_data {
            format!(": {DATA}")
        } else {
            String::new()
        };
        emit!(
            out,
            "pub unsafe trait {bound}{}{supertraits} {{",
            angled(self.of_trait().map(|it| self.declare(it)))
        );
        for (at, name) in self.associated() {
            let is_typed = |it: &Instance| {
                self.scope
                    .interface()
                    .is_typed_pointee(subject(&it.kernel.params[at].ty))
            };
            let bounds = if instances.iter().all(is_typed) {
                format!(": {DATA}")
            } else {
                String::new()
            };
            emit!(
                out,
                "    /// What the parameter {} is, or points to.",
                span(&self.template.model().params[at].name)
            );
            emit!(out, "    type {name}{bounds};");
        }
        emit!(out, "    #[doc(hidden)]\n    {INSTANCES};\n}}");

        // Instances that differ only in what is given at run time share an implementation.
        let mut groups = Vec::<Vec<&Instance>>::new();
        for instance in instances {
            let agrees = |group: &&mut Vec<&Instance>| {
                self.generic
                    .iter()
                    .all(|&at| group[0].arguments[at] == instance.arguments[at])
            };
            match groups.iter_mut().find(agrees) {
                Some(group) => group.push(instance),
                None => groups.push(vec![instance]),
            }
        }
        for group in &mut groups {
            group.sort_by_key(|it| constants(it));
            self.write_impl(out, group, &[]);
            let features =
                BTreeSet::from_iter(group[0].arguments.iter().filter_map(|it| match it {
                    Argument::Type(ty) => twin_feature(ty),
                    _ => None,
                }));
            let features = Vec::from_iter(features);
            if !features.is_empty() {
                features
                    .iter()
                    .for_each(|it| emit!(out, "__cudakit::__private::twins::if_{it}! {{"));
                self.write_impl(out, group, &features);
                emit!(out, "{}", "}".repeat(features.len()));
            }
        }
    }

    /// Implements the trait for `group`. For each feature in `twins`, such as `f16`, the implementation is for
    /// the type of the other crate (`half::f16`) in place of cudakit's own.
    fn write_impl(&self, out: &mut String, group: &[&Instance], twins: &[&str]) {
        let twin = |ty: &Type| match ty {
            Type::Scalar(scalar) if twin_feature(ty).is_some_and(|it| twins.contains(&it)) => {
                Some(format!("__cudakit::__private::twins::{scalar:?}"))
            }
            _ => None,
        };
        let spell = |at: usize| match &group[0].arguments[at] {
            Argument::Type(ty) => twin(ty).unwrap_or_else(|| self.scope.spell(ty, Place::Inside)),
            Argument::Marker(name) => name.clone(),
            Argument::Constant(value) if self.template.constants[at] == Some(Scalar::Bool) => {
                (*value != 0).to_string()
            }
            Argument::Constant(value) => value.to_string(),
        };
        let implementor = self
            .implementor
            .map_or_else(|| format!("super::{}", self.scope.launchers), spell);
        emit!(
            out,
            "// SAFETY: the listed kernels were built for these arguments.\nunsafe impl {}{} for {implementor} {{",
            self.names.bound,
            angled(self.of_trait().map(spell))
        );
        for (at, name) in self.associated() {
            let ty = &group[0].kernel.params[at].ty;
            let ty =
                twin(subject(ty)).unwrap_or_else(|| spell_subject(self.scope, ty, Place::Inside));
            emit!(out, "    type {name} = {ty};");
        }
        let rows = Vec::from_iter(
            group
                .iter()
                .map(|it| format!("(&{:?}, &{:?})", constants(it), it.indices)),
        );
        emit!(out, "    {INSTANCES} = &[{}];\n}}", rows.join(", "));
    }
}

fn constants(instance: &Instance) -> Vec<i128> {
    let value = |argument: &Argument| match argument {
        Argument::Constant(value) => Some(*value),
        _ => None,
    };
    instance.arguments.iter().filter_map(value).collect()
}

/// The feature of cudakit with which a type of another crate passes for `ty`.
fn twin_feature(ty: &Type) -> Option<&'static str> {
    match ty {
        Type::Scalar(Scalar::F16 | Scalar::Bf16) => Some("f16"),
        Type::Scalar(Scalar::F8E4M3 | Scalar::F8E5M2) => Some("f8"),
        _ => None,
    }
}

/// `<a, b>`, or nothing.
pub(super) fn angled(items: impl Iterator<Item = String>) -> String {
    match Vec::from_iter(items).join(", ") {
        list if list.is_empty() => list,
        list => format!("<{list}>"),
    }
}
