//! `cargo cudakit doctor`.

use std::{fmt, fs, process::Command};

use serde::Serialize;

use cudakit_core::message::error_messages;

use super::{
    Context, Shell,
    shell::{self, BAD, GOOD, WARNING},
};
use crate::{
    config::{ArchList, Config, ToolkitConfig},
    error::{Error, ErrorKind, IoContext, Result},
    project::{Archs, Project},
    support::{report::Report, temporary},
    toolkit::{Finder, Toolkit, ToolkitError},
};

#[derive(Default, Serialize)]
struct Findings {
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    subject: &'static str,
    status: Status,
    /// What was found. For a problem, also its cure.
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// Worth knowing, but nothing that stops a build.
    Note,
    Problem,
}

#[derive(Debug)]
struct ProblemsFound(usize);

error_messages!(ProblemsFound {
    Self(problems) => ("found {}", shell::count(*problems, "problem")),
});

pub(super) fn run(context: &Context, shell: &Shell) -> Result<()> {
    let mut findings = Findings::default();
    let project = context
        .has_project()
        .then(|| context.project())
        .and_then(|project| {
            let describe = |it: &Project| {
                format!(
                    "{}, with {}",
                    it.package,
                    shell::count(it.areas.len(), "area")
                )
            };
            findings.add("package", project.as_ref().map(describe));
            project.ok()
        });
    let config = context.config().unwrap_or_default().toolkit;
    findings.check_toolkit(context, config, project.as_ref());
    findings.check_cache(context);
    findings.check_driver();

    shell.report(&findings)?;
    match findings
        .checks
        .iter()
        .filter(|check| check.status == Status::Problem)
        .count()
    {
        0 => Ok(()),
        problems => Err(Error::new(ErrorKind::Toolkit, ProblemsFound(problems))),
    }
}

impl Findings {
    fn push(&mut self, subject: &'static str, status: Status, detail: impl fmt::Display) {
        self.checks.push(Check {
            subject,
            status,
            detail: detail.to_string(),
        });
    }

    fn add(&mut self, subject: &'static str, result: Result<String, impl fmt::Display>) {
        match result {
            Ok(found) => self.push(subject, Status::Ok, found),
            Err(problem) => self.push(subject, Status::Problem, problem),
        }
    }

    fn check_toolkit(
        &mut self,
        context: &Context,
        config: ToolkitConfig,
        project: Option<&Project>,
    ) {
        let may_fetch = config.fetch == Some(true);
        let toolkit = match context.with_finder(&config, |finder: &Finder| finder.find_installed())
        {
            Ok(toolkit) => toolkit,
            Err(ToolkitError::NotFound { .. }) if may_fetch => {
                return self.push(
                    "toolkit",
                    Status::Note,
                    "none yet; the first build fetches one",
                );
            }
            Err(error) => return self.push("toolkit", Status::Problem, error),
        };
        let has_archs = project.into_iter().try_for_each(|project| {
            let targets = project
                .areas
                .iter()
                .map(|area| project.targets(area, &ArchList::default(), toolkit.archs()));
            targets
                .into_iter()
                .try_for_each(|it| it.built.archs().try_for_each(|arch| toolkit.require(arch)))
        });
        self.add(
            "toolkit",
            has_archs
                .map(|()| format!("CUDA {} in {}", toolkit.version(), toolkit.root().display())),
        );

        let host = &toolkit.host.path;
        let version = Command::new(host)
            .arg("--version")
            .output()
            .map(|it| it.stdout)
            .unwrap_or_default();
        let version = String::from_utf8_lossy(&version);
        let found = format!(
            "{} ({})",
            host.display(),
            version.lines().next().unwrap_or("unknown version")
        );
        self.add(
            "host compiler",
            try_a_kernel(context, config, &toolkit).map(|()| found),
        );
    }

    fn check_cache(&mut self, context: &Context) {
        let folder = &context.cache.folder;
        match fs::create_dir_all(folder).and_then(|()| temporary::folder_in(folder)) {
            Ok(_) => self.push("cache", Status::Ok, folder.display()),
            Err(error) => self.push(
                "cache",
                Status::Note,
                format_args!(
                    "{} cannot be written ({error}), so every build is cold; set CUDAKIT_CACHE_DIR",
                    folder.display()
                ),
            ),
        }
    }

    fn check_driver(&mut self) {
        let devices = match cudakit_core::probe::devices() {
            Ok(devices) => devices,
            // Building needs no GPU.
            Err(error) if error.is_no_gpu() => return self.push("driver", Status::Note, error),
            Err(error) => return self.push("driver", Status::Problem, error),
        };
        match devices.first() {
            Some(device) => self.push("driver", Status::Ok, format_args!("CUDA {}", device.driver)),
            None => self.push(
                "driver",
                Status::Note,
                "it sees no GPU; check CUDA_VISIBLE_DEVICES",
            ),
        }
        for device in devices {
            self.push(
                "GPU",
                Status::Ok,
                format_args!("{}, compute capability {}", device.name, device.capability),
            );
        }
    }
}

/// Only a real compile shows whether the toolkit, the host compiler and its C library get along.
fn try_a_kernel(context: &Context, toolkit: ToolkitConfig, found: &Toolkit) -> Result<()> {
    let root = temporary::folder()?;
    let source = root.path().join("kernels/doctor.cu");
    fs::create_dir(root.path().join("kernels"))
        .and_then(|()| {
            fs::write(
                &source,
                "#include <cmath>\n__global__ void doctor(float* x) { *x = sqrtf(*x); }\n",
            )
        })
        .cannot("write", &source)?;
    let toolkit = ToolkitConfig {
        root: Some(found.nvcc.clone()),
        components: Vec::new(),
        ..toolkit
    };
    let mut project = Project::resolve(
        root.path(),
        Config {
            toolkit,
            ..Config::default()
        },
        &context.env,
        &context.cache,
        &|_| true,
    )?;
    let one = ArchList::common()
        .iter()
        .find(|(arch, _)| found.archs().contains(arch));
    project.archs = Archs {
        written: Some(one.into_iter().collect()),
        ..Archs::default()
    };
    context.run(&project, &Report::new(), |it| it.build().map(drop))
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.checks.iter().try_for_each(
            |Check {
                 subject,
                 status,
                 detail,
             }| {
                let (style, word) = match status {
                    Status::Ok => (GOOD, "ok"),
                    Status::Note => (WARNING, "note"),
                    Status::Problem => (BAD, "problem"),
                };
                writeln!(
                    f,
                    "{style}{word:>7}{style:#}  {subject:13}  {}",
                    detail.replace('\n', &format!("\n{:24}", ""))
                )
            },
        )
    }
}
