//! Sharing results between machines, with the real sccache and a real Redis.

use std::{
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use cudakit_e2e::{Project, variable};

use crate::{assert_says, project, project_in};

/// Stops a server when the test ends, however it ends.
pub struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn wait_until(is_up: impl Fn() -> bool) {
    let is_up_soon = |_| is_up() || (thread::sleep(Duration::from_millis(50)), false).1;
    assert!((0..600).any(is_up_soon), "a server did not start");
}

/// A checkout with its own sccache server, as on a machine of its own.
fn machine(name: &str, redis: u16) -> (Project, Server) {
    let mut project = project_in(name);
    project.write(
        "kernels/a.cu",
        "static __device__ int n;\n__global__ void a(float* x) { int idle; *x = n++; }",
    );
    project
        .set("CUDAKIT_WRAPPER", sccache())
        .set("CUDAKIT_ARCHS", "80 86");
    project.set(
        "SCCACHE_REDIS_ENDPOINT",
        format!("redis://127.0.0.1:{redis}"),
    );
    let server = start_sccache(&mut project);
    (project, server)
}

pub fn sccache() -> PathBuf {
    variable("CUDAKIT_TEST_TOOLS").join("sccache")
}

/// Gives the project an sccache server of its own.
pub fn start_sccache(project: &mut Project) -> Server {
    let socket = project.outside("sccache.sock");
    let mut server = project
        .set("SCCACHE_SERVER_UDS", &socket)
        .command(sccache());
    server
        .env("SCCACHE_START_SERVER", "1")
        .env("SCCACHE_NO_DAEMON", "1")
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let server = Server(server.spawn().unwrap());
    wait_until(|| socket.exists());
    server
}

fn hits_and_misses(project: &Project) -> [u32; 2] {
    let output = project.command(sccache()).arg("--show-stats").output();
    let stats = String::from_utf8(output.unwrap().stdout).unwrap();
    ["Cache hits", "Cache misses"].map(|name| {
        stats
            .lines()
            .find_map(|it| it.strip_prefix(name)?.trim().parse().ok())
            .unwrap()
    })
}

#[test]
fn a_second_checkout_with_an_empty_cache_gets_its_hits_from_redis() {
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let host = project_in("redis");
    let mut redis = host.command(variable("CUDAKIT_TEST_TOOLS").join("redis-server"));
    redis
        .args([
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--port",
            &port.to_string(),
        ])
        .stdout(Stdio::null());
    let _redis = Server(redis.spawn().unwrap());
    wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());

    let (mut first, _first_server) = machine("first", port);
    let cold = first.build();
    assert_eq!(hits_and_misses(&first), [0, 3], "one tier and two cubins");

    let (second, _second_server) = machine("second checkout", port);
    second.build().assert_same(&cold);
    assert_eq!(hits_and_misses(&second), [3, 0]);

    // Signatures and warnings come through the wrapper, and it changes no byte.
    assert_says(&cold.rust, &["f32"]);
    assert_says(cold.warnings()[0], &["kernels/a.cu(2): warning"]);
    first
        .unset("CUDAKIT_WRAPPER")
        .build_afresh()
        .assert_same(&cold);
}

#[test]
fn a_wrapper_that_is_not_there_is_named() {
    assert_says(
        &project().set("CUDAKIT_WRAPPER", "no-such-wrapper").fail(),
        &["cannot start no-such-wrapper"],
    );
}

#[test]
fn a_dry_run_that_fails_is_reported_and_nvcc_does_not_run_without_the_wrapper() {
    let mut project = project();
    let (once, nvcc) = (
        project.outside("once"),
        cudakit_e2e::toolkit().join("bin/nvcc"),
    );
    let script = format!(
        "case \"$*\" in *--dryrun*-ptx*) mkdir {once:?} && echo 'no listing today' >&2 && exit 1; esac\n\
         exec {nvcc:?} \"$@\""
    );
    let shim = project.write_script(project.outside("shims/nvcc"), &script);
    project
        .set("CUDAKIT_TOOLKIT", shim)
        .set("CUDAKIT_WRAPPER", "env");
    assert_says(&project.fail(), &["no listing today"]);
    assert!(project.build().stores("a", 1001));
}
