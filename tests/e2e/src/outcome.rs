//! What one build left behind.

use std::{collections::BTreeMap, fs, path::Path};

use cudakit_core::bundle::{Area, Folder, Manifest};

/// A copy of a build's output, which later builds do not change.
#[derive(Debug)]
pub struct Outcome {
    /// The bundle's manifest.
    pub manifest: Manifest,
    /// The bundle's files, the manifest among them.
    pub files: BTreeMap<String, Vec<u8>>,
    /// The generated Rust.
    pub rust: String,
    /// The timing report.
    pub timings: String,
    /// What was printed for Cargo.
    pub directives: String,
    /// Unpacked and checked, by names such as `a ptx sm_80`.
    artifacts: BTreeMap<String, Vec<u8>>,
}

/// The files in a bundle's folder, by name.
pub fn bundle_files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|it| {
            (
                it.file_name().into_string().unwrap(),
                fs::read(it.path()).unwrap(),
            )
        })
        .collect()
}

impl Outcome {
    /// Reads what a build that printed `directives` left in `out_dir`.
    pub fn read(out_dir: &Path, directives: String) -> Self {
        let folder = Folder::open(&out_dir.join("cudakit")).unwrap();
        let mut artifacts = BTreeMap::new();
        for area in &folder.manifest().areas {
            for artifact in &area.artifacts {
                artifacts.insert(
                    format!("{} {artifact}", area.name),
                    folder.read(artifact).unwrap(),
                );
            }
        }
        Self {
            manifest: folder.manifest().clone(),
            files: bundle_files(folder.path()),
            rust: fs::read_to_string(out_dir.join("cudakit.rs")).unwrap(),
            timings: fs::read_to_string(out_dir.join("cudakit.timings.txt")).unwrap(),
            directives,
            artifacts,
        }
    }

    /// The names of the areas.
    pub fn areas(&self) -> Vec<&str> {
        self.manifest
            .areas
            .iter()
            .map(|area| area.name.as_str())
            .collect()
    }

    /// The area called `name`.
    pub fn area(&self, name: &str) -> &Area {
        self.manifest.area(name).unwrap()
    }

    /// An area's artifacts, such as `cubin sm_80, ptx sm_80`.
    pub fn artifacts(&self, area: &str) -> String {
        Vec::from_iter(self.area(area).artifacts.iter().map(ToString::to_string)).join(", ")
    }

    /// An area's PTX for one target, such as `sm_80`.
    pub fn ptx(&self, area: &str, arch: &str) -> &str {
        str::from_utf8(&self.artifacts[&format!("{area} ptx {arch}")]).unwrap()
    }

    /// An area's cubin for one architecture.
    pub fn cubin(&self, area: &str, arch: &str) -> &[u8] {
        &self.artifacts[&format!("{area} cubin {arch}")]
    }

    /// The kernels that were compiled for an area, if it was built incrementally.
    pub fn compiled(&self, area: &str) -> Option<String> {
        Some(self.area(area).origin.settings.get("incremental")?[1..].join(" "))
    }

    /// Whether the area's sm_80 kernel stores `value`.
    pub fn stores(&self, area: &str, value: u32) -> bool {
        self.ptx(area, "sm_80").contains(&format!(", {value};"))
    }

    /// The compiler runs of the timing report, sorted, such as `ptx a sm_80`.
    pub fn runs(&self) -> Vec<String> {
        let lines = self
            .timings
            .lines()
            .skip_while(|line| !line.starts_with("Each run"))
            .skip(1);
        let mut runs: Vec<_> = lines
            .map(|line| Vec::from_iter(line.split_whitespace().skip(2).take(3)).join(" "))
            .collect();
        runs.sort();
        runs
    }

    /// The warnings' lines.
    pub fn warnings(&self) -> Vec<&str> {
        self.directives
            .lines()
            .filter_map(|line| line.strip_prefix("cargo:warning="))
            .collect()
    }

    /// Asserts that the two builds gave the same bytes and the same warnings.
    #[track_caller]
    pub fn assert_same(&self, other: &Self) {
        assert_eq!(self.manifest.to_toml(), other.manifest.to_toml());
        assert!(self.files == other.files, "the bundles' files differ");
        assert_eq!(self.rust, other.rust);
        assert_eq!(self.warnings(), other.warnings());
    }
}
