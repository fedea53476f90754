//! An area's struct, with a method for each kernel, template, variable and constant.

use std::collections::BTreeSet;

use cudakit_core::{
    bundle::Artifact,
    interface::{Kernel, Variable},
    target::{PtxTier, TierSet},
};

use super::{
    Items,
    code::{ALLOW, emit, plain, prose, span},
    kernel::{Launcher, param_names, spell_subject},
    language,
    methods::{Method, Subject},
    names,
    scope::{Place, Scope},
};

/// `values` are the structs and statics in scope, which a parameter cannot hide.
pub(super) fn write(out: &mut String, scope: &Scope<'_>, items: &Items, values: &BTreeSet<&str>) {
    let name = &scope.launchers;
    emit!(
        out,
        "\n/// The kernels of {}, loaded on one GPU.",
        span(&scope.area.origin.source)
    );
    emit!(out, "#[derive(Debug, Clone)]\n{ALLOW}");
    // rustc quotes this line when code calls a method that is not there.
    let why_not = match scope.area.origin.toolkit.is_empty() {
        true => "With DOCS_RS, launchers take a toolkit or a `prebuilt` bundle.",
        false => "Architectures that are not built give no launchers: see `keep-archs`.",
    };
    emit!(out, "pub struct {name}( // {why_not}");
    emit!(out, "    __cudakit::__private::Launchers,\n);");
    emit!(
        out,
        "\n__cudakit::__private::launchers!({name}, {});",
        scope.table
    );

    let mut body = methods(scope, values, &items.methods);
    for template in &items.templates {
        for generic in template.generics(scope, values) {
            generic.write_launcher(&mut body, values);
        }
    }
    items
        .constants
        .iter()
        .for_each(|it| it.write_method(&mut body, scope));
    if !body.is_empty() {
        emit!(out, "\n{ALLOW}");
        write_impl(out, scope, &body);
    }
}

/// Writes an `impl` block of the area's struct around `body`.
pub(super) fn write_impl(out: &mut String, scope: &Scope<'_>, body: &str) {
    emit!(
        out,
        "impl {} {{\n{}}}",
        scope.launchers,
        body.trim_start_matches('\n')
    );
}

/// The text of `methods`.
pub(super) fn methods(
    scope: &Scope<'_>,
    values: &BTreeSet<&str>,
    methods: &[Method<'_>],
) -> String {
    let mut writer = Writer {
        out: String::new(),
        scope,
        values,
        tiers: scope.area.artifacts.iter().map(Artifact::tier).collect(),
    };
    for method in methods {
        match method.subject {
            Subject::Kernel(kernel) => writer.kernel(kernel, method),
            Subject::Variable(variable) => writer.variable(variable, method),
        }
    }
    writer.out
}

struct Writer<'a> {
    out: String,
    scope: &'a Scope<'a>,
    values: &'a BTreeSet<&'a str>,
    tiers: BTreeSet<PtxTier>,
}

impl Writer<'_> {
    fn kernel(&mut self, kernel: &Kernel, method: &Method<'_>) {
        let scope = self.scope;
        let declaration = self.declaration(
            &language::kernel(scope.area.origin.language, kernel),
            &method.tiers,
        );
        let launcher = Launcher {
            scope,
            kernel,
            names: param_names(kernel, self.values),
            types: Vec::from_iter(
                kernel
                    .params
                    .iter()
                    .map(|it| spell_subject(scope, &it.ty, Place::Outside)),
            ),
            index: index(method, "kernel"),
            template: None,
        };
        let description = format!("    /// Launches {}.\n{declaration}", span(&kernel.name));
        let alias = alias(&kernel.name, &method.name);
        launcher.write(
            &mut self.out,
            &method.name,
            method.unchecked.as_deref(),
            &description,
            &alias,
        );
    }

    fn variable(&mut self, variable: &Variable, method: &Method<'_>) {
        let declaration = self.declaration(
            &language::variable(self.scope.area.origin.language, variable),
            &method.tiers,
        );
        let out = &mut self.out;
        emit!(
            out,
            "\n    /// The variable {} of this module.",
            span(&variable.name)
        );
        out.push_str(&declaration);
        if !variable.mutable {
            emit!(
                out,
                "    ///\n    /// It is `const`, so kernels may not see a write to it."
            );
        }
        if let Some(reason) = self.scope.fallback(&variable.ty) {
            emit!(out, "    ///\n    /// It is untyped: {}.", prose(&reason));
        }
        let (index, method) = (index(method, "variable"), &method.name);
        let ty = self.scope.spell(&variable.ty, Place::Outside);
        out.push_str(&alias(&variable.name, method));
        emit!(
            out,
            "    pub fn {method}(&self) -> __core::result::Result<__cudakit::Variable<{ty}>, __cudakit::KernelError> {{"
        );
        emit!(
            out,
            "        // SAFETY: the variable has this type in each tier."
        );
        emit!(out, "        unsafe {{ self.0.variable({index}) }}");
        emit!(out, "    }}");
    }

    /// The lines of documentation that show a declaration, and say where it exists.
    fn declaration(&self, text: &str, tiers: &BTreeSet<PtxTier>) -> String {
        let tag = language::tag(self.scope.area.origin.language);
        let mut lines = format!(
            "    ///\n    /// ```{tag}\n    /// {}\n    /// ```\n",
            plain(text)
        );
        if !self.tiers.is_subset(tiers) {
            let tiers = TierSet::from_iter(tiers.iter().copied());
            emit!(
                lines,
                "    ///\n    /// It exists only in `{tiers}`. Where another tier is loaded, this is an error."
            );
        }
        lines
    }
}

/// A `#[doc(alias)]` with the source's name, if `method` has another. rustc and rustdoc then suggest `method`.
fn alias(source_name: &str, method: &str) -> String {
    let plain = names::identifier(&names::flatten(source_name), &[]);
    match plain == method {
        true => String::new(),
        false => format!("    #[doc(alias = {:?})]\n", plain.trim_start_matches("r#")),
    }
}

/// The expression for the position of a method's symbol in the table of `kind`.
fn index(method: &Method<'_>, kind: &str) -> String {
    match &method.indices[..] {
        [only] => only.to_string(),
        several => format!("self.0.{kind}_among(&{several:?})"),
    }
}
