//! Has NVIDIA's tools print one kernel's machine code.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use cudakit_core::message::error_messages;

use crate::{
    error::{IoContext, Result, error_kind},
    support::{env::Env, limits::MAX_CUDA_TEXT, process, temporary},
    toolkit::Toolkit,
};

#[derive(Debug)]
enum SassError {
    Missing {
        tool: &'static str,
        bin: PathBuf,
    },
    Failed {
        cuobjdump: PathBuf,
        said: String,
        version: String,
    },
}

error_messages!(SassError {
    Self::Missing { tool, bin } => (
        "--sass needs NVIDIA's `{tool}`, which is neither in {} nor on PATH. To get it, do either of these:
  - For a toolkit that cudakit fetched, put this under [toolkit] in cudakit.toml:
        components = [\"cuobjdump\"]
  - Install cuobjdump and nvdisasm (conda has cuda-cuobjdump and cuda-nvdisasm), and put them on PATH.",
        bin.display()
    ),
    Self::Failed { cuobjdump, said, version } => (
        "{} could not print the kernel: {said}\nIt and nvdisasm must be at least as new as the toolkit, \
         which is CUDA {version}",
        cuobjdump.display()
    ),
});

error_kind!(SassError => Toolkit);

/// cuobjdump, and the nvdisasm that it runs.
pub(super) struct Disassembler {
    cuobjdump: PathBuf,
    nvdisasm: PathBuf,
    toolkit_version: String,
}

impl Disassembler {
    /// Looks in the toolkit, and then on `PATH`.
    pub fn find(toolkit: &Toolkit, env: &Env) -> Result<Self> {
        let bin = toolkit.bin();
        let folders = [vec![bin.into()], env.folders("PATH")].concat();
        let find = |tool| {
            let found = env.find_program(tool, &folders);
            found.ok_or_else(|| SassError::Missing {
                tool,
                bin: bin.into(),
            })
        };
        Ok(Self {
            cuobjdump: find("cuobjdump")?,
            nvdisasm: find("nvdisasm")?,
            toolkit_version: toolkit.version().into(),
        })
    }

    /// The machine code of the kernel `entry` in `cubin`.
    pub fn kernel(&self, cubin: &[u8], entry: &str) -> Result<String> {
        let folder = temporary::folder()?;
        let path = folder.path().join("area.cubin");
        fs::write(&path, cubin).cannot("write", &path)?;
        let mut command = Command::new(&self.cuobjdump);
        command.args(["-sass", "-fun", entry]).arg(&path);
        command.env(
            "NVDISASM_PATH",
            self.nvdisasm.parent().unwrap_or(Path::new("")),
        );
        let output = process::output(&mut command, MAX_CUDA_TEXT).cannot("run", &self.cuobjdump)?;
        let code = String::from_utf8_lossy(&output.stdout);
        if output.status.success() && code.contains(entry) {
            return Ok(format!("{}\n", code.trim_matches('\n')));
        }
        let error = SassError::Failed {
            cuobjdump: self.cuobjdump.clone(),
            said: String::from_utf8_lossy(&output.stderr).trim().into(),
            version: self.toolkit_version.clone(),
        };
        Err(error.into())
    }
}
