//! A crate that builds kernels with one of the tools, as its user would write it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    Result,
    measure::{self, Cost, Time},
};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The flags that candle builds with.
pub const FLAGS: [&str; 3] = ["-std=c++17", "-O3", "--expt-relaxed-constexpr"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tool {
    Cudakit,
    Cudaforge,
    BindgenCuda,
}

impl Tool {
    pub fn build_dependency(self) -> String {
        match self {
            Self::Cudakit => format!("cudakit-build = {{ path = '{REPOSITORY}/cudakit-build' }}"),
            Self::Cudaforge => "cudaforge = '=0.1.6'".into(),
            Self::BindgenCuda => "bindgen_cuda = '=0.1.6'".into(),
        }
    }

    /// The call in `build.rs`.
    fn step(self) -> String {
        let arguments: String = FLAGS.map(|flag| format!(".arg({flag:?})")).concat();
        let write = r#".build_ptx().unwrap().write(out.join("ptx.rs")).unwrap();"#;
        match self {
            Self::Cudakit => "cudakit_build::build();".into(),
            Self::Cudaforge => format!(
                r#"cudaforge::KernelBuilder::new().source_dir("kernels").watch(["kernels"]){arguments}{write}"#
            ),
            Self::BindgenCuda => format!(
                r#"bindgen_cuda::Builder::default().kernel_paths_glob("kernels/*.cu").include_paths_glob("kernels/*.cuh"){arguments}{write}"#
            ),
        }
    }
}

/// One `cargo build` in which the build script ran.
#[derive(Debug)]
pub struct Run {
    pub whole: Time,
    /// The tool's own call, and the compilers that it started.
    pub step: Time,
    /// The build script alone.
    pub own: Cost,
    pub out_dir: PathBuf,
}

impl Run {
    /// How many compilers cudakit reports having run.
    pub fn compiler_runs(&self) -> Result<usize> {
        let report = fs::read_to_string(self.out_dir.join("cudakit.timings.txt"))?;
        Ok(report
            .lines()
            .skip_while(|line| !line.starts_with("Each run"))
            .skip(1)
            .count())
    }
}

pub struct Consumer {
    pub root: PathBuf,
    /// Holds the target folder and the cache that all consumers share.
    shared: PathBuf,
    tool: Tool,
}

impl Consumer {
    /// A crate in `shared/name`, whose kernels are still to be written into `kernels`.
    pub fn new(shared: &Path, name: &str, tool: Tool) -> Result<Self> {
        let consumer = Self {
            root: shared.join(name),
            shared: shared.into(),
            tool,
        };
        fs::create_dir_all(consumer.root.join("kernels"))?;
        fs::create_dir_all(consumer.root.join("src"))?;
        let runtime = match tool {
            Tool::Cudakit => format!("cudakit = {{ path = '{REPOSITORY}/cudakit' }}"),
            _ => String::new(),
        };
        let build = tool.build_dependency();
        let manifest = format!(
            "[package]\nname = 'consumer'\nedition = '2024'\n[dependencies]\n{runtime}\n[build-dependencies]\n{build}"
        );
        fs::write(consumer.root.join("Cargo.toml"), manifest)?;
        fs::write(
            consumer.root.join("cudakit.toml"),
            format!("flags = {FLAGS:?}"),
        )?;
        Ok(consumer)
    }

    pub fn turn_on_host_code(&self) -> Result {
        let manifest = self.root.join("Cargo.toml");
        let feature = "\n[features]\ndefault = ['cudakit/host-code']";
        fs::write(&manifest, fs::read_to_string(&manifest)? + feature)?;
        let settings = format!("flags = {FLAGS:?}\nhost-code = true");
        Ok(fs::write(self.root.join("cudakit.toml"), settings)?)
    }

    /// Compiles the dependencies for these Cargo `arguments`, so that no timing includes them.
    pub fn prepare(&self, arguments: &[&str]) -> Result {
        fs::write(self.root.join("build.rs"), "fn main() {}")?;
        fs::write(self.root.join("src/lib.rs"), "")?;
        measure::output(self.cargo("build").args(arguments))?;
        measure::output(self.cargo("clean").args(["-p", "consumer"]).args(arguments))?;

        let script = format!(
            r#"fn main() {{
                let out = std::path::PathBuf::from(std::env::var("OUT_DIR").unwrap());
                let started = std::time::Instant::now();
                {}
                let wall = started.elapsed().as_secs_f64();
                let read = |file| std::fs::read_to_string(file).unwrap();
                let record = format!("{{wall}}\n{{}}\n{{}}{{}}", out.display(), read("/proc/self/stat"), read("/proc/self/status"));
                std::fs::write("../step.txt", record).unwrap();
            }}"#,
            self.tool.step()
        );
        let library = match self.tool {
            Tool::Cudakit => "cudakit::include_kernels!();",
            _ => r#"include!(concat!(env!("OUT_DIR"), "/ptx.rs"));"#,
        };
        fs::write(self.root.join("build.rs"), script)?;
        Ok(fs::write(self.root.join("src/lib.rs"), library)?)
    }

    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.arg(subcommand).current_dir(&self.root);
        cargo
            .env("CARGO_TARGET_DIR", self.shared.join("target"))
            .env("CUDAKIT_CACHE_DIR", self.shared.join("cache"));
        if self.tool != Tool::Cudakit {
            let path = format!(
                "{}:{}",
                toolkit().join("bin").display(),
                env::var("PATH").unwrap_or_default()
            );
            cargo
                .env("PATH", path)
                .env("CUDA_ROOT", toolkit())
                .env("CUDA_COMPUTE_CAP", "90");
            // By default cudaforge takes half the cores, which would flatter us.
            cargo.env("RAYON_NUM_THREADS", measure::cores().to_string());
        }
        cargo
    }

    pub fn clean(&self) -> Result {
        measure::output(self.cargo("clean").args(["-p", "consumer"])).map(drop)
    }

    /// Times `cargo`. There is no result if the build script did not run.
    pub fn time(&self, cargo: &mut Command) -> Result<Option<Run>> {
        let file = self.shared.join("step.txt");
        fs::write(&file, "")?;
        let whole = measure::timed(|| measure::output(cargo).map(drop))?;
        let record = fs::read_to_string(file)?;
        let [wall, out_dir, stat, ref status @ ..] = record.lines().collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        let (own_cpu, children) = measure::cpu_times(stat);
        let peak = status
            .iter()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        let megabytes = peak.ok_or("no peak memory")?.parse::<f64>()? / 1024.0;
        let step = Time {
            wall: wall.parse()?,
            cpu: own_cpu + children,
        };
        Ok(Some(Run {
            whole,
            step,
            own: Cost {
                cpu: own_cpu,
                megabytes,
            },
            out_dir: out_dir.into(),
        }))
    }

    /// Times a build in which the script must run, and prints it.
    pub fn build(&self, what: &str, cargo: &mut Command) -> Result<Run> {
        let run = self.time(cargo)?.ok_or("the build script did not run")?;
        let Run {
            step, whole, own, ..
        } = &run;
        print!(
            "{:?}, {what}: step {step} (own {:.2} CPU s, {:.0} MB); cargo {whole}",
            self.tool, own.cpu, own.megabytes
        );
        match self.tool {
            Tool::Cudakit => println!("; {} compiler runs", run.compiler_runs()?),
            _ => println!(),
        }
        Ok(run)
    }
}

/// The toolkit that every tool is given.
pub fn toolkit() -> PathBuf {
    env::var_os("CUDAKIT_TOOLKIT")
        .expect("CUDAKIT_TOOLKIT is set by tests/benchmarks/run")
        .into()
}
