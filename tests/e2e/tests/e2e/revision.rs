//! Which changes to our own code retire the cache's entries.

use std::{fs, path::Path, process::Command};

use crate::{
    cargo::{REPOSITORY, succeed},
    project_in,
};

#[test]
fn the_revision_covers_the_code_that_shapes_entries_and_no_other() {
    let project = project_in("packages");
    let core = [
        ("ptx/parser.rs", true),
        ("target/arch.rs", true),
        ("hash.rs", true),
        ("probe/error.rs", false),
    ];
    let build = [
        ("pipeline/plan.rs", true),
        ("codegen/mod.rs", true),
        ("cli/mod.rs", false),
        ("bundle/merge.rs", false),
    ];
    for (package, files) in [("cudakit-build", build), ("cudakit/core", core)] {
        // Each lies alone, as it does when it comes from a registry.
        let (source, copy) = (Path::new(REPOSITORY).join(package), project.path("copy"));
        succeed(Command::new("cp").arg("-r").args([&source, &copy]));
        let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
        succeed(
            rustc
                .args(["--edition=2024", "build.rs"])
                .current_dir(&copy),
        );

        let revision = || succeed(Command::new(copy.join("build")).current_dir(&copy));
        for (file, shapes_entries) in files {
            let (path, before) = (copy.join("src").join(file), revision());
            project.write(&path, fs::read_to_string(&path).unwrap() + "// edited\n");
            assert_eq!(revision() != before, shapes_entries, "{package}: {file}");
        }
        fs::remove_dir_all(copy).unwrap();
    }
}
