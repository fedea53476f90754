//! An index of `*.cudafe1.gpu`: the device code, lowered to C.
//!
//! The file has megabytes of function bodies, so only its type definitions are read line by line,
//! and each of those is taken apart only when a kernel turns out to need it.

use std::collections::{BTreeSet, HashMap};

use super::declaration::{Attributes, Base, Declaration, Layer, Record, Tokens, is_word};

/// Stands before the type of every kernel and every device variable.
const MARKER: &str = " __var_used__ ";

#[derive(Default)]
pub(super) struct Lowered<'a> {
    /// The tag of every struct, union and enum, defined or only declared.
    pub(super) tags: BTreeSet<&'a str>,
    /// By name.
    pub(super) typedefs: HashMap<&'a str, Declaration<'a>>,
    /// By tag: the text after the `{`, the keyword, and any alignment that stands before the tag.
    records: HashMap<&'a str, (&'a str, &'a str, Option<u64>)>,
    /// By tag: the text after the `{`.
    enums: HashMap<&'a str, &'a str>,
    /// By entry name: the text after the `(`. A definition replaces an earlier declaration.
    kernels: HashMap<&'a str, &'a str>,
    pub(super) variables: HashMap<&'a str, Declaration<'a>>,
    /// By the variable's name: the text after the `=`.
    initialisers: HashMap<&'a str, &'a str>,
}

/// The definition of an enum.
pub(super) struct Enumerators<'a> {
    pub(super) values: Vec<(&'a str, i128)>,
    pub(super) attributes: Attributes,
}

impl<'a> Lowered<'a> {
    pub(super) fn index(text: &'a str) -> Self {
        let mut lowered = Self::default();
        let mut types_end = None;
        for (at, _) in text.match_indices(MARKER) {
            types_end.get_or_insert(at);
            lowered.add_entity(&text[at + MARKER.len()..]);
        }
        lowered.add_types(&text[..types_end.unwrap_or(0)]);
        lowered
    }

    fn add_entity(&mut self, text: &'a str) {
        let mut tokens = Tokens::new(text);
        if tokens.eat("extern") {
            return;
        }
        while matches!(tokens.peek(), "static" | "__inline__" | "__attribute__") {
            if tokens.next() == "__attribute__" && tokens.eat("(") {
                tokens.enclosed();
            }
        }
        let mut ahead = tokens.clone();
        if let ("void", name, "(") = (ahead.next(), ahead.next(), ahead.next()) {
            self.kernels.insert(name, ahead.rest());
        } else if let Some(variable) = tokens.declaration() {
            if tokens.eat("=") {
                self.initialisers.insert(variable.name, tokens.rest());
            }
            self.variables.insert(variable.name, variable);
        }
    }

    fn add_types(&mut self, mut text: &'a str) {
        while let Some((line, rest)) = text.split_once('\n') {
            if let [b't' | b's' | b'u' | b'e', ..] = line.as_bytes() {
                self.add_type(Tokens::new(text));
            }
            text = rest;
        }
    }

    fn add_type(&mut self, mut tokens: Tokens<'a>) {
        let kind = tokens.next();
        if kind == "typedef" {
            self.typedefs
                .extend(tokens.declaration().map(|it| (it.name, it)));
        } else if matches!(kind, "struct" | "union" | "enum") {
            let (align, tag) = (tokens.alignment(), tokens.next());
            self.tags.insert(tag);
            match (kind, tokens.next()) {
                ("enum", "{") => _ = self.enums.insert(tag, tokens.rest()),
                (_, "{") => _ = self.records.insert(tag, (tokens.rest(), kind, align)),
                _ => {}
            }
        }
    }

    /// The parameters of the kernel `entry`.
    pub(super) fn params(&self, entry: &str) -> Option<Vec<Declaration<'a>>> {
        let mut tokens = Tokens::new(self.kernels.get(entry)?);
        let mut params = Vec::new();
        let mut ahead = tokens.clone();
        if let (")", _) | ("void", ")") = (ahead.next(), ahead.next()) {
            return Some(params);
        }
        loop {
            params.push(tokens.declaration()?);
            match tokens.next() {
                "," => {}
                ")" => return Some(params),
                _ => return None,
            }
        }
    }

    /// The definition of a struct or a union. One that device code never looks into has none.
    pub(super) fn record(&self, tag: &str) -> Option<Record<'a>> {
        let &(text, kind, align) = self.records.get(tag)?;
        Tokens::new(text).record(kind, align)
    }

    /// The integer that `variable` is initialised with.
    pub(super) fn integer(&self, variable: &str) -> Option<i128> {
        sum(&mut Tokens::new(self.initialisers.get(variable)?))
    }

    /// The tag of the struct or the union that `variable` points to.
    pub(super) fn pointee_tag(&self, variable: &str) -> Option<&'a str> {
        let mut declaration = self.variables.get(variable)?;
        let mut layers = declaration.layers.clone();
        // A longer chain of typedefs than there are would be a circle.
        for _ in 0..=self.typedefs.len() {
            match (&declaration.base, &layers[..]) {
                (Base::Record(tag), [Layer::Pointer { .. }]) => return Some(tag),
                (Base::Typedef(name), _) => declaration = self.typedefs.get(name)?,
                _ => break,
            }
            layers.extend(&declaration.layers);
        }
        None
    }

    pub(super) fn is_enum(&self, tag: &str) -> bool {
        self.enums.contains_key(tag)
    }

    pub(super) fn enumerators(&self, tag: &str) -> Option<Enumerators<'a>> {
        let mut tokens = Tokens::new(self.enums.get(tag)?);
        let mut values = Vec::new();
        let mut value = 0;
        while !tokens.eat("}") {
            let name = Some(tokens.next()).filter(|it| is_word(it))?;
            if tokens.eat("=") {
                value = sum(&mut tokens)?;
            }
            values.push((name, value));
            value += 1;
            tokens.eat(",");
        }
        let mut attributes = Attributes::default();
        tokens.attributes(&mut attributes)?;
        Some(Enumerators { values, attributes })
    }
}

/// Reads an integer constant: `7U`, `(-1)`, or `(-2147483647-1)` for the lowest of a type.
fn sum(tokens: &mut Tokens<'_>) -> Option<i128> {
    let (mut total, mut sign) = (0, 1);
    while !matches!(tokens.peek(), "," | "}" | ";") {
        match tokens.next() {
            "(" | ")" => {}
            "-" => sign = -1,
            number => {
                let number: u64 = number.trim_end_matches(['U', 'L']).parse().ok()?;
                total += sign * i128::from(number);
            }
        }
    }
    Some(total)
}
