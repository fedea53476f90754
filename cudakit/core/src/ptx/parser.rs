//! The grammar of a module's top level.

use std::collections::BTreeSet;

use super::{Class, Entry, Error, ErrorKind, Module, Slot, Variable, lexer::Lexer};
use crate::{
    interface::{Bounds, Layout, Space},
    limits::MAX_KERNELS,
    target::{Arch, PtxIsa},
};

pub(super) fn headers(lexer: &mut Lexer<'_>) -> Result<(PtxIsa, Arch), Error> {
    let isa = header(lexer, ".version", "`.version`, as in `.version 8.0`")?;
    let target = header(lexer, ".target", "`.target`, as in `.target sm_80`")?;
    Ok((isa, target))
}

pub(super) fn module(lexer: &mut Lexer<'_>) -> Result<Module, Error> {
    let (isa, target) = headers(lexer)?;
    let mut module = Module {
        isa,
        target,
        entries: Vec::new(),
        variables: Vec::new(),
        functions: Vec::new(),
    };
    let mut names = BTreeSet::new();
    let mut previous = "";
    // After `.func`, its name, which is empty until it is read.
    let mut function = None;
    while let Some(token) = lexer.next() {
        match token {
            ".address_size" if !lexer.eat("64") => return Err(lexer.error(ErrorKind::AddressSize)),
            ".entry" => {
                if let Some(entry) = entry(lexer)? {
                    if names.len() == MAX_KERNELS {
                        return Err(lexer.error(ErrorKind::TooManyKernels));
                    }
                    if !names.insert(entry.name.clone()) {
                        return Err(lexer.error(ErrorKind::Repeated(entry.name)));
                    }
                    module
                        .functions
                        .push((entry.name.clone(), lexer.skip_body()?));
                    module.entries.push(entry);
                }
            }
            ".global" | ".const" if previous != ".extern" => {
                let space = match token {
                    ".const" => Space::Constant,
                    _ => Space::Global,
                };
                variables(lexer, space, &mut module.variables)?;
            }
            // The attributes of a `.func`, or its parameters, which may name a state space.
            "(" => enclosed(lexer).for_each(drop),
            // The body of a `.func`, or a debug section.
            "{" => {
                let body = lexer.skip_body()?;
                module
                    .functions
                    .extend(function.take().map(|name: &str| (name.to_owned(), body)));
            }
            ".func" => function = Some(""),
            ";" => function = None,
            _ if function == Some("") && !token.starts_with('.') => function = Some(token),
            _ => {}
        }
        previous = token;
    }
    Ok(module)
}

fn header<T: std::str::FromStr>(
    lexer: &mut Lexer<'_>,
    directive: &str,
    expected: &'static str,
) -> Result<T, Error> {
    let value = lexer.eat(directive).then(|| lexer.next()?.parse().ok());
    value
        .flatten()
        .ok_or_else(|| lexer.error(ErrorKind::Expected(expected)))
}

/// Reads from `.entry` to the `{` of the body. A declaration without one gives `None`.
fn entry(lexer: &mut Lexer<'_>) -> Result<Option<Entry>, Error> {
    let name = name(lexer)?.to_owned();
    let mut params = Vec::new();
    if lexer.eat("(") && !lexer.eat(")") {
        loop {
            params.push(param(lexer)?);
            match lexer.next() {
                Some(",") => {}
                Some(")") => break,
                _ => return Err(lexer.error(ErrorKind::Expected("`,` or `)` after a parameter"))),
            }
        }
    }
    let mut bounds = Bounds::default();
    loop {
        match lexer.next() {
            Some(".maxntid") => bounds.max_threads = Some(extents(lexer)?),
            Some(".reqntid") => bounds.required_threads = Some(extents(lexer)?),
            Some(".reqnctapercluster") => bounds.cluster = Some(extents(lexer)?),
            Some(".maxclusterrank") => bounds.max_cluster_blocks = Some(number(lexer)?),
            Some(".explicitcluster") => bounds.explicit_cluster = true,
            Some(".blocksareclusters") => bounds.blocks_are_clusters = true,
            Some(".pragma") => while lexer.next().is_some_and(|token| token != ";") {},
            Some(";") => return Ok(None),
            Some(".entry" | ".func") | None => {
                return Err(lexer.error(ErrorKind::Expected("the kernel's body")));
            }
            Some("{") => break,
            Some(_) => {}
        }
    }
    Ok(Some(Entry {
        name,
        params,
        bounds,
    }))
}

fn param(lexer: &mut Lexer<'_>) -> Result<Slot, Error> {
    if !lexer.eat(".param") {
        return Err(lexer.error(ErrorKind::Expected("`.param`")));
    }
    let element = Element::read(lexer)?;
    name(lexer)?;
    let count = dimensions(lexer)?.count;
    element
        .slot(count)
        .ok_or_else(|| lexer.error(ErrorKind::Expected("a parameter of a known type and size")))
}

/// Reads what follows `.global` or `.const`. Textures and the like have no size, and are left out.
fn variables(lexer: &mut Lexer<'_>, space: Space, all: &mut Vec<Variable>) -> Result<(), Error> {
    let element = Element::read(lexer)?;
    let space = if element.managed {
        Space::Managed
    } else {
        space
    };
    loop {
        let name = name(lexer)?.to_owned();
        let Dimensions { mut count, open } = dimensions(lexer)?;
        let is_family = lexer.eat("<");
        if open {
            count = count.saturating_mul(initialiser_length(lexer)?);
        }
        if let Some(slot) = element.slot(count).filter(|_| !is_family) {
            all.push(Variable { name, space, slot });
        }
        loop {
            match lexer.next() {
                Some("{") => lexer.skip_block()?,
                Some(",") => break,
                Some(";") => return Ok(()),
                Some(_) => {}
                None => return Err(lexer.error(ErrorKind::Expected("`;` after a variable"))),
            }
        }
    }
}

/// Takes `= {a, b, c}` and counts its items.
fn initialiser_length(lexer: &mut Lexer<'_>) -> Result<u64, Error> {
    if !(lexer.eat("=") && lexer.eat("{")) {
        return Ok(0);
    }
    let mut length = 1;
    loop {
        match lexer.next() {
            Some("{") => lexer.skip_block()?,
            Some(",") => length += 1,
            Some("}") => return Ok(length),
            Some(_) => {}
            None => return Err(lexer.error(ErrorKind::Unclosed)),
        }
    }
}

/// The directives before a name.
struct Element {
    scalar: Option<(u64, Class)>,
    lanes: u64,
    align: Option<u64>,
    managed: bool,
}

impl Element {
    fn read(lexer: &mut Lexer<'_>) -> Result<Self, Error> {
        let mut element = Self {
            scalar: None,
            lanes: 1,
            align: None,
            managed: false,
        };
        let mut is_pointer = false;
        while let Some(directive) = lexer.peek().and_then(|token| token.strip_prefix('.')) {
            lexer.next();
            match directive {
                "ptr" => is_pointer = true,
                // After `.ptr`, it is the alignment of what is pointed to.
                "align" if is_pointer => _ = number::<u64>(lexer)?,
                "align" => element.align = Some(number(lexer)?),
                "v2" => element.lanes = 2,
                "v4" => element.lanes = 4,
                "v8" => element.lanes = 8,
                "attribute" if lexer.eat("(") => {
                    enclosed(lexer).for_each(|token| element.managed |= token == ".managed");
                }
                _ => element.scalar = element.scalar.or(scalar(directive)),
            }
        }
        Ok(element)
    }

    fn slot(&self, count: u64) -> Option<Slot> {
        let (size, class) = self.scalar?;
        let size = size * self.lanes;
        let layout = Layout::new(size.checked_mul(count)?, self.align.unwrap_or(size))?;
        let class = match (self.lanes, count) {
            (1, 1) => class,
            _ => Class::Bits,
        };
        Some(Slot { layout, class })
    }
}

/// The tokens before the `)` that closes the `(` just taken.
fn enclosed<'a>(lexer: &mut Lexer<'a>) -> impl Iterator<Item = &'a str> {
    let mut depth = 1_usize;
    std::iter::from_fn(|| lexer.next()).take_while(move |&token| {
        depth = depth + usize::from(token == "(") - usize::from(token == ")");
        depth > 0
    })
}

fn scalar(name: &str) -> Option<(u64, Class)> {
    Some(match name {
        "u64" | "s64" => (8, Class::Integer),
        "u32" | "s32" => (4, Class::Integer),
        "u16" | "s16" => (2, Class::Integer),
        "u8" | "s8" => (1, Class::Integer),
        "f32" => (4, Class::Float),
        "f64" => (8, Class::Float),
        "b8" => (1, Class::Bits),
        "b16" | "f16" | "bf16" => (2, Class::Bits),
        "b32" | "f16x2" | "bf16x2" => (4, Class::Bits),
        "b64" => (8, Class::Bits),
        "b128" => (16, Class::Bits),
        _ => return None,
    })
}

/// The brackets after a name.
struct Dimensions {
    /// The product of the lengths that are given.
    count: u64,
    /// Whether one is empty, and so takes its length from the initialiser.
    open: bool,
}

fn dimensions(lexer: &mut Lexer<'_>) -> Result<Dimensions, Error> {
    let (mut count, mut open) = (1_u64, false);
    while lexer.eat("[") {
        if lexer.eat("]") {
            open = true;
            continue;
        }
        count = count.saturating_mul(number(lexer)?);
        if !lexer.eat("]") {
            return Err(lexer.error(ErrorKind::Expected("`]`")));
        }
    }
    Ok(Dimensions { count, open })
}

/// One to three numbers; those left out are 1.
fn extents(lexer: &mut Lexer<'_>) -> Result<[u32; 3], Error> {
    let mut extents = [number(lexer)?, 1, 1];
    for extent in &mut extents[1..] {
        if lexer.eat(",") {
            *extent = number(lexer)?;
        }
    }
    Ok(extents)
}

fn number<T: TryFrom<u64>>(lexer: &mut Lexer<'_>) -> Result<T, Error> {
    let token = lexer.next().unwrap_or_default();
    let token = token.strip_suffix('U').unwrap_or(token);
    let (digits, radix) = match token.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&token[2..], 16),
        [b'0', b'b' | b'B', ..] => (&token[2..], 2),
        [b'0', ..] => (token, 8),
        _ => (token, 10),
    };
    let value = u64::from_str_radix(digits, radix).ok();
    value
        .and_then(|value| T::try_from(value).ok())
        .ok_or_else(|| lexer.error(ErrorKind::Expected("a number")))
}

fn name<'a>(lexer: &mut Lexer<'a>) -> Result<&'a str, Error> {
    let is_name = |token: &&str| matches!(token.as_bytes()[0], b'_' | b'$' | b'%' | b'a'..=b'z' | b'A'..=b'Z');
    lexer
        .next()
        .filter(is_name)
        .ok_or_else(|| lexer.error(ErrorKind::Expected("a name")))
}
