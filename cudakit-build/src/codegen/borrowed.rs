//! The form of a struct with pointers that safe launchers take: `SpanRef { data: &x, n }` for a `Span`.

use std::collections::BTreeMap;

use cudakit_core::interface::{Field, Shape, Type};

use super::{
    code::{emit, span},
    cpp,
    names::{self, Namespaces, Taken},
    scope::{Place, Scope},
    types::field_names,
};

/// The name of each `…Ref` struct, by the C++ name of its struct.
pub(super) struct BorrowedForms(BTreeMap<String, String>);

/// Collects the pointers and the other fields of one struct, and of the structs nested in it.
struct Walk<'a> {
    scope: &'a Scope<'a>,
    forms: &'a BorrowedForms,
    /// The names that a type parameter must not hide.
    taken: Taken,
    queue: String,
    /// The type parameter for each pointer, with its bounds.
    generics: Vec<(String, String)>,
    /// The offsets of the pointers, and of the fields that hold none.
    pointers: Vec<u64>,
    values: Vec<u64>,
}

impl BorrowedForms {
    /// Names one for each struct with pointers that a kernel with a contract takes.
    pub fn new(scope: &Scope, taken: &mut Namespaces) -> Self {
        let (interface, mut forms) = (scope.interface(), BTreeMap::new());
        let checked = interface
            .kernels
            .iter()
            .filter(|it| !it.contracts.is_empty());
        for ty in checked
            .flat_map(|it| &it.params)
            .flat_map(|it| interface.held(&it.ty))
        {
            if let Type::Named(name) = ty
                && !forms.contains_key(name.as_str())
                && interface.holds_pointer(ty)
            {
                let own = scope.types[name.as_str()].0.trim_start_matches("r#");
                forms.insert(name.clone(), taken.item(&format!("{own}Ref")));
            }
        }
        Self(forms)
    }

    /// Writes them into the area's module.
    pub fn write(&self, out: &mut String, scope: &Scope) {
        for (cpp, name) in &self.0 {
            let mut taken = Taken::default();
            for known in scope.types.values().map(|it| &it.0).chain(self.0.values()) {
                taken.add(known.clone());
            }
            let mut walk = Walk {
                scope,
                forms: self,
                queue: taken.add("Q".into()),
                taken,
                generics: Vec::new(),
                pointers: Vec::new(),
                values: Vec::new(),
            };
            let mut members = String::new();
            for (name, field) in walk.fields(cpp) {
                let doc = span(&cpp::declaration(&field.ty, &field.name, false));
                emit!(
                    members,
                    "    /// {doc}.\n    pub {name}: {},",
                    walk.spell(&field.ty, &name)
                );
            }
            let pattern = walk.pattern(&Type::Named(cpp.into()), 0);
            let Walk {
                queue,
                generics,
                pointers,
                values,
                ..
            } = walk;
            let (plain, params) = (
                &scope.types[cpp.as_str()].0,
                Vec::from_iter(generics.iter().map(|it| it.0.as_str())).join(", "),
            );

            emit!(
                out,
                "\n/// The struct {} for safe launchers: each pointer borrows a buffer.",
                span(cpp)
            );
            emit!(
                out,
                "#[derive(Debug, Clone, Copy)]\npub struct {name}<{params}> {{\n{members}}}\n"
            );
            emit!(
                out,
                "// SAFETY: `as_arg` gives a `{plain}`, and lends each of its buffers.\nunsafe impl<{queue}, {params}> __cudakit::Borrows<{plain}, {queue}> for {name}<{params}>\nwhere"
            );
            generics
                .iter()
                .for_each(|(name, bounds)| emit!(out, "    {name}: {bounds},"));
            emit!(
                out,
                "{{\n    fn as_arg(&mut self) -> impl __cudakit::Arg<{queue}> {{\n        let {pattern} = self;"
            );
            let buffers = Vec::from_iter(pointers.iter().map(|it| format!("__at{it}"))).join(", ");
            emit!(
                out,
                "        // SAFETY: each offset is that of the field in `{plain}`, and each buffer passes for its pointer.\n        unsafe {{\n            __cudakit::__private::Borrowed::<{plain}, {}>::new({pointers:?}, [{buffers}])",
                pointers.len()
            );
            values
                .iter()
                .for_each(|it| emit!(out, "                .with({it}, *__at{it})"));
            emit!(out, "        }}\n    }}\n}}");
        }
    }
}

impl<'a> Walk<'a> {
    /// The fields of the struct `cpp`, with their Rust names.
    fn fields(&self, cpp: &str) -> Vec<(String, &'a Field)> {
        let Some(Shape::Struct { fields, .. }) = self.scope.interface().shape(cpp) else {
            return Vec::new();
        };
        let names = field_names(fields, &mut Taken::default());
        names.into_iter().zip(fields).collect()
    }

    /// The Rust type of the `field` of type `ty`. Each pointer in it adds a type parameter.
    fn spell(&mut self, ty: &Type, field: &str) -> String {
        match ty {
            Type::Pointer { mutable, to } => {
                let word = names::camel_case(field.trim_start_matches("r#"));
                let name = self.taken.add(names::identifier(&word, &[]));
                let (access, element) = (
                    if *mutable { "PtrMut" } else { "Ptr" },
                    self.scope.pointee(to, Place::Inside),
                );
                let bounds = format!(
                    "__cudakit::{access}<{element}, {}> + __cudakit::Measured",
                    self.queue
                );
                self.generics.push((name.clone(), bounds));
                name
            }
            _ if !self.scope.interface().holds_pointer(ty) => self.scope.spell(ty, Place::Inside),
            Type::Array(len, element) => format!("[{}; {len}]", self.spell(element, field)),
            Type::Named(cpp) => {
                let first = self.generics.len();
                self.fields(cpp)
                    .iter()
                    .for_each(|(name, field)| _ = self.spell(&field.ty, name));
                let params = Vec::from_iter(self.generics[first..].iter().map(|it| it.0.as_str()));
                format!("{}<{}>", self.forms.0[cpp.as_str()], params.join(", "))
            }
            _ => String::new(),
        }
    }

    /// The pattern that takes apart a value of type `ty` at `offset`. Each part is named by its own offset.
    fn pattern(&mut self, ty: &Type, offset: u64) -> String {
        let interface = self.scope.interface();
        match ty {
            Type::Pointer { .. } => self.pointers.push(offset),
            Type::Array(len, element) if interface.holds_pointer(ty) => {
                let stride = interface.layout(element).map_or(0, |it| it.size());
                let elements =
                    Vec::from_iter((0..*len).map(|at| self.pattern(element, offset + at * stride)));
                return format!("[{}]", elements.join(", "));
            }
            Type::Named(cpp) if interface.holds_pointer(ty) => {
                let member = |(name, field): (String, &Field)| {
                    (name, field.ty.clone(), offset + field.offset)
                };
                let members = Vec::from_iter(self.fields(cpp).into_iter().map(member));
                let members = Vec::from_iter(
                    members
                        .iter()
                        .map(|(name, ty, at)| format!("{name}: {}", self.pattern(ty, *at))),
                );
                return format!(
                    "{} {{ {} }}",
                    self.forms.0[cpp.as_str()],
                    members.join(", ")
                );
            }
            _ => self.values.push(offset),
        }
        format!("__at{offset}")
    }
}
