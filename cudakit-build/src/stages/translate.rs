//! The second stage: from a scan to one tier's PTX and signatures.

use std::time::Instant;

use cudakit_core::{
    interface::Interface,
    ptx,
    target::{Arch, PtxIsa},
};

use super::{
    Session, Subject, addresses,
    assemble::Cubin,
    front::{Scan, Translation},
    packed::Packed,
};
use crate::{
    Error, ErrorKind,
    cache::{Digest, Key},
    error::Result,
    nvcc::CompileError,
};

/// One tier, compiled.
#[derive(Debug)]
pub(super) struct Tier {
    pub ptx: Packed,
    pub isa: PtxIsa,
    pub interface: Interface,
    pub warnings: String,
}

impl Session<'_> {
    /// The tier of `arch`, from the cache or the compiler.
    ///
    /// New PTX is checked by assembling it for `first`, and that cubin is returned too.
    pub(super) fn tier(
        &self,
        subject: &Subject,
        arch: Arch,
        scan: &Scan,
        first: Arch,
    ) -> Result<(Tier, Option<Cubin>)> {
        let settings = Key::new("settings")
            .with_all(subject.area.options(arch).flags)
            .with([subject.area.lower_isa, subject.area.check_shared_addresses].map(u8::from))
            .finish();
        let inputs = [
            ("the toolkit".to_owned(), self.toolkit.identity),
            ("the flags".to_owned(), settings),
            ("the code".to_owned(), scan.code),
        ];
        let key = Key::new("tier")
            .with_all(inputs.iter().map(|it| it.1))
            .with(&subject.area.name)
            .with_text(scan.target.unwrap_or(arch));

        let (mut tier, cubin) = match self.recall_tier(key.finish()) {
            Some(tier) => (tier, None),
            None => {
                let (tier, cubin) = self.compile_tier(subject, arch, scan, first, &inputs)?;
                let interface =
                    toml::to_string(&tier.interface).expect("an interface is a TOML table");
                self.cache.put(
                    key.finish(),
                    &[
                        &tier.ptx.name(),
                        &tier.isa.to_string(),
                        &interface,
                        &tier.warnings,
                    ],
                );
                (tier, Some(cubin))
            }
        };

        // So far the warnings are detached from their positions. Attaching them takes the text,
        // so that result is cached too.
        if !tier.warnings.is_empty() {
            let key = key.with(scan.exact).finish();
            tier.warnings = match self.cache.get(key) {
                Some([attached]) => attached,
                None => {
                    let attached = self.attach(subject, arch, scan, &tier.warnings)?;
                    self.cache.put(key, &[&attached]);
                    attached
                }
            };
        }
        Ok((tier, cubin))
    }

    fn recall_tier(&self, key: Digest) -> Option<Tier> {
        let [ptx, isa, interface, warnings] = self.cache.get(key)?;
        Some(Tier {
            ptx: Packed::recall(&ptx, self.cache)?,
            isa: isa.parse().ok()?,
            interface: toml::from_str(&interface).ok()?,
            warnings,
        })
    }

    fn compile_tier(
        &self,
        subject: &Subject,
        arch: Arch,
        scan: &Scan,
        first: Arch,
        inputs: &[(String, Digest)],
    ) -> Result<(Tier, Cubin)> {
        let Translation {
            ptx,
            module,
            newest_isa,
            interface,
            warnings,
        } = self.translate(subject, arch, scan, inputs)?;
        if subject.area.check_shared_addresses {
            let file = subject.places.spelled(subject.area.source_for(arch));
            addresses::check(&file, &module, &ptx)
                .map_err(|it| Error::new(ErrorKind::Compile, *it))?;
        }

        let started = Instant::now();
        let options = subject.area.options(first);
        let required = cudakit_core::target::first_isa(module.target());
        let written = module.isa().max(required.min(newest_isa));
        let oldest = if subject.area.lower_isa {
            required
        } else {
            written
        };
        let (isa, (lowered, assembled)) = lowest_isa([oldest, written, newest_isa], |isa| {
            let lowered = ptx::with_isa(&ptx, isa);
            let assembled = self
                .nvcc
                .assemble(subject.unit(first, &options), &lowered)?;
            Ok((lowered, assembled))
        })?;
        let ptx = Packed::store(lowered.as_bytes(), self.cache)?;
        let cubin = self.store_cubin(subject, first, &ptx, assembled, started)?;
        Ok((
            Tier {
                ptx,
                isa,
                interface,
                warnings,
            },
            cubin,
        ))
    }
}

/// Finds the lowest version from `oldest` to `newest` that `attempt` succeeds with.
///
/// ptxas names the version that each feature needs, so two attempts usually do. A refusal that
/// names none is tried again as the compiler wrote it, in case lowering was the cause. Any
/// other failure may pass, and must not decide the version.
fn lowest_isa<T>(
    [oldest, written, newest]: [PtxIsa; 3],
    attempt: impl Fn(PtxIsa) -> Result<T>,
) -> Result<(PtxIsa, T)> {
    let mut isa = oldest.min(written);
    loop {
        let mut error = match attempt(isa) {
            Ok(output) => return Ok((isa, output)),
            Err(error) => error,
        };
        let refusal = error
            .downcast_mut::<CompileError>()
            .filter(|it| it.blames_ptx && it.outside_cause().is_none());
        let next = refusal.map(|it| it.required_isa().filter(|&it| it > isa).unwrap_or(written));
        match next.map(|it| it.min(newest)).filter(|&it| it > isa) {
            Some(next) => isa = next,
            None => return Err(error),
        }
    }
}
