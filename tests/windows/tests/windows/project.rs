//! A package in a folder with an awkward name, and the programs that build it.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use tempfile::TempDir;

#[derive(Clone)]
pub struct Project {
    pub root: PathBuf,
    pub out_dir: PathBuf,
    /// Holds the cache, and every checkout.
    home: Arc<TempDir>,
    variables: Vec<(&'static str, OsString)>,
}

/// What a run of the build script gave.
pub struct Built {
    pub directives: String,
    pub rust: String,
    pub manifest: String,
}

impl Project {
    pub fn new() -> Self {
        let home = tempfile::Builder::new()
            .prefix("José O'Neil & Co")
            .tempdir();
        Self::within(Arc::new(home.unwrap()), "first")
    }

    /// An empty package elsewhere, with the same cache.
    pub fn checkout(&self, name: &str) -> Self {
        Self::within(Arc::clone(&self.home), name)
    }

    fn within(home: Arc<TempDir>, name: &str) -> Self {
        let root = home.path().join(name).join("package");
        let project = Self {
            out_dir: root.join(r"target\out"),
            root,
            home,
            variables: Vec::new(),
        };
        project.write("Cargo.toml", "[package]\nname = 'package'\n");
        project
    }

    /// A path beside the checkouts.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Writes a file as a Windows editor would.
    pub fn write(&self, path: impl AsRef<Path>, text: &str) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace('\n', "\r\n")).unwrap();
        self
    }

    pub fn set(&mut self, name: &'static str, value: impl Into<OsString>) -> &mut Self {
        self.variables.push((name, value.into()));
        self
    }

    /// Whether `program` succeeded, and all that it printed.
    fn run(&self, program: &str, arguments: &[&str]) -> (bool, String) {
        fs::create_dir_all(&self.out_dir).unwrap();
        let output = Command::new(program)
            .args(arguments)
            .current_dir(&self.root)
            .env("CARGO_MANIFEST_DIR", &self.root)
            .env("OUT_DIR", &self.out_dir)
            .env("CUDAKIT_CACHE_DIR", self.outside("cache"))
            .env("CUDAKIT_ARCHS", "90")
            .envs(self.variables.iter().cloned())
            .output()
            .unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat());
        (output.status.success(), said.unwrap())
    }

    #[track_caller]
    pub fn command(&self, arguments: &[&str]) -> String {
        let (succeeded, said) =
            self.run(env!("CARGO_BIN_EXE_cargo-cudakit-for-windows"), arguments);
        assert!(succeeded, "{said}");
        said
    }

    #[track_caller]
    pub fn build(&self) -> Built {
        let (succeeded, directives) = self.run(env!("CARGO_BIN_EXE_build-script-for-windows"), &[]);
        assert!(succeeded, "{directives}");
        let read = |name| fs::read_to_string(self.out_dir.join(name)).unwrap();
        Built {
            directives,
            rust: read("cudakit.rs"),
            manifest: read(r"cudakit\manifest.toml"),
        }
    }

    #[track_caller]
    pub fn fail(&self) -> String {
        let (succeeded, said) = self.run(env!("CARGO_BIN_EXE_build-script-for-windows"), &[]);
        assert!(!succeeded, "{said}");
        said
    }

    /// The PTX of the last build's only tier. The package must have `compress = false`.
    pub fn ptx(&self) -> String {
        let files = fs::read_dir(self.out_dir.join("cudakit"))
            .unwrap()
            .map(|it| it.unwrap().path());
        let ptx = Vec::from_iter(files.filter(|it| it.extension().is_some_and(|it| it == "ptx")));
        assert_eq!(ptx.len(), 1);
        fs::read_to_string(&ptx[0]).unwrap()
    }
}

/// A folder that `tests/compat/run wine` has prepared.
pub fn given(variable: &str) -> PathBuf {
    let folder = std::env::var_os(variable);
    folder
        .unwrap_or_else(|| panic!("{variable} is not set"))
        .into()
}
