//! The one PTX parser. It reads what a module declares, and leaves judging the code to ptxas.

mod lexer;
mod parser;
#[cfg(test)]
mod tests;

use std::ops::Range;

use lexer::Lexer;

use crate::{
    interface::{Bounds, Layout, Space},
    limits::MAX_KERNELS,
    message::error_messages,
    target::{Arch, PtxIsa},
};

/// The declarations of one PTX file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Module {
    isa: PtxIsa,
    target: Arch,
    entries: Vec<Entry>,
    variables: Vec<Variable>,
    functions: Vec<(String, Range<usize>)>,
}

/// A kernel that the module defines.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// The name after `.entry`.
    pub name: String,
    /// Its parameters, in order.
    pub params: Vec<Slot>,
    /// Its launch bounds.
    pub bounds: Bounds,
}

/// A `.global` or `.const` variable that the module defines.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variable {
    /// The name that the driver knows.
    pub name: String,
    /// The memory that holds it.
    pub space: Space,
    /// Its size and kind.
    pub slot: Slot,
}

/// What PTX tells of the type of a parameter or a variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Slot {
    /// Its size and alignment.
    pub layout: Layout,
    /// Whether it is an integer or a float.
    pub class: Class,
}

/// The kind of value in a [`Slot`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// An integer of either sign, or a pointer.
    Integer,
    /// One `.f32` or `.f64`.
    Float,
    /// Anything else: untyped bits, or several values.
    Bits,
}

/// Why a text is not PTX.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    line: usize,
    kind: ErrorKind,
}

error_messages!(Error {
    Self { line, kind } => "line {line}: {kind}",
});

#[derive(Debug, Clone, PartialEq, Eq)]
enum ErrorKind {
    Expected(&'static str),
    Unclosed,
    Repeated(String),
    AddressSize,
    TooManyKernels,
}

error_messages!(ErrorKind {
    Self::Expected(what) => "expected {what}",
    Self::Unclosed => "this `{{` is never closed; the file may be cut short",
    Self::Repeated(name) => "the kernel `{name}` is defined twice",
    Self::AddressSize => "only `.address_size 64` is supported",
    Self::TooManyKernels => "it is over the limit of {MAX_KERNELS} kernels; split it into several files",
});

impl Module {
    /// Reads PTX from any producer.
    pub fn parse(text: &str) -> Result<Self, Error> {
        parser::module(&mut Lexer::new(text))
    }

    /// The `.version`.
    pub fn isa(&self) -> PtxIsa {
        self.isa
    }

    /// The `.target`.
    pub fn target(&self) -> Arch {
        self.target
    }

    /// The kernels, in the order of the text.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The variables that host code can reach, in the order of the text.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The name of each kernel and `.func`, and where in the text its body is.
    pub fn functions(&self) -> &[(String, Range<usize>)] {
        &self.functions
    }
}

/// `text` with `isa` as its `.version`. A text that does not start with one is left as it is.
pub fn with_isa(text: &str, isa: PtxIsa) -> String {
    let mut lexer = Lexer::new(text);
    match lexer.eat(".version").then(|| lexer.next_span()).flatten() {
        Some(span) => format!("{}{isa}{}", &text[..span.start], &text[span.end..]),
        None => text.to_owned(),
    }
}

/// `text` with `target` as its `.target`. A text that does not start with a header is left as it is.
pub fn with_target(text: &str, target: Arch) -> String {
    let mut header = tokens(text).skip(2);
    match (header.next(), header.next()) {
        (Some(directive), Some(span)) if &text[directive.clone()] == ".target" => {
            format!("{}{target}{}", &text[..span.start], &text[span.end..])
        }
        _ => text.to_owned(),
    }
}

/// The `.target` of `text`, of which only the header is read.
pub fn target_of(text: &str) -> Result<Arch, Error> {
    Ok(parser::headers(&mut Lexer::new(text))?.1)
}

/// Where each token of `text` is.
pub fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut lexer = Lexer::new(text);
    std::iter::from_fn(move || lexer.next_span())
}
