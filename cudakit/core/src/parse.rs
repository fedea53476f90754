//! What the crate's small text forms share.

use crate::message::error_messages;

/// A text that does not spell the value asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ParseError {
    text: String,
    expected: &'static str,
}

error_messages!(ParseError {
    Self { text, expected } => ("`{}` is not {expected}", text.escape_debug()),
});

/// The error for a `text` that is not what is `expected`, such as "an architecture".
pub fn error(text: &str, expected: &'static str) -> ParseError {
    ParseError {
        text: text.chars().take(80).collect(),
        expected,
    }
}

/// Reads decimal digits alone, where `str::parse` would also take a sign.
pub fn digits<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.bytes()
        .all(|byte| byte.is_ascii_digit())
        .then(|| text.parse().ok())?
}

/// Reads `MAJOR.MINOR`.
pub(crate) fn dotted(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split_once('.')?;
    Some((digits::<u8>(major)?.into(), digits::<u8>(minor)?.into()))
}

/// Implements serde's traits with `FromStr`, and with `Display` or the text after `=>`.
#[cfg(feature = "serde")]
macro_rules! stored_as_text {
    ($($type:ty),*) => {$(
        $crate::parse::stored_as_text!($type: value => value);
    )*};
    ($type:ty: $value:ident => $text:expr) => {
        impl serde_core::Serialize for $type {
            fn serialize<S: serde_core::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let $value = self;
                serializer.collect_str(&$text)
            }
        }

        impl<'de> serde_core::Deserialize<'de> for $type {
            fn deserialize<D: serde_core::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = <String as serde_core::Deserialize>::deserialize(deserializer)?;
                text.parse().map_err(serde_core::de::Error::custom)
            }
        }
    };
}
#[cfg(feature = "serde")]
pub(crate) use stored_as_text;
