//! The front end for a command of the user's that makes PTX.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use cudakit_core::{
    message::error_messages,
    ptx,
    target::{Arch, first_isa},
};

use super::{
    CompileError, FrontEnd, NamedInputs, Scan, TierRule, Translation, Unit,
    program::{ProgramCache, ProgramOutput},
    rust,
    snapshot::Paths,
};
use crate::{
    cache::Digest,
    error::{Error, ErrorKind, Result},
    project::{PtxCommand, assembles_for, ptx_text, read_ptx, unreadable},
    support::{env::Env, limits::MAX_ARTIFACT, process},
};

#[derive(Debug)]
enum CommandError {
    SharedTarget(String),
    NotFound {
        area: String,
        program: String,
        missing: &'static str,
    },
    Target {
        area: String,
        target: Arch,
        arch: Arch,
    },
}

error_messages!(CommandError {
    Self::SharedTarget(area) =>
        "the `output` of the area `{area}` lies in the target folder of this very build, where another \
         Cargo would wait for ever; give the command a `--target-dir` of its own",
    Self::NotFound { area, program, missing } =>
        "the command of the area `{area}` starts with {program:?}, which {missing}",
    Self::Target { area, target, arch } =>
        "the command of the area `{area}` made PTX for {target}, which cannot be assembled for \
         {arch}; pass it `{{arch}}`, or give the area `archs` or `min-arch`",
});

impl From<CommandError> for Error {
    fn from(error: CommandError) -> Self {
        match error {
            CommandError::NotFound { .. } => Self::new(ErrorKind::Toolkit, error),
            _ => Self::new(ErrorKind::Config, error),
        }
    }
}

pub(super) struct UserCommand<'a> {
    pub settings: &'a PtxCommand,
    pub runs: ProgramCache,
}

impl FrontEnd for UserCommand<'_> {
    fn scan(&self, unit: &Unit) -> Result<Scan> {
        let program = self.program(unit)?;
        let scan = self.runs.run(unit, self.inputs(unit, &program), &|| {
            self.run(unit, &program)
        })?;
        self.with_tier(unit, scan)
    }

    fn recall(&self, unit: &Unit) -> Option<Scan> {
        let scan = self
            .runs
            .recall(unit, &self.inputs(unit, &self.program(unit).ok()?))?;
        self.with_tier(unit, scan).ok()
    }

    fn translate(&self, unit: &Unit, scan: &Scan) -> Result<Translation> {
        let mut translation = Translation::of_ptx(unit.source(), self.runs.ptx(scan).to_string())?;
        // The target may have been raised to the architecture that the command was asked for.
        let required = first_isa(translation.module.target());
        translation.newest_isa = translation.newest_isa.max(required);
        Ok(translation)
    }
}

impl UserCommand<'_> {
    fn run(&self, unit: &Unit, program: &Path) -> Result<ProgramOutput> {
        let (settings, arch) = (self.settings, unit.arch);
        let scratch = unit.context.scratch_folder()?;
        let out = scratch.path().join("out.ptx");
        let expand =
            |text: &String| PtxCommand::expand(text, arch).replace("{out}", &out.to_string_lossy());

        let mut command = Command::new(program);
        rust::isolate(&mut command);
        // A Cargo that it starts would wait for ours, if they had one target folder.
        let file = settings
            .output
            .as_ref()
            .map(|it| PtxCommand::expand(it, arch));
        match file
            .as_deref()
            .and_then(|it| Path::new(it).ancestors().find(|it| it.ends_with("target")))
        {
            None => {
                let target = scratch.path().join("target");
                command
                    .env("CARGO_TARGET_DIR", &target)
                    .env("CARGO_BUILD_BUILD_DIR", target);
            }
            Some(target) if holds_out_dir(&unit.path_map.real(&target.to_string_lossy())) => {
                return Err(CommandError::SharedTarget(unit.area.name.clone()).into());
            }
            Some(_) => {}
        }
        let file = file.map(|it| unit.path_map.real(&it));
        let file = file.or_else(|| settings.mentions("{out}").then(|| out.clone()));
        let written = || fs::metadata(file.as_ref()?).ok()?.modified().ok();
        let before = written();
        command.args(settings.arguments[1..].iter().map(expand));
        command.current_dir(unit.path_map.real(&settings.directory));
        let output = process::compile(&mut command, MAX_ARTIFACT, &unit.area.source)?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(CompileError::verbatim(unit, &said, output.status).into());
        }

        let name = format!("the command of the area `{}`", unit.area.name);
        let not_written =
            |file: &Path| unreadable(&name, &format!("it did not write {}", file.display()));
        let (target, text) = match &file {
            Some(file) if written().is_none() => return Err(not_written(file)),
            Some(file) => {
                let (_, target, text) = read_ptx(file, &name)?;
                // A tool may leave its output alone, but not another architecture's, nor an outdated one.
                let changed = |input: &String| {
                    fs::metadata(unit.path_map.real(input))
                        .ok()?
                        .modified()
                        .ok()
                };
                let is_outdated = settings.inputs.iter().any(|input| changed(input) > before);
                if written() == before
                    && (is_outdated || (settings.is_per_arch() && target != arch))
                {
                    return Err(not_written(file));
                }
                (target, text)
            }
            None => ptx_text(&output.stdout, &name)?,
        };
        Ok(ProgramOutput {
            ptx: match settings.is_per_arch() && assembles_for(target, arch) {
                true => ptx::with_target(&text, arch),
                false => text,
            },
            warnings: String::new(),
            footprint: Paths::from_iter(settings.inputs.iter().cloned()).into(),
        })
    }

    fn program(&self, unit: &Unit) -> Result<PathBuf> {
        let settings = self.settings;
        let program = &settings.arguments[0];
        let (found, missing) = match program.contains(std::path::is_separator) {
            true => {
                let path = unit.path_map.real(&settings.directory).join(program);
                (
                    unit.context.env.is_file(&path).then_some(path),
                    "is not a file",
                )
            }
            false => (
                unit.context
                    .env
                    .find_program(program, &unit.context.env.folders("PATH")),
                "is not on PATH; install it, or give its path",
            ),
        };
        found.ok_or_else(|| {
            let (area, program) = (unit.area.name.clone(), program.clone());
            CommandError::NotFound {
                area,
                program,
                missing,
            }
            .into()
        })
    }

    /// All that decides a run, besides the files that it reads.
    fn inputs(&self, unit: &Unit, program: &Path) -> NamedInputs {
        let program = unit.context.files.tool_state(program, unit.context.cache);
        let arch = self.settings.is_per_arch().then_some(unit.arch);
        NamedInputs::from([
            ("the program", Digest::of_value(program)),
            (
                "the settings",
                Digest::of_value((unit.area.settings(), arch)),
            ),
        ])
    }

    /// Checks that the PTX serves the unit. A command that is not told the architecture makes one tier.
    fn with_tier(&self, unit: &Unit, mut scan: Scan) -> Result<Scan> {
        let target = ptx::target_of(&self.runs.ptx(&scan));
        let target = target.map_err(|it| unreadable(unit.source(), &it))?;
        if !assembles_for(target, unit.arch) {
            let (area, arch) = (unit.area.name.clone(), unit.arch);
            return Err(CommandError::Target { area, target, arch }.into());
        }
        if !self.settings.is_per_arch() {
            scan.tier = TierRule::Fixed(target);
        }
        Ok(scan)
    }
}

fn holds_out_dir(folder: &Path) -> bool {
    let out_dir = Env::untracked("OUT_DIR").and_then(|it| fs::canonicalize(it).ok());
    out_dir
        .zip(fs::canonicalize(folder).ok())
        .is_some_and(|(out_dir, folder)| out_dir.starts_with(folder))
}
