//! Calls each function of `candle_kernels::ffi` on seeded inputs, and prints a line for each call:
//! the function, the case, and a hash of the output. It lists the mapped CUDA libraries on stderr.

use std::{
    collections::BTreeSet,
    ffi::c_void,
    fs,
    hash::{DefaultHasher, Hasher},
    ptr,
    sync::Arc,
};

use anyhow::{Result, ensure};
use candle_core::{
    Device, Tensor,
    quantized::{GgmlDType, QTensor},
};
use candle_kernels::ffi;
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, sys::CUdevice_attribute};
use half::{bf16, f16};
use rand::{Rng, SeedableRng, rngs::StdRng};
use zerocopy::IntoBytes;

/// The rows of the weights, which the MoE functions see as `EXPERTS` matrices.
const ROWS: usize = 256;
/// The length of each row of weights and of activations.
const K: usize = 512;
/// The most rows of activations that a case reads.
const BATCH: usize = 130;
const EXPERTS: usize = 4;
const TOP_K: usize = 2;
/// The pairs of a token and an expert.
const PAIRS: usize = 24;

/// Functions of `ffi`, each with its name.
macro_rules! named {
    ($type:ty: $($name:ident),*) => { [$((stringify!($name), ffi::$name as $type)),*] };
}

type In = *const c_void;
type Out = *mut c_void;
type Quantize = unsafe extern "C" fn(In, Out, i32, i32, i32, Out);
type Mmvq = unsafe extern "C" fn(In, In, Out, i32, i32, i32, i32, i32, Out);
type MmqQuantize =
    unsafe extern "C" fn(In, *const i32, Out, i32, i64, i64, i64, i64, i64, i64, i64, i64, Out);
type Mmq = unsafe extern "C" fn(Out, In, In, Out, i64, i64, i64, i64, i64, i32, i32, i64, i32, Out);

/// The formats of weights, in the order of the lists of functions below.
const FORMATS: [GgmlDType; 10] = {
    use GgmlDType::*;
    [Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2K, Q3K, Q4K, Q5K, Q6K]
};

/// Device memory, with zeros after its `len` bytes, since kernels read whole tiles.
struct Buffer {
    memory: CudaSlice<u8>,
    len: usize,
}

impl Buffer {
    fn new(stream: &Arc<CudaStream>, bytes: &[u8]) -> Result<Self> {
        let memory = stream.clone_htod(&[bytes, &[0; 1 << 16]].concat())?;
        let len = bytes.len();
        Ok(Self { memory, len })
    }

    fn ptr<T>(&self) -> *mut T {
        self.memory.device_ptr(self.memory.stream()).0 as *mut T
    }

    fn read(&self) -> Result<Vec<u8>> {
        let stream = self.memory.stream();
        let bytes = stream.clone_dtoh(&self.memory.slice(..self.len))?;
        stream.synchronize()?;
        Ok(bytes)
    }
}

/// Outputs start as zeros, so a launch that did nothing must not pass as a match.
fn report(function: &str, case: &str, output: &[u8]) -> Result<()> {
    let written = output.chunks(4).filter(|word| *word != [0; 4]).count();
    let words = output.len() / 4;
    ensure!(
        2 * written > words,
        "{function} {case}: only {written} of {words} words are not zero"
    );
    let mut hasher = DefaultHasher::new();
    hasher.write(output);
    println!("{function} {case} {:016x}", hasher.finish());
    Ok(())
}

/// The same numbers as f16, bf16 and f32. The MoE functions number the first two in this order.
fn in_each_type(stream: &Arc<CudaStream>, values: &[f32]) -> Result<[Buffer; 3]> {
    let halves = Vec::from_iter(values.iter().map(|&it| f16::from_f32(it)));
    let brains = Vec::from_iter(values.iter().map(|&it| bf16::from_f32(it)));
    Ok([
        Buffer::new(stream, halves.as_bytes())?,
        Buffer::new(stream, brains.as_bytes())?,
        Buffer::new(stream, values.as_bytes())?,
    ])
}

struct Inputs {
    stream: Arc<CudaStream>,
    activations: [Buffer; 3],
    weights: [Buffer; 3],
    /// The weights in each of `FORMATS`.
    quantized: Vec<Buffer>,
}

impl Inputs {
    fn new(stream: Arc<CudaStream>) -> Result<Self> {
        let mut random = StdRng::seed_from_u64(1);
        let mut values = |n| Vec::from_iter((0..n).map(|_| random.random_range(-1.0f32..1.0)));
        let (activations, weights) = (values(BATCH * K), values(ROWS * K));
        let matrix = Tensor::from_slice(&weights, (ROWS, K), &Device::Cpu)?;
        let quantize = |format| Buffer::new(&stream, &QTensor::quantize(&matrix, format)?.data()?);
        Ok(Self {
            activations: in_each_type(&stream, &activations)?,
            weights: in_each_type(&stream, &weights)?,
            quantized: FORMATS.into_iter().map(quantize).collect::<Result<_>>()?,
            stream,
        })
    }

    fn zeros(&self, bytes: usize) -> Result<Buffer> {
        Buffer::new(&self.stream, &vec![0; bytes])
    }

    /// Matrix times vector, for each type of activations and each batch size that has a kernel.
    fn mmvq(&self) -> Result<()> {
        let quantizers = named!(Quantize: launch_mmvq_gguf_quantize_q8_1_f16,
            launch_mmvq_gguf_quantize_q8_1_bf16, launch_mmvq_gguf_quantize_q8_1_f32);
        let products = [
            named!(Mmvq: launch_mmvq_gguf_q4_0_f16_plain, launch_mmvq_gguf_q4_1_f16_plain,
                launch_mmvq_gguf_q5_0_f16_plain, launch_mmvq_gguf_q5_1_f16_plain,
                launch_mmvq_gguf_q8_0_f16_plain, launch_mmvq_gguf_q2_k_f16_plain,
                launch_mmvq_gguf_q3_k_f16_plain, launch_mmvq_gguf_q4_k_f16_plain,
                launch_mmvq_gguf_q5_k_f16_plain, launch_mmvq_gguf_q6_k_f16_plain),
            named!(Mmvq: launch_mmvq_gguf_q4_0_bf16_plain, launch_mmvq_gguf_q4_1_bf16_plain,
                launch_mmvq_gguf_q5_0_bf16_plain, launch_mmvq_gguf_q5_1_bf16_plain,
                launch_mmvq_gguf_q8_0_bf16_plain, launch_mmvq_gguf_q2_k_bf16_plain,
                launch_mmvq_gguf_q3_k_bf16_plain, launch_mmvq_gguf_q4_k_bf16_plain,
                launch_mmvq_gguf_q5_k_bf16_plain, launch_mmvq_gguf_q6_k_bf16_plain),
            named!(Mmvq: launch_mmvq_gguf_q4_0_f32_plain, launch_mmvq_gguf_q4_1_f32_plain,
                launch_mmvq_gguf_q5_0_f32_plain, launch_mmvq_gguf_q5_1_f32_plain,
                launch_mmvq_gguf_q8_0_f32_plain, launch_mmvq_gguf_q2_k_f32_plain,
                launch_mmvq_gguf_q3_k_f32_plain, launch_mmvq_gguf_q4_k_f32_plain,
                launch_mmvq_gguf_q5_k_f32_plain, launch_mmvq_gguf_q6_k_f32_plain),
        ];
        let (k, rows, stream) = (K as i32, ROWS as i32, self.stream.cu_stream().cast());
        for (kind, size) in [2, 2, 4].into_iter().enumerate() {
            let (name, quantize) = quantizers[kind];
            let y = self.zeros(8 * K / 32 * 36)?;
            // SAFETY: `y` holds 8 rows of 36-byte blocks, each for 32 activations.
            unsafe { quantize(self.activations[kind].ptr(), y.ptr(), k, k, 8, stream) };
            report(name, "batch=8", &y.read()?)?;

            for ((name, product), x) in products[kind].into_iter().zip(&self.quantized) {
                for batch in 1..=8 {
                    let out = self.zeros(batch as usize * ROWS * size)?;
                    let (x, y) = (x.ptr(), y.ptr());
                    // SAFETY: `x` is in this function's format, and `out` has `batch` rows.
                    unsafe { product(x, y, out.ptr(), k, rows, k / 32, rows, batch, stream) };
                    report(name, &format!("batch={batch}"), &out.read()?)?;
                }
            }
        }
        Ok(())
    }

    /// Matrix times matrix, with whole and partial tiles, and with tiles of several widths.
    fn mmq(&self) -> Result<()> {
        use CUdevice_attribute::*;

        let quantizers = named!(MmqQuantize: launch_mmq_quantize_q8_1_D4,
            launch_mmq_quantize_q8_1_DS4, launch_mmq_quantize_q8_1_D2S6);
        let products = named!(Mmq: launch_mmq_gguf_q4_0, launch_mmq_gguf_q4_1,
            launch_mmq_gguf_q5_0, launch_mmq_gguf_q5_1, launch_mmq_gguf_q8_0, launch_mmq_gguf_q2_k,
            launch_mmq_gguf_q3_k, launch_mmq_gguf_q4_k, launch_mmq_gguf_q5_k, launch_mmq_gguf_q6_k);
        // Which of the quantizers each product takes its activations from.
        let layouts = [1, 1, 0, 1, 0, 2, 0, 1, 1, 0];

        let context = self.stream.context();
        let (major, minor) = context.compute_capability()?;
        let cc = major * 100 + minor * 10;
        let sms = context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let shared = context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let fixup = self.zeros(sms as usize * 128 * 128 * 4)?;
        let (k, stream) = (K as i64, self.stream.cu_stream().cast());

        for (rows, batch) in [(ROWS, 9), (200, 40), (ROWS, 128), (200, BATCH)] {
            let case = format!("rows={rows},batch={batch}");
            let (m, n) = (rows as i64, batch as i64);
            let mut activations = Vec::new();
            for (name, quantize) in quantizers {
                let (x, y) = (
                    self.activations[2].ptr(),
                    self.zeros(batch * K / 128 * 144)?,
                );
                // SAFETY: `y` holds `batch` rows of 144-byte blocks, each for 128 activations.
                unsafe { quantize(x, ptr::null(), y.ptr(), 0, k, k, 0, 0, k, n, 1, 1, stream) };
                report(name, &case, &y.read()?)?;
                activations.push(y);
            }
            for (i, (name, product)) in products.into_iter().enumerate() {
                let (x, y) = (self.quantized[i].ptr(), activations[layouts[i]].ptr());
                let blocks = k / FORMATS[i].block_size() as i64;
                let out = self.zeros(batch * rows * 4)?;
                let (tmp, dst, shared) = (fixup.ptr(), out.ptr(), shared.into());
                // SAFETY: `x` and `y` are in this function's formats, and `tmp` has a tile per SM.
                unsafe {
                    product(
                        tmp, x, y, dst, k, m, n, blocks, m, cc, sms, shared, 32, stream,
                    )
                };
                report(name, &case, &out.read()?)?;
            }
        }
        Ok(())
    }

    /// The three products for a mixture of experts, with and without the router's weights.
    fn moe(&self) -> Result<()> {
        let tokens = Vec::from_iter((0..PAIRS).map(|i| (i * 7 % PAIRS) as i32));
        let experts = Vec::from_iter((0..PAIRS).map(|i| (i * EXPERTS / PAIRS) as i32));
        let tokens = Buffer::new(&self.stream, tokens.as_bytes())?;
        let experts = Buffer::new(&self.stream, experts.as_bytes())?;
        let (counts, offsets) = (self.zeros(4 * EXPERTS)?, self.zeros(4 * EXPERTS + 4)?);
        let (tokens, experts) = (tokens.ptr(), experts.ptr());
        let (counts, offsets) = (counts.ptr(), offsets.ptr());
        let [e, top, m, n, k] = [EXPERTS, TOP_K, PAIRS, ROWS / EXPERTS, K].map(|it| it as i32);
        let outputs = PAIRS * ROWS / EXPERTS;
        let stream = self.stream.cu_stream() as i64;

        for scales in [ptr::null_mut::<f32>(), self.weights[2].ptr()] {
            let scaled = format!("scaled={}", !scales.is_null());
            for (kind, prefill) in [(0, false), (0, true), (1, false), (1, true)] {
                let (x, w) = (self.activations[kind].ptr(), self.weights[kind].ptr());
                let output = self.zeros(outputs * 2)?;
                let (out, kind) = (output.ptr(), kind as i32);
                // SAFETY: the ids are sorted by expert and in range, and `out` has `m` rows.
                unsafe {
                    ffi::moe_gemm_wmma(
                        x, w, tokens, experts, scales, out, counts, offsets, e, top, m, n, k, kind,
                        prefill, stream,
                    );
                }
                let case = format!("{scaled},type={kind},prefill={prefill}");
                report("moe_gemm_wmma", &case, &output.read()?)?;
            }

            // These functions number the formats Q8_0, Q4K, Q2K, Q3K, Q5K, Q6K.
            for (code, i) in (0..).zip([4, 7, 5, 6, 8, 9]) {
                let case = format!("{scaled},format={:?}", FORMATS[i]);
                let (x, w) = (self.activations[2].ptr(), &self.quantized[i]);
                let output = self.zeros(outputs * 4)?;
                let (weights, out) = (w.ptr(), output.ptr());
                // SAFETY: as above, and `code` is the format of the weights.
                unsafe {
                    ffi::moe_gemm_gguf(
                        x, weights, tokens, experts, scales, out, e, top, m, n, k, code, stream,
                    );
                }
                report("moe_gemm_gguf", &case, &output.read()?)?;

                // One block to a row: the kernel has no barrier between reading a block's tile
                // and loading the next, so longer rows need not give the same bits twice.
                let k = FORMATS[i].block_size() as i32;
                for kind in [0, 1] {
                    let output = self.zeros(outputs * 4)?;
                    let (x, w, out) =
                        (self.activations[kind as usize].ptr(), w.ptr(), output.ptr());
                    // SAFETY: as above; shorter rows read less of each input.
                    unsafe {
                        ffi::moe_gemm_gguf_prefill(
                            x, w, tokens, experts, scales, out, e, top, m, n, k, kind, code, stream,
                        );
                    }
                    let case = format!("{case},type={kind}");
                    report("moe_gemm_gguf_prefill", &case, &output.read()?)?;
                }
            }
        }
        Ok(())
    }

    /// Groups tokens by expert, into one block of 16 for each.
    fn moe_align(&self) -> Result<()> {
        let choices = Vec::from_iter((0..PAIRS).map(|i| (i * i / 3 % EXPERTS) as i32));
        let choices = Buffer::new(&self.stream, choices.as_bytes())?;
        let (tokens, experts) = (self.zeros(4 * 16 * EXPERTS)?, self.zeros(4 * EXPERTS)?);
        let (total, sums) = (self.zeros(4)?, self.zeros(4 * EXPERTS + 4)?);
        // SAFETY: no expert has more than 16 tokens, so each fills at most one block.
        let status = unsafe {
            ffi::candle_launch_moe_align(
                choices.ptr(),
                tokens.ptr(),
                experts.ptr(),
                total.ptr(),
                sums.ptr(),
                EXPERTS as i32,
                16,
                PAIRS as i32,
                16 * EXPERTS as i32,
                self.stream.cu_stream().cast(),
            )
        };
        ensure!(status == 0, "candle_launch_moe_align returned {status}");
        // Atomic additions order the tokens within a block.
        let mut tokens = tokens.read()?;
        for block in tokens.as_chunks_mut::<4>().0.chunks_mut(16) {
            block.sort();
        }
        let output = [tokens, experts.read()?, total.read()?, sums.read()?].concat();
        report("candle_launch_moe_align", "block=16", &output)
    }
}

fn main() -> Result<()> {
    let device = Device::new_cuda(0)?;
    let inputs = Inputs::new(device.as_cuda_device()?.cuda_stream())?;
    inputs.mmvq()?;
    inputs.mmq()?;
    inputs.moe()?;
    inputs.moe_align()?;

    let maps = fs::read_to_string("/proc/self/maps")?;
    let files = maps.lines().filter_map(|line| line.rsplit('/').next());
    let libraries = BTreeSet::from_iter(files.filter(|file| file.starts_with("libcu")));
    eprintln!("mapped: {}", Vec::from_iter(libraries).join(" "));
    Ok(())
}
