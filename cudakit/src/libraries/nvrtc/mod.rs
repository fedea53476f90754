//! Compiling CUDA C++ for the live device.

mod path;
mod program;
mod source;

use std::path::{Path, PathBuf};

use cudakit_core::target::{Arch, ComputeCapability, CudaVersion, PtxTier};
use program::Program;
pub use source::CudaSource;

use super::{Libraries, api::nvrtc::bindings::Api, load::native_targets};
use crate::{
    error::{Error, LibraryError, LibraryErrorKind},
    module::area::{AreaSource, Cubin},
    types::Library,
};

impl Libraries {
    /// Compiles `source` with NVRTC into an area, which [`load_artifact`](crate::load_artifact)
    /// takes. [`Runtime::load_source`](crate::Runtime::load_source)
    /// does both, and caches the module.
    ///
    /// The area has a cubin for the device, and its PTX. For a device that is newer than NVRTC, it
    /// has only PTX. Arguments are checked at each launch by number and size.
    ///
    /// # Errors
    /// [`Error::Library`] if NVRTC cannot be loaded, or the source does not compile, with the
    /// compiler's log. [`Error::Invalid`] if a text has a NUL, or a flag sets the architecture.
    #[doc(alias = "nvrtcCompileProgram")]
    pub fn compile(&self, source: &CudaSource) -> Result<AreaSource, Error> {
        let (loaded, api) = self.nvrtc()?;
        let device = self.gpu().attributes().compute_capability();
        let (target, arch_option) = match source.arch {
            Some(arch) => (arch, arch.to_string()),
            None => best_target(device, &supported(api)?),
        };
        let options = options(source, &arch_option, loaded.path())?;

        let program = Program::new(api, source)?;
        if let Err(error) = program.compile(&options) {
            let log = program.log().unwrap_or_default().trim_end().to_owned();
            if log.is_empty() {
                return Err(error);
            }
            let kind = LibraryErrorKind::Compile {
                name: source.name.clone(),
                log,
            };
            return Err(LibraryError::new(Library::Nvrtc, kind).into());
        }

        let names = source
            .instances
            .iter()
            .map(|it| Ok((it.clone(), program.lowered_name(it)?)));
        let names: Vec<_> = names.collect::<Result<_, Error>>()?;
        let bytes = program.cubin()?;
        let min_driver = CudaVersion::new(loaded.version().major(), 0);
        let cubin = (!bytes.is_empty()).then_some(Cubin {
            target,
            min_driver,
            bytes,
        });
        AreaSource::compiled(&source.name, program.ptx()?, cubin, &names)
    }
}

/// The architectures that NVRTC compiles for.
fn supported(api: &Api) -> Result<Vec<Arch>, LibraryError> {
    let mut count = 0;
    // SAFETY: it writes one integer.
    unsafe { api.nvrtcGetNumSupportedArchs(&mut count) }?;
    let mut numbers = vec![0; count.try_into().unwrap_or(0)];
    // SAFETY: there is room for as many as it said.
    unsafe { api.nvrtcGetSupportedArchs(numbers.as_mut_ptr()) }?;
    let numbers = numbers.into_iter().map(i32::unsigned_abs);
    Ok(numbers
        .map(|number| Arch::new(number / 10, number % 10))
        .collect())
}

/// What to compile for, and NVRTC's name for it: the device itself, or else the nearest PTX below.
/// With none below, NVRTC is left to refuse the device in its own words.
fn best_target(device: ComputeCapability, supported: &[Arch]) -> (Arch, String) {
    let exact = Arch::new(device.major(), device.minor());
    match supported
        .iter()
        .filter(|it| it.capability() <= device)
        .max()
    {
        Some(&below) if below != exact => (below, PtxTier::new(below).to_string()),
        _ => (exact, exact.to_string()),
    }
}

fn options(source: &CudaSource, arch: &str, library: &Path) -> Result<Vec<Vec<u8>>, Error> {
    let sets_arch = |flag: &&String| {
        let flag = flag.trim_start().trim_start_matches('-');
        flag.starts_with("arch") || flag.starts_with("gpu-architecture")
    };
    if let Some(flag) = source.flags.iter().find(sets_arch) {
        let reason = format!("{flag:?} would mislabel the result; use `CudaSource::arch`");
        return Err(Error::invalid("a flag", reason));
    }
    let mut options = vec![format!("--gpu-architecture={arch}").into_bytes()];
    options.extend(source.flags.iter().cloned().map(String::into_bytes));
    let include = |folder: &Path| Some([b"--include-path=".into(), path::encode(folder)?].concat());
    for folder in &source.includes {
        options.push(include(folder).ok_or_else(|| Error::Invalid {
            what: "an include folder",
            reason: format!("{} {}", folder.display(), path::FAULT),
        })?);
    }
    options.extend(cuda_headers(library).iter().filter_map(|it| include(it)));
    Ok(options)
}

/// The folders of CUDA's headers that are installed beside the file `library`.
fn cuda_headers(library: &Path) -> Vec<PathBuf> {
    let Some(folder) = library.parent().filter(|it| it.is_absolute()) else {
        return Vec::new();
    };
    let prefixes = ["..", "../..", "../../cuda_runtime"].map(|it| folder.join(it));
    let prefixes = prefixes
        .into_iter()
        .chain(native_targets(&folder.join("..")));
    let mut found = prefixes.map(|it| it.join("include"));
    let include = found.find(|it| it.join("cuda_fp16.h").is_file());
    include.map_or_else(Vec::new, |it| vec![it.join("cccl"), it])
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_headers_are_found_beside_nvrtc_in_each_layout() {
        let conda = if cfg!(target_arch = "aarch64") {
            "targets/sbsa-linux/include"
        } else {
            "targets/x86_64-linux/include"
        };
        for layout in [
            ["lib64", "include"],
            ["bin/x86_64", "include"],
            ["cuda_nvrtc/lib", "cuda_runtime/include"],
            ["lib", conda],
        ] {
            let root = tempfile::tempdir().unwrap();
            let [library, include] = layout.map(|it| root.path().join(it));
            fs::create_dir_all(&library).unwrap();
            fs::create_dir_all(&include).unwrap();
            fs::write(include.join("cuda_fp16.h"), "").unwrap();
            let found = cuda_headers(&library.join("nvrtc"));
            assert_eq!(
                found[1].canonicalize().unwrap(),
                include.canonicalize().unwrap()
            );
        }
    }

    #[test]
    fn a_device_that_nvrtc_does_not_know_gets_the_nearest_ptx_below() {
        let supported = [Arch::new(7, 5), Arch::new(9, 0), Arch::new(12, 0)];
        for (device, option) in [("9.0", "sm_90"), ("10.3", "compute_90"), ("6.1", "sm_61")] {
            assert_eq!(best_target(device.parse().unwrap(), &supported).1, option);
        }
    }
}
