//! A kernel's signature, contract and comment as text, made while compiling.
//!
//! The text is a static in the PTX, where `cudakit-build` reads it and takes it out. It is in the
//! syntax of a bundle's manifest: a line of parameters, and a line `PATH=SHAPE` for each use of a
//! struct.

/// What the host must know of a type.
#[derive(Debug, Clone, Copy)]
pub enum Type {
    /// One that is spelled in full.
    Word(&'static str),
    /// A pointer or a slice: the text before the element's, and after it.
    Around(&'static str, &'static Type, &'static str),
    /// An array, with its length.
    Array(usize, &'static Type),
    /// A struct.
    Struct {
        /// Its name, after those of its crate and modules.
        path: &'static str,
        /// Its size.
        size: usize,
        /// Its alignment.
        align: usize,
        /// Its fields, as declared.
        fields: &'static [Field],
    },
}

/// A field of a struct.
#[derive(Debug)]
pub struct Field {
    /// Bytes from the start of the struct.
    pub offset: usize,
    /// Its name.
    pub name: &'static str,
    /// Its type.
    pub ty: Type,
}

/// The length of [`signature`].
pub const fn signature_len(params: &[(&str, Type)]) -> usize {
    Text::<0>::of(params).len
}

/// The text for these names and types.
pub const fn signature<const LEN: usize>(params: &[(&str, Type)]) -> [u8; LEN] {
    Text::of(params).bytes
}

/// What `#[kernel]` is told besides the signature.
#[derive(Debug)]
pub struct Notes {
    /// The file and the line of the kernel.
    pub place: &'static str,
    /// Its contract, or nothing.
    pub clauses: &'static str,
    /// The name and the value of each constant in that.
    pub constants: &'static [(&'static str, i128)],
    /// Its documentation.
    pub comment: &'static str,
}

impl Notes {
    /// The length of [`text`](Self::text).
    pub const fn text_len(&self) -> usize {
        Text::<0>::of_notes(self).len
    }

    /// The four parts, with a `\x1e` between them.
    pub const fn text<const LEN: usize>(&self) -> [u8; LEN] {
        Text::of_notes(self).bytes
    }
}

/// Counts all that is written, and keeps what fits.
struct Text<const LEN: usize> {
    bytes: [u8; LEN],
    len: usize,
}

/// A `for` loop that runs while compiling.
macro_rules! each {
    ($item:pat in $items:expr => $body:block) => {
        let mut rest = $items;
        while let [$item, others @ ..] = rest {
            $body
            rest = others;
        }
    };
}

impl<const LEN: usize> Text<LEN> {
    const fn of(params: &[(&str, Type)]) -> Self {
        let mut text = Self {
            bytes: [0; LEN],
            len: 0,
        };
        each!((name, ty) in params => { text.item(name, ty) });
        text.word("\n");
        each!((_, ty) in params => { text.definitions(ty) });
        text
    }

    const fn of_notes(notes: &Notes) -> Self {
        let mut text = Self {
            bytes: [0; LEN],
            len: 0,
        };
        // Only a contract's errors need the place, so moving any other kernel changes nothing.
        text.word(if notes.clauses.is_empty() {
            ""
        } else {
            notes.place
        });
        text.word("\x1e").word(notes.clauses).word("\x1e");
        each!((name, value) in notes.constants => {
            text.word(name).word(if *value < 0 { "=-" } else { "=" });
            text.digits(value.unsigned_abs()).word(";");
        });
        text.word("\x1e").word(notes.comment);
        text
    }

    const fn item(&mut self, name: &str, ty: &Type) {
        self.word(name).word(": ").ty(ty).word(";");
    }

    const fn ty(&mut self, ty: &Type) -> &mut Self {
        match *ty {
            Type::Word(word) => self.word(word),
            Type::Around(before, inner, after) => self.word(before).ty(inner).word(after),
            Type::Array(len, element) => self.word("[").number(len).word("]").ty(element),
            Type::Struct { path, .. } => self.word("{").word(path).word("}"),
        }
    }

    const fn definitions(&mut self, ty: &Type) {
        match *ty {
            Type::Word(_) => {}
            Type::Around(_, inner, _) | Type::Array(_, inner) => self.definitions(inner),
            Type::Struct {
                path,
                size,
                align,
                fields,
            } => {
                self.word(path).word("=struct(");
                self.number(size).word(",").number(align).word(") ");
                each!(field in fields => {
                    self.number(field.offset).word(" ").item(field.name, &field.ty);
                });
                self.word("\n");
                each!(field in fields => { self.definitions(&field.ty) });
            }
        }
    }

    const fn number(&mut self, number: usize) -> &mut Self {
        self.digits(number as u128)
    }

    const fn digits(&mut self, number: u128) -> &mut Self {
        if number >= 10 {
            self.digits(number / 10);
        }
        self.byte(b'0' + (number % 10) as u8);
        self
    }

    const fn word(&mut self, word: &str) -> &mut Self {
        each!(byte in word.as_bytes() => { self.byte(*byte) });
        self
    }

    const fn byte(&mut self, byte: u8) {
        if self.len < LEN {
            self.bytes[self.len] = byte;
        }
        self.len += 1;
    }
}
