//! The stored form of cache entries: their fields in order, each after its length where that varies.
//!
//! Only the revision that wrote an entry reads it, so the form needs no names and no version. serde
//! would add seconds to the compile of every user's build script.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Duration,
};

use cudakit_core::{
    bundle::{HostCode, Usage},
    hash::ArtifactHash,
    interface::Interface,
    target::{Arch, PtxIsa},
};

use super::{Cache, Digest};
use crate::support::sync::Shared;

/// A value that the cache can hold. [`record`] implements it for a struct.
pub(crate) trait Record: Sized {
    fn write(&self, out: &mut Vec<u8>);
    fn read(input: &mut Reader) -> Option<Self>;

    /// Its stored bytes, which [`Cache::decode`] reads.
    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        bytes
    }
}

/// What is left of an entry that is being read.
pub(crate) struct Reader<'a> {
    pub(super) rest: &'a [u8],
    /// For a field that refers to another entry.
    pub cache: &'a Cache,
}

/// Implements [`Record`] for a struct, given the names of all its fields.
macro_rules! record {
    ($name:ty: $($field:ident),+) => {
        impl $crate::cache::Record for $name {
            fn write(&self, out: &mut Vec<u8>) {
                $($crate::cache::Record::write(&self.$field, out);)+
            }

            fn read(input: &mut $crate::cache::Reader) -> Option<Self> {
                Some(Self { $($field: $crate::cache::Record::read(input)?),+ })
            }
        }
    };
}
pub(crate) use record;

/// Implements [`Record`] for each type by a conversion to another record, and back.
macro_rules! stored_as {
    ($($($name:ty),+ => $stored:ty: $to:expr, $from:expr;)+) => {$($(
        impl Record for $name {
            fn write(&self, out: &mut Vec<u8>) {
                ($to as fn(&Self) -> $stored)(self).write(out);
            }

            fn read(input: &mut Reader) -> Option<Self> {
                ($from as fn($stored) -> Option<Self>)(Record::read(input)?)
            }
        }
    )+)+};
}

stored_as! {
    String => Bytes: |it| Bytes(it.as_bytes().into()), |it| String::from_utf8(it.0).ok();
    Digest => Bytes: |it| Bytes(it.0.into()), |it| it.0.try_into().ok().map(Digest);
    BTreeSet<Arch> => Vec<Arch>: |it| it.iter().copied().collect(), |it| Some(it.into_iter().collect());
    PathBuf => String: |it| it.to_string_lossy().into(), |it| Some(it.into());
    HostCode, Interface => String: |it| toml::to_string(it).expect("it is a TOML table"), |it| toml::from_str(&it).ok();
    Duration => u64: |it| it.as_millis() as u64, |it| Some(Duration::from_millis(it));
    Option<usize> => Vec<usize>: |it| Vec::from_iter(*it), |it| Some(it.first().copied());
    bool, u32, u64, Arch, ArtifactHash, PtxIsa, Usage => String: |it| it.to_string(), |it| it.parse().ok();
}

/// Bytes that are stored as they are.
#[derive(Debug, Clone)]
pub(crate) struct Bytes(pub Vec<u8>);

impl Record for Bytes {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.len().write(out);
        out.extend_from_slice(&self.0);
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let length = usize::read(input)?;
        Some(Self(input.rest.split_off(..length)?.into()))
    }
}

impl Record for usize {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&(*self as u64).to_le_bytes());
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let bytes = input.rest.split_off(..8)?.try_into().ok()?;
        u64::from_le_bytes(bytes).try_into().ok()
    }
}

impl<T: Record> Record for Shared<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.lock().write(out);
    }

    fn read(input: &mut Reader) -> Option<Self> {
        T::read(input).map(Self::new)
    }
}

impl<T: Record> Record for Vec<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.len().write(out);
        self.iter().for_each(|it| it.write(out));
    }

    fn read(input: &mut Reader) -> Option<Self> {
        (0..usize::read(input)?).map(|_| T::read(input)).collect()
    }
}

impl<T: Record> Record for BTreeMap<String, T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.len().write(out);
        for (name, value) in self {
            name.write(out);
            value.write(out);
        }
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let count = usize::read(input)?;
        (0..count)
            .map(|_| String::read(input).zip(T::read(input)))
            .collect()
    }
}
