//! Asks one nvcc what it is, and tries whether its parts work together.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use cudakit_core::{message::error_messages, target::Arch};

use super::{DryRun, Finder, Host, HostChoice, wrapper};
use crate::{
    cache::{Digest, Key, record},
    config::Pin,
    support::{
        env::program,
        process,
        temporary::{self, TempDir},
    },
};

/// Why a toolkit is passed over.
#[derive(Debug)]
pub(crate) enum Unusable {
    NoNvcc,
    Start(io::Error),
    Answer(&'static str, String),
    HostCompiler(String),
    Missing {
        part: &'static str,
        package: &'static str,
    },
    Skewed(String),
    NotPinned {
        found: String,
        pin: Pin,
    },
}

error_messages!(Unusable {
    Self::NoNvcc => "there is no nvcc",
    Self::Start(error) => "nvcc does not start: {error}",
    Self::Answer(flag, said) => "`nvcc {flag}` does not answer as nvcc does: {said}",
    Self::HostCompiler(said) =>
        "nvcc cannot run the host compiler, or refuses NVCC_PREPEND_FLAGS or NVCC_APPEND_FLAGS: {said}",
    Self::Missing { part, package } => "it is half installed: {part} is missing (pip has it in {package})",
    Self::Skewed(said) =>
        "its parts are of different releases: cicc writes PTX that ptxas does not read ({said}); \
         with pip, install nvidia-nvvm and nvidia-cuda-nvcc of one release",
    Self::NotPinned { found, pin } => "it is version {found}, and the project pins {pin}",
});

impl From<io::Error> for Unusable {
    fn from(error: io::Error) -> Self {
        Self::Start(error)
    }
}

/// What does not change until one of `tools` does.
#[derive(Debug, Clone)]
pub(super) struct Probe {
    pub version: String,
    pub archs: BTreeSet<Arch>,
    /// The folder of the real nvcc, which may be behind a script.
    pub bin: String,
    pub takes_random_seed: bool,
    pub tools: Vec<PathBuf>,
    /// Covers the content of `tools`.
    pub tools_digest: Digest,
}

record!(Probe: version, archs, bin, takes_random_seed, tools, tools_digest);

/// One nvcc, and a folder to try it in.
pub(super) struct Candidate<'a> {
    pub nvcc: &'a Path,
    pub host_choice: &'a HostChoice,
    pub scratch: TempDir,
}

/// What really runs when nvcc is started.
pub(super) struct ResolvedNvcc {
    dry_run: DryRun,
    bin: String,
    pub host: Host,
    /// Whether nvcc is a wrapper, or takes another host compiler than expected. Its files then do
    /// not tell what it will run the next time.
    pub is_indirect: bool,
    /// Covers what nvcc passes to its compilers, which a wrapper may add to.
    pub arguments: Digest,
    /// The arguments that the compilers would not get without the wrapper.
    pub added_flags: Vec<String>,
}

impl ResolvedNvcc {
    /// Covers where the tools are.
    pub fn location(&self) -> Digest {
        let tools =
            ["cicc", "ptxas"].map(|name| self.dry_run.locate(name).map(PathBuf::into_os_string));
        Digest::of_value((&self.bin, tools))
    }
}

impl Probe {
    /// The probe stored under `key`, unless one of its tools has changed.
    pub fn recall(finder: &Finder, key: &Key<Self>) -> Option<Self> {
        let recalled = finder.cache.get(key);
        recalled.filter(|it| hash_tools(&it.tools, finder) == it.tools_digest)
    }
}

/// Hashes the content of `tools`, and has Cargo watch them.
fn hash_tools(tools: &[PathBuf], finder: &Finder) -> Digest {
    let states = tools.iter().map(|tool| {
        // The folder shows an upgrade that keeps old timestamps. Only cicc's is sure to be small.
        if finder.env.is_file(tool) && tool.file_stem().is_some_and(|it| it == "cicc") {
            tool.parent().inspect(|folder| finder.env.watch(folder));
        }
        finder.files.tool_state(tool, finder.cache)
    });
    Digest::of_value(Vec::from_iter(states))
}

impl Candidate<'_> {
    /// Asks nvcc what it would run. It is asked in the package's folder, which a shim may go by.
    pub fn route(
        &self,
        finder: &Finder,
        expected: Option<&Host>,
    ) -> Result<ResolvedNvcc, Unusable> {
        // Given a single source, sccache takes the question for a compile, and swallows the answer.
        let sources = ["probe.cu", "second.cup"].map(|it| self.scratch.path().join(it));
        sources.iter().try_for_each(|it| fs::write(it, ""))?;
        finder.files.wait_for_clock();
        let list = |nvcc: &Path| {
            let mut command = self.host_choice.nvcc_command(nvcc);
            command.args(["--dryrun", "-cubin"]).args(&sources);
            command.envs(self.temporary_folder());
            answer("--dryrun", command.current_dir(finder.root))
        };
        let said = match list(self.nvcc) {
            Err(Unusable::Answer(_, said)) => {
                self.about_itself("--version", finder.root)?;
                return Err(Unusable::HostCompiler(said));
            }
            other => other?,
        };
        let dry_run = DryRun::parse(&said);
        let Some(bin) = dry_run.bin().map(String::from) else {
            return Err(Unusable::Answer("--dryrun", said.trim().into()));
        };

        let is_expected = |path: &PathBuf| {
            expected.is_some_and(|it| {
                it.is_msvc()
                    || (it.path.file_name() == path.file_name()
                        && wrapper::is_same_file(&it.path, path))
            })
        };
        let surprise = dry_run.host_compiler().filter(|it| !is_expected(it));
        let real_nvcc = program(Path::new(&bin), "nvcc");
        let is_wrapped = wrapper::stands_before(self.nvcc, &real_nvcc);
        let arguments = dry_run.portable_arguments(self.scratch.path());
        let mut added_flags = Vec::new();
        if is_wrapped {
            wrapper::watch(finder, self.nvcc);
            // If the script has the real nvcc's path, there is no plain nvcc to compare with, and every
            // argument counts as added.
            let plain = list(&real_nvcc).ok();
            let plain = plain.filter(|_| !wrapper::is_same_file(self.nvcc, &real_nvcc));
            let plain = DryRun::parse(&plain.unwrap_or_default());
            let plain = plain.portable_arguments(self.scratch.path());
            added_flags.extend(arguments.iter().filter(|it| !plain.contains(it)).cloned());
        }
        let host = match &surprise {
            Some(path) => {
                finder.env.watch(path);
                Some(Host::identify(finder, self.host_choice, path))
            }
            None => expected.cloned(),
        };
        Ok(ResolvedNvcc {
            host: host.ok_or_else(|| Unusable::HostCompiler("it names none".into()))?,
            is_indirect: is_wrapped || surprise.is_some(),
            arguments: Digest::of_value(arguments),
            added_flags,
            dry_run,
            bin,
        })
    }

    /// Asks nvcc for its version and its architectures, and compiles an empty file to see that its parts
    /// work together.
    pub fn probe(&self, finder: &Finder, route: &ResolvedNvcc) -> Result<Probe, Unusable> {
        let about_itself = |question| self.about_itself(question, finder.root);
        let said = about_itself("--version")?;
        let version =
            version_in(&said).ok_or_else(|| Unusable::Answer("--version", said.trim().into()))?;
        let (listed, help) = (about_itself("--list-gpu-code")?, about_itself("--help")?);
        let tools = tools(self.nvcc, Path::new(&route.bin), &route.dry_run)?;
        self.check_headers(&route.dry_run)?;

        let compiled = answer("-cubin", &mut self.command(&["-cubin", "second.cup"]));
        compiled.map_err(|reason| match reason {
            Unusable::Answer(_, text) if text.contains("Unsupported .version") => {
                let line = text
                    .lines()
                    .find_map(|line| line.find("Unsupported").map(|at| &line[at..]));
                Unusable::Skewed(line.unwrap_or_default().into())
            }
            other => other,
        })?;
        Ok(Probe {
            version: version.into(),
            archs: archs_in(&listed, &help),
            bin: route.bin.replace('\\', "/"),
            takes_random_seed: help.contains("--frandom-seed"),
            tools_digest: hash_tools(&tools, finder),
            tools,
        })
    }

    /// Fails if the preprocessor cannot find the headers that every source needs.
    fn check_headers(&self, dry_run: &DryRun) -> Result<(), Unusable> {
        const HEADERS: [(&str, &str); 2] = [
            ("cuda_runtime.h", "nvidia-cuda-runtime"),
            ("crt/host_config.h", "nvidia-cuda-crt"),
        ];
        let includes = dry_run.words(dry_run.variable("INCLUDES").unwrap_or_default());
        let folders = || includes.iter().filter_map(|it| it.strip_prefix("-I"));
        let is_beside_nvcc = |header| folders().any(|it| Path::new(it).join(header).is_file());
        if HEADERS.iter().all(|(header, _)| is_beside_nvcc(header)) {
            return Ok(());
        }
        // Debian keeps them among the system's, and Nix has the host compiler bring them.
        let Err(Unusable::Answer(_, said)) = answer("-M", &mut self.command(&["-M", "probe.cu"]))
        else {
            return Ok(());
        };
        let is_missed = |header: &str| {
            let mut errors = said.lines().filter_map(|it| it.split_once("fatal error"));
            errors.any(|(_, error)| error.contains(header))
        };
        match HEADERS.into_iter().find(|(header, _)| is_missed(header)) {
            Some((part, package)) => Err(Unusable::Missing { part, package }),
            None => Ok(()),
        }
    }

    /// A question about nvcc itself needs none of the user's flags, which may be wrong.
    fn about_itself(&self, question: &'static str, folder: &Path) -> Result<String, Unusable> {
        let mut command = self.command(&[question]);
        command
            .env_remove("NVCC_PREPEND_FLAGS")
            .env_remove("NVCC_APPEND_FLAGS");
        answer(question, command.current_dir(folder))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.host_choice.nvcc_command(self.nvcc);
        command.args(arguments).current_dir(&self.scratch);
        command.envs(self.temporary_folder());
        command
    }

    /// Not the scratch folder itself: a wrapper's server that starts now would outlive it.
    fn temporary_folder(&self) -> [(&str, &Path); 3] {
        temporary::variables(self.scratch.path().parent().unwrap_or(self.scratch.path()))
    }
}

/// All that `command` prints, if it succeeds.
fn answer(question: &'static str, command: &mut Command) -> Result<String, Unusable> {
    let output = command.output()?;
    let text = process::text(&[output.stdout, output.stderr].concat());
    match output.status.success() {
        true => Ok(text),
        false if text.trim().is_empty() => {
            Err(Unusable::Answer(question, output.status.to_string()))
        }
        false => Err(Unusable::Answer(question, text.trim().into())),
    }
}

/// The files whose content decides what the toolkit makes of preprocessed text.
fn tools(nvcc: &Path, bin: &Path, dry_run: &DryRun) -> Result<Vec<PathBuf>, Unusable> {
    let locate = |part, package| {
        dry_run
            .locate(part)
            .ok_or(Unusable::Missing { part, package })
    };
    let cicc = locate("cicc", "nvidia-nvvm")?;
    let ptxas = locate("ptxas", "nvidia-cuda-nvcc")?;

    let mut tools = vec![
        nvcc.into(),
        program(bin, "nvcc"),
        bin.join("nvcc.profile"),
        ptxas,
    ];
    tools.extend(
        dry_run
            .variable("NVVMIR_LIBRARY_DIR")
            .map(|it| Path::new(it).join("libdevice.10.bc")),
    );
    // cicc loads its second back end from here.
    tools.extend(cicc.parent().map(|it| it.join("../lib64/libnvvm.so.4")));
    tools.push(cicc);
    Ok(tools)
}

/// Finds `13.0.88` in "Cuda compilation tools, release 13.0, V13.0.88".
fn version_in(answer: &str) -> Option<&str> {
    let version = answer.split_once(", V")?.1.split_whitespace().next()?;
    Pin::parse(version).is_ok().then_some(version)
}

/// `--list-gpu-code` leaves out the suffixed architectures, which only the help names.
fn archs_in(listed: &str, help: &str) -> BTreeSet<Arch> {
    let mut archs: BTreeSet<Arch> = listed
        .split_whitespace()
        .filter_map(|it| it.parse().ok())
        .collect();
    let mentioned = help
        .split('\'')
        .filter(|it| it.starts_with("sm_"))
        .filter_map(|it| it.parse::<Arch>().ok());
    let suffixed: Vec<_> = mentioned
        .filter(|arch| archs.contains(&arch.capability().into()))
        .collect();
    archs.extend(suffixed);
    archs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toolkit_from_the_future_is_read_for_what_is_understood() {
        assert_eq!(
            version_in("Cuda compilation tools, release 15.2, V15.2.7\nBuild"),
            Some("15.2.7")
        );
        let archs = archs_in(
            "sm_140\nsm_150x\nsm_130",
            "'sm_50','sm_140a','sm_140z', don't",
        );
        assert_eq!(
            crate::support::words::list(archs),
            "sm_130, sm_140, sm_140a"
        );
    }
}
