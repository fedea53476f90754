//! Which methods an area has, and what each is called.
//!
//! The symbol of a `static` or anonymous item holds the name of the file's first public one, which
//! `#if` can change. So one kernel or variable may have several symbols, each in its own tiers.

use std::collections::{BTreeSet, HashMap};

use cudakit_core::{
    interface::{Interface, Kernel, Type, Variable},
    target::PtxTier,
};

use super::names::{self, Namespaces, Wish};

pub(super) struct Method<'a> {
    pub(super) name: String,
    /// For a kernel with a contract, the name of the launcher that does not check it.
    pub(super) unchecked: Option<String>,
    pub(super) subject: Subject<'a>,
    /// Where its symbols are in the area's table of kernels, or of variables.
    pub(super) indices: Vec<usize>,
    pub(super) tiers: BTreeSet<PtxTier>,
}

#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    Kernel(&'a Kernel),
    Variable(&'a Variable),
}

impl<'a> Subject<'a> {
    fn wish(self) -> Wish<'a> {
        match self {
            Self::Kernel(it) => Wish {
                name: &it.name,
                key: &it.entry,
                params: match &it.params[..] {
                    [] => vec![&Type::Void],
                    params => params.iter().map(|param| &param.ty).collect(),
                },
            },
            Self::Variable(it) => Wish {
                name: &it.name,
                key: &it.symbol,
                params: Vec::new(),
            },
        }
    }
}

/// The kernels, then the variables. A variable with no one type over all tiers is left out.
pub(super) fn list<'a>(interface: &'a Interface, taken: &mut Namespaces) -> Vec<Method<'a>> {
    let mut methods = Vec::new();
    let mut known = HashMap::new();
    for (index, kernel) in interface.kernels.iter().enumerate() {
        let types = Vec::from_iter(kernel.params.iter().map(|it| &it.ty));
        let at = *known.entry((&kernel.name, types)).or_insert(methods.len());
        add(
            &mut methods,
            at,
            Subject::Kernel(kernel),
            index,
            &kernel.tiers,
        );
    }

    // The type of each name, unless it has several.
    let mut types: HashMap<&str, Option<&Type>> = HashMap::new();
    for Variable { name, ty, .. } in &interface.variables {
        let known = types.entry(name).or_insert(Some(ty));
        *known = known.filter(|it| *it == ty);
    }
    let mut known = HashMap::new();
    let symbols = interface.variables.chunk_by(|a, b| a.symbol == b.symbol);
    for (index, forms) in symbols.enumerate() {
        let variable = &forms[0];
        let has_one_type =
            types[variable.name.as_str()].is_some() && forms.iter().all(|it| it.ty == variable.ty);
        if has_one_type && interface.layout(&variable.ty).is_some() {
            let tiers = forms
                .iter()
                .flat_map(|it| it.tiers.iter().copied())
                .collect();
            let at = *known.entry(&variable.name).or_insert(methods.len());
            add(&mut methods, at, Subject::Variable(variable), index, &tiers);
        }
    }

    let wishes = Vec::from_iter(methods.iter().map(|it| it.subject.wish()));
    for (method, name) in methods.iter_mut().zip(names::assign(&wishes, &["load"])) {
        method.name = taken.methods.add(name);
    }
    for method in &mut methods {
        if matches!(method.subject, Subject::Kernel(it) if !it.contracts.is_empty()) {
            let name = method.name.trim_start_matches("r#");
            method.unchecked = Some(taken.method(&format!("{name}_unchecked")));
        }
    }
    methods
}

/// Adds a symbol to the method at index `at`. If there is no such method yet, or it has another symbol in one
/// of `tiers`, the symbol gets a new method.
fn add<'a>(
    methods: &mut Vec<Method<'a>>,
    at: usize,
    subject: Subject<'a>,
    index: usize,
    tiers: &BTreeSet<PtxTier>,
) {
    match methods.get_mut(at).filter(|it| it.tiers.is_disjoint(tiers)) {
        Some(method) => {
            method.indices.push(index);
            method.tiers.extend(tiers);
        }
        None => methods.push(Method {
            name: String::new(),
            unchecked: None,
            subject,
            indices: vec![index],
            tiers: tiers.clone(),
        }),
    }
}
