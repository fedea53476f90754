//! Stand-ins for the libraries, built from `library.c`.

use std::{
    ffi::{CStr, c_char, c_int},
    fs,
    path::{Path, PathBuf},
};

use cudakit::{Libraries, Library};
use cudakit_stand_in::hide;

const BUILT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library.bin"));

/// NVIDIA's name for a library's file.
pub fn file(stem: &str, major: u8) -> String {
    match stem {
        _ if cfg!(unix) => format!("lib{stem}.so.{major}"),
        "nvrtc" => format!("nvrtc64_{major}0_0.dll"),
        _ => format!("{stem}64_{major}.dll"),
    }
}

/// The same for NVRTC's builtins.
pub fn builtins(major: u8, minor: u8) -> String {
    match cfg!(unix) {
        true => format!("libnvrtc-builtins.so.{major}.{minor}"),
        false => format!("nvrtc-builtins64_{major}{minor}.dll"),
    }
}

/// One library to install.
#[derive(Debug, Clone)]
pub struct Fake {
    library: Library,
    version: [u8; 3],
    cuda: u8,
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

    pub fn version(self, version: [u8; 3]) -> Self {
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
            Library::Cublas => vec![file("cublas", major)],
            Library::CublasLt => vec![file("cublasLt", major)],
            Library::Nvrtc => vec![file("nvrtc", major), builtins(major, minor)],
            _ => ["cudnn", "cudnn_graph", "cudnn_ops", "cudnn_cnn"]
                .map(|part| file(part, major))
                .into_iter()
                .chain([file("cublasLt", self.cuda)])
                .collect(),
        };
        let mut bytes = BUILT.to_vec();
        let release = bytes.windows(9).position(|it| it == b"<release>").unwrap();
        bytes[release..][..4].copy_from_slice(&[major, minor, patch, self.cuda]);
        for symbol in &self.hidden {
            hide(&mut bytes, symbol);
        }
        fs::create_dir_all(folder).unwrap();
        for name in &names {
            fs::write(folder.join(name), &bytes).unwrap();
        }
        folder.join(&names[0])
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
    pub fn workspace(&self) -> i64 {
        unsafe { self.variable::<i64>("stand_in_workspace").read() }
    }

    /// Counts the live handles and descriptors, also once the `Libraries` is gone.
    pub fn objects(&self) -> impl Fn() -> i64 + use<> {
        let count = self.variable::<i64>("stand_in_objects");
        move || unsafe { count.read() }
    }
}
