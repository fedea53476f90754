//! A command of the user's that makes PTX.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use cudakit_core::{ptx, target::Arch};

use super::{
    Scan, Translation,
    produced::{Produced, Settings},
};
use crate::{
    Error, ErrorKind,
    cache::{Digest, Key},
    env::Env,
    error::Result,
    limits::{self, MAX_ARTIFACT},
    nvcc::CompileError,
    project::{Recipe, assembles_for, ptx_text, read_ptx, unreadable},
    rustc,
    signature::Kept,
    stages::{Session, Subject},
};

#[derive(Debug, thiserror::Error)]
enum CommandError {
    #[error(
        "the `output` of the area `{0}` lies in the target folder of this very build, where another \
         Cargo would wait for ever; give the command a `--target-dir` of its own"
    )]
    SharedTarget(String),
    #[error("the command of the area `{area}` starts with {program:?}, which {missing}")]
    NotFound {
        area: String,
        program: String,
        missing: &'static str,
    },
    #[error(
        "the command of the area `{area}` made PTX for {target}, which cannot be assembled for \
         {arch}; pass it `{{arch}}`, or give the area `archs` or `min-arch`"
    )]
    Target {
        area: String,
        target: Arch,
        arch: Arch,
    },
}

impl Session<'_> {
    pub(super) fn recall_command(
        &self,
        subject: &Subject,
        recipe: &Recipe,
        arch: Arch,
    ) -> Option<Scan> {
        let program = self.program(subject, recipe).ok()?;
        let settings = self.command_settings(subject, recipe, &program, arch);
        fit(
            subject,
            recipe,
            arch,
            self.recall_produced(subject, &settings)?,
        )
        .ok()
    }

    pub(super) fn scan_command(
        &self,
        subject: &Subject,
        recipe: &Recipe,
        arch: Arch,
    ) -> Result<Scan> {
        let program = self.program(subject, recipe)?;
        let settings = self.command_settings(subject, recipe, &program, arch);
        let run = || self.run_command(subject, recipe, &program, arch);
        fit(
            subject,
            recipe,
            arch,
            self.produce(subject, arch, settings, &run)?,
        )
    }

    fn run_command(
        &self,
        subject: &Subject,
        recipe: &Recipe,
        program: &Path,
        arch: Arch,
    ) -> Result<Produced> {
        let scratch = self.nvcc.folder()?;
        let out = scratch.path().join("out.ptx");
        let expand =
            |text: &String| Recipe::expand(text, arch).replace("{out}", &out.to_string_lossy());

        let mut command = Command::new(program);
        rustc::isolate(&mut command);
        // A Cargo that it starts would wait for ours, if they had one target folder.
        let file = recipe.output.as_ref().map(|it| Recipe::expand(it, arch));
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
            Some(target) if holds_out_dir(&subject.places.real(&target.to_string_lossy())) => {
                return Err(Error::new(
                    ErrorKind::Config,
                    CommandError::SharedTarget(subject.area.name.clone()),
                ));
            }
            Some(_) => {}
        }
        let file = file.map(|it| subject.places.real(&it));
        let file = file.or_else(|| recipe.mentions("{out}").then(|| out.clone()));
        let written = || fs::metadata(file.as_ref()?).ok()?.modified().ok();
        let before = written();
        command.args(recipe.arguments[1..].iter().map(expand));
        command.current_dir(subject.places.real(&recipe.directory));
        let output = limits::output(
            command.stdin(Stdio::null()),
            MAX_ARTIFACT,
            &subject.area.source,
        )?;
        if !output.status.success() {
            let options = Default::default();
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(
                CompileError::verbatim(subject.unit(arch, &options), &said, output.status).into(),
            );
        }

        let name = format!("the command of the area `{}`", subject.area.name);
        let not_written =
            |file: &Path| unreadable(&name, &format!("it did not write {}", file.display()));
        let (target, text) = match &file {
            Some(file) if written().is_none() => return Err(not_written(file)),
            Some(file) => {
                let (_, target, text) = read_ptx(file, &name)?;
                // A tool may leave its output alone, but not another architecture's, nor an outdated one.
                let changed = |input: &String| {
                    fs::metadata(subject.places.real(input))
                        .ok()?
                        .modified()
                        .ok()
                };
                let is_outdated = recipe.inputs.iter().any(|input| changed(input) > before);
                if written() == before && (is_outdated || (recipe.is_per_arch() && target != arch))
                {
                    return Err(not_written(file));
                }
                (target, text)
            }
            None => ptx_text(&output.stdout, &name)?,
        };
        Ok(Produced {
            ptx: match recipe.is_per_arch() && assembles_for(target, arch) {
                true => ptx::with_target(&text, arch),
                false => text,
            },
            warnings: String::new(),
            paths: recipe.inputs.iter().cloned().collect(),
            variables: Vec::new(),
        })
    }

    fn program(&self, subject: &Subject, recipe: &Recipe) -> Result<PathBuf> {
        let program = &recipe.arguments[0];
        let (found, missing) = match program.contains(std::path::is_separator) {
            true => {
                let path = subject.places.real(&recipe.directory).join(program);
                (self.env.is_file(&path).then_some(path), "is not a file")
            }
            false => (
                self.env.find_program(program, &self.env.folders("PATH")),
                "is not on PATH; install it, or give its path",
            ),
        };
        found.ok_or_else(|| {
            let (area, program) = (subject.area.name.clone(), program.clone());
            Error::new(
                ErrorKind::Toolkit,
                CommandError::NotFound {
                    area,
                    program,
                    missing,
                },
            )
        })
    }

    fn command_settings(
        &self,
        subject: &Subject,
        recipe: &Recipe,
        program: &Path,
        arch: Arch,
    ) -> Settings {
        let arch = recipe.is_per_arch().then_some(arch);
        let recipe = format!("{:?}", (subject.area.settings(), arch));
        let program = Key::new("program").with(self.files.tool_state(program, self.cache));
        vec![
            ("the program".into(), program.finish()),
            ("the settings".into(), Digest::of(recipe)),
        ]
    }
}

fn holds_out_dir(folder: &Path) -> bool {
    let out_dir = Env::untracked("OUT_DIR").and_then(|it| fs::canonicalize(it).ok());
    out_dir
        .zip(fs::canonicalize(folder).ok())
        .is_some_and(|(out_dir, folder)| out_dir.starts_with(folder))
}

pub(super) fn translate(file: &str, output: &str) -> Result<Translation> {
    let mut translation = Translation::new(file, output.into(), Kept::NOTHING)?;
    // The target may have been raised to the architecture that the command was asked for.
    let required = cudakit_core::target::first_isa(translation.module.target());
    translation.newest_isa = translation.newest_isa.max(required);
    Ok(translation)
}

/// Checks that the PTX serves `arch`. That of a command which is not told of `arch` is one tier.
fn fit(subject: &Subject, recipe: &Recipe, arch: Arch, mut scan: Scan) -> Result<Scan> {
    let target = ptx::target_of(&scan.ptx).map_err(|it| unreadable(&subject.area.source, &it))?;
    if !assembles_for(target, arch) {
        let area = subject.area.name.clone();
        return Err(Error::new(
            ErrorKind::Config,
            CommandError::Target { area, target, arch },
        ));
    }
    scan.target = (!recipe.is_per_arch()).then_some(target);
    Ok(scan)
}
