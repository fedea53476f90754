//! A stored bundle with host code still works, also in one program with other host code and cudart.

use std::{fs, path::Path, process::Command};

use cudakit_core::{bundle::Folder, hash::ArtifactHash};
use cudakit_e2e::{Project, toolkit};

use crate::{
    assert_says,
    cargo::{REPOSITORY, cargo_with, succeed},
    project_in, report,
};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/format-2/hosted");

/// Makes `folder` of the project a package that builds its kernels, with `rest` in its manifest.
fn package(project: &Project, folder: &str, name: &str, edition: u32, rest: &str) {
    let manifest = format!(
        "package = {{ name = '{name}', edition = '{edition}' }}\n\
         dependencies.cudakit = {{ path = '{REPOSITORY}/cudakit', features = ['host-code', 'bundle'] }}\n\
         build-dependencies.cudakit-build.path = '{REPOSITORY}/cudakit-build'\n{rest}"
    );
    project
        .write(format!("{folder}/Cargo.toml"), manifest)
        .write(
            format!("{folder}/build.rs"),
            "extern crate cudakit_build; fn main() { cudakit_build::build() }",
        )
        .write(
            format!("{folder}/src/lib.rs"),
            "extern crate cudakit; pub mod kernels { cudakit::include_kernels!(); }",
        )
        .write(
            "Cargo.lock",
            fs::read(Path::new(REPOSITORY).join("Cargo.lock")).unwrap(),
        );
}

/// A copy of the fixture's package. The tests share a target folder, so each gives it a `name` of its own.
fn hosted(name: &str, rest: &str) -> Project {
    let project = project_in("hosted");
    succeed(
        Command::new("cp")
            .args(["-r", FIXTURE])
            .arg(project.outside("")),
    );
    package(&project, ".", name, 2024, rest);
    project
}

#[test]
fn the_reader_drops_nothing_and_the_bundle_matches_its_sources() {
    let path = Path::new(FIXTURE).join("prebuilt");
    let text = fs::read_to_string(path.join("manifest.toml")).unwrap();
    assert_eq!(
        format!("{:.16x}", ArtifactHash::of(text.as_bytes())),
        "9cfc150dc8e76ba5"
    );
    assert_eq!(Folder::open(&path).unwrap().manifest().to_toml(), text);

    let mut project = hosted("hosted", "");
    project
        .unset("CUDAKIT_ARCHS")
        .set("CUDAKIT_TOOLKIT", "none");
    report(
        &project,
        "verify prebuilt --target aarch64-unknown-linux-gnu",
    );
    assert_says(
        &project.build().rust,
        &["pub fn launch(", "`undeclared` in"],
    );
}

#[test]
fn the_stored_archive_launches_through_todays_runtime_with_no_toolkit() {
    let project = hosted(
        "stored",
        &format!("dev-dependencies.cudakit-stand-in.path = '{REPOSITORY}/tests/stand-in'"),
    );
    project.write(
        "tests/launch.rs",
        r#"use cudakit_stand_in::{Kernel, Machine};
        use stored::kernels::{HOST_CODE, ffi, fill::{Mode, Params}};

        #[test]
        fn launch() {
            Machine::new().run(|driver| {
                let kernel = Kernel { params: vec![8, 8, 2], registers: 16, ..Kernel::default() };
                driver.state().kernels.insert("fill".into(), kernel);
                let (x, params) = (std::ptr::null_mut(), Params { count: 3, scale: 1.0 });
                assert_eq!(unsafe { ffi::launch(x, params, Mode::Set, x.cast()) }, 0);
                assert_eq!(driver.state().launches()[0].grid, [3, 1, 1]);
                assert_eq!(HOST_CODE.loads()[0].area(), "fill");
                assert_eq!(unsafe { ffi::highest_listed() }, 900);
                assert_eq!(unsafe { ffi::count(params) }, 3);
            });
        }

        #[test]
        fn an_image_is_its_artifact_and_only_ptx_has_a_nul() {
            use cudakit::{ArtifactHash, Bundle, KernelArea, ModuleRequest};
            let embedded = stored::kernels::Area::Fill.embedded();
            let on_disk = Bundle::open("prebuilt").unwrap().area("fill").unwrap();
            for area in [embedded.into(), on_disk] {
                let image = |hash| ModuleRequest::pinned(area.clone(), hash).unwrap().image().unwrap().into_owned();
                let (cubin, ptx) = (embedded.cubins()[0].hash(), embedded.ptx()[0].hash());
                assert_eq!(ArtifactHash::of(&image(cubin)), cubin);
                assert_eq!(ArtifactHash::of(image(ptx).strip_suffix(&[0]).unwrap()), ptx);
            }
        }"#,
    );
    let mut cargo = cargo_with(&project, "test");
    cargo
        .args(["--test", "launch"])
        .env_remove("CUDAKIT_ARCHS")
        .env("CUDAKIT_TOOLKIT", "none");
    assert_says(&succeed(&mut cargo), &["2 passed"]);
}

#[test]
fn two_crates_and_a_real_cudart_keep_their_own_functions_and_start_with_no_driver() {
    let project = hosted("hosted", "dependencies.second.path = 'second'");
    package(&project, "second", "second", 2015, "");
    let same_names = |number: u32, name: &str| {
        format!(
            "inline int which() {{ static int calls = 0; return {number} + ++calls; }}
            extern \"C\" __global__ void kernel_{name}() {{}}
            extern \"C\" size_t {name}() {{ return which(); }}
            extern \"C\" int {name}_status() {{ kernel_{name}<<<1, 1>>>(); return cudaGetLastError(); }}"
        )
    };
    project
        .write("second/cudakit.toml", "host-code = true")
        .write("second/kernels/fill.cu", same_names(200, "identify"))
        .write("stock.cu", same_names(300, "stock"))
        .write(
            "src/main.rs",
            r#"unsafe extern "C" {
                fn stock() -> usize;
                fn stock_status() -> i32;
                fn identify_status() -> i32;
            }
            fn main() {
                use {hosted::kernels::ffi as first, second::kernels::ffi as second};
                let numbers = unsafe { [first::identify(), second::identify(), stock(), first::identify()] };
                println!("{numbers:?} {:?}", unsafe { [identify_status(), stock_status()] });
            }"#,
        );
    succeed(project.command(toolkit().join("bin/nvcc")).args([
        "-c",
        "-Xcompiler=-fPIC",
        "stock.cu",
    ]));

    let libraries = toolkit().join("lib");
    for cudart in ["libcudart_static.a", "libcudart.so.13"] {
        let mut cargo = cargo_with(&project, "rustc");
        cargo.args(["--bin", "hosted", "--"]);
        for input in [
            project.path("stock.o"),
            libraries.join(cudart),
            "-lstdc++".into(),
            "-lc".into(),
        ] {
            cargo.arg(format!("-Clink-arg={}", input.display()));
        }
        succeed(&mut cargo);
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("consumer/debug/hosted");
        // A machine with a driver must see no device, so that the two runtimes still fail alike.
        let said = succeed(
            Command::new(program)
                .env("LD_LIBRARY_PATH", &libraries)
                .env("CUDA_VISIBLE_DEVICES", ""),
        );
        let said = said.replace("[100, 100]", "[35, 35]");
        assert_eq!(said, "[101, 201, 301, 102] [35, 35]\n", "beside {cudart}");
    }
}
