//! Reads the clauses of a contract.

use super::{Clause, Contract, Expr, Level, Meaning, Name, expr::Operator};
use crate::message::error_messages;

/// The most words, numbers and marks in a contract.
const MAX_TOKENS: usize = 4096;
/// The deepest that operators and parentheses nest. Evaluation recurses as deep.
const MAX_DEPTH: usize = 64;
/// The most bytes in a name, with its namespaces and fields.
const MAX_NAME: usize = 256;

const CLAUSES: &str =
    "a clause: threads, grid, block, cluster, shared, len, nullable, align or require";

/// Why a text is not a contract.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError(String);

error_messages!(SyntaxError {
    Self(reason) => "{reason}",
});

impl SyntaxError {
    /// For a text that goes on with `rest`, where `expected` should be.
    pub(super) fn at(rest: &str, expected: &str) -> Self {
        let start = String::from_iter(rest.trim().chars().take(24));
        Self(match start.is_empty() {
            true => format!("expected {expected}, but the text ends"),
            false => format!("expected {expected} at `{}`", start.escape_debug()),
        })
    }
}

type Result<T> = std::result::Result<T, SyntaxError>;

struct Parser<'a> {
    rest: &'a str,
    names: Vec<Name>,
    /// How many expressions are being read, one within the other.
    depth: usize,
}

pub(super) fn parse(text: &str) -> Result<Contract> {
    let start = |rest| Parser {
        rest,
        names: Vec::new(),
        depth: 0,
    };
    let (mut counter, mut parser) = (start(text), start(text));
    // Commas do not count, so that the text is no longer for being written with them.
    let mut tokens = std::iter::repeat_with(|| counter.next()).filter(|it| *it != ",");
    if tokens.nth(MAX_TOKENS).is_some_and(|it| !it.is_empty()) {
        return Err(over_limit(MAX_TOKENS, "words, numbers and marks"));
    }
    let mut clauses = Vec::new();
    while clauses.is_empty() || !parser.peek().is_empty() {
        let clause = parser.clause().map_err(|it| with_hint(it, text))?;
        if clause.parts().2.iter().any(|it| height(it) > MAX_DEPTH) {
            return Err(too_deep());
        }
        clauses.push(clause);
        parser.eat(",");
    }
    let names = parser.names;
    Ok(Contract { clauses, names })
}

/// `error`, with the way out if `text` has a name such as `Traits<T>::N`.
fn with_hint(mut error: SyntaxError, text: &str) -> SyntaxError {
    if text
        .split('>')
        .skip(1)
        .any(|it| it.trim_start().starts_with("::"))
    {
        error.0 += "; outside `sizeof`, a name can have no template arguments, so give the value a name \
                    of its own, as with the template parameter `int N = Traits<T>::N`";
    }
    error
}

fn height(expr: &Expr) -> usize {
    // A chain such as `a + b + c` is read in a loop, and may be too deep to recurse into.
    let (mut level, mut height) = (vec![expr], 0);
    while !level.is_empty() {
        level = level.iter().flat_map(|it| it.operands()).collect();
        height += 1;
    }
    height
}

fn over_limit(limit: usize, what: &str) -> SyntaxError {
    SyntaxError(format!(
        "it is over the limit of {limit} {what}; give its parts names, as constants or parameters"
    ))
}

fn too_deep() -> SyntaxError {
    over_limit(MAX_DEPTH, "operations within each other")
}

fn is_word(it: char) -> bool {
    it.is_alphanumeric() || it == '_'
}

fn is_identifier(token: &str) -> bool {
    token.starts_with(|it: char| is_word(it) && !it.is_numeric())
}

impl<'a> Parser<'a> {
    /// The next word, number or mark, or nothing at the end.
    fn peek(&mut self) -> &'a str {
        const PAIRS: [&str; 9] = ["::", "||", "&&", "==", "!=", "<=", ">=", "<<", ">>"];

        self.rest = self.rest.trim_start();
        let rest = self.rest;
        let end = |continues: &dyn Fn(char) -> bool| rest.find(|it| !continues(it));
        let length = match rest.chars().next() {
            None => None,
            Some('0'..='9') => end(&|it| is_word(it) || it == '\'' || it == '.'),
            Some(first) if is_word(first) => end(&is_word),
            Some(_) if PAIRS.iter().any(|it| rest.starts_with(it)) => Some(2),
            Some(mark) => Some(mark.len_utf8()),
        };
        &rest[..length.unwrap_or(rest.len())]
    }

    fn next(&mut self) -> &'a str {
        let token = self.peek();
        self.rest = &self.rest[token.len()..];
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && !self.next().is_empty()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) {
            return Ok(());
        }
        let error = SyntaxError::at(self.rest, &format!("`{token}`"));
        Err(if self.peek() == "as" { cast() } else { error })
    }

    fn clause(&mut self) -> Result<Clause> {
        let start = self.rest;
        let read: fn(&mut Self) -> Result<Clause> = match self.next() {
            "threads" => |it| it.shape(Level::Threads),
            "grid" => |it| it.shape(Level::Grid),
            "block" => |it| it.shape(Level::Block),
            "cluster" => |it| it.shape(Level::Cluster),
            "shared" => |it| Ok(Clause::Shared(it.expression()?)),
            "len" => |it| Ok(Clause::Len(it.name()?, it.second()?)),
            "nullable" => |it| Ok(Clause::Nullable(it.name()?)),
            "align" => |it| Ok(Clause::Align(it.name()?, it.second()?)),
            "require" => |it| Ok(Clause::Require(it.expression()?)),
            _ => return Err(SyntaxError::at(start, CLAUSES)),
        };
        self.enclosed(read)
    }

    fn enclosed<T>(&mut self, read: fn(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let value = read(self)?;
        self.expect(")").map(|()| value)
    }

    fn shape(&mut self, level: Level) -> Result<Clause> {
        let mut sizes = vec![self.expression()?];
        while sizes.len() < 3 && self.peek() == "," {
            sizes.push(self.second()?);
        }
        Ok(Clause::Shape(level, sizes))
    }

    /// A comma and an expression.
    fn second(&mut self) -> Result<Expr> {
        self.expect(",")?;
        self.expression()
    }

    fn nested(&mut self, read: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        // Each operation may stand in parentheses, and so take two levels here.
        if self.depth == 2 * MAX_DEPTH {
            return Err(too_deep());
        }
        self.depth += 1;
        let expr = read(self);
        self.depth -= 1;
        expr
    }

    fn expression(&mut self) -> Result<Expr> {
        self.nested(|it| {
            let condition = it.operation(1)?;
            if !it.eat("?") {
                return Ok(condition);
            }
            let first = it.expression()?;
            it.expect(":")?;
            Ok(Expr::Choice([condition, first, it.expression()?].into()))
        })
    }

    /// Operands joined by operators of at least this `precedence`.
    fn operation(&mut self, precedence: u8) -> Result<Expr> {
        let mut left = self.operand()?;
        while let Some(operator) = Operator::named(self.peek())
            && !operator.is_function()
            && operator.precedence() >= precedence
        {
            self.next();
            let right = self.operation(operator.precedence() + 1)?;
            left = Expr::Binary(operator, [left, right].into());
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expr> {
        let start = self.rest;
        let token = self.next();
        let is_call = is_identifier(token) && self.peek() == "(";
        Ok(match token {
            "+" => self.nested(Self::operand)?,
            "-" | "!" | "~" => {
                let sign = char::from(token.as_bytes()[0]);
                Expr::Unary(sign, self.nested(Self::operand)?.into())
            }
            "(" => {
                let inner = self.expression()?;
                // `(size_t)n` and `(unsigned int)n`.
                let is_cast =
                    |it: &mut Self| matches!(inner, Expr::Name(_)) && is_identifier(it.peek());
                if is_cast(self) || self.expect(")").map(|()| is_cast(self))? {
                    return Err(cast());
                }
                inner
            }
            "true" => Expr::Number(1),
            "false" => Expr::Number(0),
            "static_cast" => return Err(cast()),
            "len" if is_call => Expr::Len(self.enclosed(Self::name)?),
            "sizeof" | "alignof" if is_call => {
                let of = self.enclosed(Self::type_text)?;
                Expr::Name(self.add(format!("{token}({of})"))?)
            }
            _ if is_call => {
                let functions = "one of the functions len, ceil_div, min, max, sizeof and alignof";
                let function =
                    Operator::named(token).ok_or_else(|| SyntaxError::at(start, functions))?;
                let operands = self.enclosed(|it| Ok([it.expression()?, it.second()?]))?;
                Expr::Binary(function, operands.into())
            }
            _ if is_identifier(token) => {
                self.rest = start;
                Expr::Name(self.name()?)
            }
            _ => Expr::Number(
                number(token).ok_or_else(|| SyntaxError::at(start, "an integer or a name"))?,
            ),
        })
    }

    /// A name with its namespaces, fields and indices. Returns its index.
    fn name(&mut self) -> Result<usize> {
        let mut text = self.identifier()?.to_owned();
        while let mark @ ("::" | "." | "[") = self.peek() {
            self.next();
            text += mark;
            if mark != "[" {
                text += self.identifier()?;
                continue;
            }
            let start = self.rest;
            let index = number(self.next())
                .ok_or_else(|| SyntaxError::at(start, "a number as the index"))?;
            self.expect("]")?;
            text += &format!("{index}]");
        }
        match self.peek() {
            "(" => Err(SyntaxError::at(
                self.rest,
                "no call of a method; a buffer's length is `len(NAME)`,",
            )),
            _ => self.add(text),
        }
    }

    fn identifier(&mut self) -> Result<&'a str> {
        match is_identifier(self.peek()) {
            true => Ok(self.next()),
            false => Err(SyntaxError::at(self.rest, "a name")),
        }
    }

    /// The operand of `sizeof`. The compiler reads it, so it holds nothing that could end an expression.
    fn type_text(&mut self) -> Result<String> {
        let mut text = String::new();
        while self.peek() != ")" || text.is_empty() {
            let token = self.peek();
            let is_mark = matches!(token, "::" | "<" | ">" | ">>" | "," | "*" | "." | "[" | "]");
            if token.is_empty() || !(is_mark || token.chars().all(is_word)) {
                return Err(SyntaxError::at(
                    self.rest,
                    "a type or a parameter, and then `)`",
                ));
            }
            // Two words, or two marks that are one when joined, need a space between them.
            if text.ends_with(|it| token.starts_with(it) || (is_word(it) && !is_mark))
                || (token == "." && text.ends_with(char::is_numeric))
            {
                text.push(' ');
            }
            text += self.next();
        }
        Ok(text)
    }

    fn add(&mut self, text: String) -> Result<usize> {
        if text.len() > MAX_NAME {
            return Err(over_limit(MAX_NAME, "bytes in a name"));
        }
        let known = self.names.iter().position(|it| it.text == text);
        Ok(known.unwrap_or_else(|| {
            let meaning = Meaning::Unknown;
            self.names.push(Name { text, meaning });
            self.names.len() - 1
        }))
    }
}

fn cast() -> SyntaxError {
    SyntaxError("leave the cast out: a contract's arithmetic is exact, whatever the types".into())
}

/// An integer literal of C++ or Rust, without its sign.
fn number(token: &str) -> Option<i128> {
    let token = token.to_ascii_lowercase();
    // What follows the digits is a suffix, such as `ull` or `usize`, and has no effect here.
    let (token, suffix) = token.split_at(token.find(['u', 'l', 'z', 'i']).unwrap_or(token.len()));
    let (radix, digits) = match token.as_bytes() {
        [b'0', b'x', ..] => (16, &token[2..]),
        [b'0', b'b', ..] => (2, &token[2..]),
        // C++ and Rust would disagree about its value.
        [b'0', b'0'..=b'9' | b'\'', ..] => return None,
        [b'0'..=b'9', ..] => (10, token),
        _ => return None,
    };
    let value = i128::from_str_radix(&digits.replace(['\'', '_'], ""), radix).ok();
    value.filter(|_| suffix.chars().all(is_word))
}
