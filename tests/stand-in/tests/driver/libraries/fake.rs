//! Stand-ins for the libraries, built from `library.c`.

use std::{
    ffi::{CStr, c_char, c_int, c_long},
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use cudakit::{Libraries, Library, symbols};

const SOURCE: &str = include_str!("library.c");

/// One library to build.
#[derive(Debug, Clone)]
pub struct Fake {
    library: Library,
    version: [u32; 3],
    cuda: u32,
    hidden: Vec<&'static str>,
}

impl Fake {
    /// A recent release, for CUDA 13.
    pub fn new(library: Library) -> Self {
        let version = if library == Library::Cudnn {
            [9, 14, 2]
        } else {
            [13, 1, 0]
        };
        Self {
            library,
            version,
            cuda: 13,
            hidden: Vec::new(),
        }
    }

    pub fn version(self, version: [u32; 3]) -> Self {
        Self { version, ..self }
    }

    pub fn without(mut self, symbol: &'static str) -> Self {
        self.hidden.push(symbol);
        self
    }

    /// Puts it in `folder` with the files that it needs, and gives its path.
    pub fn install(&self, folder: &Path) -> PathBuf {
        let [major, minor, patch] = self.version;
        let names = match self.library {
            Library::Cublas => vec![format!("libcublas.so.{major}")],
            Library::CublasLt => vec![format!("libcublasLt.so.{major}")],
            Library::Nvrtc => vec![
                format!("libnvrtc.so.{major}"),
                format!("libnvrtc-builtins.so.{major}.{minor}"),
            ],
            _ => ["", "_graph", "_ops", "_cnn"]
                .map(|part| format!("libcudnn{part}.so.{major}"))
                .into_iter()
                .chain([format!("libcublasLt.so.{}", self.cuda)])
                .collect(),
        };
        let mut source = SOURCE.to_owned();
        for name in symbols::required(self.library) {
            if !SOURCE.contains(&format!("{name}(")) && !self.hidden.contains(name) {
                source += &format!("PLAIN({name})\n");
            }
        }
        fs::create_dir_all(folder).unwrap();
        let path = folder.join(&names[0]);
        let numbers = [
            ("MAJOR", major),
            ("MINOR", minor),
            ("PATCH", patch),
            ("CUDA", self.cuda),
        ];
        let mut cc = Command::new("cc")
            .args(["-shared", "-fPIC", "-Wl,-Bsymbolic", "-xc", "-", "-o"])
            .arg(&path)
            .args(numbers.map(|(name, value)| format!("-D{name}={value}")))
            .stdin(Stdio::piped())
            .spawn()
            .expect("the tests need a C compiler");
        cc.stdin
            .take()
            .unwrap()
            .write_all(source.as_bytes())
            .unwrap();
        assert!(cc.wait().unwrap().success());
        for name in &names[1..] {
            fs::copy(&path, folder.join(name)).unwrap();
        }
        path
    }
}

/// A test's view of a stand-in that is loaded. Use it only while no other thread calls the library.
pub struct Spy<'a>(pub &'a Libraries, pub Library);

impl Spy<'_> {
    fn variable<T>(&self, name: &str) -> *mut T {
        self.0.symbol(self.1, name).unwrap().as_ptr().cast()
    }

    /// The calls since this was last asked, each as its name and its second argument.
    pub fn calls(&self) -> Vec<(String, i32)> {
        let log = self.variable::<c_char>("stand_in_calls");
        let text = unsafe { CStr::from_ptr(log) }.to_str().unwrap().to_owned();
        unsafe { log.write(0) };
        let calls = text.lines().filter_map(|line| line.split_once(' '));
        calls
            .map(|(name, argument)| (name.to_owned(), argument.parse().unwrap()))
            .collect()
    }

    /// As [`calls`](Self::calls), with names alone.
    pub fn names(&self) -> Vec<String> {
        self.calls().into_iter().map(|(name, _)| name).collect()
    }

    /// Makes the functions whose names start with `prefix` return `status`.
    pub fn fail(&self, prefix: &str, status: c_int) {
        let mut name = [0; 64];
        name[..prefix.len()].copy_from_slice(prefix.as_bytes());
        unsafe {
            self.variable::<[u8; 64]>("stand_in_failing").write(name);
            self.variable::<c_int>("stand_in_status").write(status);
        }
    }

    /// The address of the last product's workspace.
    pub fn workspace(&self) -> c_long {
        unsafe { self.variable::<c_long>("stand_in_workspace").read() }
    }

    /// Counts the live handles and descriptors, also once the `Libraries` is gone.
    pub fn objects(&self) -> impl Fn() -> c_long + use<> {
        let count = self.variable::<c_long>("stand_in_objects");
        move || unsafe { count.read() }
    }
}
