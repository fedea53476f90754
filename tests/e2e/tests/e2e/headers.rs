//! `[headers]` and `toolkit.components`. pip is a stand-in here; `tests/compat/run wheels` has the real one.

use std::{fs, os::unix::fs::symlink, process::Command};

use cudakit_core::hash::ArtifactHash;
use cudakit_e2e::{Project, Reply, Server, copy_of_toolkit, kernel};

use crate::{assert_says, cargo::succeed, fetch::with_installer, project, project_with, report};

/// Serves the archive that `tar` makes of `lib-1/include/v.h`, after `prepare` has run beside it.
pub fn archive(prepare: &str, tar: &str) -> (Server, String) {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "mkdir -p lib-1/include; echo '#define V 1001' >lib-1/include/v.h; {prepare}\n\
         tar -czPf a.tar.gz {tar} lib-1"
    );
    succeed(
        Command::new("sh")
            .args(["-ec", &script])
            .current_dir(&folder),
    );
    let bytes = fs::read(folder.path().join("a.tar.gz")).unwrap();
    let sha256 = ArtifactHash::of(&bytes);
    let server = Server::start(move |_| Reply::File(bytes.clone()));
    let settings = format!(
        "prebuilt = 'prebuilt'\n[headers.lib]\nurl = '{}/a.tar.gz'\nsha256 = '{sha256:x}'\n\
         include = 'lib-1/include'\n",
        server.url
    );
    (server, settings)
}

fn including(header: &str, settings: &str) -> Project {
    let project = project_with(&format!("#include <{header}>\n{}", kernel("a", "V")));
    project
        .write("Cargo.toml", "")
        .write("cudakit.toml", settings);
    project
}

fn unpacked_libraries(project: &Project) -> usize {
    let entries = fs::read_dir(project.cache().join("headers")).into_iter();
    entries
        .flatten()
        .flatten()
        .filter(|it| it.path().is_dir())
        .count()
}

#[test]
fn an_archive_is_fetched_once_for_all_projects_and_never_for_a_bundle_that_matches() {
    let (server, settings) = archive("ln -s ../include/v.h lib-1/include/w.h", "");
    let (first, mut second) = (including("w.h", &settings), including("w.h", &settings));
    let outcome = first.build();
    assert!(outcome.stores("a", 1001));
    // Cargo would take the new files for a change, and run the script again.
    assert!(!outcome.directives.contains("cache/headers"));
    assert!(
        second
            .set("CUDAKIT_CACHE_DIR", first.cache())
            .build()
            .runs()
            .is_empty()
    );
    report(&second, "build --out prebuilt");
    assert_eq!(server.take_requests().len(), 1);

    second.set("CUDAKIT_TOOLKIT", "none");
    second.build_afresh().assert_same(&outcome);
    assert!(server.take_requests().is_empty());

    let (_, other) = archive("touch lib-1/new", "");
    assert_says(
        &second.write("cudakit.toml", other).fail(),
        &["`headers.lib` is"],
    );
}

#[test]
fn an_areas_own_library_is_searched_first_and_one_that_was_edited_in_the_cache_is_refused() {
    let (_first, common) = archive("", "");
    let (_second, own) = archive("echo '#define V 1002' >lib-1/include/v.h", "");
    let own = own.replace(
        "prebuilt = 'prebuilt'\n[headers.lib]",
        "[area.a.headers.other]",
    );
    let project = including("v.h", &(common + &own));
    assert!(project.build().stores("a", 1002));

    let libraries = fs::read_dir(project.cache().join("headers"))
        .unwrap()
        .flatten();
    let header = libraries
        .map(|it| it.path().join("lib-1/include/v.h"))
        .find(|it| it.exists());
    let said = project.write(header.unwrap(), "#define V 7").fail();
    assert_says(
        &said,
        &["was changed, added or removed", "Delete that folder"],
    );
}

#[test]
fn an_archive_whose_paths_leave_its_folder_is_refused_whole() {
    for (prepare, tar, cause) in [
        (
            "touch out",
            "--transform=s,^out,../../../out, out",
            "leads out",
        ),
        ("touch out", "\"$PWD/out\"", "leads out"),
        ("ln -s /etc lib-1/etc", "", "is a link that leads out"),
        ("ln -s ../.. lib-1/up", "", "is a link that leads out"),
        (
            "ln -s ../../.. up; touch out",
            "--transform=s,^out,up/out, up out",
            "",
        ),
        ("mkfifo lib-1/pipe", "", "is a pipe or a device"),
    ] {
        let (_server, settings) = archive(prepare, tar);
        let project = including("v.h", &settings);
        assert_says(&project.fail(), &["cannot unpack `headers.lib`", cause]);
        assert_eq!(unpacked_libraries(&project), 0, "{prepare}");
        assert!(!project.cache().join("out").exists());
    }
}

#[test]
fn a_wrong_hash_a_wrong_folder_and_being_offline_each_say_what_to_do() {
    let (server, settings) = archive("", "");
    let mut project = including("v.h", &settings);
    let said = project.set("CARGO_NET_OFFLINE", "true").fail();
    assert_says(&said, &[&server.url, "cargo cudakit fetch"]);

    let (_, other) = archive("touch lib-1/new", "");
    let hash = |it: &str| {
        it.lines()
            .find(|it| it.starts_with("sha256"))
            .unwrap()
            .to_owned()
    };
    let wrong = settings.replace(&hash(&settings), &hash(&other));
    let said = project
        .unset("CARGO_NET_OFFLINE")
        .write("cudakit.toml", wrong)
        .fail();
    assert_says(&said, &["has the SHA-256", "correct `sha256`"]);
    assert_eq!(unpacked_libraries(&project), 0);

    project.write("cudakit.toml", settings.replace("lib-1/", ""));
    assert_says(&project.fail(), &["has no folder \"include\"", "\"lib-1\""]);
}

#[test]
fn a_missing_header_that_can_be_fetched_gets_that_advice() {
    let said = including("cute/tensor.hpp", "").fail();
    assert_says(&said, &["[headers]\n    cutlass = "]);
    let said = including("cusolverDn.h", "").fail();
    assert_says(&said, &["components = [\"cusolver\"]"]);
}

#[test]
fn cutlass_comes_from_its_wheel_pinned_by_hash() {
    let install = "grep -q '^nvidia-cutlass==3.5.0 --hash=sha256:4ec3ab48' \"$4\" || exit 1\n\
                   cd \"$2\"; mkdir -p cutlass_library/source; cd cutlass_library/source\n\
                   mkdir -p include/cutlass tools/util/include\n\
                   echo '#define V 350' >include/cutlass/version.h";
    let mut project = with_installer("python3", install);
    project
        .set("CUDAKIT_TOOLKIT", cudakit_e2e::toolkit())
        .write(
            "kernels/a.cu",
            format!("#include <cutlass/version.h>\n{}", kernel("a", "V")),
        )
        .write("cudakit.toml", "headers.cutlass = '3.5.0'");
    assert!(project.build().stores("a", 350));
}

#[test]
fn a_component_adds_headers_and_tools_to_a_fetched_toolkit_and_to_no_other() {
    let install = "grep -q '^nvidia-curand==10.4.0.35 --hash' \"$4\" || exit 1\n\
                   mkdir \"$2/nvidia/cu13\"; cd \"$2/nvidia/cu13\"; mkdir bin include lib\n\
                   echo '#define V 1040' >include/from_wheel.h; touch bin/tool lib/large.so";
    let mut project = with_installer("python3", install);
    let name = format!(
        "toolkits/cuda-13.0-linux-{}/nvidia/cu13",
        std::env::consts::ARCH
    );
    let root = copy_of_toolkit(&project.cache().join(name));
    // The copy's folder of headers is a link, which must not be written through.
    let headers = fs::read_link(root.join("include")).unwrap();
    fs::remove_file(root.join("include")).unwrap();
    fs::create_dir(root.join("include")).unwrap();
    for entry in fs::read_dir(headers).unwrap().flatten() {
        symlink(entry.path(), root.join("include").join(entry.file_name())).unwrap();
    }
    let (source, settings) = (
        format!("#include <from_wheel.h>\n{}", kernel("a", "V")),
        "toolkit.components = ['cuRAND']",
    );
    project
        .write("kernels/a.cu", &source)
        .write("cudakit.toml", settings);
    assert!(
        project
            .set("CUDAKIT_TOOLKIT", &root)
            .build()
            .stores("a", 1040)
    );
    assert!(root.join("bin/tool").exists() && !root.join("lib").exists());
    project.set("CARGO_NET_OFFLINE", "true").build();

    let said = crate::project_with(&source)
        .write("cudakit.toml", settings)
        .fail();
    assert_says(&said, &["from_wheel.h: No such file"]);
}

#[test]
fn mistakes_in_these_settings_give_their_line_and_the_way_out() {
    for (settings, said) in [
        (
            "[headers]\ncutlass = '2.0'",
            "line 2: NVIDIA has no package of CUTLASS \"2.0\"",
        ),
        (
            "[headers]\neigen = '3.4'",
            "line 2: `eigen` needs an archive",
        ),
        ("[headers]\narchs = 80", "line 2: `archs` belongs above"),
        (
            "headers.a = { url = 'https://example.org/a' }",
            "needs an archive and its hash",
        ),
        ("headers.a = { sha256 = 'abc' }", "is not a SHA-256"),
        (
            "area.b = { source = 'b.ptx', headers.cutlass = '3.5.0' }",
            "has `headers`, which applies only beside a C++ `source`",
        ),
        ("toolkit.components = 'cudnn'", "there are cublas, "),
        ("prebuilt-url = 'example.org'", "is not a URL"),
        ("prebuilt-url = 'https://example.org'", "needs `prebuilt`"),
    ] {
        assert_says(&project().write("cudakit.toml", settings).fail(), &[said]);
    }
}
