//! The instances of a template as one generic launcher.
//!
//! For `template <class T, int COLUMNS> __global__ void row_sums(const T* x, …)`, a trait in the area's
//! module is implemented for each instance, and says where that is in the table:
//!
//! ```text
//! pub unsafe trait RowSums<const COLUMNS: i32> { const INSTANCES: …; }
//! unsafe impl RowSums<64> for f32 { … }
//! pub fn row_sums<T, const COLUMNS: i32>(&self, …, x: impl Ptr<T>, …) where T: RowSums<COLUMNS>
//! ```
//!
//! `RowSumsDyn` and `row_sums_dyn` are the same without the constants, which are then arguments.
//! All of this is read from the instances' mangled names, which also say how each parameter depends on `T`.

mod launcher;
mod write;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cudakit_core::interface::{Kernel, Scalar, Shape, Type};

use super::{
    kernel::subject,
    methods::{Method, Subject},
    names::{self, Namespaces},
    scope::Scope,
};
use crate::{
    frontend::cuda::signature::builtin,
    support::demangle::{self, TemplateArgument},
};

/// A template whose instances one method can launch.
pub(super) struct Template<'a> {
    /// Its name in the source.
    name: String,
    instances: Vec<Instance<'a>>,
    /// Whether some instances are left out, since they have no contract and these do.
    is_partial: bool,
    /// For each template parameter, its type if it is a constant, or `None` if it is a type.
    constants: Vec<Option<Scalar>>,
    /// How the type of each parameter of the kernel depends on the template's parameters.
    dependences: Vec<Dependence>,
    launchers: Vec<Names>,
}

struct Instance<'a> {
    kernel: &'a Kernel,
    /// Where its symbols are in the area's table.
    indices: Vec<usize>,
    arguments: Vec<Argument>,
}

#[derive(Clone, PartialEq)]
enum Argument {
    Type(Type),
    /// A type that Rust has only a name for, such as a functor.
    Marker(String),
    Constant(i128),
}

/// Where the type comes from that a parameter is, or points to.
#[derive(Clone, Copy, PartialEq)]
enum Dependence {
    /// It is the same in every instance.
    None,
    /// It is the template's parameter with this index.
    Parameter(usize),
    /// Each instance says it, in an associated type.
    Associated,
}

/// What one generic launcher and its trait are called.
struct Names {
    /// Whether it takes the constants at run time.
    is_dynamic: bool,
    bound: String,
    method: String,
    unchecked: Option<String>,
}

/// The Rust name of each type that only stands for a template's argument, by its C++ name.
pub(super) type Markers = BTreeMap<String, String>;

/// The templates that `methods` launch instances of.
pub(super) fn list<'a>(
    scope: &Scope,
    methods: &[Method<'a>],
    markers: &mut Markers,
    taken: &mut Namespaces,
) -> Vec<Template<'a>> {
    let (mut instances, mut by_name) = (Vec::new(), HashMap::<&str, Vec<usize>>::new());
    for method in methods {
        if let Subject::Kernel(kernel) = method.subject
            && let Some((name, _)) = kernel.name.split_once('<')
        {
            by_name.entry(name).or_default().push(instances.len());
            instances.push((kernel, &method.indices[..]));
        }
    }
    let mut templates = Vec::new();
    for name in BTreeSet::from_iter(by_name.keys().copied()) {
        let kernels = Vec::from_iter(by_name[name].iter().map(|&at| instances[at]));
        templates.extend(Template::new(scope, name, &kernels));
    }
    for template in &mut templates {
        for argument in template
            .instances
            .iter_mut()
            .flat_map(|it| &mut it.arguments)
        {
            if let Argument::Marker(name) = argument {
                *name = markers
                    .entry(name.clone())
                    .or_insert_with(|| taken.item(&names::flatten(name)))
                    .clone();
            }
        }
    }
    templates.iter_mut().for_each(|it| it.name_launchers(taken));
    templates
}

impl<'a> Template<'a> {
    /// Returns `None` for overloaded templates, and where instances differ in more than the types of their parameters.
    fn new(scope: &Scope, name: &str, kernels: &[(&'a Kernel, &[usize])]) -> Option<Self> {
        let (mut instances, mut forms) = (Vec::<Instance>::new(), Vec::new());
        for &(kernel, indices) in kernels {
            let found = demangle::instance(&kernel.entry)?;
            let (arguments, constants): (Vec<_>, Vec<_>) = found
                .arguments
                .iter()
                .map(|it| argument(scope, it))
                .collect::<Option<_>>()?;
            let passing = Vec::from_iter(kernel.params.iter().map(|it| passing(scope, &it.ty)));
            forms.push((constants, found.params, passing));
            // `long` and `long long` are one type in Rust.
            if instances.iter().all(|it| it.arguments != arguments) {
                instances.push(Instance {
                    kernel,
                    indices: indices.into(),
                    arguments,
                });
            } else if kernels.iter().filter(|it| it.0.name == kernel.name).count() > 1 {
                return None;
            }
        }
        let (constants, patterns, passing) = forms
            .pop()
            .filter(|last| forms.iter().all(|it| it == last))?;
        let has_contract = |it: &Instance| !it.kernel.contracts.is_empty();
        let is_partial = instances.iter().any(has_contract) && !instances.iter().all(has_contract);
        instances.retain(|it| !is_partial || has_contract(it));
        let patterns = patterns.filter(|it| it.len() == passing.len());
        let dependence =
            |at: usize| dependence(&instances, at, patterns.as_ref().map(|it| it[at].as_str()));
        Some(Self {
            name: name.into(),
            dependences: (0..passing.len()).map(dependence).collect(),
            instances,
            is_partial,
            constants,
            launchers: Vec::new(),
        })
    }

    fn name_launchers(&mut self, taken: &mut Namespaces) {
        // The types alone must decide each parameter's type, if the constants are to come at run time.
        let types = |instance: &Instance| {
            Vec::from_iter(
                instance
                    .arguments
                    .iter()
                    .filter(|it| !matches!(it, Argument::Constant(_)))
                    .cloned(),
            )
        };
        let params = |instance: &Instance<'a>| instance.kernel.params.iter().map(|it| &it.ty);
        let mut firsts = Vec::<(_, &Instance)>::new();
        let can_be_dynamic = self.constants.iter().any(Option::is_some)
            && self.instances.iter().all(|instance| {
                let own = types(instance);
                let first = firsts.iter().find(|it| it.0 == own).map(|it| it.1);
                firsts.extend(first.is_none().then_some((own, instance)));
                first.is_none_or(|it| params(it).eq(params(instance)))
            });
        let (word, has_contract) = (
            names::flatten(&self.name),
            !self.model().contracts.is_empty(),
        );
        for is_dynamic in [false].into_iter().chain(can_be_dynamic.then_some(true)) {
            let word = if is_dynamic {
                format!("{word}_dyn")
            } else {
                word.clone()
            };
            self.launchers.push(Names {
                is_dynamic,
                bound: taken.item(&names::camel_case(&word)),
                method: taken.method(&word),
                unchecked: has_contract.then(|| taken.method(&format!("{word}_unchecked"))),
            });
        }
    }

    /// The instance that lends its names, its comment and its contract to the documentation.
    fn model(&self) -> &'a Kernel {
        let kernels = self.instances.iter().map(|it| it.kernel).rev();
        let best = kernels.max_by_key(|it| it.template_params.len());
        best.expect("a template has an instance")
    }
}

/// An argument as Rust has it, and its type if it is a constant.
fn argument(scope: &Scope, argument: &TemplateArgument) -> Option<(Argument, Option<Scalar>)> {
    let scalar = |name: &str| builtin::keywords(name).or((name == "bool").then_some(Scalar::Bool));
    Some(match argument {
        TemplateArgument::Type(name) => {
            let known = scope
                .types
                .contains_key(name.as_str())
                .then(|| Type::Named(name.clone()));
            let ty = scalar(name)
                .map(Type::Scalar)
                .or(builtin::record(name))
                .or(known);
            (
                ty.map_or_else(|| Argument::Marker(name.clone()), Argument::Type),
                None,
            )
        }
        TemplateArgument::Constant { ty, value } => {
            let of_enum = || match scope.interface().shape(ty) {
                Some(Shape::Enum { repr, .. }) => *repr,
                _ => Scalar::I32,
            };
            let ty = scalar(ty).unwrap_or_else(of_enum);
            let range = if ty == Scalar::Bool {
                0..=1
            } else {
                ty.range()?
            };
            let value = builtin::same_bits(ty, *value);
            range
                .contains(&value)
                .then_some((Argument::Constant(value), Some(ty)))?
        }
    })
}

/// How a parameter is passed, apart from the type that it is or points to.
#[derive(PartialEq)]
enum Passing {
    Pointer { mutable: bool },
    Handle,
    Untyped,
    Value { holds_pointer: bool },
}

fn passing(scope: &Scope, ty: &Type) -> Passing {
    match ty {
        Type::Pointer { mutable, .. } | Type::Slice { mutable, .. } => {
            Passing::Pointer { mutable: *mutable }
        }
        Type::Handle(_) => Passing::Handle,
        Type::Opaque { .. } => Passing::Untyped,
        _ => Passing::Value {
            holds_pointer: scope.interface().holds_pointer(ty),
        },
    }
}

/// How the parameter `at` depends on the template's. In its `pattern`, those are `$0`, `$1` and so on.
fn dependence(instances: &[Instance], at: usize, pattern: Option<&str>) -> Dependence {
    let types = || {
        instances
            .iter()
            .map(|it| (subject(&it.kernel.params[at].ty), it))
    };
    let first = subject(&instances[0].kernel.params[at].ty);
    let is_untyped = matches!(instances[0].kernel.params[at].ty, Type::Opaque { .. });
    if is_untyped || (pattern.is_none_or(|it| !it.contains('$')) && types().all(|it| it.0 == first))
    {
        return Dependence::None;
    }
    let own = pattern.map(|it| {
        it.strip_suffix('*')
            .unwrap_or(it)
            .trim_end_matches(" const")
    });
    let parameter = own.and_then(|it| it.strip_prefix('$')?.parse::<usize>().ok());
    // A mangled name has `unsigned long` for a `size_t`.
    let is_argument = |ty: &Type, argument: Option<&Argument>| match (ty, argument) {
        (Type::Scalar(Scalar::Usize), Some(Argument::Type(Type::Scalar(Scalar::U64))))
        | (Type::Scalar(Scalar::Isize), Some(Argument::Type(Type::Scalar(Scalar::I64)))) => true,
        _ => matches!(argument, Some(Argument::Type(argument)) if argument == ty),
    };
    match parameter
        .filter(|&index| types().all(|(ty, it)| is_argument(ty, it.arguments.get(index))))
    {
        Some(index) => Dependence::Parameter(index),
        None => Dependence::Associated,
    }
}
