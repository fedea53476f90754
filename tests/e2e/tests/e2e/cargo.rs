//! A new user's crate under the real Cargo.

use std::{fs, path::Path, process::Command};

use cudakit_e2e::{Project, kernel, toolkit};

use crate::{assert_says, project_in, report};

pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The README's code block that starts with `first_line`.
pub fn from_readme(first_line: &str) -> String {
    let readme = fs::read_to_string(Path::new(REPOSITORY).join("README.md")).unwrap();
    let start = readme
        .find(first_line)
        .unwrap_or_else(|| panic!("the README has no {first_line:?}"));
    readme[start..].split("```").next().unwrap().into()
}

pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    let news = Vec::from_iter(said.lines().filter(|line| !line.contains("Running `")));
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}",
        news.join("\n")
    );
    said
}

/// A crate made of the README's snippets, which depends on a git repository of our two crates.
fn consumer() -> Project {
    let project = project_in("consumer");
    let repository = project.outside("cudakit");
    fs::create_dir(&repository).unwrap();
    succeed(
        Command::new("cp")
            .current_dir(REPOSITORY)
            .args(["-r", "Cargo.toml", "cudakit", "cudakit-build"])
            .arg(&repository),
    );
    let workspace = fs::read_to_string(repository.join("Cargo.toml")).unwrap();
    let (before, members) = workspace.split_once("members = [").unwrap();
    let after = members.split_once(']').unwrap().1;
    project.write(
        repository.join("Cargo.toml"),
        format!("{before}members = [\"cudakit\", \"cudakit-build\"]{after}"),
    );
    let commit = "git init -q && git add . && git -c user.name=test -c user.email=test@localhost commit -qm test";
    succeed(
        project
            .command("sh")
            .current_dir(&repository)
            .args(["-c", commit]),
    );

    let dependencies =
        from_readme("# Cargo.toml").replace("URL", &format!("file://{}", repository.display()));
    project.write(
        "Cargo.toml",
        // Cargo takes fewer directives from so old a package, and rustc less syntax.
        format!(
            "[package]\nname = \"consumer\"\nedition = \"2018\"\nrust-version = \"1.75\"\n{dependencies}"
        ),
    );
    fs::copy(
        Path::new(REPOSITORY).join("Cargo.lock"),
        project.path("Cargo.lock"),
    )
    .unwrap();
    for file in ["build.rs", "src/main.rs", "kernels/math.cu"] {
        project.write(file, from_readme(&format!("// {file}")));
    }
    project
}

fn cargo(project: &Project) -> Command {
    cargo_with(project, "build")
}

pub fn cargo_with(project: &Project, subcommand: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(project.path(""))
        .args([subcommand, "--verbose"]);
    // The target folder outlives the test, so that other people's crates are compiled once.
    cargo.env(
        "CARGO_TARGET_DIR",
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("consumer"),
    );
    cargo
        .env("CUDAKIT_CACHE_DIR", project.cache())
        .env("CUDAKIT_TOOLKIT", toolkit())
        .env("CUDAKIT_ARCHS", "80");
    cargo
        .env("CARGO_INCREMENTAL", "0")
        .env("CARGO_PROFILE_DEV_DEBUG", "0");
    cargo
}

/// Builds, and says whether the crate's build script ran.
#[track_caller]
fn script_runs(cargo: &mut Command) -> bool {
    succeed(cargo).lines().any(|line| {
        line.contains("Running")
            && line.contains("/consumer-")
            && line.ends_with("build-script-build`")
    })
}

fn run_consumer() -> String {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("consumer/debug/consumer");
    let output = Command::new(program)
        .env("CUDA_VISIBLE_DEVICES", "-1")
        .output()
        .unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// One test, since its steps share a crate that takes a while to compile.
#[test]
fn the_readmes_crate_builds_and_its_script_runs_exactly_when_an_input_changes() {
    let project = consumer();
    assert!(script_runs(&mut cargo(&project)));
    assert!(!script_runs(&mut cargo(&project)));
    let said = run_consumer();
    assert!(
        said.starts_with("Error") && !said.contains("panicked"),
        "{said}"
    );

    let main = project.path("src/main.rs");
    project
        .write(&main, fs::read_to_string(&main).unwrap() + "// edited\n")
        .write("notes.txt", "");
    assert!(!script_runs(&mut cargo(&project)));

    project.write("second/v.h", "#define V 1");
    for (file, content) in [
        ("cudakit.toml", "include = ['first', 'second']".to_owned()),
        (
            "kernels/more/b.cu",
            format!("#include <v.h>\n{}", kernel("b", "V")),
        ),
        ("second/v.h", "#define V 2".into()),
        ("first/v.h", "#define V 3".into()),
    ] {
        project.write(file, content);
        assert!(script_runs(&mut cargo(&project)), "{file}");
        assert!(!script_runs(&mut cargo(&project)), "{file}");
    }
    assert!(script_runs(cargo(&project).env("NVCC_APPEND_FLAGS", "-O3")));

    a_package_with_its_bundle_builds_with_no_toolkit(&project);
    two_builds_work_apart_within_cargos_job_limit(&project);
}

/// `cargo package` builds what it has packed, with our crates patched in for the registry's.
fn a_package_with_its_bundle_builds_with_no_toolkit(project: &Project) {
    let manifest = fs::read_to_string(project.path("Cargo.toml")).unwrap();
    let url = format!("file://{}", project.outside("cudakit").display());
    project.write(
        "Cargo.toml",
        manifest
            .replace("{ git", "{ version = \"0.1\", git")
            .replace("edition", "version = \"1.0.0\"\nedition"),
    );
    project.write(
        "cudakit.toml",
        "include = ['first', 'second']\nprebuilt = 'prebuilt'",
    );
    report(project, "build --out prebuilt");

    let mut package = cargo_with(project, "package");
    for name in ["cudakit", "cudakit-build", "cudakit-core"] {
        package
            .arg("--config")
            .arg(format!("patch.crates-io.{name}.git='{url}'"));
    }
    let said = succeed(
        package
            .env("CUDAKIT_TOOLKIT", "none")
            .env("CUDAKIT_CACHE_DIR", project.outside("empty")),
    );
    assert_says(
        &said,
        &["prebuilt/manifest.toml", "Verifying consumer", "Finished"],
    );
    project.write("Cargo.toml", manifest);
}

fn two_builds_work_apart_within_cargos_job_limit(project: &Project) {
    project.write("two/k.cu", format!("#include <generated.h>\n{}", kernel("NAME", "V"))).write(
        "build.rs",
        r##"fn main() -> Result<(), cudakit_build::Error> {
            let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
            std::fs::write(out.join("generated.h"), "#define V __CUDA_ARCH__").unwrap();
            let base = cudakit_build::Build::new().ignore_config_file().sources(["two/*.cu"]).include(&out);
            base.clone().define("NAME", "plain").run()?;
            base.clone().name("fast").define("NAME", "fast").flag("--use_fast_math").compress(false).run()?;
            assert_eq!(base.archs(["sm_9"]).run().unwrap_err().kind(), cudakit_build::ErrorKind::Config);
            Ok(())
        }"##,
    );
    project.write(
        "src/main.rs",
        r#"mod plain { cudakit::include_kernels!(); }
        mod fast { cudakit::include_kernels!("fast"); }
        use cudakit::KernelArea;
        fn main() {
            let (plain, fast) = (plain::Area::K.embedded(), fast::Area::K.embedded());
            println!("{} {}", plain.tiers(), plain.cubins()[0].hash() != fast.cubins()[0].hash());
        }"#,
    );
    // The wrapper fails if another compiler is running.
    let busy = project.outside("busy");
    let alone = format!(
        "mkdir '{0}' || exit 9\n\"$@\"; status=$?\nrmdir '{0}'; exit $status",
        busy.display()
    );
    let wrapper = project.write_script(project.outside("alone"), &alone);
    let build = || {
        script_runs(
            cargo(project)
                .arg("-j1")
                .env("CUDAKIT_ARCHS", "80 86")
                .env("CUDAKIT_WRAPPER", &wrapper),
        )
    };
    assert!(build());
    assert!(
        !build(),
        "a header that the script writes is no reason to run it again"
    );
    assert_says(&run_consumer(), &["compute_80, compute_86 true"]);
}
