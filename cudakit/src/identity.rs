//! A key for results that hold only for one driver, device and build, such as those of tuning.
//!
//! ```no_run
//! use cudakit::identity::{Identity, driver_release};
//!
//! # fn f(gpu: cudakit::Gpu, module: cudakit::Module, saved: &str) -> Result<(), cudakit::ParseError> {
//! let now = Identity::new(gpu.attributes(), driver_release(), [module.artifact().hash()]);
//! if saved.parse::<Identity>()? != now {
//!     println!("tuning again for {now}");
//! }
//! # Ok(()) }
//! ```

use std::{fmt, str::FromStr, sync::OnceLock};

use cudakit_core::{
    hash::ArtifactHash,
    parse,
    parse::ParseError,
    target::{ComputeCapability, CudaVersion},
};

use crate::device::DeviceAttributes;

/// The release of the driver that this process uses, such as `580.65.06`.
///
/// Releases differ within one CUDA version, and each compiles PTX in its own way. It is `None` if
/// there is no driver, or the driver does not tell.
///
/// It is read from the name of the loaded driver's file, or else from NVML.
pub fn driver_release() -> Option<&'static str> {
    static RELEASE: OnceLock<String> = OnceLock::new();

    if RELEASE.get().is_none() {
        let release = crate::driver::release::find()?;
        RELEASE.get_or_init(|| release);
    }
    RELEASE.get().map(String::as_str)
}

/// A driver, a kind of device and a set of artifacts.
///
/// It has nothing of the host or the process, so machines that are alike have equal identities.
/// Its text is one line, which later versions of cudakit will write and read in the same way. With
/// the feature `serde`, it is serialised as that text.
///
/// ```text
/// cudakit-1;driver=580.65.06;cuda=13.0;device=NVIDIA H100 80GB HBM3;capability=9.0;multiprocessors=132;artifacts=3f9a…,c04e…
/// ```
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    /// Empty if it is unknown.
    release: String,
    cuda: CudaVersion,
    device: String,
    capability: ComputeCapability,
    multiprocessors: u32,
    artifacts: Vec<ArtifactHash>,
}

impl Identity {
    /// The identity of `artifacts`, in any order, on `device` under a driver of this `release`.
    pub fn new(
        device: &DeviceAttributes,
        release: Option<&str>,
        artifacts: impl IntoIterator<Item = ArtifactHash>,
    ) -> Self {
        let plain = |text: &str| text.replace(|it: char| it == ';' || it.is_control(), " ");
        Self {
            release: plain(release.unwrap_or_default()),
            cuda: device.driver_version(),
            device: plain(device.name()),
            capability: device.compute_capability(),
            multiprocessors: device.multiprocessors(),
            artifacts: canonical(artifacts.into_iter().collect()),
        }
    }

    /// The driver's release, if it was known.
    pub fn driver_release(&self) -> Option<&str> {
        Some(&*self.release).filter(|it| !it.is_empty())
    }

    /// The newest CUDA that the driver supports.
    pub fn driver_version(&self) -> CudaVersion {
        self.cuda
    }

    /// The device's name.
    pub fn device(&self) -> &str {
        &self.device
    }

    /// The device's generation.
    pub fn compute_capability(&self) -> ComputeCapability {
        self.capability
    }

    /// The number of the device's multiprocessors, which tells its partitions apart.
    pub fn multiprocessors(&self) -> u32 {
        self.multiprocessors
    }

    /// The artifacts' hashes, ascending and each once.
    pub fn artifacts(&self) -> &[ArtifactHash] {
        &self.artifacts
    }

    fn read(text: &str) -> Option<Self> {
        let mut fields = text.strip_prefix("cudakit-1;")?.split(';');
        let mut field = |name| fields.next()?.strip_prefix(name)?.strip_prefix('=');
        let identity = Self {
            release: field("driver")?.to_owned(),
            cuda: field("cuda")?.parse().ok()?,
            device: field("device")?.to_owned(),
            capability: field("capability")?.parse().ok()?,
            multiprocessors: parse::digits(field("multiprocessors")?)?,
            artifacts: {
                let hashes = field("artifacts")?.split_terminator(',');
                canonical(hashes.map(|it| it.parse().ok()).collect::<Option<_>>()?)
            },
        };
        fields.next().is_none().then_some(identity)
    }
}

fn canonical(mut hashes: Vec<ArtifactHash>) -> Vec<ArtifactHash> {
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let artifacts = Vec::from_iter(self.artifacts.iter().map(|it| format!("{it:x}")));
        write!(
            f,
            "cudakit-1;driver={};cuda={};device={};capability={};multiprocessors={};artifacts={}",
            self.release,
            self.cuda,
            self.device,
            self.capability,
            self.multiprocessors,
            artifacts.join(","),
        )
    }
}

impl FromStr for Identity {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::read(text).ok_or_else(|| parse::error(text, "an identity that cudakit wrote"))
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Identity {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Identity {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(all(test, feature = "test-support"))]
mod tests {
    use super::*;
    use crate::device::DeviceAttributesBuilder;

    fn identity(name: &str, release: Option<&str>, hashes: &[u8]) -> Identity {
        let device = DeviceAttributesBuilder::new(ComputeCapability::new(9, 0));
        let device = device.name(name).multiprocessors(132);
        let device = device.driver_version(CudaVersion::new(13, 0)).build();
        let hashes = hashes.iter().map(|&it| ArtifactHash::from_bytes([it; 32]));
        Identity::new(&device, release, hashes)
    }

    #[test]
    fn the_text_is_fixed_and_does_not_depend_on_the_order_of_artifacts() {
        let expected = format!(
            "cudakit-1;driver=580.65.06;cuda=13.0;device=H100;capability=9.0;multiprocessors=132;\
             artifacts={},{}",
            "01".repeat(32),
            "ab".repeat(32),
        );
        let found = identity("H100", Some("580.65.06"), &[0xab, 1, 0xab]);
        assert_eq!(found.to_string(), expected);
    }

    #[test]
    fn the_text_reads_back_and_nothing_shorter_or_longer_does() {
        for identity in [
            identity("a;b=\n", None, &[]),
            identity("é", Some("1"), &[7]),
        ] {
            let text = identity.to_string();
            assert_eq!(text.parse().as_ref(), Ok(&identity));
            assert!(text[..text.len() - 1].parse::<Identity>().is_err());
            assert!(format!("{text};more=1").parse::<Identity>().is_err());
        }
    }

    #[test]
    #[cfg(all(feature = "serde", feature = "bundle"))]
    fn it_serves_as_the_key_of_a_serialised_map() {
        let saved = std::collections::BTreeMap::from([(identity("H100", None, &[1]), 128)]);
        assert_eq!(toml::from_str(&toml::to_string(&saved).unwrap()), Ok(saved));
    }
}
