//! Running a test, or any program, on the stand-in.

use std::{
    any, env,
    env::consts::{DLL_PREFIX, DLL_SUFFIX},
    fs,
    io::{self, Write},
    path::Path,
    process::{self, Command},
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use tempfile::TempDir;

use crate::{Machine, State, machine};

/// Marks the process that runs a test's body.
const CHILD: &str = "CUDAKIT_STAND_IN_CHILD";

/// Names the emulator that this program runs in, where the system does not start one by itself.
const EMULATOR: &str = "CUDAKIT_TEST_EMULATOR";

/// A folder that holds the stand-in under the driver's names.
#[derive(Debug)]
pub struct Installed {
    folder: TempDir,
    machine: Machine,
}

impl Installed {
    /// The folder.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Makes the stand-in the driver of `command`.
    pub fn apply<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        search_first(command, self.path())
            .env(machine::VARIABLE, self.machine.encode())
            .envs(self.machine.variables.iter().copied())
    }
}

/// A test's view of the stand-in that its process has loaded.
#[derive(Debug)]
pub struct Driver(&'static Mutex<State>);

impl Driver {
    /// Everything that the stand-in knows. No driver call returns while this is held.
    pub fn state(&self) -> MutexGuard<'static, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The calls that `work` makes, in order.
    pub fn calls_of<R>(&self, work: impl FnOnce() -> R) -> (R, Vec<&'static str>) {
        let before = self.state().calls.len();
        let result = work();
        (result, self.state().calls[before..].to_vec())
    }
}

impl Machine {
    /// Copies the library, which Cargo has put beside the running test, into a new folder.
    pub fn install(&self) -> Installed {
        let built = env::current_exe()
            .unwrap()
            .with_file_name(format!("{DLL_PREFIX}cudakit_stand_in{DLL_SUFFIX}"));
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join(self.files[0]);
        let mut library = fs::read(&built).expect("the stand-in is built before its tests");
        for symbol in &self.hidden {
            hide(&mut library, symbol);
        }
        fs::write(&file, library).unwrap();
        for name in &self.files[1..] {
            fs::hard_link(&file, folder.path().join(name)).unwrap();
        }
        Installed {
            folder,
            machine: self.clone(),
        }
    }

    /// Runs `body` on this machine, and checks that it did not misuse the driver.
    ///
    /// Call it once, straight from a `#[test]` function.
    pub fn run<F: FnOnce(&Driver)>(self, body: F) {
        if env::var_os(CHILD).is_none() {
            let installed = self.install();
            return rerun::<F>(|command| installed.apply(command));
        }
        // SAFETY: this is the stand-in, which has no initialiser.
        let library = unsafe { libloading::Library::new(self.files[0]) }.unwrap();
        // SAFETY: it is the function of that name in `calls`, from the same compilation.
        let state = unsafe { library.get::<fn() -> &'static Mutex<State>>("stand_in_state") };
        let driver = Driver(state.unwrap()());
        std::mem::forget(library);
        body(&driver);
        assert_eq!(driver.state().misuses, [""; 0]);
    }
}

/// Runs `body` in a process of its own, whose libraries are first looked for in a folder that
/// `fill` has filled. Call it once, straight from a `#[test]` function.
pub fn isolated<F: FnOnce()>(fill: impl FnOnce(&Path), body: F) {
    if env::var_os(CHILD).is_some() {
        return body();
    }
    let folder = tempfile::tempdir().unwrap();
    fill(folder.path());
    rerun::<F>(|command| search_first(command, folder.path()));
}

/// Ends this process, and so fails its test, if it is still running after half a minute.
pub fn start_watchdog() {
    thread::spawn(|| {
        thread::sleep(Duration::from_secs(30));
        // The test harness would keep what `eprintln!` writes.
        _ = io::stderr().write_all(b"the test hangs\n");
        process::abort();
    });
}

/// Waits until another thread has made `holds` true. It needs the [watchdog](start_watchdog).
pub fn eventually(mut holds: impl FnMut() -> bool) {
    while !holds() {
        thread::sleep(Duration::from_millis(1));
    }
}

/// Runs, in a new process, the test that the closure `F` is written in.
fn rerun<F>(configure: impl FnOnce(&mut Command) -> &mut Command) {
    let (_crate, test) = any::type_name::<F>().split_once("::").unwrap();
    let test = test.trim_end_matches("::{{closure}}");
    let program = env::current_exe().unwrap().into_os_string();
    let mut words = env::var_os(EMULATOR).into_iter().chain([program]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(["--exact", test]).env(CHILD, "1");
    // Windows does not let a process delete the libraries that it has loaded.
    let temporary = tempfile::tempdir().unwrap();
    command.env("TMP", temporary.path());
    let output = configure(&mut command).output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && stdout.contains(" 1 passed;"),
        "{}\n{stdout}{stderr}",
        output.status
    );
}

/// Has the system's loader look in `folder` for the libraries of `command`.
fn search_first<'a>(command: &'a mut Command, folder: &Path) -> &'a mut Command {
    let variable = if cfg!(windows) {
        "PATH"
    } else {
        "LD_LIBRARY_PATH"
    };
    let rest = env::var_os(variable);
    let rest = rest.iter().flat_map(env::split_paths);
    let path = env::join_paths([folder.into()].into_iter().chain(rest)).unwrap();
    command.env(variable, path)
}

/// Misspells `symbol` in the tables of the file `library`.
pub fn hide(library: &mut [u8], symbol: &str) {
    let entry = format!("\0{symbol}\0");
    let places = library.windows(entry.len()).enumerate();
    let places =
        Vec::from_iter(places.filter_map(|(at, it)| (it == entry.as_bytes()).then_some(at)));
    assert!(!places.is_empty(), "the stand-in has no {symbol}");
    for at in places {
        // The smallest change, since a DLL's names must stay sorted.
        library[at + symbol.len()] -= 1;
    }
}
