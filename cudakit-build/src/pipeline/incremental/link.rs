//! Assembles a tier's kernels in groups, and links the groups into an ordinary cubin.
//!
//! A group's object is cached under its PTX, so only a group with a changed kernel is assembled again.

use std::collections::BTreeMap;

use cudakit_core::{bundle::Usage, target::Arch};

use super::{
    CompiledKernel, Fallback, Rebuild,
    pieces::{self, Kind, Linkage, Symbol},
};
use crate::{
    cache::{Bytes, Digest, Key, record},
    frontend::{Pass, cuda::nvcc, flag_files},
    pipeline::{artifact::Compressed, assemble::Cubin},
};

/// Each run of ptxas has a fixed cost, so the kernels that were never edited are dealt into this many groups.
const GROUPS: u8 = 16;
/// As long as no more kernels than this were edited, each is a group by itself.
const EDITED_ALONE: usize = 16;

#[derive(Clone)]
struct Object {
    image: Bytes,
    usage: BTreeMap<String, Usage>,
}

record!(Object: image, usage);

/// The modules to assemble: one with the variables among `all` symbols, and one for each group of `kernels`.
pub(super) fn groups(
    header: &str,
    kernels: &BTreeMap<String, CompiledKernel>,
    all: &[&Symbol],
) -> Vec<String> {
    let few_edited = kernels.values().filter(|it| it.was_edited).count() <= EDITED_ALONE;
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (entry, kernel) in kernels {
        // `Err` is a group of one. Otherwise the name decides, so that a new kernel moves no other.
        let group = match kernel.was_edited && few_edited {
            true => Err(entry),
            false => Ok(Digest::of(entry).as_ref()[0] % GROUPS),
        };
        groups.entry(group).or_default().push(&kernel.piece);
    }
    let variables = Vec::from_iter(all.iter().copied().filter(|it| it.kind == Kind::Variable));
    let module = |pieces: Vec<_>| {
        let symbols = pieces::merge(pieces).expect("all the pieces were merged before");
        pieces::write(header, &symbols, Linkage::Imported)
    };
    let mut modules = vec![pieces::write(header, &variables, Linkage::Exported)];
    modules.extend(groups.into_values().map(module));
    modules
}

impl Rebuild<'_> {
    /// Assembles those of `groups` that the cache lacks for `arch`, and links them all.
    pub(super) fn cubin(&self, arch: Arch, groups: &[String]) -> Result<Cubin, Fallback> {
        let unit = &self.plan.unit(Pass::Device, arch).partial();
        let files = flag_files(unit).map(|it| it.state);
        let settings = (unit.toolkit().identity, &unit.options.flags, files, arch);
        let key = |ptx: &String| Key::<Object>::new("object", (settings, Digest::of(ptx)));

        let mut objects = Vec::from_iter(groups.iter().map(|it| self.local.get(&key(it))));
        let mut missing = Vec::from_iter((0..groups.len()).filter(|&at| objects[at].is_none()));
        missing.sort_by_key(|&at| std::cmp::Reverse(groups[at].len()));
        let assembled = self.in_parallel(arch, "ptxas", &missing, &|&at| {
            let output = nvcc::assemble_part(unit, &groups[at])?;
            let (image, usage) = (Bytes(output.cubin), output.usage);
            Ok(output
                .warnings
                .is_empty()
                .then_some(Object { image, usage }))
        })?;
        for (&at, object) in missing.iter().zip(assembled) {
            let object = object.ok_or(Fallback::Because(
                "ptxas warns of a part, as it does of recursion",
            ))?;
            self.local.put(&key(&groups[at]), &object);
            objects[at] = Some(object);
        }

        let (images, usage): (Vec<_>, Vec<_>) = objects
            .into_iter()
            .flatten()
            .map(|it| (it.image.0, it.usage))
            .unzip();
        let image = nvcc::link(unit, &images)?.ok_or(Fallback::Because("nvlink warns"))?;
        Ok(Cubin {
            image: Compressed::store_quickly(&image, self.local)?,
            usage: usage.into_iter().flatten().collect(),
            warnings: String::new(),
        })
    }
}
