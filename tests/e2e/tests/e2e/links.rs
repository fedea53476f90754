//! Links that are pointed at older files, under the real Cargo.

use std::{fs, path::Path};

use cudakit_e2e::{Outcome, Project, copy_of_toolkit, kernel};

use crate::{assert_says, cargo::succeed, point, project, project_with};

/// Makes `project` a crate with no dependency to compile: its script starts our build script.
fn as_crate(project: &mut Project) {
    let script = format!(
        "fn main() {{ assert!(std::process::Command::new({:?}).status().unwrap().success()) }}",
        env!("CARGO_BIN_EXE_build-script")
    );
    project
        .set("RUSTC", Path::new(env!("CARGO")).with_file_name("rustc"))
        .write("Cargo.toml", "[package]\nname = 'linked'\nedition = '2024'")
        .write("src/lib.rs", "")
        .write("build.rs", script);
}

/// Has Cargo check the crate. Returns what the script made, if it ran.
fn check(project: &Project) -> Option<Outcome> {
    let mut cargo = project.command(env!("CARGO"));
    let said = succeed(cargo.args(["check", "--verbose"]).env_remove("OUT_DIR"));
    let runs = fs::read_dir(project.path("target/debug/build")).unwrap();
    let mut runs = runs.map(|it| it.unwrap().path());
    let run = runs.find(|it| it.join("out").exists()).unwrap();
    let directives = fs::read_to_string(run.join("output")).unwrap();
    said.contains("build-script-build`")
        .then(|| Outcome::read(&run.join("out"), directives))
}

#[test]
fn the_script_runs_when_any_link_on_the_way_to_an_input_moves() {
    let mut project = project_with(&format!("#include <v.h>\n{}", kernel("a", "V")));
    let at = |path: &str| project.outside(path);
    let (folder, middle, header) = (at("lib"), at("links/current"), at("lib-3/include/v.h"));
    let (toolkit, toolkits) = (at("cuda"), [at("cuda-a"), at("cuda-b")]);
    for (file, value) in [
        ("lib-1/include/v.h", 1001),
        ("lib-2/include/v.h", 1002),
        ("versions/3.h", 1003),
        ("versions/4.h", 1004),
    ] {
        project.write(at(file), format!("#define V {value}"));
    }
    point(&folder, "lib-1");
    point(&middle, "../lib-2");
    point(&header, "../../versions/3.h");
    let toolkits = toolkits.map(|it| copy_of_toolkit(&it));
    point(&toolkit, &toolkits[0]);
    as_crate(project.set("CUDAKIT_TOOLKIT", &toolkit));
    project.write(
        "cudakit.toml",
        format!("include = [{:?}]", folder.join("include")),
    );
    assert!(check(&project).unwrap().stores("a", 1001));

    for (link, target, value) in [
        (&folder, Path::new("links/current"), 1002),
        (&middle, Path::new("../lib-3"), 1003),
        (&header, Path::new("../../versions/4.h"), 1004),
        (&toolkit, &toolkits[1], 1004),
    ] {
        assert!(check(&project).is_none(), "before {link:?}");
        point(link, target);
        let built = check(&project).unwrap_or_else(|| panic!("{link:?} moved unseen"));
        assert!(built.stores("a", value));
    }
}

#[test]
fn a_linked_file_beside_the_target_folder_is_watched_through_its_link() {
    let mut project = project_with(&kernel("a", "V"));
    as_crate(&mut project);
    project.write("settings/shared.toml", "defines.V = 1001");
    point(&project.path("cudakit.toml"), "settings/shared.toml");
    assert!(check(&project).unwrap().stores("a", 1001));
    assert!(check(&project).is_none());
    project.write("settings/shared.toml", "defines.V = 1002");
    assert!(check(&project).unwrap().stores("a", 1002));
}

#[test]
fn a_target_folder_among_the_kernels_gets_a_warning() {
    let mut project = project();
    let out = project.path("kernels/target/out");
    project.write("kernels/target/CACHEDIR.TAG", "");
    let built = project.set("OUT_DIR", out).build();
    assert_says(
        &built.warnings().concat(),
        &["will run in every build", "kernels", "target folder"],
    );
}
