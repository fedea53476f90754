//! One launcher: the method that launches a kernel, or any instance of a template.

use std::collections::BTreeSet;

use cudakit_core::{
    bundle::Language,
    interface::{Kernel, Type},
};

use super::{
    code::{emit, plain, prose},
    comment,
    names::{self, Taken},
    scope::{Place, Scope},
};

/// Names that a parameter cannot have: the launcher's own, and those that are patterns.
const NOT_PARAMS: [&str; 6] = ["queue", "launch", "None", "Some", "Ok", "Err"];

/// What a launcher takes, and how it finds its kernel.
pub(super) struct Launcher<'a> {
    pub scope: &'a Scope<'a>,
    /// The kernel, or one that stands for all instances.
    pub kernel: &'a Kernel,
    pub names: Vec<String>,
    /// For each parameter, the Rust type that it is or points to.
    pub types: Vec<String>,
    /// The expression for the kernel's position in the area's table.
    pub index: String,
    pub template: Option<Template>,
}

/// What a generic launcher has besides.
pub(super) struct Template {
    /// Such as `T, const COLUMNS: i32`.
    pub generics: String,
    pub bounds: String,
    /// The constants that are given at run time, such as `columns: i32`.
    pub constants: Vec<String>,
}

/// The names of the parameters of `kernel`. They avoid the `values` in scope, which they cannot hide.
pub(super) fn param_names(kernel: &Kernel, values: &BTreeSet<&str>) -> Vec<String> {
    let mut taken = Taken::default();
    let names = kernel.params.iter().enumerate().map(|(index, param)| {
        let mut name = match param.name.as_str() {
            "" => format!("arg{index}"),
            name => names::identifier(name, &NOT_PARAMS),
        };
        loop {
            name = taken.add(name);
            if !values.contains(name.as_str()) {
                return name;
            }
            name.push('_');
        }
    });
    names.collect()
}

/// What a parameter of type `ty` is, or points to.
pub(super) fn subject(ty: &Type) -> &Type {
    match ty {
        Type::Pointer { to, .. } | Type::Slice { of: to, .. } => to,
        value => value,
    }
}

/// The Rust type that a parameter of type `ty` is, or points to.
pub(super) fn spell_subject(scope: &Scope, ty: &Type, place: Place) -> String {
    match ty {
        Type::Pointer { to, .. } | Type::Slice { of: to, .. } => scope.pointee(to, place),
        value => scope.spell(value, place),
    }
}

impl Launcher<'_> {
    /// Writes the launcher `name`. If there is an `unchecked` one too, `name` is the safe one. The
    /// `description` follows the comment of the kernel, and `attributes` go on the first of the two.
    pub fn write(
        &self,
        out: &mut String,
        name: &str,
        unchecked: Option<&str>,
        description: &str,
        attributes: &str,
    ) {
        emit!(out);
        if !self.kernel.doc.is_empty() {
            comment::markdown(&self.kernel.doc)
                .iter()
                .for_each(|line| emit!(out, "{}", format!("    /// {line}").trim_end()));
            emit!(out, "    ///");
        }
        out.push_str(description);
        self.write_fallbacks(out);
        if let Some(unchecked) = unchecked {
            self.write_contract(out);
            out.push_str(attributes);
            self.write_method(out, name, true);
            emit!(
                out,
                "\n    /// Launches the same kernel as `{name}`, in the shape `launch`, without checking its contract."
            );
            write_safety(out);
            return self.write_method(out, unchecked, false);
        }
        write_safety(out);
        out.push_str(attributes);
        self.write_method(out, name, false);
    }

    fn write_fallbacks(&self, out: &mut String) {
        let Self { scope, kernel, .. } = self;
        if scope.area.origin.language == Language::Ptx && !kernel.params.is_empty() {
            emit!(
                out,
                "    ///\n    /// Only its PTX is known. That has no names, and does not tell a pointer from an integer."
            );
        }
        for (param, name) in kernel
            .params
            .iter()
            .zip(&self.names)
            .filter(|_| self.template.is_none())
        {
            if let Some(reason) = scope.fallback(&param.ty) {
                let takes = match (&param.ty, scope.interface().layout(&param.ty)) {
                    (Type::Opaque { .. }, Some(it)) => {
                        format!("any argument of {} bytes", it.size())
                    }
                    _ => "an untyped pointer".into(),
                };
                emit!(
                    out,
                    "    ///\n    /// `{name}` takes {takes}: {}.",
                    prose(&reason)
                );
            }
        }
    }

    fn write_contract(&self, out: &mut String) {
        emit!(
            out,
            "    ///\n    /// # Errors\n    /// The launch is refused unless each clause of the kernel's contract holds:"
        );
        let mut forms = Vec::new();
        for contract in self.kernel.contracts.values() {
            let clauses = Vec::from_iter(contract.clause_texts());
            if forms.contains(&clauses) {
                continue;
            }
            if !forms.is_empty() {
                emit!(out, "    ///\n    /// Or, in another tier:");
            }
            emit!(out, "    ///\n    /// ```text");
            clauses
                .iter()
                .for_each(|it| emit!(out, "    /// {}", plain(it)));
            emit!(out, "    /// ```");
            forms.push(clauses);
        }
    }

    fn write_method(&self, out: &mut String, name: &str, is_safe: bool) {
        let keyword = if is_safe { "" } else { "unsafe " };
        // A caller names all of a generic launcher's parameters, so its queue's type is not one of them.
        let (generics, queue, on) = match &self.template {
            None => ("<Q: __cudakit::Queue>".into(), "&Q", ", Q"),
            Some(it) if it.generics.is_empty() => (String::new(), "&impl __cudakit::Queue", ""),
            Some(it) => (format!("<{}>", it.generics), "&impl __cudakit::Queue", ""),
        };
        emit!(
            out,
            "    pub {keyword}fn {name}{generics}(\n        &self,\n        queue: {queue},"
        );
        if !is_safe {
            emit!(out, "        launch: __cudakit::Launch,");
        }
        for constant in self.template.iter().flat_map(|it| &it.constants) {
            emit!(out, "        {constant},");
        }
        let (mut args, mut body) = (Vec::new(), String::new());
        for ((param, name), ty) in self.kernel.params.iter().zip(&self.names).zip(&self.types) {
            let mut arg = format!("&mut {name}");
            let declaration = match &param.ty {
                Type::Pointer { mutable, .. } => {
                    let access = if *mutable { "PtrMut" } else { "Ptr" };
                    let measured = if is_safe {
                        " + __cudakit::Measured"
                    } else {
                        ""
                    };
                    format!("mut {name}: impl __cudakit::{access}<{ty}{on}>{measured}")
                }
                Type::Slice { mutable, .. } => {
                    emit!(
                        body,
                        "        let mut {name} = __cudakit::__private::split({name});"
                    );
                    arg = format!("&mut {name}.0, &mut {name}.1");
                    let access = if *mutable { "BufferMut" } else { "Buffer" };
                    format!("{name}: impl __cudakit::{access}<{ty}{on}>")
                }
                Type::Handle(_) => format!("mut {name}: impl __cudakit::Handle<{ty}{on}>"),
                Type::Opaque { .. } if on.is_empty() => format!("mut {name}: impl __cudakit::Arg"),
                Type::Opaque { .. } => format!("mut {name}: impl __cudakit::Arg<Q>"),
                Type::Scalar(it)
                    if !it.is_primitive() && *ty == self.scope.spell(&param.ty, Place::Outside) =>
                {
                    arg += ".into()";
                    format!("{name}: impl __core::convert::Into<{ty}>")
                }
                value if is_safe && self.scope.interface().holds_pointer(value) => {
                    emit!(
                        body,
                        "        let mut {name} = __cudakit::Borrows::as_arg(&mut {name});"
                    );
                    format!("mut {name}: impl __cudakit::Borrows<{ty}{on}>")
                }
                _ => format!("mut {name}: {ty}"),
            };
            emit!(out, "        {declaration},");
            args.push(arg);
        }
        let result = "    ) -> __core::result::Result<(), __cudakit::KernelError>";
        match &self.template {
            Some(it) => emit!(out, "{result}\n    where\n        {},\n    {{", it.bounds),
            None => emit!(out, "{result} {{"),
        }
        let (index, args) = (&self.index, args.join(", "));
        match is_safe {
            true => emit!(
                out,
                "{body}        // SAFETY: the arguments have the kernel's types, and the call checks its contract.\n        unsafe {{ self.0.launch_checked({index}, queue, [{args}]) }}"
            ),
            false => emit!(
                out,
                "{body}        // SAFETY: the arguments have the kernel's types, and the caller vouches for the launch.\n        unsafe {{ self.0.launch({index}, queue, launch, [{args}]) }}"
            ),
        }
        emit!(out, "    }}");
    }
}

fn write_safety(out: &mut String) {
    emit!(out, "    ///\n    /// # Safety");
    emit!(
        out,
        "    /// With this shape and these arguments, the kernel must stay inside its buffers, leave valid values\n    /// in them, and have no data race."
    );
}
