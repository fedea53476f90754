//! Checks that a contract fits its kernel's parameters and launch bounds.

use super::{
    Bounds, Interface, Kernel, Type,
    parts::{Part, params},
};
use crate::{
    contract::{self, Clause, Contract, Expr, Level, Meaning},
    message::error_messages,
    target::PtxTier,
};

/// The most threads in a block on any device.
const MAX_THREADS: u64 = 1024;

/// Why a kernel cannot have a contract.
#[derive(Debug)]
pub struct Unfit {
    /// The index of the clause to blame, if one is.
    pub clause: Option<usize>,
    reason: String,
}

error_messages!(Unfit {
    Self { reason, .. } => "{reason}",
});

impl From<String> for Unfit {
    fn from(reason: String) -> Self {
        Self {
            clause: None,
            reason,
        }
    }
}

impl Interface {
    /// Returns `contract` with the place of each argument that it names, so that a launch can be checked
    /// against it. Fails if it leaves anything about a launch of `kernel` in `tier` unchecked.
    /// `contract` must already have the values of its constants.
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

    /// Whether a contract's operand `name` is an `i8` among the arguments of `kernel`, or an enum of one.
    pub fn is_i8(&self, kernel: &Kernel, name: &str) -> bool {
        let params = kernel.tiers.iter().flat_map(|&tier| params(kernel, tier));
        params
            .filter(|it| it.path == contract::root(name))
            .any(|it| {
                matches!(
                    self.meaning(&it, name),
                    Ok(Meaning::Integer {
                        size: 1,
                        signed: true,
                        ..
                    })
                )
            })
    }
}

fn unknown(name: &str, params: &[Part]) -> String {
    let params = Vec::from_iter(params.iter().map(|it| it.path.as_str())).join(", ");
    format!(
        "`{name}` is unknown: it is neither a parameter ({params}) nor an integer constant that the kernel sees"
    )
}

/// Checks that each name in `clause` is known, and is used as what it is: a pointer or an integer.
/// `faults` says for each name of the contract why it could not be resolved.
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
