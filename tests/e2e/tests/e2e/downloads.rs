//! A package that ships only its bundle's manifest, and a server that has the rest.

use std::{
    collections::BTreeMap,
    fs,
    net::TcpListener,
    process::Stdio,
    sync::{
        Barrier, LazyLock,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc,
    },
};

use cudakit_e2e::{Project, Reply, Server, bundle_files, toolkit};

use crate::{assert_says, cudakit, project, refusal, report};

const SETTINGS: &str = "archs = [80, 90]\nprebuilt = 'prebuilt'\n";

/// What the author built: two cubins, their two tiers, and the manifest.
static BUNDLE: LazyLock<BTreeMap<String, Vec<u8>>> = LazyLock::new(|| {
    let mut author = project();
    author.unset("CUDAKIT_ARCHS").write("Cargo.toml", "");
    report(author.write("cudakit.toml", SETTINGS), "build --out bundle");
    bundle_files(&author.path("bundle"))
});

fn file(path: &str) -> Reply {
    let found = BUNDLE.get(path.trim_start_matches("v1/"));
    found.cloned().map_or(Reply::Status(404), Reply::File)
}

/// The package as its user gets it, on a machine with one sm_80 GPU and no toolkit.
fn user(url: &str) -> Project {
    let mut project = project();
    project
        .set("CUDAKIT_TOOLKIT", "none")
        .write("Cargo.toml", "[package]\nname = 'library'")
        .write(
            "cudakit.toml",
            format!("{SETTINGS}prebuilt-url = '{url}/v1'"),
        )
        .write("prebuilt/manifest.toml", &BUNDLE["manifest.toml"]);
    project
}

fn dead_url() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    format!("http://{}", listener.local_addr().unwrap())
}

#[test]
fn just_the_wanted_files_are_fetched_at_once_and_only_once() {
    // Neither of the first two requests is answered until both have come.
    let (both, is_first_build) = (Barrier::new(2), AtomicBool::new(true));
    let server = Server::start(move |path| {
        if is_first_build.load(SeqCst) {
            both.wait();
            is_first_build.store(false, SeqCst);
        }
        file(path)
    });
    let mut project = user(&server.url);
    let outcome = project.build();
    assert_eq!(outcome.artifacts("a"), "cubin sm_80, ptx sm_80");
    assert!(outcome.stores("a", 1001) && outcome.runs().is_empty());
    assert_eq!(server.take_requests().len(), 2);

    project.unset("CUDAKIT_ARCHS").clean();
    assert_eq!(project.build().files, *BUNDLE);
    assert_eq!(server.take_requests().len(), 2);
}

#[test]
fn a_curlrc_cannot_add_to_the_file_or_send_it_elsewhere() {
    let server = Server::start(file);
    let project = user(&server.url);
    project.write("../home/.curlrc", "-w \"\\n\"\ninclude\nremote-name-all\n");
    assert!(project.build().stores("a", 1001));
}

#[test]
fn a_redirect_is_followed_to_the_web_alone_and_not_for_ever() {
    let store = Server::start(file);
    let url = store.url.clone();
    let server = Server::start(move |path| Reply::Redirect(format!("{url}/{path}")));
    assert!(user(&server.url).build().stores("a", 1001));

    let circle = Server::start(|path| Reply::Redirect(format!("/{path}")));
    assert_says(&user(&circle.url).fail(), &["redirects"]);
    let to_disk = Server::start(|_| Reply::Redirect("file:///dev/null".into()));
    assert_says(&user(&to_disk.url).fail(), &["curl: (1)"]);
}

#[test]
fn without_a_toolkit_a_failing_server_gives_the_file_and_its_place() {
    let slow = Server::start(|_| Reply::Stall);
    let missing = Server::start(|_| Reply::Status(404));
    for (url, cause) in [
        (&dead_url(), "curl: (7)"),
        (&missing.url, "404"),
        (&slow.url, "too slow"),
    ] {
        let said = user(url).set("CARGO_HTTP_TIMEOUT", "1").fail();
        let place = format!("cannot download {url}/v1/");
        assert_says(&said, &[&place, cause, "CUDAKIT_TOOLKIT=none"]);
        assert!(
            BUNDLE
                .keys()
                .any(|name| said.contains(&format!("{place}{name}")))
        );
    }
}

#[test]
fn with_a_toolkit_a_failing_server_leads_to_a_compile_and_a_warning() {
    let mut project = user(&dead_url());
    let outcome = project.set("CUDAKIT_TOOLKIT", toolkit()).build();
    assert!(outcome.stores("a", 1001));
    assert_says(outcome.warnings()[0], &["were compiled: cannot download"]);
}

#[test]
fn a_broken_connection_or_a_busy_server_is_tried_again() {
    for failure in [|| Reply::CutOff, || Reply::Status(503)] {
        let has_failed = AtomicBool::new(false);
        let server = Server::start(move |path| match has_failed.swap(true, SeqCst) {
            true => file(path),
            false => failure(),
        });
        assert!(user(&server.url).build().stores("a", 1001));
        assert_eq!(server.take_requests().len(), 3);
    }
}

#[test]
fn wrong_or_endless_bytes_are_an_error_even_with_a_toolkit_and_are_not_kept() {
    let replies: [(fn() -> Reply, _); 3] = [
        (|| Reply::File(b"<html>".into()), "does not unpack"),
        (
            || file(BUNDLE.keys().rfind(|it| it.contains("cubin")).unwrap()),
            "does not",
        ),
        (|| Reply::Endless, "sent more than"),
    ];
    for (reply, cause) in replies {
        // The other file is missing, which alone would lead to a compile.
        let server = Server::start(move |path| match path.contains(".ptx") {
            true => reply(),
            false => Reply::Status(404),
        });
        let mut project = user(&server.url);
        project.set("CUDAKIT_TOOLKIT", toolkit());
        // With the cubin in the folder, the failure that is reported cannot depend on a race.
        for (name, bytes) in BUNDLE.iter().filter(|it| it.0.contains("cubin")) {
            project.write(format!("prebuilt/{name}"), bytes);
        }
        let said = project.fail();
        assert_says(&said, &["is not the file that the manifest names", cause]);
        assert!(!project.out_dir().join("cudakit.rs").exists());

        let mirror = Server::start(file);
        project.set("CUDAKIT_PREBUILT_URL", &mirror.url);
        assert!(project.build().runs().is_empty());
        assert_eq!(mirror.take_requests().len(), 1);
    }
}

#[test]
fn a_killed_download_leaves_nothing() {
    let (asked, first_request) = mpsc::channel();
    let server = Server::start(move |_| {
        let _ = asked.send(());
        Reply::Stall
    });
    let mut project = user(&server.url);
    project.set("CARGO_HTTP_TIMEOUT", "2");
    let mut build = project.script().stderr(Stdio::null()).spawn().unwrap();
    first_request.recv().unwrap();
    build.kill().unwrap();
    build.wait().unwrap();
    assert!(project.cache_entries().is_empty());
    assert_eq!(fs::read_dir(project.out_dir()).unwrap().count(), 0);
    assert_eq!(bundle_files(&project.path("prebuilt")).len(), 1);
}

#[test]
fn fetch_fills_the_cache_for_an_offline_build() {
    let server = Server::start(file);
    let mut project = user(&server.url);
    let said = project.set("CARGO_NET_OFFLINE", "true").fail();
    assert_says(&said, &["CARGO_NET_OFFLINE forbids", "cargo cudakit fetch"]);
    assert_says(&refusal(&project, "fetch"), &["forbids"]);
    assert!(server.take_requests().is_empty());

    let fetched = report(project.unset("CARGO_NET_OFFLINE"), "fetch --json");
    assert_says(&fetched, &["\"artifacts\": 2"]);
    server.take_requests();
    assert!(
        project
            .set("CARGO_NET_OFFLINE", "true")
            .build()
            .stores("a", 1001)
    );
    assert!(server.take_requests().is_empty());

    let unwritable = project.path("Cargo.toml");
    project
        .unset("CARGO_NET_OFFLINE")
        .set("CUDAKIT_CACHE_DIR", unwritable);
    assert_says(&refusal(&project, "fetch"), &["cannot write to the cache"]);
}

#[test]
fn fetch_serves_the_dependencies_of_an_application() {
    let server = Server::start(file);
    let mut project = user(&server.url);
    let application = "[package]\nname = 'app'\n[dependencies]\nlibrary.path = '../package'\n\
                       generated.path = '../generated'";
    let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    project
        .set("CARGO", env!("CARGO"))
        .set("RUSTC", rustc)
        .write("src/lib.rs", "")
        .write("../app/Cargo.toml", application)
        .write("../generated/Cargo.toml", "[package]\nname = 'generated'")
        .write("../generated/cudakit.toml", "include = '$OUT_DIR'")
        .write("../generated/src/lib.rs", "")
        .write("../app/src/lib.rs", "");
    let fetched = report(&project, "fetch --json --manifest-path ../app/Cargo.toml");
    assert_says(&fetched, &["\"package\": \"library\"", "\"artifacts\": 2"]);
}

#[test]
fn nothing_is_downloaded_for_a_stale_bundle_on_docs_rs_or_when_turned_off() {
    let server = Server::start(file);
    let mut project = user(&server.url);
    let said = project.set("CUDAKIT_PREBUILT_URL", "none").fail();
    assert_says(&said, &["CUDAKIT_PREBUILT_URL=none forbids"]);

    let documented = project
        .unset("CUDAKIT_PREBUILT_URL")
        .set("DOCS_RS", "1")
        .build();
    assert_eq!(documented.area("a").interface.kernels.len(), 1);

    let said = project.unset("DOCS_RS").write("kernels/a.cu", "").fail();
    assert_says(&said, &["kernels/a.cu has changed"]);
    assert!(server.take_requests().is_empty());
}

#[test]
fn verify_checks_the_server_and_inspect_needs_only_the_manifest() {
    let server = Server::start(file);
    let mut project = user(&server.url);
    project.build();
    server.take_requests();
    let (code, _, said) = cudakit(&project, "verify prebuilt");
    assert_eq!((code, server.take_requests().len()), (0, 4), "{said}");
    assert_says(&report(&project, "inspect prebuilt"), &["not here"]);

    project.set("CUDAKIT_PREBUILT_URL", format!("{}/v2", server.url));
    assert_says(&refusal(&project, "verify prebuilt"), &["/v2/", "404"]);
}
