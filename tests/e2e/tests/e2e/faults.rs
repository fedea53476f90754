//! Builds that are killed, or whose disk fills, leave nothing wrong behind.

use std::{
    collections::{BTreeMap, HashSet},
    env,
    fs::{self, File},
    io::Write,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use cudakit_e2e::{Outcome, Project, Reply, Server, kernel};
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};
use tempfile::TempDir;

use crate::{assert_says, cargo, headers::archive, project_with, random_edits::assert_equivalent};

/// Has the rest of a script write no file past `$blocks` of 512 bytes. As on a full disk, the
/// write that gets there is cut short and the next one fails.
const LIMIT_FILES: &str = "trap '' XFSZ; ulimit -f \"$blocks\"";

/// Its struct is known only from the files that the front end writes beside the PTX.
fn source(value: usize) -> String {
    format!("struct P {{ int a; }};\n__global__ void a(P* p) {{ p->a = {value}; }}\n")
}

/// Asserts that a build whose compilers run through `wrapper` fails with `said`, and keeps nothing
/// that the next one would take for good.
#[track_caller]
fn assert_recovers(wrapper: &str, said: &str) {
    let mut project = project_with(&source(1));
    let wrapper = project.write_script(project.outside("wrapper"), wrapper);
    assert_says(&project.set("CUDAKIT_WRAPPER", wrapper).fail(), &[said]);
    let built = project.unset("CUDAKIT_WRAPPER").build();
    built.assert_same(&project.build_afresh());
}

#[test]
fn a_cubin_that_ptxas_cuts_short_without_a_word_is_refused() {
    // It does not notice that its last write fails.
    let wrapper = format!(
        "case $1 in *ptxas) \"$@\"; blocks=$((($(wc -c <unit.cubin) - 1) / 512)); {LIMIT_FILES};; esac; exec \"$@\""
    );
    assert_recovers(&wrapper, "unit.cubin: the compiler cut it short");
}

#[test]
fn signatures_that_the_front_end_cuts_short_without_a_word_are_refused() {
    for cut in ["-s 0 unit.stub.c", "-s 512 unit.gpu"] {
        let wrapper = format!("\"$@\" && case $1 in *cicc) truncate {cut};; esac");
        assert_recovers(&wrapper, "free some space");
    }
}

#[test]
fn a_passing_failure_of_ptxas_is_not_taken_for_the_need_of_a_newer_isa() {
    // It fails twice, since a compiler that lacked memory runs once more.
    let wrapper = "case $1 in *ptxas) (mkdir \"$0.once\" || mkdir \"$0.twice\") 2>/dev/null && \
                   echo 'ptxas fatal   : Memory allocation failure' >&2 && exit 255;; esac; exec \"$@\"";
    assert_recovers(wrapper, "Memory allocation failure");
}

#[test]
fn what_a_killed_build_left_is_cleared_before_the_compilers_need_the_space() {
    let mut project = project_with(&source(1));
    let left = project.out_dir().join("cudakit.scratch/unit.cup");
    let wrapper = format!("[ ! -e {left:?} ] && exec \"$@\"");
    let wrapper = project.write_script(project.outside("wrapper"), &wrapper);
    project
        .set("CUDAKIT_WRAPPER", wrapper)
        .write(left, "")
        .build();
}

#[test]
fn a_host_compiler_that_was_killed_is_asked_again_for_its_worker() {
    let mut project = project_with(&source(1));
    let gcc =
        "case $1 in -print-prog-name*) mkdir \"$0.once\" && kill -9 $$;; esac; exec gcc \"$@\"";
    let gcc = project.write_script(project.outside("bin/g++"), gcc);
    project.set("NVCC_CCBIN", gcc).build();
    let worker = cargo::succeed(project.command("gcc").arg("-print-prog-name=cc1plus"));
    let watched = format!("rerun-if-changed={}\n", worker.rsplit_once('/').unwrap().0);
    assert_says(&project.build().directives, &[&watched]);
}

#[derive(Debug, Clone, Copy)]
enum Fault {
    None,
    /// SIGKILL, once so many processes of the build have been seen.
    Kill(Victim, usize),
    /// The front end and the assembler can write so many blocks to a file.
    CompilersLackSpace(u32),
    /// The same for the whole build.
    AllLackSpace(u32),
}

#[derive(Debug, Clone, Copy)]
enum Victim {
    Group,
    /// The build script, whose compilers live on.
    Script,
    /// The youngest process of the build.
    Compiler,
}

/// A fault for a build that starts about so many `processes`.
fn fault(processes: usize) -> impl Strategy<Value = Fault> {
    use Victim::*;
    let victim = prop::sample::select(vec![Group, Script, Compiler, Compiler]);
    prop_oneof![
        1 => Just(Fault::None),
        4 => (victim, 1..=processes).prop_map(|(victim, seen)| Fault::Kill(victim, seen)),
        3 => (0..12u32).prop_map(Fault::CompilersLackSpace),
        1 => (0..100u32).prop_map(Fault::AllLackSpace),
        // Preprocessed text, objects and archives of host code take megabytes.
        1 => (100..6000u32).prop_map(Fault::AllLackSpace),
    ]
}

/// The youngest process in the group of `leader`.
fn youngest(leader: u32) -> u32 {
    let is_member = |id: &u32| {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
        let group = stat.rsplit(") ").next().and_then(|it| it.split(' ').nth(2));
        group == Some(&leader.to_string())
    };
    let names = fs::read_dir("/proc").unwrap().flatten();
    let ids = names.filter_map(|it| it.file_name().to_str()?.parse().ok());
    let members = ids.filter(|&id| id > leader).filter(is_member);
    members.max().unwrap_or(leader)
}

fn kill(victim: Victim, leader: u32) {
    let target = match victim {
        Victim::Group => format!("-{leader}"),
        Victim::Script => leader.to_string(),
        Victim::Compiler => youngest(leader).to_string(),
    };
    let script = format!("kill -s KILL -- {target}");
    Command::new("sh").args(["-c", &script]).output().unwrap();
}

/// Runs a build under `fault`. It may fail, but neither panic nor hang.
fn suffer(project: &Project, fault: Fault) -> Option<Outcome> {
    let mut command = project.script();
    match fault {
        Fault::CompilersLackSpace(blocks) => {
            command.env("CUDAKIT_WRAPPER", project.outside("limited"));
            command.env("blocks", blocks.to_string());
        }
        Fault::AllLackSpace(blocks) => {
            let script = command.get_program().to_owned();
            command = project.command(project.outside("limited"));
            command.arg(script).env("blocks", blocks.to_string());
        }
        Fault::None | Fault::Kill(..) => {}
    }
    let [directives, said] = ["stdout", "stderr"].map(|name| project.outside(name));
    let command = command.stdout(File::create(&directives).unwrap());
    let command = command.stderr(File::create(&said).unwrap());
    let mut build = command.process_group(0).spawn().unwrap();

    let (started, mut seen) = (Instant::now(), HashSet::new());
    let status = loop {
        if let Some(status) = build.try_wait().unwrap() {
            break status;
        }
        if let Fault::Kill(victim, count) = fault
            && seen.len() < count
            && seen.insert(youngest(build.id()))
            && seen.len() == count
        {
            kill(victim, build.id());
        }
        if started.elapsed() > Duration::from_secs(600) {
            kill(Victim::Group, build.id());
            panic!("a build hangs after {fault:?}");
        }
        thread::sleep(Duration::from_millis(20));
    };
    let [directives, said] = [directives, said].map(|path| fs::read_to_string(path).unwrap());
    assert!(matches!(status.code(), None | Some(0 | 1)), "{said}");
    status
        .success()
        .then(|| Outcome::read(&project.out_dir(), directives))
}

/// Takes all the space of the file system of `disk` in bursts, until `is_done`.
fn fill(disk: &Path, is_done: impl Fn() -> bool) {
    let path = disk.join("ballast");
    let mut pauses = [170, 20, 410, 90, 60, 200, 290, 10].into_iter().cycle();
    let mut pause = || Duration::from_millis(pauses.next().unwrap());
    while !is_done() {
        thread::sleep(pause());
        let until = Instant::now() + pause();
        let mut ballast = File::create(&path).unwrap();
        while Instant::now() < until {
            while ballast.write_all(&[0; 1 << 16]).is_ok() {}
            thread::sleep(Duration::from_millis(2));
        }
        fs::remove_file(&path).unwrap();
    }
}

/// Projects that share one cache, and are built at the same time under random faults.
///
/// `CUDAKIT_TEST_ROUNDS` gives more rounds. `CUDAKIT_TEST_SMALL_DISK` names a folder on a file system of
/// its own, which then holds the cache and each `OUT_DIR`, and is filled again and again.
/// `mount -t tmpfs -o size=40m,mode=1777 tmpfs /mnt` makes such a file system.
struct Fleet {
    projects: Vec<Project>,
    rounds: usize,
    /// Whether some builds evict nearly all of the cache.
    may_evict: bool,
    disk: TempDir,
    is_disk_small: bool,
    runner: TestRunner,
}

impl Fleet {
    fn new(count: usize) -> Self {
        let small_disk = env::var_os("CUDAKIT_TEST_SMALL_DISK").map(PathBuf::from);
        let disk = tempfile::tempdir_in(small_disk.clone().unwrap_or_else(env::temp_dir)).unwrap();
        let project = |index: usize| {
            let (mut project, out) = (project_with(""), disk.path().join(index.to_string()));
            fs::create_dir(&out).unwrap();
            let limited = format!("{LIMIT_FILES}; exec \"$@\"");
            project.write_script(project.outside("limited"), &limited);
            project
                .set("CUDAKIT_CACHE_DIR", disk.path().join("cache"))
                .set("OUT_DIR", out);
            project
        };
        Self {
            projects: (0..count).map(project).collect(),
            rounds: env::var("CUDAKIT_TEST_ROUNDS").map_or(3, |it| it.parse().unwrap()),
            may_evict: true,
            disk,
            is_disk_small: small_disk.is_some(),
            runner: TestRunner::new(Config {
                rng_seed: RngSeed::Fixed(10),
                ..Config::default()
            }),
        }
    }

    /// Builds each project under a fault, and then again without one. `check` gets the project's index and
    /// each build that succeeded. `processes` says for each index how many its build starts, roughly.
    fn round(
        &mut self,
        processes: impl Fn(usize) -> usize,
        check: impl Fn(usize, &Outcome) + Sync,
    ) {
        let mut faults = Vec::new();
        for (index, project) in self.projects.iter_mut().enumerate() {
            let turn = (prop::bool::weighted(0.3), fault(processes(index)));
            let (evicts, fault) = turn.new_tree(&mut self.runner).unwrap().current();
            let size = if evicts && self.may_evict {
                "5kB"
            } else {
                "1GB"
            };
            project.set("CUDAKIT_CACHE_SIZE", size);
            faults.push(fault);
        }
        let survivors = thread::scope(|scope| {
            let turns = self.projects.iter().zip(&faults);
            let builds =
                Vec::from_iter(turns.map(|(it, fault)| scope.spawn(|| suffer(it, *fault))));
            if self.is_disk_small {
                fill(self.disk.path(), || {
                    builds.iter().all(|it| it.is_finished())
                });
            }
            Vec::from_iter(builds.into_iter().map(|it| it.join().unwrap()))
        });
        for (index, (fault, built)) in faults.iter().zip(survivors).enumerate() {
            println!("project {index}: {fault:?}, built: {}", built.is_some());
            let may_fail = self.is_disk_small || !matches!(fault, Fault::None);
            assert!(built.is_some() || may_fail, "a build failed with no fault");
            built.inspect(|it| check(index, it));
        }
        thread::scope(|scope| {
            for (index, project) in self.projects.iter_mut().enumerate() {
                // What these builds cache is what the next round's edits start from.
                let (project, check) = (project.set("CUDAKIT_CACHE_SIZE", "1GB"), &check);
                scope.spawn(move || check(index, &project.build()));
            }
        });
    }
}

#[test]
fn eight_builds_that_are_killed_and_starved_on_one_cache_never_give_a_wrong_bundle() {
    let (mut fleet, unharmed) = (Fleet::new(8), project_with(""));
    for round in 0..fleet.rounds {
        // They are new, so that the builds have work to do.
        let sources = [0, 1].map(|which| source(2 * round + which));
        let expected = sources
            .each_ref()
            .map(|it| unharmed.write("kernels/a.cu", it).build());
        for (index, project) in fleet.projects.iter().enumerate() {
            project.write("kernels/a.cu", &sources[index % 2]);
        }
        fleet.round(
            |_| 8,
            |index, built| built.assert_same(&expected[index % 2]),
        );
    }
}

/// How a project of the test below gets its bundle.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Whole,
    Incremental,
    Downloaded,
}

/// Two kernels, of which one stores `offset` plus a value from a downloaded header, and a launcher in C++.
fn hosted_source(offset: usize) -> String {
    let (a, b) = (kernel("a", &format!("V + {offset}")), kernel("b", "2002"));
    format!("#include <v.h>\n{a}{b}extern \"C\" void run(int* out) {{ a<<<1, 1>>>(out); }}")
}

/// Serves `files`, but breaks the first connection for each.
fn unreliable_server(files: BTreeMap<String, Vec<u8>>) -> Server {
    let asked = Mutex::new(HashSet::new());
    Server::start(
        move |name| match asked.lock().unwrap().insert(name.to_owned()) {
            true => Reply::CutOff,
            false => Reply::File(files[name].clone()),
        },
    )
}

#[test]
fn builds_with_host_code_downloads_and_incremental_edits_never_give_a_wrong_bundle_either() {
    use Way::*;

    // Each project's way and source. A whole build of its source would leave an incremental one nothing to do.
    const PROJECTS: [(Way, usize); 6] = [
        (Whole, 0),
        (Incremental, 1),
        (Downloaded, 0),
        (Whole, 0),
        (Incremental, 2),
        (Downloaded, 0),
    ];
    let (mut fleet, unharmed) = (Fleet::new(PROJECTS.len()), project_with(""));
    let incremental_builds = AtomicUsize::new(0);
    for round in 0..fleet.rounds {
        // Each round has new headers to download, and they change one of the two kernels.
        let header = format!("echo '#define V {}' >lib-1/include/v.h", 1000 + 3 * round);
        let (_headers, settings) = archive(&header, "");
        let settings = format!("host-code = true\n{settings}");
        unharmed.write("cudakit.toml", &settings);
        let expected =
            [0, 1, 2].map(|it| unharmed.write("kernels/a.cu", hosted_source(it)).build());
        let server = unreliable_server(expected[0].files.clone());
        for (project, (way, source)) in fleet.projects.iter_mut().zip(PROJECTS) {
            project
                .write("cudakit.toml", &settings)
                .write("kernels/a.cu", hosted_source(source));
            match way {
                Whole => project,
                Incremental => project.set("PROFILE", "debug"),
                Downloaded => {
                    project.write(
                        "prebuilt/manifest.toml",
                        &expected[0].files["manifest.toml"],
                    );
                    project
                        .set("CUDAKIT_PREBUILT_URL", &server.url)
                        .set("CUDAKIT_TOOLKIT", "none")
                }
            };
        }

        // An eviction takes away what an edit starts from, so most rounds have none.
        fleet.may_evict = round % 3 == 0;
        let processes = |index: usize| {
            if PROJECTS[index].0 == Downloaded {
                4
            } else {
                24
            }
        };
        fleet.round(processes, |index, built| {
            let (way, expected) = (PROJECTS[index].0, &expected[PROJECTS[index].1]);
            if way == Incremental && built.compiled("a").is_some() {
                assert_equivalent(built, expected);
                assert_eq!(built.manifest.archives, expected.manifest.archives);
                incremental_builds.fetch_add(1, Relaxed);
            } else {
                built.assert_same(expected);
            }
        });
    }
    println!("{incremental_builds:?} builds were incremental");
    assert!(incremental_builds.into_inner() > 0);
}
