//! The third stage: from a tier's PTX to one architecture's cubin.

use std::{collections::BTreeMap, time::Instant};

use cudakit_core::{bundle::Usage, target::Arch};

use super::{Session, Subject, packed::Packed};
use crate::{
    cache::{Digest, Key},
    error::Result,
    nvcc::Assembled,
    report::Stage,
};

#[derive(Debug)]
pub(super) struct Cubin {
    pub image: Packed,
    pub usage: BTreeMap<String, Usage>,
    pub warnings: String,
}

impl Session<'_> {
    /// The cubin of `ptx` for `arch`, from the cache or from ptxas.
    pub(super) fn cubin(&self, subject: &Subject, arch: Arch, ptx: &Packed) -> Result<Cubin> {
        if let Some(cubin) = self.recall_cubin(key(arch, &self.cubin_inputs(subject, arch, ptx))) {
            return Ok(cubin);
        }
        let started = Instant::now();
        let options = subject.area.options(arch);
        let assembled = self.nvcc.assemble(
            subject.unit(arch, &options),
            &String::from_utf8_lossy(&ptx.unpack()),
        )?;
        self.store_cubin(subject, arch, ptx, assembled, started)
    }

    pub(super) fn store_cubin(
        &self,
        subject: &Subject,
        arch: Arch,
        ptx: &Packed,
        Assembled {
            cubin,
            usage,
            warnings,
        }: Assembled,
        started: Instant,
    ) -> Result<Cubin> {
        let image = Packed::store(&cubin, self.cache)?;
        let inputs = self.cubin_inputs(subject, arch, ptx);
        let lines: String = usage
            .iter()
            .map(|(kernel, usage)| format!("{kernel} {usage}\n"))
            .collect();
        self.cache
            .put(key(arch, &inputs), &[&image.name(), &lines, &warnings]);
        self.log(Stage::Cubin, subject, arch, started, &inputs);
        Ok(Cubin {
            image,
            usage,
            warnings,
        })
    }

    fn recall_cubin(&self, key: Digest) -> Option<Cubin> {
        let [image, lines, warnings] = self.cache.get(key)?;
        let usage = lines.lines().map(|line| {
            let (kernel, usage) = line.split_once(' ')?;
            Some((kernel.into(), usage.parse().ok()?))
        });
        Some(Cubin {
            image: Packed::recall(&image, self.cache)?,
            usage: usage.collect::<Option<_>>()?,
            warnings,
        })
    }

    fn cubin_inputs(&self, subject: &Subject, arch: Arch, ptx: &Packed) -> [(String, Digest); 3] {
        [
            ("the toolkit".into(), self.toolkit.identity),
            (
                "the flags".into(),
                Key::new("flags")
                    .with_all(subject.area.options(arch).flags)
                    .with_all(self.flag_files(subject, arch).map(|it| it.state))
                    // The warnings about ready PTX name its file.
                    .with_all(subject.area.file_for(arch).map(|it| it.1))
                    .finish(),
            ),
            ("the PTX".into(), Digest::of(ptx.hash.as_bytes())),
        ]
    }
}

fn key(arch: Arch, inputs: &[(String, Digest)]) -> Digest {
    Key::new("cubin")
        .with_all(inputs.iter().map(|it| it.1))
        .with_text(arch)
        .finish()
}
