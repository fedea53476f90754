//! Serde adapters that store a whole list as one string.

/// Tiers, as in `"sm_75 sm_80"`.
pub(super) mod tiers {
    use std::collections::BTreeSet;

    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use crate::target::PtxTier;

    pub(in super::super) fn serialize<S: Serializer>(
        tiers: &BTreeSet<PtxTier>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let names = Vec::from_iter(tiers.iter().map(|tier| tier.arch().to_string()));
        serializer.serialize_str(&names.join(" "))
    }

    pub(in super::super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<BTreeSet<PtxTier>, D::Error> {
        let text = String::deserialize(deserializer)?;
        let tiers = text.split_ascii_whitespace().map(str::parse);
        tiers.collect::<Result<_, _>>().map_err(D::Error::custom)
    }
}

/// Parameters, as in `"a: f32; x: *const f32"`.
pub(super) mod params {
    use std::fmt;

    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use super::super::{Param, syntax};

    struct List<'a>(&'a [Param]);

    impl fmt::Display for List<'_> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            syntax::write_list(f, self.0)
        }
    }

    pub(in super::super) fn serialize<S: Serializer>(
        params: &[Param],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&List(params))
    }

    pub(in super::super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<Param>, D::Error> {
        let text = String::deserialize(deserializer)?;
        let params = syntax::list(&text).map(str::parse);
        params.collect::<Result<_, _>>().map_err(D::Error::custom)
    }
}
