//! Fetching, with a stand-in for pip. `tests/run` gets its own toolkits through the real one.

use std::{fs, process::Command, thread};

use cudakit_e2e::{Project, newest_toolkit};

use crate::{assert_says, cargo::succeed, project};

/// A project that may fetch 13.5.
fn fetching(program: &str, install: &str) -> Project {
    let project = with_installer(program, install);
    project.write("cudakit.toml", "[toolkit]\nversion = '13.5'\nfetch = true");
    project
}

/// A project with no toolkit, and a `program` that logs its calls and then does `install`.
pub fn with_installer(program: &str, install: &str) -> Project {
    let mut project = project();
    let body = format!(
        "case \"$*\" in *install*) ;; *) exit 0;; esac\necho \"$*\" >> '{}'\n\
         while [ \"$1\" != --target ]; do shift; done\nmkdir -p \"$2/nvidia\"\n{install}",
        project.outside("calls").display()
    );
    for name in ["python3", "python"] {
        project.write_script(
            project.outside("bin").join(name),
            "echo No module named pip >&2; exit 1",
        );
    }
    project.write_script(project.outside("bin").join(program), &body);
    let path = format!("{}:/usr/bin:/bin", project.outside("bin").display());
    project.unset("CUDAKIT_TOOLKIT").set("PATH", path);
    project
}

fn working() -> String {
    format!(
        "grep -q 'nvidia-nvvm==13.5' \"$4\" && sleep 0.3 && ln -s '{}' \"$2/nvidia/cu13\"",
        newest_toolkit().display()
    )
}

fn calls(project: &Project) -> String {
    fs::read_to_string(project.outside("calls")).unwrap_or_default()
}

#[test]
fn of_two_builds_that_race_one_fetches_and_both_succeed() {
    let (first, mut second) = (
        fetching("python3", &working()),
        fetching("python3", &working()),
    );
    second.set("CUDAKIT_CACHE_DIR", first.cache());
    thread::scope(|scope| {
        let other = scope.spawn(|| second.build());
        first.build().assert_same(&other.join().unwrap());
    });
    let calls = calls(&first) + &calls(&second);
    assert_eq!(calls.lines().count(), 1);
    assert_says(&calls, &["-m pip install", "--require-hashes", "--no-deps"]);

    // What was fetched serves offline too.
    second.set("CARGO_NET_OFFLINE", "true").clean();
    assert!(second.build().area("a").origin.toolkit.starts_with("13.5."));
}

#[test]
fn uv_serves_where_python_has_no_pip() {
    let project = fetching("uv", &working());
    assert!(project.build().stores("a", 1001));
    assert!(calls(&project).starts_with("pip install"));
}

/// Makes a wheel with one file, and prints the requirement that pins it.
const MAKE_WHEEL: &str = r#"
import hashlib, sys, zipfile
name = sys.argv[1] + "/part-1-py3-none-any.whl"
with zipfile.ZipFile(name, "w") as wheel:
    wheel.writestr("nvidia/part.txt", "")
    wheel.writestr("part-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: part\nVersion: 1\n")
    wheel.writestr("part-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
    wheel.writestr("part-1.dist-info/RECORD", "")
print("part==1 --hash=sha256:" + hashlib.sha256(open(name, "rb").read()).hexdigest())
"#;

/// The real pip gets the fetch's arguments and variables, but one small wheel to install.
#[test]
fn pips_settings_for_the_users_own_environments_do_not_stop_a_fetch() {
    let project = fetching("python3", "");
    let folder = project.outside("").display().to_string();
    let python = |arguments: &[&str]| succeed(Command::new("python3").arg("-c").args(arguments));
    // In a virtual environment, pip would have no need to refuse.
    let real = python(&["import sys; print(sys._base_executable)"]);
    let pip = python(&["import pip; print(pip.__path__[0] + '/..')"]);
    let script = format!(
        "[ \"$1\" = -m ] || exit 0\nfor last; do :; done\necho '{}' > \"$last\"\n\
         site=$(dirname \"$last\")/site\nPYTHONPATH='{}' '{}' \"$@\" && \
         [ -e \"$site/nvidia/part.txt\" ] && ln -s '{}' \"$site/nvidia/cu13\"",
        python(&[MAKE_WHEEL, &folder]).trim(),
        pip.trim(),
        real.trim(),
        newest_toolkit().display()
    );
    project.write_script(project.outside("bin/python3"), &script);
    let settings = format!(
        "[global]\nrequire-virtualenv = true\nno-index = true\nfind-links = {folder}\n\
         [install]\nuser = true\nprefix = {folder}prefix\nroot = {folder}root\n\
         no-binary = :all:\ndry-run = true\nconstraint = {folder}constraints.txt\n"
    );
    project
        .write(project.outside("home/.config/pip/pip.conf"), settings)
        .write(project.outside("constraints.txt"), "part==2");
    assert!(project.build().stores("a", 1001));
}

#[test]
fn a_failed_fetch_shows_why_and_leaves_no_toolkit() {
    let project = fetching("python3", "echo 'hashes do not match' >&2; exit 1");
    assert_says(
        &project.fail(),
        &["fetching CUDA 13.5 failed", "hashes do not match"],
    );
    let left = fs::read_dir(project.cache().join("toolkits")).unwrap();
    assert!(left.map(Result::unwrap).all(|entry| entry.path().is_file()));
}

#[test]
fn nothing_is_fetched_while_cargo_is_offline() {
    let mut project = fetching("python3", &working());
    assert_says(
        &project.set("CARGO_NET_OFFLINE", "true").fail(),
        &["CARGO_NET_OFFLINE forbids"],
    );
    project.unset("CARGO_NET_OFFLINE");

    // The flag shows only in the command line of the script's parent.
    let mut cargo = project.command("sh");
    cargo.args([
        "-c",
        "\"$0\"; exit $?",
        env!("CARGO_BIN_EXE_build-script"),
        "--offline",
    ]);
    assert_says(
        &String::from_utf8(cargo.output().unwrap().stderr).unwrap(),
        &["`cargo --offline` forbids"],
    );

    assert_says(
        &project
            .write(".cargo/config.toml", "net.offline = true")
            .fail(),
        &["`net.offline` in"],
    );
    assert_eq!(calls(&project), "");
}

#[test]
fn nothing_is_fetched_unasked_or_without_wheels() {
    let project = fetching("python3", &working());
    assert_says(
        &project
            .write("cudakit.toml", "toolkit.version = '13.5'")
            .fail(),
        &["no usable CUDA toolkit"],
    );
    let said = project
        .write(
            "cudakit.toml",
            "toolkit = { version = '11.2', fetch = true }",
        )
        .fail();
    assert_says(
        &said,
        &[
            "CUDA 11.2 was not found and cannot be fetched",
            "13.0, 13.1",
        ],
    );
    assert_eq!(calls(&project), "");
}
