//! The edit loop on a GPU host with many cores, which needs no Cargo: an edit that reaches every one of
//! candle's kernels, and whether incremental builds give the bits of a whole one.

use std::{collections::BTreeMap, ffi::CString, fs, path::Path, process::Command, thread};

use cudakit::{
    Gpu,
    cudarc::driver::{DevicePtr, result},
};
use cudakit_core::{
    bundle::{Artifact, Folder},
    interface::Kernel,
};

use crate::{
    Result,
    consumer::{FLAGS, toolkit},
    corpus, measure, verdict,
};

/// Kernels that see each other's writes only if the module has one of each variable.
const STATE: &str = r#"#include <cassert>
__device__ int total = 5;
__device__ int* pointer = &total;
__constant__ int table[4] = {1, 2, 3, 4};
__managed__ int managed = 7;
__shared__ int common[32];
__device__ __noinline__ int weigh(int x) { return x * table[x & 3]; }
#define STEP(name) extern "C" __global__ void name(const int* inp, int* out) { \
    assert(inp != out); common[threadIdx.x] = inp[threadIdx.x]; __syncthreads(); \
    if (threadIdx.x == 0) { *pointer += weigh(common[3]); managed ^= total; out[0] = total; out[1] = managed; } }
STEP(first)
STEP(second)
STEP(third)
STEP(fourth)
"#;

/// Goes at the end of each source. All other kernels then come from the whole build's PTX.
const ONE_MORE: &str = "\nextern \"C\" __global__ void added(int* out) { *out = 1; }\n";

/// Goes at the start of each source. It changes the code of each kernel, and no result.
const IN_EVERY_KERNEL: &str =
    "__device__ inline uint3 edited(uint3 it) { asm(\"// edited\"); return it; }
#define threadIdx edited(threadIdx)\n";

/// `sources` is the `src` folder of candle-kernels.
pub fn run(sources: &Path) -> Result {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    corpus::copy(sources, &root.join("kernels"))?;
    fs::write(root.join("kernels/state.cu"), STATE)?;
    fs::write(root.join("cudakit.toml"), format!("flags = {FLAGS:?}"))?;
    let mut files = Vec::from_iter(
        fs::read_dir(root.join("kernels"))?
            .flatten()
            .map(|it| it.path()),
    );
    files.retain(|it| it.extension().is_some_and(|it| it == "cu"));
    let edit = |before: &str, after: &str| {
        let rewrite = |it| fs::write(it, [before, &fs::read_to_string(it)?, after].concat());
        files.iter().try_for_each(rewrite)
    };

    build(root, "whole")?;
    let expected = outputs(root)?;
    edit("", ONE_MORE)?;
    build(root, "one more kernel in each file")?;
    compare(&expected, &outputs(root)?)?;
    edit(IN_EVERY_KERNEL, "")?;
    let ours = build(root, "every kernel edited")?;
    compare(&expected, &outputs(root)?)?;

    let compile = |file| {
        let mut nvcc = Command::new(toolkit().join("bin/nvcc"));
        nvcc.args(["-ptx", "-arch=sm_90a"]).args(FLAGS).arg(file);
        measure::output(nvcc.current_dir(root)).map(drop)
    };
    let theirs = measure::timed(|| {
        thread::scope(|scope| {
            let runs = Vec::from_iter(files.iter().map(|it| scope.spawn(move || compile(it))));
            runs.into_iter()
                .try_for_each(|it| it.join().expect("it does not panic"))
        })
    })?;
    println!("nvcc -ptx, a process for each file, as cudaforge runs it: {theirs}");
    let measure = format!(
        "every kernel edited, on {} cores, times faster than that",
        measure::cores()
    );
    verdict(&measure, theirs.wall / ours.wall, 2.0..);
    Ok(())
}

/// Runs this program as the package's build script, in the dev profile.
fn build(root: &Path, what: &str) -> Result<measure::Time> {
    let mut script = Command::new(std::env::current_exe()?);
    script
        .arg("--build-script")
        .envs([("CARGO_MANIFEST_DIR", root), ("OUT_DIR", &root.join("out"))])
        .envs([("PROFILE", "debug"), ("CUDAKIT_ARCHS", "90")])
        .env("CUDAKIT_CACHE_DIR", root.join("cache"));
    let time = measure::timed(|| measure::output(&mut script).map(drop))?;
    println!("{what}: {time}");
    let timings = fs::read_to_string(root.join("out/cudakit.timings.txt"))?;
    for line in timings.lines().filter(|it| it.contains("ncremental: ")) {
        println!("  {}", line.split(" compiled: ").next().unwrap_or(line));
    }
    Ok(time)
}

/// What each kernel wrote, by its area, its artifact and its name.
type Outputs = BTreeMap<String, Vec<u8>>;

fn compare(expected: &Outputs, found: &Outputs) -> Result {
    if let Some((name, _)) = expected.iter().find(|it| found.get(it.0) != Some(it.1)) {
        return Err(format!("{name} gives other bits").into());
    }
    let wrote = expected
        .values()
        .filter(|it| it.iter().any(|&byte| byte != 0));
    println!(
        "  the same bits in {} launches, of which {} wrote more than zeros",
        expected.len(),
        wrote.count()
    );
    Ok(())
}

/// Runs each kernel whose parameters are known by name, from the cubin and from the PTX.
fn outputs(root: &Path) -> Result<Outputs> {
    let (gpu, bundle) = (Gpu::open(0)?, Folder::open(&root.join("out/cudakit"))?);
    gpu.stream().context().bind_to_thread()?;
    let mut outputs = Outputs::new();
    for area in &bundle.manifest().areas {
        for artifact in &area.artifacts {
            let written = run_all(&gpu, &bundle, artifact, &area.interface.kernels)?;
            let name = |entry| format!("{} {artifact} {entry}", area.name);
            outputs.extend(
                written
                    .into_iter()
                    .map(|(entry, bytes)| (name(entry), bytes)),
            );
        }
    }
    Ok(outputs)
}

fn run_all(gpu: &Gpu, bundle: &Folder, artifact: &Artifact, kernels: &[Kernel]) -> Result<Outputs> {
    const BYTES: usize = 1 << 18;

    let (stream, image) = (gpu.stream(), [bundle.read(artifact)?, vec![0]].concat());
    // SAFETY: it is a whole cubin, or PTX with a closing NUL.
    let module = unsafe { result::module::load_data(image.as_ptr().cast()) }?;
    let seeded = (0..BYTES as u32).map(|at| (at.wrapping_mul(2_654_435_761) >> 26) as u8);
    let input = stream.clone_htod(&Vec::from_iter(seeded))?;
    let shape = stream.clone_htod(&[256_u64, 1, 1, 1])?;
    let zeros = stream.alloc_zeros::<u8>(BYTES)?;
    let mut outputs = Outputs::new();
    for kernel in kernels {
        let output = stream.alloc_zeros::<u8>(BYTES)?;
        let value = |name: &str| match name {
            "inp" | "lhs" | "rhs" | "src" | "x" | "vx" => Some(input.device_ptr(stream).0),
            "out" | "dst" | "y" | "vy" => Some(output.device_ptr(stream).0),
            "info" | "dims_and_strides" => Some(shape.device_ptr(stream).0),
            "ids" => Some(zeros.device_ptr(stream).0),
            "numel" | "n_cols" | "k" | "kx" | "kx_padded" | "src_dim_size" | "ids_dim_size" => {
                Some(256)
            }
            "num_dims" | "left_size" | "right_size" => Some(1),
            "mul" | "add" | "param" => Some(0x3f80_3c38_3f80_3c38),
            _ => None,
        };
        let values: Option<Vec<u64>> = kernel.params.iter().map(|it| value(&it.name)).collect();
        let Some(mut values) = values else { continue };
        let mut pointers =
            Vec::from_iter(values.iter_mut().map(|it| std::ptr::from_mut(it).cast()));
        // SAFETY: the module is loaded.
        let function =
            unsafe { result::module::get_function(module, CString::new(&*kernel.entry)?) }?;
        // SAFETY: no parameter is wider than its `u64`, and 32 threads on these sizes stay far within
        // the buffers.
        unsafe {
            result::launch_kernel(
                function,
                (1, 1, 1),
                (32, 1, 1),
                0,
                stream.cu_stream(),
                &mut pointers,
            )
        }?;
        let bytes = stream
            .clone_dtoh(&output)
            .map_err(|it| format!("{}: {it}", kernel.entry))?;
        outputs.insert(kernel.entry.clone(), bytes);
    }
    Ok(outputs)
}
