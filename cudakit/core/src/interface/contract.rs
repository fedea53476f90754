//! Holds a contract against the kernel that it is for: its parameters and its launch bounds.

use std::collections::BTreeSet;

use super::{Bounds, Interface, Kernel, Scalar, Shape, Type};
use crate::{
    contract::{self, Clause, Contract, Expr, Level, Meaning, Place},
    target::PtxTier,
};

/// The most pointers that a kernel with a contract takes, those in its structs included.
const MAX_BUFFERS: usize = 256;
/// The deepest that its structs and arrays nest.
const MAX_NESTING: usize = 100;
/// The most threads in a block on any device.
const MAX_THREADS: u64 = 1024;

/// Why a kernel cannot have a contract.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Unfit {
    /// The index of the clause to blame, if one is.
    pub clause: Option<usize>,
    reason: String,
}

impl From<String> for Unfit {
    fn from(reason: String) -> Self {
        Self {
            clause: None,
            reason,
        }
    }
}

/// A parameter, or a part of one.
#[derive(Clone)]
struct Part<'a> {
    /// As a clause names it.
    path: String,
    at: Place,
    ty: &'a Type,
}

impl Interface {
    /// `contract`, with the place of each argument that it names, if it makes every launch of
    /// `kernel` in `tier` checkable. It already has the values of its constants.
    pub fn bind(
        &self,
        kernel: &Kernel,
        tier: PtxTier,
        contract: &Contract,
    ) -> Result<Contract, Unfit> {
        let params = params(kernel, tier);
        let (mut text, mut pointers) = (contract.to_string(), Vec::new());
        for param in &params {
            self.find_pointers(param, 0, &mut pointers)?;
            // By name, a slice is passed as a buffer and a length, and the two must agree.
            if let Type::Slice { .. } = param.ty {
                let end = text.find(contract::SEPARATOR).unwrap_or(text.len());
                text.insert_str(end, &format!(" require({0}.len == len({0}))", param.path));
            }
        }
        let mut contract: Contract = text.parse().map_err(|it| format!("{it}"))?;
        let mut faults = Vec::new();
        for name in &mut contract.names {
            let param = params
                .iter()
                .find(|it| it.path == contract::root(&name.text));
            let meaning = match (param, name.meaning) {
                (Some(param), _) => self.meaning(param, &name.text),
                (None, constant @ Meaning::Constant(_)) => Ok(constant),
                (None, _) => Err(unknown(&name.text, &params)),
            };
            name.meaning = *meaning.as_ref().unwrap_or(&Meaning::Unknown);
            faults.push(meaning.err());
        }
        let bounds = kernel.bounds.get(&tier).copied().unwrap_or_default();
        for (index, clause) in contract.clauses.iter().enumerate() {
            let checked = check_names(&contract, clause, &faults)
                .and_then(|()| check_repetition(&contract.clauses[..index], clause))
                .and_then(|()| check_constants(&contract, clause, bounds));
            checked.map_err(|reason| Unfit {
                clause: Some(index),
                reason: format!("in `{}`, {reason}", contract.spell(clause)),
            })?;
        }
        check_coverage(&contract, &pointers, bounds)?;
        Ok(contract)
    }

    /// Whether a value of type `ty` has a pointer in it.
    pub fn holds_pointer(&self, ty: &Type) -> bool {
        self.held(ty).any(|it| matches!(it, Type::Pointer { .. }))
    }

    /// `ty` and every type that a value of it is made of.
    pub fn held<'a>(&'a self, ty: &'a Type) -> impl Iterator<Item = &'a Type> {
        let (mut pending, mut seen) = (vec![ty], BTreeSet::new());
        std::iter::from_fn(move || {
            let ty = pending.pop()?;
            match ty {
                Type::Array(_, element) => pending.push(element),
                Type::Named(name) if seen.insert(name) => {
                    if let Some(Shape::Struct { fields, .. }) = self.shape(name) {
                        pending.extend(fields.iter().map(|it| &it.ty));
                    }
                }
                _ => {}
            }
            Some(ty)
        })
    }

    /// Refuses `part` unless all of `ty`, which it is or points to, has a Rust type.
    fn check_typed(&self, part: &Part, ty: &Type) -> Result<(), String> {
        let reason = self.held(ty).find_map(|ty| match ty {
            Type::Opaque { reason, .. } => Some(reason.clone()),
            Type::Void => Some("it is a `void*`".into()),
            Type::Handle(_) => {
                Some("no clause can describe a texture, a surface or a tensor map".into())
            }
            Type::Named(name) if !self.is_typed_pointee(ty) => Some(
                self.unmapped(name)
                    .map_or(format!("the layout of `{name}` is not known"), Into::into),
            ),
            _ => None,
        });
        reason.map_or(Ok(()), |reason| {
            Err(format!("the parameter `{}` is untyped, so a launcher cannot check it: {reason}; give it a type that Rust has, or the kernel no contract", part.path))
        })
    }

    /// Adds each pointer in `part` to `pointers`, and checks that all of it is typed.
    fn find_pointers<'a>(
        &'a self,
        part: &Part<'a>,
        depth: usize,
        pointers: &mut Vec<Part<'a>>,
    ) -> Result<(), String> {
        if depth > MAX_NESTING || pointers.len() > MAX_BUFFERS {
            return Err(format!(
                "it is over the limit of {MAX_BUFFERS} pointers, or of {MAX_NESTING} structs within each other"
            ));
        }
        if let Type::Pointer { to, .. } | Type::Slice { of: to, .. } = part.ty {
            self.check_typed(part, to)?;
            if self.holds_pointer(to) {
                return Err(format!(
                    "`{}` leads to pointers in device memory, which a launcher cannot check; pass them as parameters, or give the kernel no contract",
                    part.path
                ));
            }
            pointers.extend(matches!(part.ty, Type::Pointer { .. }).then(|| part.clone()));
            return Ok(());
        }
        self.check_typed(part, part.ty)?;
        match self.holds_pointer(part.ty) {
            true => self
                .members(part)
                .try_for_each(|it| self.find_pointers(&it, depth + 1, pointers)),
            false => Ok(()),
        }
    }

    /// The fields of a struct, or the elements of an array, as far as they lie within it.
    fn members<'a>(&'a self, whole: &Part<'a>) -> impl Iterator<Item = Part<'a>> {
        (0..).map_while(move |index| self.member(whole, index))
    }

    fn member<'a>(&'a self, whole: &Part<'a>, index: u64) -> Option<Part<'a>> {
        let (step, offset, ty) = match whole.ty {
            Type::Array(_, element) => {
                let offset = index.checked_mul(self.layout(element)?.size())?;
                (format!("[{index}]"), offset, &**element)
            }
            Type::Named(name) => {
                let Shape::Struct { fields, .. } = self.shape(name)? else {
                    return None;
                };
                let field = fields.get(index as usize)?;
                (format!(".{}", field.name), field.offset, &field.ty)
            }
            _ => return None,
        };
        let end = offset.checked_add(self.layout(ty)?.size())?;
        (end <= self.layout(whole.ty)?.size()).then(|| Part {
            path: whole.path.clone() + &step,
            at: Place {
                offset: whole.at.offset + offset as usize,
                ..whole.at
            },
            ty,
        })
    }

    /// The field of the struct `whole` that is called `name`, or else that of a base class.
    fn field<'a>(&'a self, whole: &Part<'a>, name: &str) -> Option<Part<'a>> {
        let mut pending = vec![whole.clone()];
        for _ in 0..MAX_NESTING {
            let whole = pending.pop()?;
            for field in self
                .members(&whole)
                .take_while(|_| matches!(whole.ty, Type::Named(_)))
            {
                match &field.path[whole.path.len() + ".".len()..] {
                    own if own == name => return Some(field),
                    own if own.split('_').next() == Some("base") => pending.push(field),
                    _ => {}
                }
            }
        }
        None
    }

    /// What `path`, which starts at `param`, stands for.
    fn meaning(&self, param: &Part, path: &str) -> Result<Meaning, String> {
        let mut part = param.clone();
        let mut steps = path.split(['.', '[']).skip(1).peekable();
        while let Some(step) = steps.next() {
            let is_last = steps.peek().is_none();
            let member = match (part.ty, step.strip_suffix(']')) {
                (Type::Array(..), Some(index)) => {
                    index.parse().ok().and_then(|it| self.member(&part, it))
                }
                (Type::Slice { .. }, None) if is_last && step == "len" => {
                    let argument = part.at.argument + 1;
                    return integer(
                        Scalar::U64,
                        Place {
                            argument,
                            ..part.at
                        },
                        path,
                    );
                }
                (Type::Vector(lane, lanes), None) if is_last => {
                    let mut axes = ["x", "y", "z", "w"].into_iter().take((*lanes).into());
                    if let Some(axis) = axes.position(|it| it == step) {
                        let offset = part.at.offset + axis * lane.layout().size() as usize;
                        return integer(*lane, Place { offset, ..part.at }, path);
                    }
                    None
                }
                (_, None) => self.field(&part, step),
                _ => None,
            };
            part = member.ok_or_else(|| {
                format!("`{path}` is unknown: `{}` has no such member", part.path)
            })?;
        }
        match part.ty {
            Type::Pointer { .. } | Type::Slice { .. } => Ok(Meaning::Buffer(part.at)),
            Type::Scalar(scalar) => integer(*scalar, part.at, path),
            Type::Named(name) => match self.shape(name) {
                Some(Shape::Enum { repr, .. }) => integer(*repr, part.at, path),
                _ => Err(format!("`{path}` is a struct; name one of its fields")),
            },
            _ => Err(format!(
                "`{path}` is not one integer; name one of its elements"
            )),
        }
    }
}

/// The parameters, by their names in `tier`.
fn params(kernel: &Kernel, tier: PtxTier) -> Vec<Part<'_>> {
    let (names, mut parts, mut argument) = (kernel.param_names.get(&tier), Vec::new(), 0);
    for (index, param) in kernel.params.iter().enumerate() {
        let path = match names.and_then(|it| it.get(index)).unwrap_or(&param.name) {
            name if name.is_empty() => format!("arg{index}"),
            name => name.clone(),
        };
        let (at, ty) = (
            Place {
                argument,
                offset: 0,
            },
            &param.ty,
        );
        parts.push(Part { path, at, ty });
        argument += if matches!(ty, Type::Slice { .. }) {
            2
        } else {
            1
        };
    }
    parts
}

fn integer(scalar: Scalar, at: Place, path: &str) -> Result<Meaning, String> {
    let signed = match scalar.name().as_bytes()[0] {
        b'i' => true,
        _ if scalar == Scalar::Bool => false,
        b'u' => false,
        _ => {
            return Err(format!(
                "`{path}` is a floating-point number, and a contract has only integers"
            ));
        }
    };
    let size = scalar.layout().size() as u8;
    Ok(Meaning::Integer { at, size, signed })
}

fn unknown(name: &str, params: &[Part]) -> String {
    let params = Vec::from_iter(params.iter().map(|it| it.path.as_str())).join(", ");
    format!(
        "`{name}` is unknown: it is neither a parameter ({params}) nor an integer constant that the kernel sees"
    )
}

/// Checks that each name in `clause` is known, and is used as what it is. `faults` has a place for each name.
fn check_names(
    contract: &Contract,
    clause: &Clause,
    faults: &[Option<String>],
) -> Result<(), String> {
    let check = |at: usize, wants_buffer| {
        let name = &contract.names[at].text;
        match (
            &faults[at],
            matches!(contract.names[at].meaning, Meaning::Buffer(_)),
        ) {
            (Some(fault), _) => Err(fault.clone()),
            (None, false) if wants_buffer => Err(format!("`{name}` is not a pointer")),
            (None, true) if !wants_buffer => Err(format!(
                "`{name}` is a pointer; its length is `len({name})`"
            )),
            _ => Ok(()),
        }
    };
    let (_, buffer, operands) = clause.parts();
    buffer.map_or(Ok(()), |at| check(at, true))?;
    let mut pending = Vec::from_iter(operands.iter().rev());
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::Name(at) => check(*at, false)?,
            Expr::Len(at) => check(*at, true)?,
            _ => pending.extend(expr.operands().iter().rev()),
        }
    }
    Ok(())
}

/// Checks that no `earlier` clause gives the same part of the shape.
fn check_repetition(earlier: &[Clause], clause: &Clause) -> Result<(), String> {
    let part = |clause: &Clause| match clause {
        Clause::Shape(Level::Threads, _) => Some("grid"),
        Clause::Shape(..) | Clause::Shared(_) => Some(clause.parts().0),
        _ => None,
    };
    match earlier
        .iter()
        .find(|it| part(it).is_some() && part(it) == part(clause))
    {
        Some(first) => Err(format!(
            "`{}` has given that already; keep one of the two",
            first.parts().0
        )),
        None => Ok(()),
    }
}

/// Checks a clause that no argument decides: it must hold, and fit the kernel's launch bounds.
fn check_constants(contract: &Contract, clause: &Clause, bounds: Bounds) -> Result<(), String> {
    let Some(checked) = contract.check_constant(clause) else {
        return Ok(());
    };
    let geometry = checked.map_err(|it| format!("no launch can succeed: {}", it.reason))?;
    let volume = |axes: [u64; 3]| axes.into_iter().fold(1, u64::saturating_mul);
    let widen = |axes: [u32; 3]| axes.map(u64::from);
    let (shape, unit, required, most) = match (geometry.block, geometry.cluster) {
        (Some(block), _) => {
            let most = bounds
                .max_threads
                .map_or(MAX_THREADS, |it| volume(widen(it)));
            (
                block,
                "threads",
                bounds.required_threads,
                most.min(MAX_THREADS),
            )
        }
        (_, Some(cluster)) => {
            let most = bounds.max_cluster_blocks.map_or(u64::MAX, u64::from);
            (cluster, "blocks", bounds.cluster, most)
        }
        _ => return Ok(()),
    };
    let [x, y, z] = shape;
    match (required.map(widen), volume(shape)) {
        (_, 0) => Err(format!("there are no {unit}")),
        (Some(required @ [a, b, c]), _) if required != shape => Err(format!(
            "{x}x{y}x{z} {unit} contradict the kernel's launch bounds, which require {a}x{b}x{c}"
        )),
        (_, count) if count > most => Err(format!(
            "{count} {unit} contradict the launch bounds of the kernel and the device, which allow at most {most}"
        )),
        _ => Ok(()),
    }
}

/// Checks that the clauses give a whole shape, and a length for each of the `pointers`.
fn check_coverage(contract: &Contract, pointers: &[Part], bounds: Bounds) -> Result<(), String> {
    let measures = |clause: &Clause, at| matches!(clause, Clause::Len(name, _) if contract.names[*name].meaning == Meaning::Buffer(at));
    let is_measured = |pointer: &&Part| contract.clauses.iter().any(|it| measures(it, pointer.at));
    if let Some(Part { path, .. }) = pointers.iter().find(|it| !is_measured(it)) {
        return Err(format!(
            "the pointer `{path}` has no length; add `len({path}, ELEMENTS)`"
        ));
    }
    let has = |level| {
        (contract.clauses.iter()).any(|it| matches!(it, Clause::Shape(own, _) if *own == level))
    };
    Err(match (has(Level::Threads), has(Level::Grid)) {
        (false, false) => "it gives no shape; add `threads(…)`, or `grid(…)` and `block(…)`",
        (_, true) if !has(Level::Block) && bounds.required_threads.is_none() => {
            "`grid` needs `block(…)` beside it"
        }
        _ if bounds.explicit_cluster && bounds.cluster.is_none() && !has(Level::Cluster) => {
            "by its launch bounds the kernel runs only in clusters; add `cluster(…)`"
        }
        _ => return Ok(()),
    }
    .into())
}
