//! Products and a planned convolution, beside the same library call made directly.

use std::{
    cell::RefCell,
    ffi::c_void,
    ptr,
    time::{Duration, Instant},
};

use cudakit::{
    Conv2d, DeviceTensor, Element, Gemm, Gpu, Libraries, Library, Math, Null, Profile, Sgemm,
    SgemmBatched,
    cudarc::driver::DevicePtr,
    dnn::{Plan, PlanOptions},
};
use cudakit_gpu_tests::{gpu, medians};
use half::bf16;
use network_example::Random;

type Handle = *mut c_void;

/// Looks a library's function up once, and gives a closure that calls it with these arguments.
macro_rules! bind {
    ($libraries:expr, $library:ident, $name:ident($($value:expr => $type:ty),* $(,)?)) => {{
        type Function = unsafe extern "system" fn($($type),*) -> u32;
        let address = $libraries.symbol(Library::$library, stringify!($name)).unwrap().as_ptr();
        // SAFETY: each use repeats the signature in the library's header.
        let function = unsafe { std::mem::transmute::<Handle, Function>(address) };
        // SAFETY: each use passes live handles, and buffers of the sizes that it names.
        move || assert_eq!(unsafe { function($($value),*) }, 0, stringify!($name))
    }};
}

/// A new handle or descriptor. The process's end frees it.
macro_rules! create {
    ($libraries:expr, $library:ident, $name:ident) => {{
        let mut handle: Handle = ptr::null_mut();
        let out = &raw mut handle;
        bind!($libraries, $library, $name(out => *mut Handle))();
        handle
    }};
}

const ONE: &f32 = &1.0;
const ZERO: &f32 = &0.0;

struct Bench {
    gpu: Gpu,
    libraries: Libraries,
}

fn main() {
    let gpu = Gpu::from_stream(gpu().context().new_stream().unwrap()).unwrap();
    let libraries = Libraries::new(&gpu, Profile::Dnn);
    for library in [Library::Cublas, Library::CublasLt, Library::Cudnn] {
        libraries.load(library).unwrap();
    }
    println!("{}; {}", gpu.attributes(), libraries.versions());
    println!(
        "{:<44}{:>40}{:>40}",
        "us: direct, cudakit, ratio (direct again)", "until done", "to enqueue"
    );

    let bench = Bench { gpu, libraries };
    bench.product(256, 1, Math::Fp32, 100);
    bench.product(256, 1, Math::Tf32, 100);
    bench.product(4096, 1, Math::Fp32, 1);
    bench.product(128, 64, Math::Fp32, 100);
    bench.half_product(4096, 5);
    bench.half_product(1, 100);
    bench.convolution([8, 64, 56, 56], 10);
    bench.convolution([1, 8, 28, 28], 50);
}

impl Bench {
    fn product(&self, size: i32, count: i32, math: Math, calls: u32) {
        let Self { gpu, libraries } = self;
        let (side, stride) = (size as usize, i64::from(size * size));
        let each = Sgemm::new(side, side, side).math(math);
        let batch = SgemmBatched::new(each, count as usize);
        let [(a, at_a), (b, at_b), (c, at_c)] = batch.lengths().unwrap().map(|it| self.tensor(it));
        let c = RefCell::new(c);

        let handle = create!(libraries, Cublas, cublasCreate_v2);
        let (stream, mode) = (
            gpu.stream().cu_stream().cast(),
            if math == Math::Tf32 { 3 } else { 0 },
        );
        bind!(libraries, Cublas, cublasSetStream_v2(handle => Handle, stream => Handle))();
        bind!(libraries, Cublas, cublasSetMathMode(handle => Handle, mode => u32))();
        if count == 1 {
            let direct = bind!(libraries, Cublas, cublasSgemm_v2(
                handle => Handle, 0 => u32, 0 => u32, size => i32, size => i32, size => i32,
                ONE => &f32, at_b => u64, size => i32, at_a => u64, size => i32,
                ZERO => &f32, at_c => u64, size => i32,
            ));
            let ours = || {
                libraries
                    .sgemm(gpu, &each, &a, &b, &mut *c.borrow_mut())
                    .unwrap()
            };
            self.compare(&format!("SGEMM {size}, {math:?}"), calls, &c, direct, ours);
        } else {
            let direct = bind!(libraries, Cublas, cublasSgemmStridedBatched(
                handle => Handle, 0 => u32, 0 => u32, size => i32, size => i32, size => i32,
                ONE => &f32, at_b => u64, size => i32, stride => i64,
                at_a => u64, size => i32, stride => i64,
                ZERO => &f32, at_c => u64, size => i32, stride => i64, count => i32,
            ));
            let ours = || {
                libraries
                    .sgemm_batched(gpu, &batch, &a, &b, &mut *c.borrow_mut())
                    .unwrap()
            };
            self.compare(
                &format!("{count} SGEMMs of {size}, {math:?}"),
                calls,
                &c,
                direct,
                ours,
            );
        }
    }

    /// A 3 by 3 convolution that keeps the shape, with a bias and a ReLU.
    fn convolution(&self, shape: [usize; 4], calls: u32) {
        let Self { gpu, libraries } = self;
        let filter = [shape[1], shape[1], 3, 3];
        let conv = Conv2d::new(shape, filter)
            .padding([1, 1])
            .bias(true)
            .relu(true);
        let plan = Plan::new(libraries, &conv, &PlanOptions::new()).unwrap();
        assert!(plan.is_fused());
        let names = "IMPLICIT_GEMM IMPLICIT_PRECOMP_GEMM GEMM DIRECT FFT FFT_TILING WINOGRAD WINOGRAD_NONFUSED";
        let algorithm = names
            .split(' ')
            .position(|it| Some(it) == plan.algorithm())
            .unwrap() as u32;
        let bytes = plan.workspace_bytes();
        let [
            (x, at_x),
            (w, at_w),
            (bias, at_bias),
            (y, at_y),
            (_workspace, at_workspace),
        ] = [
            shape,
            filter,
            [1, shape[1], 1, 1],
            shape,
            [bytes.div_ceil(4), 1, 1, 1],
        ]
        .map(|shape| self.tensor(shape.iter().product()));
        let y = RefCell::new(y);

        let [n, c, height, width] = shape.map(|it| it as i32);
        let [maps, biases] = [[n, c, height, width], [1, c, 1, 1]].map(|[n, c, h, w]| {
            let it = create!(libraries, Cudnn, cudnnCreateTensorDescriptor);
            bind!(libraries, Cudnn, cudnnSetTensor4dDescriptor(
                it => Handle, 0 => u32, 0 => u32, n => i32, c => i32, h => i32, w => i32,
            ))();
            it
        });
        let filter = create!(libraries, Cudnn, cudnnCreateFilterDescriptor);
        bind!(libraries, Cudnn, cudnnSetFilter4dDescriptor(
            filter => Handle, 0 => u32, 0 => u32, c => i32, c => i32, 3 => i32, 3 => i32,
        ))();
        let window = create!(libraries, Cudnn, cudnnCreateConvolutionDescriptor);
        bind!(libraries, Cudnn, cudnnSetConvolution2dDescriptor(
            window => Handle, 1 => i32, 1 => i32, 1 => i32, 1 => i32, 1 => i32, 1 => i32,
            1 => u32, 0 => u32,
        ))();
        bind!(libraries, Cudnn, cudnnSetConvolutionMathType(window => Handle, 3 => u32))();
        let relu = create!(libraries, Cudnn, cudnnCreateActivationDescriptor);
        bind!(libraries, Cudnn, cudnnSetActivationDescriptor(
            relu => Handle, 1 => u32, 1 => u32, 0.0 => f64,
        ))();
        let (handle, stream) = (
            create!(libraries, Cudnn, cudnnCreate),
            gpu.stream().cu_stream().cast(),
        );
        bind!(libraries, Cudnn, cudnnSetStream(handle => Handle, stream => Handle))();

        let direct = bind!(libraries, Cudnn, cudnnConvolutionBiasActivationForward(
            handle => Handle, ONE => &f32, maps => Handle, at_x => u64, filter => Handle, at_w => u64,
            window => Handle, algorithm => u32, at_workspace => u64, bytes => usize,
            ZERO => &f32, maps => Handle, at_y => u64, biases => Handle, at_bias => u64,
            relu => Handle, maps => Handle, at_y => u64,
        ));
        let ours = || {
            plan.run(gpu, &x, &w, &bias, Null, &mut *y.borrow_mut())
                .unwrap()
        };
        let title = format!("conv {shape:?} {}", plan.algorithm().unwrap());
        self.compare(&title, calls, &y, direct, ours);
    }

    /// Random numbers, and their address.
    /// `rows` by 4096, times the transpose of 4096 square.
    fn half_product(&self, rows: usize, calls: u32) {
        const SIDE: usize = 4096;
        const WORKSPACE: usize = 32 << 20;

        let Self { gpu, libraries } = self;
        let product = Gemm::new(rows, SIDE, SIDE).transpose_b(true);
        let lengths = product.lengths().unwrap();
        let [(x, at_x), (w, at_w), (y, at_y)] =
            lengths.map(|it| self.tensor_of(it, bf16::from_f32));
        let (y, (_workspace, at_workspace)) = (RefCell::new(y), self.tensor(WORKSPACE / 4));

        let handle = create!(libraries, CublasLt, cublasLtCreate);
        let preference = create!(libraries, CublasLt, cublasLtMatmulPreferenceCreate);
        bind!(libraries, CublasLt, cublasLtMatmulPreferenceSetAttribute(
            preference => Handle, 1 => u32, &WORKSPACE => &usize, 8 => usize,
        ))();
        let mut operation: Handle = ptr::null_mut();
        let out = &raw mut operation;
        bind!(libraries, CublasLt, cublasLtMatmulDescCreate(out => *mut Handle, 68 => u32, 0 => u32))(
        );
        bind!(libraries, CublasLt, cublasLtMatmulDescSetAttribute(
            operation => Handle, 3 => u32, &1 => &u32, 4 => usize,
        ))();
        let [square, narrow] = [SIDE, rows].map(|columns| {
            let mut layout: Handle = ptr::null_mut();
            let out = &raw mut layout;
            bind!(libraries, CublasLt, cublasLtMatrixLayoutCreate(
                out => *mut Handle, 14 => u32, SIDE => usize, columns => usize, SIDE => usize,
            ))();
            layout
        });
        let (mut offer, mut count) = ([0_u64; 12], 0);
        let (offer, count) = (&raw mut offer, &raw mut count);
        bind!(libraries, CublasLt, cublasLtMatmulAlgoGetHeuristic(
            handle => Handle, operation => Handle, square => Handle, narrow => Handle, narrow => Handle,
            narrow => Handle, preference => Handle, 1 => i32, offer => *mut [u64; 12], count => *mut i32,
        ))();
        let stream = gpu.stream().cu_stream().cast();
        let direct = bind!(libraries, CublasLt, cublasLtMatmul(
            handle => Handle, operation => Handle, ONE => &f32, at_w => u64, square => Handle,
            at_x => u64, narrow => Handle, ZERO => &f32, at_y => u64, narrow => Handle,
            at_y => u64, narrow => Handle, offer => *mut [u64; 12], at_workspace => u64,
            WORKSPACE => usize, stream => Handle,
        ));
        let ours = || {
            libraries
                .gemm(gpu, &product, &x, &w, &mut *y.borrow_mut())
                .unwrap()
        };
        self.compare(
            &format!("bf16, {rows} by 4096 square"),
            calls,
            &y,
            direct,
            ours,
        );
    }

    fn tensor(&self, length: usize) -> (DeviceTensor<f32>, u64) {
        self.tensor_of(length, f32::from)
    }

    fn tensor_of<T: Element>(&self, length: usize, round: fn(f32) -> T) -> (DeviceTensor<T>, u64) {
        let values = Vec::from_iter(Random(1).floats(length, 1.0).into_iter().map(round));
        let tensor = DeviceTensor::from_slice(&self.gpu, [length], &values).unwrap();
        let address = tensor.device_ptr(self.gpu.stream()).0;
        (tensor, address)
    }

    fn compare<T: Element + Default + PartialEq>(
        &self,
        title: &str,
        calls: u32,
        output: &RefCell<DeviceTensor<T>>,
        direct: impl Fn(),
        ours: impl Fn(),
    ) {
        // Equal bits show that both run the same kernels.
        let [theirs, found] = [&direct as &dyn Fn(), &ours].map(|call| {
            output.borrow_mut().zero(&self.gpu).unwrap();
            call();
            output.borrow().to_vec(&self.gpu).unwrap()
        });
        assert!(
            theirs == found && found.iter().any(|&it| it != T::default()),
            "{title}"
        );

        print!("{title:<44}");
        for wait in [true, false] {
            let rounds = if calls == 1 { 100 } else { 400 };
            let [first, second] = [&direct; 2].map(|it| move || self.time(calls, wait, it));
            let times = medians(
                rounds,
                [
                    &mut { first },
                    &mut || self.time(calls, wait, &ours),
                    &mut { second },
                ],
            );
            let [direct, ours, again] = times.map(|it| it.as_secs_f64() * 1e6 / f64::from(calls));
            print!(
                "{direct:>12.2}{ours:>10.2}{:>8.3}x ({:.3}x)",
                ours / direct,
                again / direct
            );
        }
        println!();
    }

    fn time(&self, calls: u32, wait: bool, call: impl Fn()) -> Duration {
        self.gpu.synchronize().unwrap();
        let start = Instant::now();
        (0..calls).for_each(|_| call());
        if wait {
            self.gpu.synchronize().unwrap();
        }
        start.elapsed()
    }
}
