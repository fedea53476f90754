//! The fast path for the commonest contracts: those made of products, such as `len(x, rows * 64)`.
//!
//! [`Contract::check`] walks trees with 128-bit arithmetic, whose cost is noticeable beside the 3
//! microseconds that the driver takes for a launch. A shortcut can only accept a launch. It leaves every
//! other launch to `check`, which also explains a refusal.

use super::{Clause, Contract, Expr, Geometry, Level, Meaning, Place, expr::Operator};

/// A contract whose block and shared memory are constant, and whose other clauses compare products.
#[derive(Debug)]
pub struct Shortcut {
    /// The contract holds if the first of each pair is at most the second.
    bounds: Box<[[Product; 2]]>,
    size: [Product; 3],
    /// The constant part of the shape: all but the size.
    geometry: Geometry,
}

/// A constant times up to two counts, by their positions. A position past the arguments counts as 1.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Product {
    constant: u32,
    counts: [u16; 2],
}

impl Shortcut {
    /// The shape of a launch, if its contract surely holds.
    ///
    /// `counts` has for each argument its value if it is an integer, its length if it is a buffer, and
    /// otherwise a negative number.
    #[inline(always)]
    pub fn geometry(&self, counts: &[i64]) -> Option<Geometry> {
        for [lower, upper] in &self.bounds {
            if lower.value(counts)? > upper.value(counts)? {
                return None;
            }
        }
        let mut size = [self.size[0].value(counts)?, 1, 1];
        if self.size[1..] != [Product::ONE; 2] {
            (size[1], size[2]) = (self.size[1].value(counts)?, self.size[2].value(counts)?);
        }
        Some(Geometry {
            size,
            cluster: None,
            ..self.geometry
        })
    }
}

impl Product {
    const NONE: u16 = u16::MAX;
    const ONE: Self = Self {
        constant: 1,
        counts: [Self::NONE; 2],
    };

    #[inline(always)]
    fn value(self, counts: &[i64]) -> Option<u64> {
        let [a, b] = self
            .counts
            .map(|at| counts.get(usize::from(at)).map_or(1, |it| *it));
        if a | b < 0 {
            return None;
        }
        (a as u64)
            .checked_mul(b as u64)?
            .checked_mul(self.constant.into())
    }

    fn count(at: Place) -> Option<Self> {
        let first = u16::try_from(at.argument)
            .ok()
            .filter(|&it| it != Self::NONE && at.offset == 0)?;
        Some(Self {
            counts: [first, Self::NONE],
            ..Self::ONE
        })
    }

    fn times(self, other: Self) -> Option<Self> {
        let mut counts = [self.counts, other.counts].concat();
        counts.sort_unstable();
        let constant = self.constant.checked_mul(other.constant)?;
        (counts[2] == Self::NONE).then(|| Self {
            constant,
            counts: [counts[0], counts[1]],
        })
    }
}

impl Contract {
    /// Its fast path, if it is simple enough for one.
    pub fn shortcut(&self) -> Option<Shortcut> {
        let (mut bounds, mut size, mut geometry) =
            (Vec::new(), [Product::ONE; 3], Geometry::default());
        let constant = |expr| {
            self.product(expr)
                .filter(|it| it.counts[0] == Product::NONE)
                .map(|it| it.constant.into())
        };
        for clause in &self.clauses {
            match clause {
                Clause::Shape(level @ (Level::Threads | Level::Grid), sizes) => {
                    geometry.counts_threads = *level == Level::Threads;
                    for (axis, expr) in size.iter_mut().zip(sizes) {
                        *axis = self.product(expr)?;
                    }
                }
                Clause::Shape(Level::Block, sizes) => {
                    for (axis, expr) in geometry.block.insert([1; 3]).iter_mut().zip(sizes) {
                        *axis = constant(expr)?;
                    }
                }
                Clause::Shared(bytes) => geometry.shared = constant(bytes)?,
                Clause::Len(name, len) => {
                    bounds.push([self.product(len)?, self.product(&Expr::Len(*name))?])
                }
                // Null has no count, so such a launch is left to `check`.
                Clause::Nullable(_) => {}
                Clause::Require(Expr::Binary(operator, sides)) => {
                    let [a, b] = [self.product(&sides[0])?, self.product(&sides[1])?];
                    match operator {
                        Operator::LessOrEqual => bounds.push([a, b]),
                        Operator::GreaterOrEqual => bounds.push([b, a]),
                        Operator::Equal => bounds.extend([[a, b], [b, a]]),
                        _ => return None,
                    }
                }
                _ => return None,
            }
        }
        let bounds = bounds.into();
        Some(Shortcut {
            bounds,
            size,
            geometry,
        })
    }

    fn product(&self, expr: &Expr) -> Option<Product> {
        let constant = |value: i128| {
            Some(Product {
                constant: value.try_into().ok()?,
                ..Product::ONE
            })
        };
        match expr {
            Expr::Number(value) => constant(*value),
            Expr::Name(name) | Expr::Len(name) => match self.names[*name].meaning {
                Meaning::Constant(value) => constant(value),
                Meaning::Integer { at, .. } | Meaning::Buffer(at) => Product::count(at),
                Meaning::Unknown => None,
            },
            Expr::Binary(Operator::Multiply, sides) => {
                self.product(&sides[0])?.times(self.product(&sides[1])?)
            }
            _ => None,
        }
    }
}
