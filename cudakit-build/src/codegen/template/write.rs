//! The text of a template's traits and launchers.

use std::collections::BTreeSet;

use cudakit_core::interface::{Scalar, Type};

use super::{Argument, Dependence, Instance, Names, Template};
use crate::codegen::{
    code::{emit, plain, span},
    kernel::{self, Launcher, param_names, spell_subject, subject},
    names::{self, Taken},
    scope::{PRIMITIVES, Place, Scope},
};

const INSTANCES: &str = "const INSTANCES: &'static [__cudakit::__private::Instance]";
/// What a type must be for a kernel to take it, and for a caller to make a tensor of it.
const DATA: &str = "__cudakit::Value + __cudakit::Element";
/// The most instances that a launcher's documentation lists.
const MAX_LISTED: usize = 32;

/// One generic launcher of a template.
struct Generic<'a> {
    template: &'a Template<'a>,
    scope: &'a Scope<'a>,
    names: &'a Names,
    /// The Rust name of each of the template's parameters.
    params: Vec<String>,
    /// The indices of those that are generic parameters of the launcher.
    generic: Vec<usize>,
    /// The one that implements the trait: the first type. Without one, the area's struct does.
    implementor: Option<usize>,
}

impl<'a> Template<'a> {
    /// Writes its traits into the area's module.
    pub(in crate::codegen) fn write_traits(
        &self,
        out: &mut String,
        scope: &Scope,
        values: &BTreeSet<&str>,
    ) {
        self.launchers
            .iter()
            .for_each(|it| self.generic(scope, it, values).write_trait(out));
    }

    /// Writes its methods of the area's struct.
    pub(in crate::codegen) fn write_launchers(
        &self,
        out: &mut String,
        scope: &Scope,
        values: &BTreeSet<&str>,
    ) {
        self.launchers
            .iter()
            .for_each(|it| self.generic(scope, it, values).write_launcher(out, values));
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
    fn of_trait(&self) -> impl Iterator<Item = usize> {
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
    fn declare(&self, at: usize) -> String {
        match (self.template.constants[at], &self.params[at]) {
            (Some(ty), name) => format!("const {name}: {}", ty.name()),
            (None, name) if self.is_data(at) && Some(at) != self.implementor => {
                format!("{name}: __cudakit::Value")
            }
            (None, name) => name.clone(),
        }
    }

    /// The trait's associated types, each with the index of its parameter of the kernel.
    fn associated(&self) -> Vec<(usize, String)> {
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

    fn write_trait(&self, out: &mut String) {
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
        let message = format!(
            "no instance of `{}` was built for these arguments",
            plain(name).replace(['{', '}'], "?")
        );
        emit!(
            out,
            "#[diagnostic::on_unimplemented(message = {message:?}, note = \"add them to the kernel's `#pragma cudakit instances`\")]"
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

    /// Implements the trait for `group`. The small floats of the `twins` features are those of their crates.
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
            "unsafe impl {}{} for {implementor} {{",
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

    fn write_launcher(&self, out: &mut String, values: &BTreeSet<&str>) {
        let (scope, kernel) = (self.scope, self.template.model());
        let implementor = self.implementor.map_or("Self", |it| &self.params[it]);
        let arguments = angled(self.of_trait().map(|it| self.params[it].clone()));
        let bound = format!("self::{}::{}{arguments}", scope.module, self.names.bound);
        let (qualified, associated) = (format!("<{implementor} as {bound}>"), self.associated());
        let ty = |(at, dependence): (usize, &Dependence)| match (
            dependence,
            associated.iter().find(|it| it.0 == at),
        ) {
            (Dependence::Parameter(index), _) => self.params[*index].clone(),
            (_, Some((_, name))) => format!("{qualified}::{name}"),
            _ => spell_subject(scope, &kernel.params[at].ty, Place::Outside),
        };

        let given = Vec::from_iter((0..self.params.len()).filter(|it| !self.generic.contains(it)));
        let index = match self.names.is_dynamic {
            true => {
                let names = Vec::from_iter(
                    given
                        .iter()
                        .map(|&at| kernel.template_params.get(at).unwrap_or(&self.params[at])),
                );
                let values = Vec::from_iter(
                    given
                        .iter()
                        .map(|&at| format!("{} as i128", self.params[at])),
                );
                format!(
                    "self.0.instance({qualified}::INSTANCES, &{names:?}, &[{}])?",
                    values.join(", ")
                )
            }
            false => format!("self.0.kernel_among({qualified}::INSTANCES[0].1)"),
        };
        let mut values = values.clone();
        values.extend(self.params.iter().map(String::as_str));
        let launcher = Launcher {
            scope,
            kernel,
            names: param_names(kernel, &values),
            types: self
                .template
                .dependences
                .iter()
                .enumerate()
                .map(ty)
                .collect(),
            index,
            template: Some(kernel::Template {
                generics: Vec::from_iter(self.generic.iter().map(|&it| self.declare(it)))
                    .join(", "),
                bounds: format!("{implementor}: {bound}"),
                constants: given
                    .iter()
                    .map(|&it| self.declare(it).replacen("const ", "", 1))
                    .collect(),
            }),
        };
        launcher.write(
            out,
            &self.names.method,
            self.names.unchecked.as_deref(),
            &self.description(),
            "",
        );
    }

    fn description(&self) -> String {
        let Template {
            name, instances, ..
        } = self.template;
        let mut lines = match self.names.is_dynamic {
            true => format!(
                "    /// Launches the instance of {} for constants that are known only at run time. It is an error if that was not built.\n",
                span(name)
            ),
            false => format!(
                "    /// Launches an instance of {}. One that was not built does not compile.\n",
                span(name)
            ),
        };
        emit!(lines, "    ///\n    /// ```cpp");
        instances
            .iter()
            .take(MAX_LISTED)
            .for_each(|it| emit!(lines, "    /// {}", plain(&it.kernel.name)));
        if instances.len() > MAX_LISTED {
            emit!(
                lines,
                "    /// // and {} more",
                instances.len() - MAX_LISTED
            );
        }
        lines + "    /// ```\n"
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
fn angled(items: impl Iterator<Item = String>) -> String {
    match Vec::from_iter(items).join(", ") {
        list if list.is_empty() => list,
        list => format!("<{list}>"),
    }
}
