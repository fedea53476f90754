//! Eight jobs whose compilers do not fit in memory together.
//!
//! A control group would take privileges. So a watchdog stands for the kernel: whenever the build's
//! processes hold more than the cap, it kills the largest.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::Result;

const JOBS: usize = 8;
const CAP_MIB: u64 = 1200;
const SOURCE: &str = "#include <cub/cub.cuh>
__global__ void sort(int* keys) {
    int own[ITEMS];
    cub::LoadDirectBlocked(threadIdx.x, keys, own);
    cub::BlockRadixSort<int, 128, ITEMS>().Sort(own);
    cub::StoreDirectBlocked(threadIdx.x, keys, own);
}";

pub fn run(folder: &Path) -> Result {
    let package = &folder.join("memory");
    fs::create_dir_all(package.join("kernels"))?;
    fs::write(package.join("Cargo.toml"), "")?;
    for items in 1..=JOBS {
        let source = SOURCE.replace("ITEMS", &items.to_string());
        fs::write(package.join(format!("kernels/sort_{items}.cu")), source)?;
    }
    let whole = build(package, "no cap", u64::MAX, "")?;
    let told = format!("{CAP_MIB}MiB");
    for (name, limit) in [("a cap that it knows", &*told), ("a hidden cap", "")] {
        if build(package, name, CAP_MIB, limit)? != whole {
            return Err(format!("with {name}, the bundle differs").into());
        }
    }
    println!("=> under a cap of {CAP_MIB} MiB, both builds give the same bundle");
    Ok(())
}

/// Builds from an empty cache, with `limit` as `CUDAKIT_MEMORY`. Returns the bundle's manifest, which
/// has the hash of each artifact.
fn build(package: &Path, name: &str, cap: u64, limit: &str) -> Result<Vec<u8>> {
    let (started, scratch) = (Instant::now(), tempfile::tempdir()?);
    let mut build = Command::new(std::env::current_exe()?)
        .args(["cudakit", "build", "--quiet", "--out"])
        .arg(scratch.path().join("bundle"))
        .current_dir(package)
        .env("CUDAKIT_CACHE_DIR", scratch.path().join("cache"))
        .envs([("CUDAKIT_ARCHS", "80"), ("CUDAKIT_MEMORY", limit)])
        .env("NUM_JOBS", JOBS.to_string())
        .stdout(Stdio::null())
        .spawn()?;
    let (mut peak, mut killed) = (0, Vec::new());
    while build.try_wait()?.is_none() {
        let mut held = descendants(build.id());
        held.retain(|it| !killed.contains(&it.1));
        let sum = held.iter().map(|it| it.0).sum();
        peak = peak.max(sum);
        if let Some(&(_, largest)) = held.iter().max().filter(|_| sum > cap) {
            // SAFETY: the call takes no pointer, and was just seen to name a compiler of our build.
            unsafe { libc::kill(largest.cast_signed(), libc::SIGKILL) };
            killed.push(largest);
        }
        thread::sleep(Duration::from_millis(20));
    }
    if !build.wait()?.success() {
        return Err(format!("with {name}, the build failed").into());
    }
    let (seconds, kills) = (started.elapsed().as_secs_f64(), killed.len());
    println!("{name}: {seconds:.1} s, at most {peak} MiB, {kills} compilers killed");
    Ok(fs::read(scratch.path().join("bundle/manifest.toml"))?)
}

/// The resident MiB and the id of each process below `root`.
fn descendants(root: u32) -> Vec<(u64, u32)> {
    let read = |entry: fs::DirEntry| {
        let id: u32 = entry.file_name().to_str()?.parse().ok()?;
        let status = fs::read_to_string(entry.path().join("status")).ok()?;
        let field = |name| status.split_once(name)?.1.split_whitespace().next();
        let parent: u32 = field("PPid:")?.parse().ok()?;
        Some((id, (parent, field("VmRSS:")?.parse::<u64>().ok()? >> 10)))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = BTreeMap::from_iter(entries.filter_map(read));
    let is_below = |parent: u32| {
        std::iter::successors(Some(parent), |id| Some(all.get(id)?.0)).any(|id| id == root)
    };
    let below = all.iter().filter(|it| is_below(it.1.0));
    below.map(|(&id, it)| (it.1, id)).collect()
}
