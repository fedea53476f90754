//! What safe and generic launchers ask of a stand-in driver, and what they refuse.

use cudakit::{
    Aliased, Borrows, DeviceTensor, Element, Gpu, KernelError, KernelErrorKind, Launch, Null,
    load_artifact,
    types::{F16, U32x3},
};
use cudakit_stand_in::{CountingAllocator, Driver, Kernel, Machine, allocations};
use launcher_tests::{
    changed,
    kernels::{
        Area, Contracts,
        contracts::{self, Blend, BlendRef, Span_f32Ref, Step},
    },
    retuned,
};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// The entry name of each kernel that a test launches, and the sizes of its parameters.
const KERNELS: [(&str, &[usize]); 11] = [
    ("axpy", &[4, 8, 8, 4]),
    ("shape", &[8, 8, 12, 4]),
    ("paint", &[8, 2, 8]),
    ("mix", &[size_of::<Blend>()]),
    ("_Z8row_sumsIfLi64EEvPKT_PS0_fi", &[8, 8, 4, 4]),
    ("_Z8row_sumsIfLi128EEvPKT_PS0_fi", &[8, 8, 4, 4]),
    ("_Z8row_sumsI6__halfLi64EEvPKT_PS1_fi", &[8, 8, 4, 4]),
    ("_Z6kernelILin1EEvPi", &[8]),
    ("_Z6kernelILi2EEvPi", &[8]),
    ("_Z4fillPs", &[8]),
    ("_Z4fillPi", &[8]),
];

fn open(driver: &Driver) -> (Gpu, Contracts) {
    for (entry, params) in KERNELS {
        let kernel = Kernel {
            params: params.into(),
            registers: 16,
            ..Kernel::default()
        };
        driver.state().kernels.insert(entry.into(), kernel);
    }
    let gpu = Gpu::open(0).unwrap();
    let kernels = Contracts::load(&gpu).unwrap();
    (gpu, kernels)
}

fn zeros<T: Element>(gpu: &Gpu, len: usize) -> DeviceTensor<T> {
    DeviceTensor::zeros(gpu, [len]).unwrap()
}

/// What the driver was asked to launch.
#[track_caller]
fn launched(
    driver: &Driver,
    launch: impl FnOnce() -> Result<(), KernelError>,
) -> cudakit_stand_in::Launch {
    let before = driver.state().launches().len();
    launch().unwrap();
    let [launch] = driver
        .state()
        .launches()
        .split_off(before)
        .try_into()
        .unwrap();
    launch
}

/// Asserts that nothing is launched, and that the error has each of `parts`.
#[track_caller]
fn assert_refused(
    driver: &Driver,
    launch: impl FnOnce() -> Result<(), KernelError>,
    parts: &[&str],
) {
    let before = driver.state().launches().len();
    let message = launch().unwrap_err().to_string();
    assert_eq!(driver.state().launches().len(), before);
    assert!(parts.iter().all(|it| message.contains(it)), "{message}");
}

#[test]
fn a_length_past_its_buffer_is_refused_before_the_driver_is_called() {
    Machine::new().run(|driver| {
        let (gpu, kernels) = open(driver);
        let (x, mut y) = (zeros::<f32>(&gpu, 2048), zeros::<f32>(&gpu, 1024));
        let seen = launched(driver, || kernels.axpy(&gpu, 2.0, &x, &mut y, 1024));
        assert_eq!((seen.grid, seen.block), ([4, 1, 1], [256, 1, 1]));
        assert_eq!(seen.args[2], y.address().get().to_le_bytes());

        let (outcome, calls) = driver.calls_of(|| kernels.axpy(&gpu, 2.0, &x, &mut y, 2048));
        let error = outcome.unwrap_err();
        assert_eq!(calls, [""; 0]);
        assert!(matches!(error.kind(), KernelErrorKind::Contract { clause, .. } if clause == "len(y, n)"));
        assert_eq!(
            error.to_string(),
            "`axpy` in the area `contracts` (cubin sm_90): its contract's clause `len(y, n)` does not hold: \
             `y` has 1024 elements, and needs 2048 (n = 2048)"
        );
        let slice = gpu.stream().alloc_zeros::<f32>(8).unwrap();
        assert_refused(driver, || kernels.axpy(&gpu, 2.0, slice.slice(1..), &mut y, 8), &["`x` has 7 elements"]);
        assert_refused(driver, || kernels.axpy(&gpu, 2.0, &x, &mut y, -1), &["`threads(n)`", "-1 is negative"]);
        assert_refused(driver, || kernels.axpy(&gpu, 2.0, Null, &mut y, 0), &["`x` is null"]);
        kernels.axpy(&gpu, 2.0, &x, &mut y, 0).unwrap();
        assert_eq!(driver.state().launches().len(), 1);
    });
}

#[test]
fn a_safe_launch_allocates_nothing_and_makes_two_calls() {
    Machine::new().run(|driver| {
        let (gpu, kernels) = open(driver);
        let [x, short, mut y] = [128, 2, 128].map(|len| zeros::<f32>(&gpu, len));
        let by_name = kernels.kernel("axpy").unwrap();
        let mut launch = || {
            let before = allocations();
            kernels.axpy(&gpu, 2.0, &x, &mut y, 128).unwrap();
            kernels
                .row_sums_dyn::<f32>(&gpu, 64, &x, &mut y, 1.0, 2)
                .unwrap();
            kernels.mix(&gpu, blend(&x, &short, &mut y)).unwrap();
            by_name
                .launch_checked(&gpu, (2.0_f32, &x, &mut y, 128))
                .unwrap();
            allocations() - before
        };
        assert_ne!(launch(), 0, "the first launches parse the contracts");
        let (allocated, calls) = driver.calls_of(launch);
        assert_eq!(allocated, 0);
        assert_eq!(calls, ["cuCtxGetCurrent", "cuLaunchKernel"].repeat(4));
    });
}

#[test]
fn the_contract_gives_the_shape_and_the_unchecked_launcher_takes_any() {
    Machine::new().run(|driver| {
        let (gpu, kernels) = open(driver);
        let (x, mut sums) = (zeros::<f32>(&gpu, 3 * 64), zeros::<f32>(&gpu, 3));
        let seen = launched(driver, || {
            kernels.row_sums_f32_64(&gpu, &x, &mut sums, 1.0, 3)
        });
        assert_eq!((seen.grid, seen.block), ([3, 1, 1], [128, 1, 1]));
        // SAFETY: the stand-in runs no kernel.
        let seen = launched(driver, || unsafe {
            kernels.row_sums_f32_64_unchecked(&gpu, Launch::new(9, 64), &x, &mut sums, 1.0, 9)
        });
        assert_eq!((seen.grid, seen.block), ([9, 1, 1], [64, 1, 1]));

        let mut image = zeros::<u8>(&gpu, 33 * 17);
        let seen = launched(driver, || kernels.paint(&gpu, &mut image, 33, 17));
        assert_eq!((seen.grid, seen.block), ([3, 2, 1], [16, 16, 1]));
        let parts = [
            "`len(image, width * height)`",
            "overflows 64 bits",
            "width = 65535",
        ];
        assert_refused(
            driver,
            || kernels.paint(&gpu, &mut image, u16::MAX, i64::MAX),
            &parts,
        );
    });
}

#[test]
fn alignment_null_and_conditions_are_checked() {
    Machine::new().run(|driver| {
        let (gpu, kernels) = open(driver);
        let (mut out, bias, empty) = (
            zeros::<i32>(&gpu, 8),
            zeros::<i32>(&gpu, 1),
            zeros::<i32>(&gpu, 0),
        );
        let aligned = (out.address().get().wrapping_neg() % 16 / 4) as usize;
        let size = |x| U32x3 { x, y: 5, z: 0 };
        let mut shape = |first: usize, bias: Option<&DeviceTensor<i32>>, x, step| {
            kernels.shape(&gpu, out.slice_mut(first..).unwrap(), bias, size(x), step)
        };
        let seen = launched(driver, || shape(aligned, None, 20, Step::Up));
        assert_eq!(
            (seen.grid, seen.block, seen.shared),
            ([3, 5, 1], [64, 2, 1], 160)
        );
        launched(driver, || shape(aligned, Some(&bias), 20, Step::Up));
        assert_refused(
            driver,
            || shape(aligned, Some(&empty), 20, Step::Up),
            &["`bias` has 0 elements"],
        );
        assert_refused(
            driver,
            || shape(aligned + 1, None, 20, Step::Up),
            &["`align(out, 16)`", "aligned to 4 bytes, and needs 16"],
        );
        assert_refused(
            driver,
            || shape(aligned, None, 22, Step::Up),
            &["2 == 0 is false (size.x = 22)"],
        );
        assert_refused(
            driver,
            || shape(aligned, None, 20, Step::Down),
            &["-1 != -1 is false"],
        );

        let mut slice = gpu.stream().alloc_zeros::<i32>(8).unwrap();
        assert_refused(
            driver,
            || kernels.shape(&gpu, slice.slice_mut(1..), Null, size(4), Step::Up),
            &["aligned to 4 bytes"],
        );
    });
}

#[test]
fn each_overload_has_its_own_contract() {
    Machine::new().run(|driver| {
        let (gpu, kernels) = open(driver);
        launched(driver, || {
            kernels.fill_mut_i16(&gpu, &mut zeros::<i16>(&gpu, 2))
        });
        assert_refused(
            driver,
            || kernels.fill_mut_i32(&gpu, &mut zeros::<i32>(&gpu, 2)),
            &["`len(out, 4)`"],
        );
    });
}

type Mix<'a> = BlendRef<&'a DeviceTensor<f32>, &'a mut DeviceTensor<f32>>;

fn blend<'a>(
    a: &'a DeviceTensor<f32>,
    b: &'a DeviceTensor<f32>,
    out: &'a mut DeviceTensor<f32>,
) -> Mix<'a> {
    BlendRef {
        weights: [0.5, 2.0],
        inputs: [
            Span_f32Ref { data: a, len: 4 },
            Span_f32Ref { data: b, len: 2 },
        ],
        out,
        first: 1,
    }
}

#[test]
fn a_struct_borrows_its_buffers_and_a_graph_keeps_them() {
    Machine::new().run(|driver| {
        let (gpu, kernels) = open(driver);
        let [a, b, mut out] = [4, 2, 5].map(|len| zeros::<f32>(&gpu, len));
        let seen = launched(driver, || kernels.mix(&gpu, blend(&a, &b, &mut out)));
        let word = |at: usize| u64::from_le_bytes(seen.args[0][at..at + 8].try_into().unwrap());
        let weights = u64::from(0.5_f32.to_bits()) | u64::from(2.0_f32.to_bits()) << 32;
        let [at_a, at_b, at_out] = [&a, &b, &out].map(|it| it.address().get());
        assert_eq!(
            [0, 8, 16, 24, 32, 40, 48].map(word),
            [weights, at_a, 4, at_b, 2, at_out, 1]
        );
        let parts = [
            "`len(blend.inputs[0].data, blend.inputs[0].len)`",
            "has 2 elements, and needs 4",
        ];
        assert_refused(
            driver,
            || kernels.mix(&gpu, blend(&b, &b, &mut out)),
            &parts,
        );

        // On another stream, the launch follows the buffers' earlier work.
        let side = gpu.context().new_stream().unwrap();
        let earlier = driver.state().work.len() - 1;
        let again = launched(driver, || kernels.mix(&side, blend(&a, &b, &mut out)));
        assert_eq!(again.args, seen.args);
        assert!(driver.state().work.last().unwrap().after.contains(&earlier));

        let graph = gpu.capture(|recorder| Ok(kernels.mix(recorder, blend(&a, &b, &mut out))?));
        let live = gpu.telemetry().live_bytes();
        drop((a, b, out));
        assert_eq!(gpu.telemetry().live_bytes(), live);
        drop(graph.unwrap());
        assert!(gpu.telemetry().live_bytes() < live);
    });
}

/// A caller's own generic code.
fn sums_of<T: contracts::RowSums<64>>(gpu: &Gpu, kernels: &Contracts) -> Result<(), KernelError> {
    kernels.row_sums::<T, 64>(gpu, &zeros::<T>(gpu, 128), &mut zeros::<T>(gpu, 2), 1.0, 2)
}

#[test]
fn a_generic_launcher_picks_the_instance_by_its_types_and_constants() {
    Machine::new().run(|driver| {
        let (gpu, kernels) = open(driver);
        assert_eq!(
            launched(driver, || sums_of::<f32>(&gpu, &kernels)).kernel,
            KERNELS[4].0
        );
        assert_eq!(
            launched(driver, || sums_of::<F16>(&gpu, &kernels)).kernel,
            KERNELS[6].0
        );
        assert_eq!(
            launched(driver, || sums_of::<half::f16>(&gpu, &kernels)).kernel,
            KERNELS[6].0
        );

        let (x, mut sums) = (zeros::<f32>(&gpu, 128), zeros::<f32>(&gpu, 2));
        let mut by_value =
            |columns, rows| kernels.row_sums_dyn::<f32>(&gpu, columns, &x, &mut sums, 1.0, rows);
        assert_eq!(launched(driver, || by_value(128, 1)).kernel, KERNELS[5].0);
        assert_refused(
            driver,
            || by_value(128, 2),
            &[
                "`row_sums<float, 128>`",
                "needs 256 (rows = 2, COLUMNS = 128)",
            ],
        );
        let parts = [
            "`row_sums` in",
            "no instance for COLUMNS = 96; choose `row_sums<float, 64>` or `row_sums<float, 128>`",
        ];
        assert_refused(driver, || by_value(96, 1), &parts);

        // SAFETY: the stand-in runs no kernel.
        let seen = launched(driver, || unsafe {
            kernels.kernel_::<-1>(&gpu, Launch::linear(1), Null)
        });
        assert_eq!(seen.kernel, KERNELS[7].0);
    });
}

#[test]
fn a_generic_launcher_records_no_borrowed_buffer() {
    Machine::new().run(|driver| {
        let (gpu, kernels) = open(driver);
        let (x, mut sums) = (
            gpu.stream().alloc_zeros::<f32>(64).unwrap(),
            zeros::<f32>(&gpu, 1),
        );
        let graph = gpu
            .capture(|recorder| Ok(kernels.row_sums::<f32, 64>(recorder, &x, &mut sums, 1.0, 1)?));
        assert!(
            graph
                .unwrap_err()
                .to_string()
                .contains("takes only `DeviceTensor`s")
        );
    });
}

#[test]
fn a_safe_launch_by_name_takes_only_what_it_can_check() {
    Machine::new().run(|driver| {
        let (gpu, kernels) = open(driver);
        let [x, short, mut y] = [64, 2, 64].map(|len| zeros::<f32>(&gpu, len));
        let rows = kernels.kernel(" row_sums < float,64 >").unwrap();
        let seen = launched(driver, || {
            rows.launch_checked(&gpu, (&x, &mut y, 1.0_f32, 1))
        });
        assert_eq!(seen.block, [128, 1, 1]);
        assert_refused(
            driver,
            || rows.launch_checked(&gpu, (&x, &mut y, 1.0_f32, 2)),
            &["needs 128"],
        );
        assert_refused(
            driver,
            || rows.launch_checked(&gpu, (&x, &mut y, 1.0_f32, 1_u32)),
            &["argument 3"],
        );
        assert_refused(
            driver,
            || rows.launch_checked(&gpu, (x.address(), &mut y, 1.0_f32, 1)),
            &["`x` has no known length"],
        );
        let both = Aliased::new(&mut y);
        assert_refused(
            driver,
            || rows.launch_checked(&gpu, (&both, &both, 1.0_f32, 1)),
            &["`x` has no known length"],
        );

        let mix = kernels.kernel("mix").unwrap();
        launched(driver, || {
            mix.launch_checked(&gpu, (blend(&x, &short, &mut y).as_arg(),))
        });
        assert_refused(
            driver,
            || mix.launch_checked(&gpu, (Blend::default(),)),
            &["`blend.out` has no known length"],
        );
        let same_size = [0_u8; size_of::<Blend>()];
        assert_refused(
            driver,
            || mix.launch_checked(&gpu, (same_size,)),
            &["the very type"],
        );
        let plain = kernels.kernel("kernel<2>").unwrap();
        assert_refused(
            driver,
            || plain.launch_checked(&gpu, (Null,)),
            &["it has no contract"],
        );
    });
}

#[test]
fn constants_have_the_compilers_values_and_types() {
    const ALL: (i32, i32, f32, f64, usize, Step) = (
        contracts::WARPS,
        contracts::THREADS,
        contracts::EPSILON,
        contracts::ENDLESS,
        contracts::LARGEST,
        contracts::FIRST_STEP,
    );
    assert_eq!(
        ALL,
        (4, 128, 1e-5, f64::NEG_INFINITY, usize::MAX, Step::Down)
    );
    Machine::new().run(|driver| {
        let (_, kernels) = open(driver);
        assert_eq!(kernels.tuning_LANES().unwrap(), 64_u16);
        assert_eq!(
            (kernels.ENDLESS().unwrap(), kernels.FIRST_STEP().unwrap()),
            (ALL.3, ALL.5)
        );
    });
}

#[test]
fn a_constant_that_differs_between_tiers_is_that_of_the_loaded_one() {
    Machine::new().devices([86]).run(|driver| {
        let (gpu, kernels) = open(driver);
        assert_eq!(kernels.tuning_LANES().unwrap(), 32);
        let mut out = zeros::<i32>(&gpu, 4);
        let seen = launched(driver, || {
            kernels.shape(&gpu, &mut out, Null, U32x3 { x: 4, y: 1, z: 0 }, Step::Up)
        });
        assert_eq!(seen.block, [32, 2, 1]);
    });
}

#[test]
fn launchers_refuse_a_module_whose_contract_differs() {
    Machine::new().run(|driver| {
        let (gpu, _) = open(driver);
        let theirs = load_artifact(&gpu, changed::Area::Contracts).unwrap();
        let message = Contracts::try_from(theirs).unwrap_err().to_string();
        let parts = [
            "the contract of its kernel `row_sums<",
            "WARPS=2",
            "WARPS=4",
        ];
        assert!(parts.iter().all(|it| message.contains(it)), "{message}");
        let ours = load_artifact(&gpu, Area::Contracts).unwrap();
        assert!(changed::Contracts::try_from(ours).is_err());
    });
}

#[test]
fn a_module_of_another_build_is_launched_by_its_own_constants() {
    Machine::new().run(|driver| {
        let (gpu, _) = open(driver);
        let theirs = load_artifact(&gpu, retuned::Area::Contracts).unwrap();
        let kernels = Contracts::try_from(theirs).unwrap();
        assert_eq!(kernels.tuning_LANES().unwrap(), 2);
        let mut out = zeros::<i32>(&gpu, 4);
        let seen = launched(driver, || {
            kernels.shape(&gpu, &mut out, Null, U32x3 { x: 4, y: 1, z: 0 }, Step::Up)
        });
        assert_eq!(seen.block, [2, 2, 1]);
    });
}
