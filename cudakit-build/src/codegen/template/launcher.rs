//! The text of a template's launchers.

use std::collections::BTreeSet;

use super::{
    Dependence, Template,
    write::{Generic, angled},
};
use crate::codegen::{
    code::{emit, plain, span},
    kernel::{self, Launcher, param_names, spell_subject},
    scope::Place,
};

/// The most instances that a launcher's documentation lists.
const MAX_LISTED: usize = 32;

impl Generic<'_> {
    /// Writes the launcher's methods of the area's struct.
    pub(in crate::codegen) fn write_launcher(&self, out: &mut String, values: &BTreeSet<&str>) {
        let (scope, kernel) = (self.scope, self.template.model());
        let implementor = self.implementor.map_or("Self", |it| &self.params[it]);
        let arguments = angled(self.of_trait().map(|it| self.params[it].clone()));
        let wrapper = scope.wrapper().map(|it| it + "::").unwrap_or_default();
        let bound = format!(
            "self::{wrapper}{}::{}{arguments}",
            scope.module, self.names.bound
        );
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
