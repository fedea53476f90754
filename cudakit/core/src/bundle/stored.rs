//! The keys of `manifest.toml`.

use super::{Archive, Area, Artifact, HostCode, Manifest, Origin};
use crate::stored::stored_as_table;

stored_as_table!(Manifest {
    "format" => format: required,
    "area" => areas: optional,
    "archive" => archives: optional
});

stored_as_table!(Area {
    "name" => name: required,
    "origin" => origin: required,
    "artifact" => artifacts: optional,
    "interface" => interface: default,
    "host" => host: optional
});

stored_as_table!(Origin {
    "source" => source: default,
    "toolkit" => toolkit: default,
    "settings" => settings: default,
    "tiers" => tiers: default,
    "inputs" => inputs: default,
    "absent" => absent: optional,
    "unrecorded" => unrecorded: optional,
    "variables" => variables: optional;
    language
});

stored_as_table!(Artifact {
    "kind" => kind: required as kind,
    "arch" => arch: required,
    "sha256" => sha256: required,
    "file" => file: required,
    "size" => size: required,
    "min-driver" => min_driver: required,
    "isa" => isa: optional,
    "parent-tier" => parent_tier: optional,
    "parent" => parent: optional,
    "usage" => usage: optional
});

stored_as_table!(HostCode {
    "host-only" => host_only: default,
    "assumes-tier" => assumes_tier: default,
    "types" => types: optional,
    "same-types" => same_types: optional,
    "function" => functions: optional
});

stored_as_table!(Archive {
    "target" => target: required,
    "prefix" => prefix: required,
    "sha256" => sha256: required,
    "file" => file: required,
    "size" => size: required
});

mod kind {
    use crate::{
        parse::{self, ParseError},
        target::ArtifactKind,
    };

    pub fn write(kind: &ArtifactKind) -> String {
        kind.to_string()
    }

    pub fn read(text: &str) -> Result<ArtifactKind, ParseError> {
        let found = [ArtifactKind::Cubin, ArtifactKind::Ptx]
            .into_iter()
            .find(|it| write(it) == text);
        found.ok_or_else(|| parse::error(text, "`cubin` or `ptx`"))
    }
}
