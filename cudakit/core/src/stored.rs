//! Stores a struct as a table, as serde's derive macros would. Compiling those would take a tenth of
//! the time that every user's build script spends on its dependencies.

use serde_core::de::{Deserialize, DeserializeSeed, Deserializer, Error};

use crate::parse::ParseError;

/// Implements serde's traits for a struct, from `"KEY" => FIELD: RULE` for each field in its stored order.
///
/// A field is `required`, or has a `default`, or is `optional`: not written either while it has its
/// default. With `as MODULE`, it is stored as the text that the module's `write` and `read` convert.
/// Fields after `;` are not stored. Unknown keys are skipped.
macro_rules! stored_as_table {
    ($name:ident { $($key:literal => $field:ident: $rule:ident $(as $text:ident)?),+ $(; $unstored:ident)? }) => {
        impl serde_core::Serialize for $name {
            fn serialize<S: serde_core::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde_core::ser::SerializeStruct;
                let mut table = serializer.serialize_struct(stringify!($name), [$($key),+].len())?;
                $(if stored_as_table!(@is_written $rule self.$field) {
                    let value = &self.$field;
                    $(let value = &$text::write(value);)?
                    table.serialize_field($key, value)?;
                })+
                table.end()
            }
        }

        impl<'de> serde_core::Deserialize<'de> for $name {
            fn deserialize<D: serde_core::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Table;

                impl<'de> serde_core::de::Visitor<'de> for Table {
                    type Value = $name;

                    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                        f.write_str("a table")
                    }

                    fn visit_map<A: serde_core::de::MapAccess<'de>>(self, mut table: A) -> Result<$name, A::Error> {
                        $(let mut $field = None;)+
                        while let Some(key) = table.next_key::<String>()? {
                            match key.as_str() {
                                $($key => $field = Some(stored_as_table!(@read table $($text)?)?),)+
                                _ => _ = table.next_value::<serde_core::de::IgnoredAny>()?,
                            }
                        }
                        Ok($name {
                            $($field: stored_as_table!(@or $rule $field $key),)+
                            $($unstored: Default::default(),)?
                        })
                    }
                }

                deserializer.deserialize_map(Table)
            }
        }
    };
    (@is_written optional $value:expr) => { !$crate::stored::is_default(&$value) };
    (@is_written $rule:ident $value:expr) => { true };
    (@read $table:ident) => { $table.next_value() };
    (@read $table:ident $text:ident) => { $table.next_value_seed($crate::stored::Text($text::read)) };
    (@or required $value:ident $key:literal) => { $value.ok_or_else(|| serde_core::de::Error::missing_field($key))? };
    (@or $rule:ident $value:ident $key:literal) => { $value.unwrap_or_default() };
}
pub(crate) use stored_as_table;

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads a string, and parses it with the function.
pub(crate) struct Text<T>(pub fn(&str) -> Result<T, ParseError>);

impl<'de, T> DeserializeSeed<'de> for Text<T> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        (self.0)(&String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
