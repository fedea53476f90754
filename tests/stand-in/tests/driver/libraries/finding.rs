//! Finding the libraries, and refusing those that will not do.

use std::{env, fs, path::Path};

use cudakit::{
    ExtraSymbols, Library, LibraryErrorKind as Kind, LibraryPolicy, LibraryVersion, Profile,
};
use cudakit_stand_in::Machine;
use tempfile::tempdir;

use super::{
    fake::{Fake, builtins, file},
    only_in, open, refusal,
};
use crate::{assert_matches, assert_says};

/// Where pip puts the libraries of a package for CUDA 12 and of cuDNN, and those for CUDA 13.
const PIP: [&str; 2] = if cfg!(windows) {
    ["bin", "bin/x86_64"]
} else {
    ["lib", "lib"]
};
/// An environment's folder of packages.
const SITE: &str = if cfg!(windows) {
    "Lib/site-packages"
} else {
    "lib/python3.13/site-packages"
};

#[cfg(unix)]
fn is_mapped(path: &Path) -> bool {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    maps.contains(path.to_str().unwrap())
}

#[cfg(windows)]
fn is_mapped(path: &Path) -> bool {
    let path = std::path::absolute(path).unwrap();
    libloading::os::windows::Library::open_already_loaded(&path).is_ok()
}

#[test]
fn only_a_library_that_is_allowed_and_used_is_mapped() {
    Machine::new().run(|_| {
        let folder = tempdir().unwrap();
        for &library in Library::ALL {
            Fake::new(library).install(folder.path());
        }
        let mapped = || {
            [file("cublas", 13), file("cudnn", 9), file("nvrtc", 13)]
                .map(|it| is_mapped(&folder.path().join(it)))
        };

        let libraries = open(LibraryPolicy::default().search_only([folder.path()]));
        for &library in Library::ALL {
            let (kind, text) = refusal(libraries.load(library));
            assert_eq!(kind, Kind::Forbidden);
            assert_says(text, &[&library.to_string(), "Profile"]);
        }
        let libraries = open(only_in(&folder).forbid(Library::Cudnn));
        assert_eq!(
            (mapped(), &*libraries.versions().to_string()),
            ([false; 3], "none")
        );

        libraries.load(Library::Cublas).unwrap();
        assert_eq!(refusal(libraries.load(Library::Cudnn)).0, Kind::Forbidden);
        assert_eq!(mapped(), [true, false, false]);
        libraries.load(Library::Nvrtc).unwrap();
        assert_eq!(
            libraries.versions().to_string(),
            "cuBLAS 13.1.0, NVRTC 13.1.0"
        );
    });
}

#[test]
fn a_missing_library_is_named_with_the_places_tried_and_found_once_installed() {
    Machine::new().run(|_| {
        let folder = tempdir().unwrap();
        let libraries = open(only_in(&folder));
        let (kind, text) = refusal(libraries.load(Library::Cudnn));
        assert_matches!(kind, Kind::NotFound { .. });
        assert_says(
            text,
            &["cuDNN", &file("cudnn", 9), folder.path().to_str().unwrap()],
        );

        Fake::new(Library::Cudnn).install(folder.path());
        assert_eq!(
            libraries.load(Library::Cudnn).unwrap(),
            LibraryVersion::new(9, 14, 2)
        );
    });
}

#[test]
fn a_library_is_found_in_each_layout() {
    Machine::new().run(|_| {
        let native: &[_] = if cfg!(windows) {
            &["bin", "bin/x64", "Library/bin", "Library/bin/x64"]
        } else if cfg!(target_arch = "aarch64") {
            &[
                "lib64",
                "targets/sbsa-linux/lib",
                "targets/aarch64-linux/lib",
            ]
        } else {
            &["lib64", "targets/x86_64-linux/lib"]
        };
        let pip = [
            format!("nvidia/cu13/{}", PIP[1]),
            format!("{SITE}/nvidia/cublas/{}", PIP[0]),
        ];
        for layout in [native, &["", &pip[0], &pip[1]]].concat() {
            let root = tempdir().unwrap();
            let path = Fake::new(Library::Cublas).install(&root.path().join(layout));
            let libraries = open(only_in(&root));
            libraries.load(Library::Cublas).unwrap();
            assert_eq!(libraries.versions().path(Library::Cublas), Some(&*path));
        }
    });
}

#[test]
fn the_active_environments_are_searched_with_no_setting() {
    Machine::new().run(|_| {
        for (patch, variable) in (0..).zip(["VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "PATH"]) {
            // No real library has this version, nor has one that is loaded, so those are passed over.
            let fake = Fake::new(Library::Cublas).version([13, 99, patch]);
            let policy = LibraryPolicy::new(Profile::Blas)
                .min_version(Library::Cublas, LibraryVersion::new(13, 99, patch.into()));
            let root = tempdir().unwrap();
            let path = fake.install(&root.path().join(format!("{SITE}/nvidia/cu13/{}", PIP[1])));
            let python = if cfg!(windows) {
                ["Scripts", "python.exe"]
            } else {
                ["bin", "python3"]
            };
            let bin = root.path().join(python[0]);
            fs::create_dir(&bin).unwrap();
            fs::write(bin.join(python[1]), "").unwrap();
            // SAFETY: this process runs one test.
            unsafe {
                env::set_var(
                    variable,
                    if variable == "PATH" {
                        &bin
                    } else {
                        root.path()
                    },
                )
            };

            let libraries = open(policy);
            libraries.load(Library::Cublas).unwrap();
            assert_eq!(libraries.versions().path(Library::Cublas), Some(&*path));
        }
    });
}

#[test]
fn an_old_library_is_refused_with_both_versions_unless_a_newer_one_follows() {
    Machine::new().run(|_| {
        let (old, new) = (tempdir().unwrap(), tempdir().unwrap());
        let fake = Fake::new(Library::Cudnn);
        fake.clone()
            .version([8, 9, 7])
            .without("cudnnCreate")
            .install(old.path());
        let (kind, text) = refusal(open(only_in(&old)).load(Library::Cudnn));
        assert_matches!(kind, Kind::TooOld { .. });
        assert_says(text, &[&file("cudnn", 8), "8.9.7", "9.0.0"]);

        fake.clone().version([9, 1, 0]).install(old.path());
        let policy = only_in(&old).min_version(Library::Cudnn, LibraryVersion::new(9, 10, 0));
        assert_says(
            refusal(open(policy.clone()).load(Library::Cudnn)).1,
            &["9.1.0", "9.10.0"],
        );
        assert!(!is_mapped(&old.path().join(file("cudnn", 9))));

        fake.install(new.path());
        let libraries = open(policy.search_only([old.path(), new.path()]));
        assert_eq!(libraries.load(Library::Cudnn).unwrap().minor(), 14);
    });
}

#[test]
fn a_build_for_a_later_cuda_than_the_drivers_is_passed_over() {
    Machine::new().driver(12080).run(|_| {
        let folder = tempdir().unwrap();
        let libraries = open(only_in(&folder));
        for &library in Library::ALL {
            Fake::new(library).install(folder.path());
            let (kind, text) = refusal(libraries.load(library));
            assert_matches!(kind, Kind::DriverTooOld { .. });
            assert_says(text, &["CUDA 13.0", "12.8"]);
        }
        Fake::new(Library::Cublas)
            .version([12, 9, 1])
            .install(folder.path());
        assert_eq!(libraries.load(Library::Cublas).unwrap().major(), 12);
    });
}

#[test]
fn volta_gets_the_libraries_of_cuda_12_under_a_driver_for_13() {
    Machine::new().devices([70]).run(|_| {
        let folder = tempdir().unwrap();
        let libraries = open(only_in(&folder));
        for &library in Library::ALL {
            Fake::new(library).install(folder.path());
            assert_says(
                refusal(libraries.load(library)).1,
                &["capability 7.0", "CUDA 12"],
            );
        }
        for library in [Library::Cublas, Library::Nvrtc] {
            Fake::new(library)
                .version([12, 9, 1])
                .install(folder.path());
            assert_eq!(libraries.load(library).unwrap().major(), 12);
        }
    });
}

#[test]
fn every_missing_symbol_is_named_at_once_the_applications_too() {
    Machine::new().run(|_| {
        let folder = tempdir().unwrap();
        Fake::new(Library::Cublas).without("cublasSgemm_v2").install(folder.path());
        Fake::new(Library::Nvrtc).install(folder.path());
        let extra = ExtraSymbols::new().require(Library::Cublas, ["stand_in_calls", "no\0name", "saxpy"]);
        let libraries = open(only_in(&folder).extra_symbols(extra));
        assert_matches!(
            refusal(libraries.load(Library::Cublas)).0,
            Kind::MissingSymbols { ref symbols, .. } if symbols == &["cublasSgemm_v2", "no\0name", "saxpy"]
        );
        libraries.load(Library::Nvrtc).unwrap();
        assert_matches!(refusal(libraries.symbol(Library::Nvrtc, "saxpy")).0, Kind::MissingSymbols { .. });
    });
}

#[test]
fn a_damaged_file_or_a_missing_part_is_an_error_before_any_call() {
    Machine::new().run(|_| {
        let folder = tempdir().unwrap();
        let libraries = open(only_in(&folder));
        fs::write(folder.path().join(file("cublas", 13)), "not a library").unwrap();
        assert_matches!(
            refusal(libraries.load(Library::Cublas)).0,
            Kind::Unloadable { .. }
        );

        Fake::new(Library::Nvrtc)
            .version([13, 99, 0])
            .install(folder.path());
        fs::remove_file(folder.path().join(builtins(13, 99))).unwrap();
        let (kind, text) = refusal(libraries.load(Library::Nvrtc));
        assert_matches!(kind, Kind::Unloadable { .. });
        assert_says(text, &[&builtins(13, 99)]);
    });
}

#[test]
fn cudnn_finds_its_cublaslt_in_the_pip_package_beside_it() {
    Machine::new().run(|_| {
        let site = tempdir().unwrap();
        let [cudnn, cuda] = [("nvidia/cudnn", PIP[0]), ("nvidia/cu13", PIP[1])]
            .map(|(package, below)| site.path().join(package).join(below));
        Fake::new(Library::Cudnn).install(&cudnn);
        fs::create_dir_all(&cuda).unwrap();
        fs::rename(
            cudnn.join(file("cublasLt", 13)),
            cuda.join(file("cublasLt", 13)),
        )
        .unwrap();
        open(only_in(&cudnn)).load(Library::Cudnn).unwrap();
        assert!(is_mapped(&cuda.join(file("cublasLt", 13))));
    });
}

#[test]
fn a_library_on_the_systems_path_is_given_with_its_folder() {
    let fake = Fake::new(Library::Cublas).version([13, 99, 0]);
    Machine::new().run(|_| {
        // The harness has put the stand-in driver's folder first.
        let path = env::var_os(if cfg!(windows) {
            "PATH"
        } else {
            "LD_LIBRARY_PATH"
        })
        .unwrap();
        let path = fake.install(&env::split_paths(&path).next().unwrap());
        let libraries = open(LibraryPolicy::new(Profile::Blas));
        libraries.load(Library::Cublas).unwrap();
        assert_eq!(libraries.versions().path(Library::Cublas), Some(&*path));
    });
}

// On Linux, cuDNN's files name their own folder as a place to search.
#[cfg(windows)]
#[test]
fn cudnn_gets_its_engines_when_it_asks_for_them_by_name() {
    Machine::new().run(|_| {
        let folder = tempdir().unwrap();
        let cudnn = Fake::new(Library::Cudnn).install(folder.path());
        let engines = ["cudnn_engines_precompiled", "cudnn_heuristic"].map(|it| file(it, 9));
        let older = file("cudnn_ops_infer", 8);
        for name in engines.iter().chain([&older]) {
            fs::copy(&cudnn, folder.path().join(name)).unwrap();
        }
        open(only_in(&folder)).load(Library::Cudnn).unwrap();
        for name in engines {
            unsafe { libloading::Library::new(name) }.unwrap();
        }
        assert!(!is_mapped(&folder.path().join(older)));
    });
}
