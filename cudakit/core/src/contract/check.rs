//! Checks one launch's arguments against a contract.

use super::{
    Clause, Contract, Expr, Level, Meaning, Place,
    expr::{Operator, Undefined},
};

/// The arguments of one launch.
pub trait Arguments {
    /// The integer of `size` bytes at a place, unless it is above `i128::MAX`.
    fn integer(&self, at: Place, size: u8, signed: bool) -> Option<i128>;

    /// What was passed for the pointer at a place. Finding its address may take a call of the driver.
    fn buffer(&self, at: Place, with_address: bool) -> Buffer;
}

/// What was passed for a pointer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Buffer {
    /// Memory of a known length.
    Measured {
        /// The number of its elements.
        len: usize,
        /// Where it starts, if that was asked for.
        address: u64,
    },
    /// The null pointer.
    Null,
    /// Anything else, such as a bare address.
    Unmeasured,
}

/// The shape that a contract gives one launch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Geometry {
    /// The grid, or the threads that it covers.
    pub size: [u64; 3],
    /// Whether `size` counts threads rather than blocks.
    pub counts_threads: bool,
    /// The threads of a block, unless any will do.
    pub block: Option<[u64; 3]>,
    /// The blocks of a cluster.
    pub cluster: Option<[u64; 3]>,
    /// The bytes of dynamic shared memory.
    pub shared: u64,
}

/// A clause that does not hold.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    /// The clause, such as `len(x, n)`.
    pub clause: String,
    /// The values that break it, in words.
    pub reason: String,
}

#[derive(Debug, Clone, Copy)]
enum Failure {
    Undefined(Undefined),
    /// The clause is false. The reason is worked out later, to keep the check fast.
    Unmet,
}

impl From<Undefined> for Failure {
    fn from(cause: Undefined) -> Self {
        Self::Undefined(cause)
    }
}

impl Contract {
    /// The shape of a launch with `arguments`, if every clause holds.
    pub fn check(&self, arguments: &impl Arguments) -> Result<Geometry, Refusal> {
        let (mut geometry, scope) = (Geometry::default(), Scope(self, arguments));
        for clause in &self.clauses {
            if let Err(failure) = scope.apply(clause, &mut geometry) {
                return Err(scope.explain(clause, failure));
            }
        }
        Ok(geometry)
    }

    /// As [`check`](Self::check), for one clause. `None` if it depends on an argument.
    #[cfg(feature = "bundle")]
    pub(crate) fn check_constant(&self, clause: &Clause) -> Option<Result<Geometry, Refusal>> {
        struct Absent;
        impl Arguments for Absent {
            fn integer(&self, _: Place, _: u8, _: bool) -> Option<i128> {
                None
            }

            fn buffer(&self, _: Place, _: bool) -> Buffer {
                Buffer::Unmeasured
            }
        }

        let (mut geometry, scope) = (Geometry::default(), Scope(self, &Absent));
        match scope.apply(clause, &mut geometry) {
            Ok(()) => Some(Ok(geometry)),
            Err(Failure::Undefined(Undefined::Name(_))) => None,
            Err(failure) => Some(Err(scope.explain(clause, failure))),
        }
    }
}

/// A contract with the arguments that its names stand for.
struct Scope<'a, A>(&'a Contract, &'a A);

impl<A: Arguments> Scope<'_, A> {
    fn apply(&self, clause: &Clause, geometry: &mut Geometry) -> Result<(), Failure> {
        let holds = match clause {
            Clause::Len(name, len) => match (self.size(len), self.buffer(*name, false)) {
                (_, Buffer::Null) => self.0.clauses.contains(&Clause::Nullable(*name)),
                (needed, Buffer::Measured { len, .. }) => needed? <= len as u64,
                (needed, Buffer::Unmeasured) => needed.and(Err(Undefined::Name(*name).into()))?,
            },
            Clause::Shape(level, sizes) => {
                let mut axes = [1; 3];
                for (axis, size) in axes.iter_mut().zip(sizes) {
                    *axis = self.size(size)?;
                }
                match level {
                    Level::Threads => (geometry.size, geometry.counts_threads) = (axes, true),
                    Level::Grid => geometry.size = axes,
                    Level::Block => geometry.block = Some(axes),
                    Level::Cluster => geometry.cluster = Some(axes),
                }
                true
            }
            Clause::Shared(bytes) => {
                geometry.shared = self.size(bytes)?;
                true
            }
            Clause::Nullable(_) => true,
            Clause::Align(name, bytes) => match (self.size(bytes)?, self.buffer(*name, true)) {
                (bytes, _) if !bytes.is_power_of_two() => false,
                (bytes, Buffer::Measured { address, .. }) => address & (bytes - 1) == 0,
                (_, Buffer::Null) => true,
                (_, Buffer::Unmeasured) => return Err(Undefined::Name(*name).into()),
            },
            Clause::Require(condition) => self.value(condition)? != 0,
        };
        holds.then_some(()).ok_or(Failure::Unmet)
    }

    fn size(&self, expr: &Expr) -> Result<u64, Failure> {
        self.value(expr)?.try_into().map_err(|_| Failure::Unmet)
    }

    fn value(&self, expr: &Expr) -> Result<i128, Undefined> {
        match expr {
            Expr::Number(number) => Ok(*number),
            Expr::Name(name) => self.integer(*name),
            Expr::Len(name) => match self.buffer(*name, false) {
                Buffer::Measured { len, .. } => Ok(len as i128),
                Buffer::Null => Ok(0),
                Buffer::Unmeasured => Err(Undefined::Name(*name)),
            },
            Expr::Unary(sign, operand) => match (sign, self.value(operand)?) {
                ('-', value) => value.checked_neg().ok_or(Undefined::Overflow),
                ('!', value) => Ok((value == 0).into()),
                (_, value) => Ok(!value),
            },
            Expr::Binary(operator, operands) => match (operator, self.value(&operands[0])?) {
                (Operator::And, 0) => Ok(0),
                (Operator::Or, first) if first != 0 => Ok(1),
                (_, first) => operator.apply(first, self.value(&operands[1])?),
            },
            Expr::Choice(operands) => match self.value(&operands[0])? {
                0 => self.value(&operands[2]),
                _ => self.value(&operands[1]),
            },
        }
    }

    fn integer(&self, name: usize) -> Result<i128, Undefined> {
        let value = match self.0.names[name].meaning {
            Meaning::Integer { at, size, signed } => self.1.integer(at, size, signed),
            Meaning::Constant(value) => Some(value),
            Meaning::Buffer(_) | Meaning::Unknown => None,
        };
        value.ok_or(Undefined::Name(name))
    }

    fn buffer(&self, name: usize, with_address: bool) -> Buffer {
        match self.0.names[name].meaning {
            Meaning::Buffer(at) => self.1.buffer(at, with_address),
            _ => Buffer::Unmeasured,
        }
    }

    #[cold]
    fn explain(&self, clause: &Clause, failure: Failure) -> Refusal {
        let reason = match failure {
            Failure::Unmet => self.unmet(clause),
            Failure::Undefined(Undefined::Name(name)) => {
                let name = &self.0.names[name];
                match name.meaning {
                    Meaning::Buffer(_) => format!(
                        "`{}` has no known length; pass a buffer of its own, or launch unchecked",
                        name.text
                    ),
                    _ => format!("`{}` overflows 128 bits with a sign", name.text),
                }
            }
            Failure::Undefined(cause) => {
                let what = match cause {
                    Undefined::DivisionByZero => "divides by zero",
                    Undefined::NegativeShift => "shifts by a negative number",
                    _ => "overflows 128 bits",
                };
                format!("it {what}{}", self.values(clause.parts().2))
            }
        };
        let clause = self.0.spell(clause);
        Refusal { clause, reason }
    }

    /// Why `clause` is false, though its expressions have values.
    fn unmet(&self, clause: &Clause) -> String {
        let (_, name, operands) = clause.parts();
        let buffer = name.map(|it| {
            (
                &self.0.names[it].text,
                self.buffer(it, matches!(clause, Clause::Align(..))),
            )
        });
        let value = |expr| self.value(expr).unwrap_or_default();
        let no_size = operands.iter().find(|it| self.size(it).is_err());
        match (clause, buffer, no_size) {
            (Clause::Require(condition), ..) => self.falsehood(condition),
            (Clause::Len(..), Some((name, Buffer::Null)), _) => {
                format!("`{name}` is null, and the contract does not say `nullable({name})`")
            }
            (.., Some(size)) => {
                let fault = if value(size) < 0 {
                    "is negative"
                } else {
                    "overflows 64 bits"
                };
                format!(
                    "the size {} {fault}{}",
                    value(size),
                    self.values(std::slice::from_ref(size))
                )
            }
            (Clause::Len(_, needed), Some((name, Buffer::Measured { len, .. })), _) => {
                format!(
                    "`{name}` has {len} elements, and needs {}{}",
                    value(needed),
                    self.values(operands)
                )
            }
            (Clause::Align(_, bytes), Some((name, Buffer::Measured { address, .. })), _)
                if value(bytes).count_ones() == 1 =>
            {
                format!(
                    "`{name}` is aligned to {} bytes, and needs {}",
                    1_u128 << address.trailing_zeros(),
                    value(bytes)
                )
            }
            _ => format!(
                "{} is not a power of two",
                operands.first().map_or(0, value)
            ),
        }
    }

    /// The part of a false `condition` that is to blame, with both sides of a comparison.
    fn falsehood(&self, condition: &Expr) -> String {
        let value = |expr| self.value(expr).unwrap_or_default();
        let values = self.values(std::slice::from_ref(condition));
        match condition {
            Expr::Binary(Operator::And, operands) => {
                self.falsehood(&operands[usize::from(value(&operands[0]) != 0)])
            }
            Expr::Binary(operator, operands) if operator.is_comparison() => {
                let [a, b] = operands.each_ref().map(value);
                format!("{a} {} {b} is false{values}", operator.text())
            }
            _ => format!("`{}` is false{values}", condition.spell(&self.0.names)),
        }
    }

    /// The value of each name in `exprs`, as in ` (rows = 3, len(x) = 8)`.
    fn values(&self, exprs: &[Expr]) -> String {
        let (mut pending, mut found) = (Vec::from_iter(exprs.iter().rev()), Vec::new());
        while let Some(expr) = pending.pop() {
            pending.extend(expr.operands().iter().rev());
            if let (Expr::Name(_) | Expr::Len(_), Ok(value)) = (expr, self.value(expr)) {
                let text = format!("{} = {value}", expr.spell(&self.0.names));
                found.extend((!found.contains(&text)).then_some(text));
            }
        }
        match found.is_empty() {
            true => String::new(),
            false => format!(" ({})", found.join(", ")),
        }
    }
}
