//! An area's struct, with a method for each kernel and each variable.

use std::collections::BTreeSet;

use cudakit_core::{
    bundle::{Artifact, Language},
    interface::{Kernel, Type, Variable},
    target::{PtxTier, TierSet},
};

use super::{
    code::{ALLOW, emit, plain, prose, span},
    language,
    methods::{self, Method, Subject},
    names::{self, Taken},
    scope::{Place, Scope},
};

/// Names that a parameter cannot have: the launcher's own, and those that are patterns.
const NOT_PARAMS: [&str; 6] = ["queue", "launch", "None", "Some", "Ok", "Err"];

/// `values` are the structs and statics in scope, which a parameter cannot hide either.
pub(super) fn write(out: &mut String, scope: &Scope<'_>, values: &BTreeSet<&str>) {
    let (name, interface) = (&scope.launchers, scope.interface());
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

    let methods = methods::list(interface);
    if methods.is_empty() {
        return;
    }
    emit!(out, "\n{ALLOW}");
    write_impl(out, scope, values, &methods);
}

/// Writes an `impl` block of the area's struct that holds `methods`.
pub(super) fn write_impl(
    out: &mut String,
    scope: &Scope<'_>,
    values: &BTreeSet<&str>,
    methods: &[Method<'_>],
) {
    let mut writer = Writer {
        out: String::new(),
        scope,
        values,
        language: scope.area.origin.language,
        tiers: scope.area.artifacts.iter().map(Artifact::tier).collect(),
    };
    for method in methods {
        match method.subject {
            Subject::Kernel(kernel) => writer.kernel(kernel, method),
            Subject::Variable(variable) => writer.variable(variable, method),
        }
    }
    emit!(
        out,
        "impl {} {{\n{}}}",
        scope.launchers,
        writer.out.trim_start_matches('\n')
    );
}

struct Writer<'a> {
    out: String,
    scope: &'a Scope<'a>,
    values: &'a BTreeSet<&'a str>,
    tiers: BTreeSet<PtxTier>,
    language: Language,
}

impl Writer<'_> {
    fn kernel(&mut self, kernel: &Kernel, method: &Method<'_>) {
        let names = self.param_names(kernel);
        emit!(self.out, "\n    /// Launches {}.", span(&kernel.name));
        self.declaration(&language::kernel(self.language, kernel), &method.tiers);
        if self.language == Language::Ptx && !kernel.params.is_empty() {
            emit!(
                self.out,
                "    ///\n    /// Only its PTX is known. That has no names, and does not tell a pointer from an integer."
            );
        }
        for (param, name) in kernel.params.iter().zip(&names) {
            if let Some(reason) = self.scope.fallback(&param.ty) {
                let takes = match (&param.ty, self.scope.interface().layout(&param.ty)) {
                    (Type::Opaque { .. }, Some(it)) => {
                        format!("any argument of {} bytes", it.size())
                    }
                    _ => "an untyped pointer".into(),
                };
                emit!(
                    self.out,
                    "    ///\n    /// `{name}` takes {takes}: {}.",
                    prose(&reason)
                );
            }
        }
        let (index, method) = (index(method, "kernel"), &method.name);
        let out = &mut self.out;
        emit!(out, "    ///\n    /// # Safety");
        emit!(
            out,
            "    /// So launched, the kernel must keep to its buffers, leave valid values in them, and not race."
        );
        alias(out, &kernel.name, method);
        emit!(out, "    pub unsafe fn {method}<Q: __cudakit::Queue>(");
        emit!(
            out,
            "        &self,\n        queue: &Q,\n        launch: __cudakit::Launch,"
        );
        let (mut args, mut splits) = (Vec::new(), String::new());
        for (param, name) in kernel.params.iter().zip(&names) {
            let ty = match &param.ty {
                Type::Pointer { mutable, to } => {
                    let access = if *mutable { "PtrMut" } else { "Ptr" };
                    format!(
                        "impl __cudakit::{access}<{}, Q>",
                        self.scope.pointee(to, Place::Outside)
                    )
                }
                Type::Slice { mutable, of } => {
                    let access = if *mutable { "BufferMut" } else { "Buffer" };
                    let element = self.scope.pointee(of, Place::Outside);
                    emit!(
                        out,
                        "        {name}: impl __cudakit::{access}<{element}, Q>,"
                    );
                    emit!(
                        splits,
                        "        let mut {name} = __cudakit::__private::split({name});"
                    );
                    args.push(format!("&mut {name}.0, &mut {name}.1"));
                    continue;
                }
                ty @ Type::Handle(_) => {
                    let ty = self.scope.spell(ty, Place::Outside);
                    format!("impl __cudakit::Handle<{ty}, Q>")
                }
                Type::Opaque { .. } => "impl __cudakit::Arg<Q>".into(),
                ty => self.scope.spell(ty, Place::Outside),
            };
            if matches!(param.ty, Type::Scalar(it) if !it.is_primitive()) {
                emit!(out, "        {name}: impl __core::convert::Into<{ty}>,");
                args.push(format!("&mut {name}.into()"));
            } else {
                emit!(out, "        mut {name}: {ty},");
                args.push(format!("&mut {name}"));
            }
        }
        emit!(
            out,
            "    ) -> __core::result::Result<(), __cudakit::KernelError> {{"
        );
        emit!(
            out,
            "{splits}        unsafe {{ self.0.launch({index}, queue, launch, [{}]) }}",
            args.join(", ")
        );
        emit!(out, "    }}");
    }

    fn param_names(&self, kernel: &Kernel) -> Vec<String> {
        let mut taken = Taken::default();
        let names = kernel.params.iter().enumerate().map(|(index, param)| {
            let mut name = match param.name.as_str() {
                "" => format!("arg{index}"),
                name => names::identifier(name, &NOT_PARAMS),
            };
            loop {
                name = taken.add(name);
                if !self.values.contains(name.as_str()) {
                    return name;
                }
                name.push('_');
            }
        });
        names.collect()
    }

    fn variable(&mut self, variable: &Variable, method: &Method<'_>) {
        emit!(
            self.out,
            "\n    /// The variable {} of this module.",
            span(&variable.name)
        );
        self.declaration(&language::variable(self.language, variable), &method.tiers);
        let out = &mut self.out;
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
        alias(out, &variable.name, method);
        emit!(
            out,
            "    pub fn {method}(&self) -> __core::result::Result<__cudakit::Variable<{ty}>, __cudakit::KernelError> {{"
        );
        emit!(out, "        unsafe {{ self.0.variable({index}) }}");
        emit!(out, "    }}");
    }

    fn declaration(&mut self, text: &str, tiers: &BTreeSet<PtxTier>) {
        emit!(
            self.out,
            "    ///\n    /// ```{}\n    /// {}\n    /// ```",
            language::tag(self.language),
            plain(text)
        );
        if !self.tiers.is_subset(tiers) {
            let tiers = TierSet::from_iter(tiers.iter().copied());
            emit!(
                self.out,
                "    ///\n    /// It exists only in `{tiers}`. Where another tier is loaded, this is an error."
            );
        }
    }
}

/// Has rustc and rustdoc suggest `method` for the plain name that it did not get.
fn alias(out: &mut String, source_name: &str, method: &str) {
    let plain = names::identifier(&names::flatten(source_name), &[]);
    if plain != method {
        emit!(
            out,
            "    #[doc(alias = {:?})]",
            plain.trim_start_matches("r#")
        );
    }
}

/// The expression for the position of a method's symbol in the table of `kind`.
fn index(method: &Method<'_>, kind: &str) -> String {
    match &method.indices[..] {
        [only] => only.to_string(),
        several => format!("self.0.{kind}_among(&{several:?})"),
    }
}
