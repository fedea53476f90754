//! Crates of Rust kernels, under the real Cargo and rustc.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use cudakit_e2e::{Project, toolkit, variable};

use crate::{assert_says, project_in, refusal};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const CONFIG: &str = "rust.bootstrap = true\n[area.a]\ncrate = 'gpu'\n";

fn repository(path: &str) -> PathBuf {
    fs::canonicalize(Path::new(REPOSITORY).join(path)).unwrap()
}

/// A kernel that stores `value`.
fn kernel(value: &str) -> String {
    format!(
        "#![no_std]\n\
         #[cudakit_device::kernel]\n\
         fn store(out: cudakit_device::SliceMut<u32>) {{ unsafe {{ out.write(0, {value}) }} }}\n"
    )
}

fn manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = '{name}'\nedition = '2024'\n{rest}\n")
}

/// A package whose area `a` is the crate `gpu`, which depends on a crate `common` beside the
/// package. Its cache is empty.
fn bare_project(name: &str) -> Project {
    let mut project = project_in(name);
    let dependencies = format!(
        "[dependencies]\ncudakit-device.path = {:?}\ncommon.path = '../../common'\n[features]\nmore = []",
        repository("cudakit/device")
    );
    project
        .write("cudakit.toml", CONFIG)
        .write("gpu/Cargo.toml", manifest("gpu", &dependencies))
        .write("gpu/src/lib.rs", kernel("common::value()"))
        .write("../common/Cargo.toml", manifest("common", ""))
        .write(
            "../common/src/lib.rs",
            "#![no_std]\npub fn value() -> u32 { 1001 }\n",
        );
    project.set("RUSTC", Path::new(env!("CARGO")).with_file_name("rustc"));
    project.set("RUST_SRC_PATH", variable("RUST_SRC_PATH"));
    project
}

/// The same, with `core` in its cache. That takes long to compile, so the tests do it once.
fn project(name: &str) -> Project {
    static CORE: LazyLock<(PathBuf, PathBuf)> = LazyLock::new(|| {
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rust-core");
        let mut project = bare_project("first");
        project.set("CUDAKIT_CACHE_DIR", &cache).build();
        let files = project
            .cache_entries()
            .into_iter()
            .map(|it| (fs::metadata(&it).unwrap(), it));
        let large = files.filter(|(metadata, _)| metadata.len() > 10 << 20);
        let (_, core) = large
            .max_by_key(|(metadata, _)| metadata.modified().unwrap())
            .unwrap();
        (core.strip_prefix(cache).unwrap().into(), core)
    });
    let project = bare_project(name);
    project.write(project.cache().join(&CORE.0), fs::read(&CORE.1).unwrap());
    project
}

#[test]
fn equal_output_shares_a_tier_and_launchers_have_the_rust_signature() {
    let mut project = project("package");
    // The assembly needs a newer PTX version than rustc declares.
    let newer = "{ #[cfg(cuda_arch_at_least = \"90\")] \
                 core::arch::asm!(\"fence.proxy.async;\"); common::value() }";
    project.write(
        "gpu/src/lib.rs",
        format!("#![feature(asm_experimental_arch)]{}", kernel(newer)),
    );
    let built = project.set("CUDAKIT_ARCHS", "80 86 90").build();
    assert_eq!(
        built.artifacts("a"),
        "cubin sm_80, cubin sm_86, cubin sm_90, ptx sm_80, ptx sm_90"
    );
    assert_says(
        built.ptx("a", "sm_90"),
        &[".version 8.0", "fence.proxy.async"],
    );
    assert!(!built.ptx("a", "sm_80").contains("__cudakit_signature"));
    assert_says(
        &built.rust,
        &[
            "fn store(out: SliceMut<u32>)",
            "out: impl __cudakit::BufferMut<u32, Q>",
        ],
    );
    assert_says(
        &built.directives,
        &["changed=gpu/src/lib.rs", "common/src/lib.rs"],
    );
    let written = fs::read_dir(project.path("gpu")).unwrap();
    assert_eq!(written.count(), 2, "the build wrote beside the sources");
}

#[test]
fn exactly_a_change_to_an_input_runs_cargo_again() {
    let mut project = project("package");
    assert!(project.build().stores("a", 1001));
    project.clean();
    project
        .set("CARGO_ENCODED_RUSTFLAGS", "--bad")
        .set("RUSTC_WRAPPER", "false");
    project
        .set("RUSTC_WORKSPACE_WRAPPER", "false")
        .set("CARGO_PROFILE_RELEASE_LTO", "off");
    assert_eq!(project.build().runs(), [""; 0]);

    let common = "#![no_std]\npub fn value() -> u32 { 1002 + env!(\"STEP\").len() as u32 }\n";
    project.write("../common/src/lib.rs", common);
    assert!(project.set("STEP", "x").build().stores("a", 1003));
    let built = project.set("STEP", "xx").build();
    assert!(built.stores("a", 1004));
    assert_says(&built.directives, &["rerun-if-env-changed=STEP"]);

    project.write(
        "gpu/src/lib.rs",
        kernel("if cfg!(feature = \"more\") { include!(\"../v\") } else { 0 }"),
    );
    project.write("cudakit.toml", format!("{CONFIG}features = 'more'"));
    assert!(project.write("gpu/v", "1005").build().stores("a", 1005));
    assert!(project.write("gpu/v", "1006").build().stores("a", 1006));
    project.write("gpu/build.rs", "fn main() { std::process::exit(3) }");
    assert_says(&project.fail(), &["custom build command"]);
}

#[test]
fn a_new_file_in_a_folder_that_a_build_script_reads_is_noticed() {
    // A script that names no input has the whole package for one.
    for directive in ["", "cargo::rerun-if-changed=tables"] {
        let mut project = project("package");
        let script = format!(
            "fn main() {{ println!({directive:?}); let n = std::fs::read_dir(\"tables\").unwrap().count(); \
             std::fs::write(std::env::var(\"OUT_DIR\").unwrap() + \"/n.rs\", format!(\"1000 + {{n}}\")).unwrap() }}"
        );
        let value = kernel("include!(concat!(env!(\"OUT_DIR\"), \"/n.rs\"))");
        project
            .write("gpu/build.rs", script)
            .write("gpu/src/lib.rs", value);
        assert!(
            project
                .write("gpu/tables/a.csv", "")
                .build()
                .stores("a", 1001)
        );
        assert!(project.build().runs().is_empty());

        fs::rename(project.out_dir().join("cudakit"), project.path("prebuilt")).unwrap();
        project
            .set("CUDAKIT_PREBUILT", "prebuilt")
            .set("CUDAKIT_TOOLKIT", "none");
        assert_says(&project.build().directives, &["changed=gpu"]);
        let said = project.write("gpu/tables/b.csv", "").fail();
        assert_says(&said, &["gpu/tables/b.csv is new"]);
        let rebuilt = project.set("CUDAKIT_TOOLKIT", toolkit()).build();
        assert!(rebuilt.stores("a", 1002));
    }
}

#[test]
fn a_bundle_is_stale_once_a_variable_that_the_crate_read_changes_unless_it_is_the_machines() {
    let mut project = project("package");
    let script = "fn main() { for name in [\"FAST\", \"TOOLS\", \"NUM_JOBS\"] { \
                  println!(\"cargo::rerun-if-env-changed={name}\") } }";
    project
        .set("TILE", "32")
        .set("TOOLS", "/opt/a")
        .write("gpu/build.rs", script)
        .write("gpu/src/lib.rs", kernel("env!(\"TILE\").len() as u32"))
        .build();
    // The code is the same, and the record must not be.
    let built = project.set("TILE", "64").build();
    assert_eq!(
        Vec::from_iter(built.area("a").origin.variables.keys()),
        ["FAST", "TILE"]
    );

    fs::rename(project.out_dir().join("cudakit"), project.path("prebuilt")).unwrap();
    project
        .set("CUDAKIT_PREBUILT", "prebuilt")
        .set("CUDAKIT_TOOLKIT", "none")
        .set("TOOLS", "/opt/b")
        .set("NUM_JOBS", "3");
    assert_says(&project.build().directives, &["rerun-if-env-changed=TILE"]);
    assert_says(
        &project.set("TILE", "128").set("FAST", "").fail(),
        &["variable TILE has changed", "variable FAST has changed"],
    );
}

#[test]
fn two_checkouts_give_the_same_bytes_and_one_uses_the_others_bundle() {
    let [first, mut second] = ["first", "sec ond, é"].map(project);
    // A function that stays has its crate's hash in its symbol.
    let common = "#![no_std]\nfn unused() {}\n#[inline(never)] pub fn value() -> u32 { core::hint::black_box(1) }\n";
    let [built, other] =
        [&first, &second].map(|it| it.write("../common/src/lib.rs", common).build());
    assert_says(built.ptx("a", "sm_80"), &["6common5value"]);
    assert_says(
        built.warnings()[0],
        &["../common/src/lib.rs:2:4: warning: function `unused`"],
    );
    built.assert_same(&other);
    second.set("CUDAKIT_CACHE_DIR", first.cache()).clean();
    assert_eq!(second.build().runs(), [""; 0]);

    fs::rename(first.out_dir().join("cudakit"), second.path("prebuilt")).unwrap();
    second
        .set("CUDAKIT_PREBUILT", "prebuilt")
        .set("CUDAKIT_TOOLKIT", "none")
        .unset("RUSTC");
    assert_eq!(second.build().rust, built.rust);
    assert_says(
        &second.write("../common/src/lib.rs", "").fail(),
        &["../common/src/lib.rs has changed"],
    );

    // What `cargo package` makes of it.
    fs::remove_dir_all(second.path("gpu")).unwrap();
    assert_says(&second.fail(), &["is not a file"]);
    assert_eq!(second.write("Cargo.toml.orig", "").build().rust, built.rust);
    second
        .set("CUDAKIT_TOOLKIT", toolkit())
        .set("CUDAKIT_ARCHS", "75");
    assert_says(
        &second.fail(),
        &[
            "the bundle lacks sm_75",
            "lacks the kernel crate gpu/Cargo.toml",
        ],
    );
}

#[test]
fn a_bundle_of_a_crate_with_a_dependency_by_an_absolute_path_matches_no_project() {
    let project = project("package");
    let manifest = fs::read_to_string(project.path("gpu/Cargo.toml")).unwrap();
    let common = project.outside("common");
    let manifest = manifest.replace("../../common", common.to_str().unwrap());
    project.write("gpu/Cargo.toml", manifest);
    let built = project.build();
    assert!(built.area("a").origin.unrecorded.contains("lib.rs"));
    fs::rename(project.out_dir().join("cudakit"), project.path("prebuilt")).unwrap();
    assert_says(
        &refusal(project.write("Cargo.toml", ""), "verify prebuilt"),
        &["lib.rs came from outside"],
    );
}

#[test]
fn the_commands_offline_flag_reaches_the_kernels_cargo() {
    let project = project("package");
    let dependency = format!(
        "[dependencies]\nfar.git = 'file://{}'",
        project.outside("far").display()
    );
    project
        .write("Cargo.toml", manifest("package", ""))
        .write("src/lib.rs", "")
        .write("gpu/Cargo.toml", manifest("gpu", &dependency));
    assert_says(
        &refusal(&project, "build --out b --offline"),
        &["offline mode"],
    );
}

#[test]
fn mistakes_in_the_crate_read_as_rustc_wrote_them() {
    let project = project("package");
    project.write(
        "gpu/src/lib.rs",
        kernel("1.5") + "#[cudakit_device::kernel] fn clear(_y: &mut [f32]) {}",
    );
    let said = project.fail();
    assert!(said.starts_with("gpu/src/lib.rs:"), "{said}");
    assert_says(
        &said,
        &[
            ":3:70: error[E0308]",
            "take `cudakit_device::SliceMut<T>`",
            "gpu/Cargo.toml for sm_80",
        ],
    );
    project.write(
        "gpu/Cargo.toml",
        manifest("gpu", "[lib]\ncrate-type = ['cdylib']"),
    );
    assert_says(&project.fail(), &["remove its `crate-type`"]);
}

#[test]
fn unstable_features_need_the_users_word_and_what_is_missing_gets_its_command() {
    let mut project = bare_project("package");
    let configure = |project: &Project, rust: &str| {
        project
            .write(
                "cudakit.toml",
                CONFIG.replace("rust.bootstrap = true", rust),
            )
            .fail()
    };
    project.set("RUSTC_BOOTSTRAP", "1");
    assert_says(
        &configure(&project, ""),
        &["toolchain = \"nightly\"", "bootstrap = true"],
    );

    // A stable toolchain without rust-src, whatever the real one has.
    let real = Path::new(env!("CARGO")).with_file_name("rustc");
    let script = format!(
        "case $1 in --print=sysroot) dirname \"$(dirname \"$0\")\" ;; -vV) echo rustc 1.95.0 ;; *) exec {real:?} \"$@\" ;; esac"
    );
    project.write_script("toolchains/own/bin/rustc", &script);
    project.set("CARGO", env!("CARGO")).unset("RUST_SRC_PATH");
    let own = "rust.toolchain = 'toolchains/own'";
    assert_says(
        &configure(&project, own),
        &["rustc 1.95.0 is not a nightly"],
    );
    assert_says(
        &configure(&project, &format!("{own}\nrust.bootstrap = true")),
        &[
            "rustup component add rust-src --toolchain own",
            "RUST_SRC_PATH",
        ],
    );

    project.write_script(
        "bin/rustup",
        "echo \"error: toolchain '$3' is not installed\" >&2; exit 1",
    );
    project.set(
        "PATH",
        format!("{}:/usr/bin:/bin", project.path("bin").display()),
    );
    assert_says(
        &configure(&project, "rust.toolchain = 'nightly-2026-05-20'"),
        &[
            "is not installed",
            "rustup toolchain install nightly-2026-05-20",
        ],
    );
}

/// One job also shows that the inner Cargo needs no token and no lock of the outer one's.
#[test]
fn the_example_and_the_gpu_tests_build_under_cargo_with_one_job() {
    let project = project("copies");
    let cargo = |package: &str, arguments: &[&str]| {
        let copy = project.path(package.rsplit('/').next().unwrap());
        if !copy.exists() {
            copy_package(&repository(package), &copy);
            fs::copy(repository("Cargo.lock"), copy.join("Cargo.lock")).unwrap();
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(arguments).current_dir(copy);
        // As in the test of the README's crate, whose dependencies are these too.
        cargo.env(
            "CARGO_TARGET_DIR",
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("consumer"),
        );
        cargo
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_PROFILE_DEV_DEBUG", "0");
        cargo
            .env("CUDAKIT_CACHE_DIR", project.cache())
            .env("CUDAKIT_TOOLKIT", toolkit());
        let output = cargo
            .env("CUDAKIT_ARCHS", "90")
            .env("CUDA_VISIBLE_DEVICES", "-1")
            .output()
            .unwrap();
        let said = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
        assert!(
            output.status.success() && !said.contains("warning"),
            "{said}"
        );
        said
    };
    let said = cargo("examples/rust-kernels-example", &["run"]);
    assert_says(
        &said,
        &[
            "The area `rust` has 1 cubins, from compute_90",
            "needs a GPU",
        ],
    );
    assert_says(
        &cargo("tests/front-ends", &["test", "--jobs=1"]),
        &["0 failed"],
    );
}

/// Copies a package of the repository, whose dependencies on the others stay where they are.
fn copy_package(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for name in fs::read_dir(from)
        .unwrap()
        .map(|it| it.unwrap().file_name())
    {
        let (from, to) = (from.join(&name), to.join(&name));
        if from.is_file() {
            let mut text = fs::read_to_string(from).unwrap();
            for up in ["../../../", "../../", "../"] {
                let fixed = format!("path = \"{}", repository("cudakit").display());
                text = text.replace(&format!("path = \"{up}cudakit"), &fixed);
            }
            fs::write(to, text).unwrap();
        } else if name != "target" {
            copy_package(&from, &to);
        }
    }
}

#[test]
fn a_kernels_attribute_holds_its_contract() {
    let source = |clauses: &str| {
        format!(
            "#![no_std]\nmod tile {{ pub const SHIFT: i8 = -3; }}\nconst BLOCK: usize = 64;\n\
             /// Stores.\n///\n///     code\n#[cudakit_device::kernel({clauses})]\n\
             fn store(out: cudakit_device::SliceMut<u32>, r#in: *const u32, n: u32) {{ unsafe {{ out.write(0, *r#in + n) }} }}\n"
        )
    };
    let project = project("contract");
    let clauses = "grid(len(out) + tile::SHIFT), block(BLOCK) len(r#in, n)";
    let built = project.write("gpu/src/lib.rs", source(clauses)).build();
    let kernel = &built.area("a").interface.kernels[0];
    assert_eq!(
        kernel.contracts.values().next().unwrap().to_string(),
        "grid(len(out) + tile::SHIFT) block(BLOCK) len(in, n); tile::SHIFT=-3; BLOCK=64"
    );
    assert_eq!(kernel.doc, "Stores.\n\n    code");
    assert!(built.area("a").interface.variables.is_empty());

    for (clauses, message) in [
        ("threads(n)", "the pointer `in` has no length"),
        ("threads(m)", "cannot find value `m`"),
    ] {
        assert_says(
            &project.write("gpu/src/lib.rs", source(clauses)).fail(),
            &["src/lib.rs:7", message],
        );
    }
}

#[test]
fn a_contract_keeps_a_macros_arguments_together_and_measures_types() {
    let source = "#![no_std]\nconst A: usize = 3;\nmacro_rules! define { ($width:expr, $out:expr, $element:ty) => {\n\
         #[cudakit_device::kernel(threads($width * n), len($out, $width), shared(n * sizeof($element) + alignof(u16)))]\n\
         fn store(out: *mut u32, n: u32) { unsafe { *out = n } }\n\
         } }\ndefine!(A + 1, out, Option<f32>);\n";
    let built = project("macro").write("gpu/src/lib.rs", source).build();
    let kernel = &built.area("a").interface.kernels[0];
    assert_eq!(
        kernel.contracts.values().next().unwrap().to_string(),
        "threads((A + 1) * n) len(out, A + 1) shared(n * sizeof(Option<f32>) + alignof(u16)); \
         A=3; sizeof(Option<f32>)=8; alignof(u16)=2"
    );
}
