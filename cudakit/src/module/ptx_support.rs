//! Asking the driver which PTX it compiles.

use cudakit_core::{
    probe::DriverError,
    target::{Arch, ArchVariant, ArtifactKind, ComputeCapability, CudaVersion, PtxIsa, PtxTier},
};

use crate::{device::Gpu, driver::RawModule};

/// What every driver that cudakit supports takes.
const OLDEST: (PtxIsa, Arch) = (PtxIsa::new(6, 3), Arch::new(5, 0));
/// `CUDA_ERROR_NO_BINARY_FOR_GPU`, `_INVALID_PTX` and `_UNSUPPORTED_PTX_VERSION`.
const REFUSALS: [u32; 3] = [209, 218, 222];
/// Far above any real ISA. It ends the search where a driver checks nothing.
const BEYOND: PtxIsa = PtxIsa::new(30, 0);

/// The highest PTX that the driver compiles for a device, as [`Gpu::probe_ptx`] found it.
/// Feature: `jit`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PtxSupport {
    isa: PtxIsa,
    tier: PtxTier,
}

impl PtxSupport {
    /// The highest `.version`.
    pub fn isa(&self) -> PtxIsa {
        self.isa
    }

    /// The highest `.target`, with a suffix if the device has such a target.
    pub fn tier(&self) -> PtxTier {
        self.tier
    }
}

impl Gpu {
    /// Finds the highest PTX that the driver compiles for this device, by giving it a few empty
    /// kernels. It is for code generators, and trusts no table, so keep the answer. Feature: `jit`.
    ///
    /// ```no_run
    /// let highest = cudakit::Gpu::open(0)?.probe_ptx()?;
    /// println!(".version {}\n.target {}", highest.isa(), highest.tier().arch());
    /// # Ok::<(), cudakit::DriverError>(())
    /// ```
    ///
    /// # Errors
    /// The driver has no compiler, has it turned off, or fails in another way.
    pub fn probe_ptx(&self) -> Result<PtxSupport, DriverError> {
        let compile = |isa: PtxIsa, target: Arch| {
            let text = format!(
                ".version {isa}\n.target {target}\n.address_size 64\n.entry probe() {{ ret; }}\n\0"
            );
            // SAFETY: it is PTX with a closing NUL.
            let loaded =
                unsafe { RawModule::load(self.context(), ArtifactKind::Ptx, text.as_bytes()) };
            loaded.map(drop).map_err(|failure| failure.error)
        };
        compile(OLDEST.0, OLDEST.1)?;

        let device = self.attributes();
        search(
            device.compute_capability(),
            device.driver_version(),
            |isa, target| match compile(isa, target) {
                Err(error) if error.code().is_some_and(|it| REFUSALS.contains(&it)) => Ok(false),
                other => other.map(|()| true),
            },
        )
    }
}

/// Starts from what the driver's version suggests, and goes down or up from there.
fn search<E>(
    device: ComputeCapability,
    driver: CudaVersion,
    mut accepts: impl FnMut(PtxIsa, Arch) -> Result<bool, E>,
) -> Result<PtxSupport, E> {
    let all = (OLDEST.0.major()..BEYOND.major()).rev();
    let all = all.flat_map(|major| (0..10).rev().map(move |minor| PtxIsa::new(major, minor)));
    let likely = all.filter(|&isa| isa > OLDEST.0 && isa.min_driver() <= driver);
    let mut isa = first(likely, |isa| accepts(isa, OLDEST.1))?.unwrap_or(OLDEST.0);
    while isa < BEYOND {
        let (major, minor) = (isa.major(), isa.minor());
        let next = [PtxIsa::new(major + 1, 0), PtxIsa::new(major, minor + 1)];
        let next = next.into_iter().filter(|it| it.minor() < 10);
        match first(next, |isa| accepts(isa, OLDEST.1))? {
            Some(higher) => isa = higher,
            None => break,
        }
    }

    let own = Arch::new(device.major(), device.minor());
    let suffixed = [ArchVariant::Specific, ArchVariant::Family].map(|it| own.with_variant(it));
    let plain = (OLDEST.1.capability().major()..=device.major()).rev();
    let plain = plain.flat_map(|major| (0..10).rev().map(move |minor| Arch::new(major, minor)));
    let targets = suffixed.into_iter().chain(plain.filter(|&it| it <= own));
    let target = first(targets, |target| accepts(isa, target))?;
    let tier = PtxTier::new(target.unwrap_or(OLDEST.1));
    Ok(PtxSupport { isa, tier })
}

fn first<T: Copy, E>(
    mut items: impl Iterator<Item = T>,
    mut accepts: impl FnMut(T) -> Result<bool, E>,
) -> Result<Option<T>, E> {
    let found = items.find_map(|it| accepts(it).map(|yes| yes.then_some(it)).transpose());
    found.transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is found on `device`, where a driver that says it is 13.0 takes up to `isa` and
    /// `targets`.
    fn found(device: (u32, u32), isa: &str, targets: &[&str]) -> String {
        let highest: PtxIsa = isa.parse().unwrap();
        let accepts = |isa: PtxIsa, target: Arch| {
            let exists = isa.minor() <= 8;
            let is_known = target == OLDEST.1 || targets.contains(&&*target.to_string());
            Ok::<_, ()>(exists && isa <= highest && is_known)
        };
        let device = ComputeCapability::new(device.0, device.1);
        let found = search(device, CudaVersion::new(13, 0), accepts).unwrap();
        format!("{} {}", found.isa(), found.tier().arch())
    }

    #[test]
    fn the_drivers_answers_outrank_its_version() {
        for isa in ["6.3", "8.4", "9.0", "9.5", "11.2"] {
            assert_eq!(found((8, 9), isa, &["sm_89"]), format!("{isa} sm_89"));
        }
    }

    #[test]
    fn the_target_is_the_highest_that_the_driver_takes() {
        assert_eq!(found((9, 0), "9.0", &["sm_90", "sm_90a"]), "9.0 sm_90a");
        assert_eq!(found((12, 1), "9.0", &["sm_90", "sm_120"]), "9.0 sm_120");
    }
}
