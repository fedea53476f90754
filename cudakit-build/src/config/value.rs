//! TOML values that know their key and their line.

use std::ops::Range;

use toml::de::{DeTable, DeValue};

use super::{ConfigError, FILE_NAME, Problem};
use crate::support::words;

type Result<T> = std::result::Result<T, ConfigError>;

/// One value of the file.
#[derive(Clone)]
pub(super) struct Value<'a> {
    pub key: &'a str,
    value: &'a DeValue<'a>,
    /// The text of the file up to this value.
    before: &'a str,
    text: &'a str,
}

/// Names the line on which `before` ends.
pub(super) fn place(before: &str) -> String {
    format!("{FILE_NAME}, line {}", before.matches('\n').count() + 1)
}

/// The entries of `table`, which was parsed from `text`, in the order of the file.
pub(super) fn entries<'a>(table: &'a DeTable<'a>, text: &'a str) -> Vec<Value<'a>> {
    let mut entries: Vec<_> = table
        .iter()
        .map(|(key, value)| Value::new(key.get_ref(), value.get_ref(), key.span(), text))
        .collect();
    entries.sort_by_key(|entry| entry.before.len());
    entries
}

impl<'a> Value<'a> {
    fn new(key: &'a str, value: &'a DeValue<'a>, span: Range<usize>, text: &'a str) -> Self {
        Self {
            key,
            value,
            before: text.get(..span.start).unwrap_or(text),
            text,
        }
    }

    /// Names its line.
    pub fn place(&self) -> String {
        place(self.before)
    }

    /// Blames this value for a problem.
    pub fn check<T>(&self, result: std::result::Result<T, impl Into<Problem>>) -> Result<T> {
        result.map_err(|problem| problem.into().at(self.place()))
    }

    fn wrong_type<T>(&self, expected: &'static str) -> Result<T> {
        self.check(Err(Problem::WrongType {
            key: self.key.into(),
            expected,
        }))
    }

    /// Refuses the key, which is none of `known`.
    pub fn unknown(&self, known: &[&[&'static str]]) -> Result<()> {
        let nearest = words::nearest(self.key, known.concat()).unwrap_or_default();
        self.check(Err(Problem::UnknownKey {
            key: self.key.into(),
            nearest,
        }))
    }

    pub fn is_table(&self) -> bool {
        self.value.is_table()
    }

    pub fn table(&self) -> Result<Vec<Self>> {
        match self.value {
            DeValue::Table(table) => Ok(entries(table, self.text)),
            _ => self.wrong_type("a table"),
        }
    }

    /// The items of a list. Any other value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        match self.value {
            DeValue::Array(items) => items
                .iter()
                .map(|item| Self::new(self.key, item.get_ref(), item.span(), self.text))
                .collect(),
            _ => vec![self.clone()],
        }
    }

    /// The arguments of a program: a list, or one text that needs no shell to split it.
    pub fn arguments(&self) -> Result<Vec<String>> {
        match self.value {
            DeValue::String(text) if text.contains(|it| "\"'\\$`|&;<>".contains(it)) => {
                self.wrong_type("a list of arguments here, since no shell reads it")
            }
            DeValue::String(text) => Ok(text.split_whitespace().map(Into::into).collect()),
            _ => self.items().iter().map(Self::word).collect(),
        }
    }

    pub fn string(&self) -> Result<&'a str> {
        match self.value {
            DeValue::String(text) => Ok(text),
            _ => self.wrong_type("text in quotes"),
        }
    }

    /// Text, or a number as it was typed: `13.10` is not `13.1`.
    pub fn word(&self) -> Result<String> {
        match self.value {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Float(number) => Ok(number.as_str().into()),
            DeValue::Integer(number) => match i128::from_str_radix(number.as_str(), number.radix())
            {
                Ok(number) => Ok(number.to_string()),
                Err(_) => self.wrong_type("a smaller number"),
            },
            _ => self.wrong_type("text or a number"),
        }
    }

    /// The value of a define: text, a number or a boolean, where `true` is `1` and `false` is `0`.
    pub fn macro_value(&self) -> Result<String> {
        match self.value {
            DeValue::Boolean(value) => Ok(u8::from(*value).to_string()),
            _ => self.word(),
        }
    }

    pub fn boolean(&self) -> Result<bool> {
        match self.value {
            DeValue::Boolean(value) => Ok(*value),
            _ => self.wrong_type("`true` or `false`, without quotes"),
        }
    }

    pub fn count(&self) -> Result<u32> {
        match self.word().map(|word| word.parse()) {
            Ok(Ok(count)) => Ok(count),
            _ => self.wrong_type("a whole number, zero or more"),
        }
    }
}
