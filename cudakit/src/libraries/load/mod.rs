//! Finding a library, and checking it before its first use.

mod file;
mod search;

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    mem::ManuallyDrop,
    path::{Path, PathBuf},
    ptr::NonNull,
};

use cudakit_core::target::{ComputeCapability, CudaVersion};
use file::{Failure, File};
use search::Place;
pub(super) use search::native_targets;

use super::{LibraryPolicy, symbols};
use crate::{
    device::DeviceAttributes,
    error::{LibraryError, LibraryErrorKind as Kind},
    types::{Library, LibraryVersion},
};

/// A library that passed its preflight. It is never closed, since graphs, handles and addresses
/// that were lent out all lead into it.
#[derive(Debug)]
pub(super) struct Loaded(ManuallyDrop<Candidate>);

/// A file that may be the library.
#[derive(Debug)]
struct Candidate {
    library: Library,
    path: PathBuf,
    version: LibraryVersion,
    file: File,
    /// What it opens for itself later, opened ahead.
    parts: Vec<File>,
}

impl Loaded {
    pub(super) fn path(&self) -> &Path {
        &self.0.path
    }

    pub(super) fn version(&self) -> LibraryVersion {
        self.0.version
    }

    pub(super) fn address(&self, symbol: &str) -> Result<NonNull<c_void>, LibraryError> {
        let missing = || LibraryError::new(self.0.library, self.0.missing([symbol]));
        self.0.file.address(symbol).ok_or_else(missing)
    }
}

/// Opens the first copy of a library that passes its preflight. Where none does, the error is about
/// the first that was found.
pub(super) fn load<A: Table>(
    policy: &LibraryPolicy,
    device: &DeviceAttributes,
) -> Result<(Loaded, A), LibraryError> {
    let library = A::LIBRARY;
    if !policy.allows(library) {
        return Err(LibraryError::new(library, Kind::Forbidden));
    }
    let places = Place::all(policy.folders.as_deref());
    let (driver, device) = (device.driver_version(), device.compute_capability());
    let majors = search::majors(library, driver.major().min(search::last_cuda_for(device)));
    let search = Search {
        library,
        policy,
        driver,
        device,
        places: &places,
    };

    let mut first_refusal = None;
    for majors in &majors {
        for (path, major) in search.paths(majors) {
            let refusal = match search.open(&path, major) {
                Ok(None) => continue,
                // SAFETY: the file reported this library's version, and `Loaded` keeps it open.
                Ok(Some(found)) => match unsafe { A::resolve(&found.file.0) } {
                    Some(api) => return Ok((Loaded(ManuallyDrop::new(found)), api)),
                    None => found.missing(symbols::required(library).iter().copied()),
                },
                Err(refusal) => refusal,
            };
            first_refusal.get_or_insert(refusal);
        }
        if let Some(refusal) = first_refusal {
            return Err(LibraryError::new(library, refusal));
        }
    }
    let file = search::file_name(library, majors[0][0]);
    let places = places.iter().map(Place::describe).collect();
    Err(LibraryError::new(library, Kind::NotFound { file, places }))
}

struct Search<'a> {
    library: Library,
    policy: &'a LibraryPolicy,
    driver: CudaVersion,
    device: ComputeCapability,
    places: &'a [Place],
}

impl Search<'_> {
    /// Each file that could be one of `majors`, in the order of the places.
    fn paths(&self, majors: &[u32]) -> impl Iterator<Item = (PathBuf, u32)> {
        self.places.iter().flat_map(move |place| {
            majors.iter().flat_map(move |&major| {
                let paths = place.paths(&search::file_name(self.library, major));
                paths.into_iter().map(move |path| (path, major))
            })
        })
    }

    /// The library at `path` once it has passed every check, or `None` if there is no such file.
    fn open(&self, path: &Path, major: u32) -> Result<Option<Candidate>, Kind> {
        let library = self.library;
        let file = match File::open(path) {
            Ok(file) => file,
            Err(Failure::Absent) => return Ok(None),
            Err(Failure::Broken(reason)) => return Err(unloadable(path, reason)),
        };
        let mut found = Candidate {
            library,
            path: file
                .home_of(version_symbol(library))
                .unwrap_or_else(|| path.to_owned()),
            version: LibraryVersion::new(major, 0, 0),
            file,
            parts: Vec::new(),
        };
        // cuDNN opens its parts at their first call, and aborts the process if one is missing.
        if library == Library::Cudnn && found.version >= library.min_version() {
            for part in ["cudnn_graph", "cudnn_ops", "cudnn_cnn"] {
                self.open_part(&mut found, &search::versioned(part, major))?;
            }
        }
        found.version = found.read_version()?;
        let cuda = self.check(&found)?;
        match library {
            Library::Cublas | Library::CublasLt => {}
            Library::Cudnn => {
                self.open_part(&mut found, &search::file_name(Library::CublasLt, cuda))?;
                // It asks for its engines by their bare names, and Windows does not look beside it.
                if cfg!(windows) {
                    for part in search::cudnn_parts(&found.path, major) {
                        self.open_part(&mut found, &part)?;
                    }
                }
            }
            // NVRTC asks for this by its bare name, and pip's copy does not say where to look.
            Library::Nvrtc => {
                let builtins = search::nvrtc_builtins(found.version);
                self.open_part(&mut found, &builtins)?;
            }
        }
        Ok(Some(found))
    }

    /// Checks versions and symbols, and gives the major version of CUDA that it was built for.
    fn check(&self, found: &Candidate) -> Result<u32, Kind> {
        let path = found.path.clone();
        let needed = self.policy.oldest(self.library);
        if found.version < needed {
            return Err(Kind::TooOld {
                path,
                found: found.version,
                needed,
            });
        }
        let required = symbols::required(self.library).iter().copied();
        let extra = self.policy.extra_symbols.0.iter();
        let wanted = required.chain(extra.filter(|it| it.0 == self.library).map(|it| &*it.1));
        let missing = Vec::from_iter(wanted.filter(|it| found.file.address(it).is_none()));
        if !missing.is_empty() {
            return Err(found.missing(missing));
        }
        let (driver, needed) = (self.driver, CudaVersion::new(found.read_cuda_major()?, 0));
        let (device, last_cuda) = (self.device, search::last_cuda_for(self.device));
        if needed.major() > last_cuda {
            return Err(Kind::DeviceTooOld {
                path,
                device,
                last_cuda,
            });
        }
        if driver < needed {
            return Err(Kind::DriverTooOld {
                path,
                driver,
                needed,
            });
        }
        Ok(needed.major())
    }

    /// Opens the file `name` that `owner` needs, from as near to it as there is one. The system's
    /// loader then gives that copy to whoever asks for the name.
    fn open_part(&self, owner: &mut Candidate, name: &str) -> Result<(), Kind> {
        // Its own folder, and in pip's layout `site-packages`, which is above `nvidia/*/lib`.
        let above = |levels| owner.path.ancestors().nth(levels);
        let above = |levels| above(levels).filter(|it| it.is_absolute());
        let site = above(4).filter(|_| above(3).is_some_and(|it| it.ends_with("nvidia")));
        let near = [above(1), site].into_iter().flatten();
        let near = near.map(|folder| Place::Root(folder.to_owned()));
        let places = Vec::from_iter(near.chain(self.places.to_vec()).chain([Place::System]));

        let mut reason = format!("it needs {name}, which was not found");
        for path in places.iter().flat_map(|place| place.paths(name)) {
            match File::open(&path) {
                Ok(part) => {
                    owner.parts.push(part);
                    return Ok(());
                }
                Err(Failure::Absent) => {}
                Err(Failure::Broken(words)) => reason = words,
            }
        }
        Err(unloadable(&owner.path, reason))
    }
}

fn unloadable(path: &Path, reason: String) -> Kind {
    let path = path.to_owned();
    Kind::Unloadable { path, reason }
}

fn version_symbol(library: Library) -> &'static str {
    match library {
        Library::Cublas => "cublasGetProperty",
        Library::CublasLt => "cublasLtGetProperty",
        Library::Cudnn => "cudnnGetProperty",
        Library::Nvrtc => "nvrtcVersion",
    }
}

impl Candidate {
    /// It looks the function up alone, since an old library lacks some of the others.
    fn read_version(&self) -> Result<LibraryVersion, Kind> {
        type Property = unsafe extern "system" fn(u32, *mut c_int) -> u32;
        type Pair = unsafe extern "system" fn(*mut c_int, *mut c_int) -> u32;

        let call = version_symbol(self.library);
        let mut numbers = [0; 3];
        let [major, minor, patch] = &mut numbers;
        let code = if self.library == Library::Nvrtc {
            // SAFETY: it has had this signature in every release, and writes two integers.
            unsafe { self.function::<Pair>(call)?(major, minor) }
        } else {
            // SAFETY: the other libraries' functions have had this signature in every release. Each call
            // writes one integer.
            unsafe {
                let property = self.function::<Property>(call)?;
                property(0, major)
                    .max(property(1, minor))
                    .max(property(2, patch))
            }
        };
        if code != 0 {
            let reason = format!("{call} failed with status {code}");
            return Err(unloadable(&self.path, reason));
        }
        let [major, minor, patch] = numbers.map(c_int::unsigned_abs);
        Ok(LibraryVersion::new(major, minor, patch))
    }

    /// cuDNN's builds for each CUDA have one name and one version. The others follow CUDA's.
    fn read_cuda_major(&self) -> Result<u32, Kind> {
        type Code = unsafe extern "system" fn() -> usize;

        if self.library != Library::Cudnn {
            return Ok(self.version.major());
        }
        // SAFETY: that is its signature, and it returns a constant.
        let code = unsafe { self.function::<Code>("cudnnGetCudartVersion")?() };
        Ok(CudaVersion::from_code(code.try_into().unwrap_or(u32::MAX)).major())
    }

    /// # Safety
    /// `F` must be the type of `symbol`, and the result must not outlive `self`.
    unsafe fn function<F: Copy>(&self, symbol: &str) -> Result<F, Kind> {
        // SAFETY: the caller vouches for both.
        let function = unsafe { self.file.0.get::<F>(symbol) };
        function.map(|it| *it).map_err(|_| self.missing([symbol]))
    }

    fn missing<'a>(&self, symbols: impl IntoIterator<Item = &'a str>) -> Kind {
        Kind::MissingSymbols {
            path: self.path.clone(),
            symbols: symbols.into_iter().map(str::to_owned).collect(),
        }
    }
}

/// A handle, a descriptor or a stream.
pub(super) type Opaque = *mut c_void;

/// The functions of one library.
pub(super) trait Table: Sized {
    const LIBRARY: Library;

    /// `None` if a function is missing.
    ///
    /// # Safety
    /// `file` must be that library, and stay open for as long as the result is used.
    unsafe fn resolve(file: &libloading::Library) -> Option<Self>;
}

/// Copies a text that a library returned.
///
/// # Safety
/// `text` must be null or a C string.
pub(super) unsafe fn text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for it.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}
