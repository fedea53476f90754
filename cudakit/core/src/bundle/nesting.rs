//! Parsing TOML that may be nested deeply enough to overflow a stack.

use serde_core::de::Error as _;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Error},
};

use crate::limits::MAX_NESTING;

/// Parses `text`, and refuses tables and lists that nest past [`MAX_NESTING`].
pub fn parse_toml(text: &str) -> Result<Spanned<DeTable<'_>>, Error> {
    let mut table = DeTable::parse(text)?;
    if cut_deep_values(table.get_mut()) {
        let reason = format_args!("it is nested past the limit of {MAX_NESTING}");
        return Err(Error::custom(reason));
    }
    Ok(table)
}

/// Removes what lies below [`MAX_NESTING`], and says whether there was any.
///
/// Dotted keys in inline tables get thousands of levels past the parser's own limit. That is too
/// deep to skip, or even to drop, so the parts are dropped one by one.
fn cut_deep_values(table: &mut DeTable<'_>) -> bool {
    fn cut<'a>(value: &mut DeValue<'a>, room: usize, parts: &mut Vec<DeValue<'a>>) {
        let mut below = |it: &mut Spanned<_>| cut(it.get_mut(), room - 1, parts);
        match value {
            _ if room == 0 => parts.push(std::mem::replace(value, DeValue::Boolean(false))),
            DeValue::Table(table) => table.iter_mut().for_each(|(_, it)| below(it)),
            DeValue::Array(items) => items.iter_mut().for_each(below),
            _ => {}
        }
    }

    let mut parts = Vec::new();
    for (_, value) in table.iter_mut() {
        cut(value.get_mut(), MAX_NESTING, &mut parts);
    }
    let is_too_deep = !parts.is_empty();
    while let Some(mut part) = parts.pop() {
        cut(&mut part, MAX_NESTING, &mut parts);
    }
    is_too_deep
}
