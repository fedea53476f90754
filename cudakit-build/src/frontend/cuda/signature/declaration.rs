//! Declarations in the C that nvcc's front end lowers device code to.

use cudakit_core::interface::Type;

/// One declared name and its type.
pub(super) struct Declaration<'a> {
    /// Empty if there is none.
    pub(super) name: &'a str,
    pub(super) base: Base<'a>,
    pub(super) base_is_const: bool,
    /// Applied to the base in order.
    pub(super) layers: Vec<Layer>,
    pub(super) attributes: Attributes,
    pub(super) is_bit_field: bool,
}

/// The type that a declaration starts from.
pub(super) enum Base<'a> {
    /// Keywords alone, without `signed` and `int` where they add nothing: `unsigned long`.
    Builtin(String),
    Typedef(&'a str),
    /// A struct or a union, by its tag.
    Record(&'a str),
    Enum(&'a str),
    /// A struct or a union without a tag, defined in place.
    Anonymous(Record<'a>),
}

#[derive(Clone, Copy)]
pub(super) enum Layer {
    Pointer { is_const: bool },
    Array(Option<u64>),
    Function,
}

/// The definition of a struct or a union, its members still unread.
pub(super) struct Record<'a> {
    pub(super) is_union: bool,
    pub(super) body: &'a str,
    pub(super) attributes: Attributes,
}

/// What `__attribute__`s say of layout.
#[derive(Clone, Copy, Default)]
pub(super) struct Attributes {
    pub(super) align: Option<u64>,
    pub(super) packed: bool,
    /// One of them changes the type in a way that is not followed here.
    pub(super) unknown: bool,
}

/// A cursor over C text. A token is a word or one mark; lines that start with `#` are skipped.
#[derive(Clone)]
pub(super) struct Tokens<'a> {
    rest: &'a str,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { rest: text }
    }

    pub(super) fn rest(&self) -> &'a str {
        self.rest
    }

    /// The next token, or nothing at the end.
    pub(super) fn peek(&mut self) -> &'a str {
        loop {
            let bytes = self.rest.as_bytes();
            let mut end = 0;
            while end < bytes.len()
                && matches!(bytes[end], b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'\\' | 0x80..)
            {
                end += 1;
            }
            self.rest = match bytes {
                [] => return "",
                [b' ' | b'\t' | b'\r' | b'\n', ..] => &self.rest[1..],
                [b'#', ..] => &self.rest[self.rest.find('\n').unwrap_or(bytes.len())..],
                _ => return &self.rest[..end.max(1)],
            };
        }
    }

    pub(super) fn next(&mut self) -> &'a str {
        let token = self.peek();
        self.rest = &self.rest[token.len()..];
        token
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && !self.next().is_empty()
    }

    /// Takes all up to the bracket that closes the one just taken, and returns what lay between.
    pub(super) fn enclosed(&mut self) -> Option<&'a str> {
        let start = self.rest;
        let mut depth = 1_usize;
        while depth > 0 {
            match self.next() {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                "" => return None,
                _ => {}
            }
        }
        Some(&start[..start.len() - self.rest.len() - 1])
    }

    /// Takes the `__align__(N)` that stands before a tag on Windows, and gives `N`.
    pub(super) fn alignment(&mut self) -> Option<u64> {
        (self.eat("__align__") && self.eat("(")).then(|| self.enclosed()?.trim().parse().ok())?
    }

    /// Takes any `__attribute__((...))`s.
    pub(super) fn attributes(&mut self, attributes: &mut Attributes) -> Option<()> {
        while self.eat("__attribute__") {
            let mut inner = Tokens::new(self.eat("(").then(|| self.enclosed())??);
            loop {
                match inner.next().trim_matches('_') {
                    "aligned" => {
                        let align = inner.eat("(").then(|| inner.next().parse().ok()).flatten();
                        attributes.unknown |= align.is_none();
                        attributes.align = attributes.align.max(align);
                    }
                    "packed" => attributes.packed = true,
                    "vector_size" | "ext_vector_type" | "mode" => attributes.unknown = true,
                    _ if inner.peek().is_empty() => break,
                    _ => {}
                }
            }
        }
        Some(())
    }

    /// Takes one declaration, up to the `,`, `;`, `=` or `)` after it.
    pub(super) fn declaration(&mut self) -> Option<Declaration<'a>> {
        let mut attributes = Attributes::default();
        let (base, base_is_const) = self.specifiers(&mut attributes)?;
        let mut layers = Vec::new();
        let name = self.declarator(&mut layers, 0)?;
        let is_bit_field = self.eat(":") && !self.next().is_empty();
        self.attributes(&mut attributes)?;
        (layers.len() <= Type::MAX_DEPTH).then_some(Declaration {
            name,
            base,
            base_is_const,
            layers,
            attributes,
            is_bit_field,
        })
    }

    fn specifiers(&mut self, attributes: &mut Attributes) -> Option<(Base<'a>, bool)> {
        let (mut base, mut keywords, mut is_const) = (None, Vec::new(), false);
        loop {
            match self.peek() {
                "const" => is_const = true,
                "volatile" | "__restrict__" | "register" => {}
                "__attribute__" => {
                    self.attributes(attributes)?;
                    continue;
                }
                "__align__" => {
                    attributes.align = attributes.align.max(Some(self.alignment()?));
                    continue;
                }
                word @ ("float" | "unsigned" | "int" | "long" | "char" | "short" | "double"
                | "void" | "signed" | "__int128" | "_Complex") => keywords.push(word),
                _ if base.is_some() || !keywords.is_empty() => break,
                kind @ ("struct" | "union" | "enum") => {
                    self.next();
                    base = Some(self.tagged(kind)?);
                    continue;
                }
                word if is_word(word) => base = Some(Base::Typedef(word)),
                _ => return None,
            }
            self.next();
        }
        match base {
            Some(base) => keywords.is_empty().then_some((base, is_const)),
            None => Some((Base::Builtin(normalise(&keywords)), is_const)),
        }
    }

    fn tagged(&mut self, kind: &str) -> Option<Base<'a>> {
        let align = self.alignment();
        match (kind, self.next()) {
            ("enum", tag) => is_word(tag).then_some(Base::Enum(tag)),
            (_, "{") => Some(Base::Anonymous(self.record(kind, align)?)),
            (_, tag) => is_word(tag).then_some(Base::Record(tag)),
        }
    }

    /// Takes what follows the `{` of a struct or a union.
    pub(super) fn record(&mut self, kind: &str, align: Option<u64>) -> Option<Record<'a>> {
        let mut record = Record {
            is_union: kind == "union",
            body: self.enclosed()?,
            attributes: Attributes {
                align,
                ..Attributes::default()
            },
        };
        self.attributes(&mut record.attributes)?;
        Some(record)
    }

    fn declarator(&mut self, layers: &mut Vec<Layer>, depth: usize) -> Option<&'a str> {
        while self.eat("*") {
            let mut is_const = false;
            while matches!(self.peek(), "const" | "volatile" | "__restrict__") {
                is_const |= self.next() == "const";
            }
            layers.push(Layer::Pointer { is_const });
        }
        let mut inner = Vec::new();
        let name = match self.peek() {
            "(" if depth < Type::MAX_DEPTH => {
                self.next();
                let name = self.declarator(&mut inner, depth + 1)?;
                self.eat(")").then_some(name)?
            }
            "__val_param" => {
                self.next();
                let name = self.eat("(").then(|| self.next())?;
                (is_word(name) && self.eat(")")).then_some(name)?
            }
            "__attribute__" => "",
            word if is_word(word) => self.next(),
            _ => "",
        };
        // Brackets bind tighter than stars, and the last one is the innermost.
        let first = layers.len();
        loop {
            if self.eat("[") {
                layers.push(Layer::Array(self.enclosed()?.trim().parse().ok()));
            } else if self.eat("(") {
                self.enclosed()?;
                layers.push(Layer::Function);
            } else {
                break;
            }
        }
        layers[first..].reverse();
        layers.append(&mut inner);
        Some(name)
    }
}

pub(super) fn is_word(token: &str) -> bool {
    matches!(
        token.as_bytes(),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'\\' | 0x80.., ..]
    )
}

fn normalise(keywords: &[&str]) -> String {
    if let [word] = keywords {
        return if *word == "signed" { "int" } else { word }.to_owned();
    }
    let kept = keywords
        .iter()
        .filter(|word| !matches!(**word, "signed" | "int"));
    match Vec::from_iter(kept.copied()).join(" ") {
        name if name.is_empty() => "int".into(),
        name => name,
    }
}
