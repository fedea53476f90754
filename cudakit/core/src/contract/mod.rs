//! A kernel's contract: the shape of its launches, and what its arguments must satisfy.
//!
//! A contract is text in three stages, each of which adds to the one before:
//!
//! | In | It reads |
//! |---|---|
//! | the source | `grid(rows) block(WARPS * 32) len(x, rows)` |
//! | a manifest, with the compiler's constants | `…; WARPS=4` |
//! | the runtime's table, with the places of the arguments | `…; rows=i4@1+0; WARPS=4; x=buffer@0+0` |

mod check;
mod expr;
mod parser;
mod shortcut;
#[cfg(test)]
mod tests;

use std::{fmt, str::FromStr};

pub use check::{Arguments, Buffer, Geometry, Refusal};
pub(crate) use expr::Expr;
pub use parser::SyntaxError;
pub use shortcut::Shortcut;

use crate::parse;

/// Separates the clauses from the meanings of their names, and those from each other.
pub const SEPARATOR: char = ';';

/// The clauses of one kernel, and as much as is known of the names in them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Contract {
    pub(crate) clauses: Vec<Clause>,
    /// In the order of their first use. Clauses refer to them by index.
    pub(crate) names: Vec<Name>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Clause {
    /// One to three sizes.
    Shape(Level, Vec<Expr>),
    Shared(Expr),
    Len(usize, Expr),
    Nullable(usize),
    Align(usize, Expr),
    Require(Expr),
}

/// What a [`Clause::Shape`] counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Level {
    Threads,
    Grid,
    Block,
    Cluster,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Name {
    /// Such as `n`, `shape.dims[2]`, `tile::ROWS` or `sizeof(T)`.
    pub text: String,
    pub meaning: Meaning,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meaning {
    Unknown,
    Constant(i128),
    Integer { at: Place, size: u8, signed: bool },
    Buffer(Place),
}

/// Where among a launch's arguments a value or a pointer lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    /// The argument's position, as PTX counts them.
    pub argument: usize,
    /// Bytes from the argument's start.
    pub offset: usize,
}

impl Contract {
    /// Reads clauses as an author writes them.
    pub fn parse(clauses: &str) -> Result<Self, SyntaxError> {
        parser::parse(clauses)
    }

    /// The number of clauses.
    pub fn clause_count(&self) -> usize {
        self.clauses.len()
    }

    /// Each name in the clauses, once.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(|it| it.text.as_str())
    }

    /// Makes `name` stand for a constant, if a clause uses it.
    pub fn define(&mut self, name: &str, value: i128) {
        if let Some(name) = self.names.iter_mut().find(|it| it.text == name) {
            name.meaning = Meaning::Constant(value);
        }
    }

    /// The text of each clause, spaced in one way whatever its author typed.
    pub fn clause_texts(&self) -> impl Iterator<Item = String> {
        self.clauses.iter().map(|it| self.spell(it))
    }

    pub(crate) fn spell(&self, clause: &Clause) -> String {
        let (keyword, buffer, operands) = clause.parts();
        let buffer = buffer.map(|at| self.names[at].text.clone());
        let mut parts = Vec::from_iter(buffer);
        parts.extend(operands.iter().map(|it| it.spell(&self.names)));
        format!("{keyword}({})", parts.join(", "))
    }
}

/// The parameter or the constant that `name` starts from: `shape` of `shape.dims[2]`.
pub fn root(name: &str) -> &str {
    name.split(['.', '[']).next().unwrap_or(name)
}

impl Clause {
    /// Its keyword, the buffer that it is about, and its expressions.
    pub(crate) fn parts(&self) -> (&'static str, Option<usize>, &[Expr]) {
        let one = std::slice::from_ref;
        match self {
            Self::Shape(Level::Threads, sizes) => ("threads", None, sizes),
            Self::Shape(Level::Grid, sizes) => ("grid", None, sizes),
            Self::Shape(Level::Block, sizes) => ("block", None, sizes),
            Self::Shape(Level::Cluster, sizes) => ("cluster", None, sizes),
            Self::Shared(bytes) => ("shared", None, one(bytes)),
            Self::Len(buffer, len) => ("len", Some(*buffer), one(len)),
            Self::Nullable(buffer) => ("nullable", Some(*buffer), &[]),
            Self::Align(buffer, bytes) => ("align", Some(*buffer), one(bytes)),
            Self::Require(condition) => ("require", None, one(condition)),
        }
    }
}

impl fmt::Display for Contract {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.clause_texts()).join(" "))?;
        for Name { text, meaning } in &self.names {
            match *meaning {
                Meaning::Unknown => {}
                Meaning::Constant(value) => write!(f, "{SEPARATOR} {text}={value}")?,
                Meaning::Integer { at, size, signed } => {
                    let sign = if signed { 'i' } else { 'u' };
                    write!(f, "{SEPARATOR} {text}={sign}{size}@{at}")?;
                }
                Meaning::Buffer(at) => write!(f, "{SEPARATOR} {text}=buffer@{at}")?,
            }
        }
        Ok(())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}", self.argument, self.offset)
    }
}

impl FromStr for Contract {
    type Err = SyntaxError;

    /// Reads what `Display` writes.
    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let mut parts = text.split(SEPARATOR);
        let mut contract = Self::parse(parts.next().unwrap_or_default())?;
        for part in parts {
            let (text, value) = part.trim_start().split_once('=').unwrap_or_default();
            let name = contract.names.iter_mut().find(|it| it.text == text);
            let Some((name, meaning)) = name.zip(meaning(value)) else {
                return Err(SyntaxError::at(part, "the value of a name in the clauses"));
            };
            name.meaning = meaning;
        }
        Ok(contract)
    }
}

fn meaning(text: &str) -> Option<Meaning> {
    let Some((kind, place)) = text.split_once('@') else {
        return text.parse().ok().map(Meaning::Constant);
    };
    let (argument, offset) = place.split_once('+')?;
    let at = Place {
        argument: parse::digits(argument)?,
        offset: parse::digits(offset)?,
    };
    match kind.split_at_checked(1)? {
        _ if kind == "buffer" => Some(Meaning::Buffer(at)),
        (sign @ ("i" | "u"), size @ ("1" | "2" | "4" | "8" | "16")) => Some(Meaning::Integer {
            at,
            size: parse::digits(size)?,
            signed: sign == "i",
        }),
        _ => None,
    }
}
