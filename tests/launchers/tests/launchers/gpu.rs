//! Each kind of parameter, variable and kernel name, through its generated launcher.

use cudakit::{
    Aliased, DeviceAddress, Gpu, KernelError, KernelErrorKind, Launch, ModuleRequest, Null, Policy,
    cudarc::driver::{CudaSlice, DevicePtr, DeviceRepr, ValidAsZeroBits},
    load_artifact,
    types::{Bf16, F8E4M3, F8E4M3x4, F8E5M2, F16, F16x2, F32x3, F32x4, F64x2, I8x3, U32x3},
};
use launcher_tests::kernels::{
    Area, Layouts, Naming, Structs, Values, Variables, layouts, structs, values,
};

const HALF_1_5: F16 = F16::from_bits(0x3e00);

fn one_thread() -> Launch {
    Launch::new(1, 1)
}

fn upload<T: DeviceRepr>(gpu: &Gpu, values: &[T]) -> CudaSlice<T> {
    gpu.stream().clone_htod(values).unwrap()
}

fn address<T>(buffer: &CudaSlice<T>) -> DeviceAddress<T> {
    DeviceAddress::new(buffer.device_ptr(buffer.stream()).0)
}

/// The `N` values that a launch writes.
fn output<T: DeviceRepr + ValidAsZeroBits, const N: usize>(
    gpu: &Gpu,
    launch: impl FnOnce(&mut CudaSlice<T>) -> Result<(), KernelError>,
) -> [T; N] {
    let mut out = gpu.stream().alloc_zeros(N).unwrap();
    launch(&mut out).unwrap();
    let mut values = gpu.stream().clone_dtoh(&out).unwrap().into_iter();
    std::array::from_fn(|_| values.next().unwrap())
}

#[test]
#[ignore = "needs a GPU"]
fn scalars_vectors_and_enums_arrive_whole() {
    let gpu = &Gpu::open(0).unwrap();
    let (kernels, on) = (Values::load(gpu).unwrap(), one_thread());

    // SAFETY: it writes one value for each argument.
    let integers: [f64; _] = output(gpu, |out| unsafe {
        let (long, wide) = (-1 << 40, -12 << 64);
        kernels.integers(
            gpu, on, out, true, 2, 200, -4, 60_000, -6, 7, long, 9, 10, -11, wide,
        )
    });
    let long = -(2.0_f64.powi(40));
    assert_eq!(
        integers,
        [1., 2., 200., -4., 6e4, -6., 7., long, 9., 10., -11., -12.]
    );

    let (e4, e5) = (F8E4M3::from_bits(0x44), F8E5M2::from_bits(0xc4));
    // SAFETY: it writes one value for each argument.
    let floats: [f64; _] = output(gpu, |out| unsafe {
        kernels.floats(
            gpu,
            on,
            out,
            0.25,
            0.1,
            HALF_1_5,
            Bf16::from_bits(0x4020),
            e4,
            e5,
        )
    });
    assert_eq!(floats, [0.25, 0.1, 1.5, 2.5, 3., -4.]);

    let (chars, floats) = (I8x3::new(0, 0, -1), F32x4::new(0., 0., 0., 2.));
    let (dim, doubles) = (U32x3::new(0, 3, 0), F64x2::new(0., 5.));
    let halves = F16x2 {
        y: HALF_1_5,
        ..Default::default()
    };
    let eighths = F8E4M3x4 {
        w: e4,
        ..Default::default()
    };
    // SAFETY: it writes one value for each argument.
    let vectors: [f64; _] = output(gpu, |out| unsafe {
        kernels.vectors(gpu, on, out, chars, floats, dim, halves, doubles, eighths)
    });
    assert_eq!(vectors, [-1., 2., 3., 1.5, 5., 3.]);

    let flags = values::Flags(values::Flags::Read.0 | values::Flags::Write.0);
    let (mode, wide) = (values::Mode::Multiply, values::ns_Wide::Far);
    let modes = upload(gpu, &[values::Mode::Add, mode]);
    // SAFETY: it reads two modes, and writes one value for each argument.
    let enums: [f64; _] = output(gpu, |out| unsafe {
        kernels.enums(gpu, on, out, flags, mode, wide, &modes)
    });
    assert_eq!(enums, [3., 7., -long, 7.]);
}

#[test]
#[ignore = "needs a GPU"]
fn pointers_take_buffers_views_null_and_one_buffer_twice() {
    let gpu = &Gpu::open(0).unwrap();
    let (kernels, on) = (Values::load(gpu).unwrap(), one_thread());
    let halves = upload(gpu, &[F16::default(), HALF_1_5]);
    let word = upload(gpu, &[0x0009_0000_u32]);
    let mut row = upload(gpu, &[3.0_f32, 8.0]);
    let rows = upload(gpu, &[DeviceAddress::NULL, address(&row)]);
    let pairs = upload(gpu, &[[1, 2], [3, 4]]);

    // SAFETY: each buffer holds the element that is read.
    let given: [f64; _] = output(gpu, |out| unsafe {
        kernels.pointers(gpu, on, out, &halves, &word, &rows, &pairs, row.slice(1..))
    });
    assert_eq!(given, [1.5, 9., 3., 4., 8.]);
    // SAFETY: as above, and the kernel checks its last pointer.
    let null: [f64; _] = output(gpu, |out| unsafe {
        kernels.pointers(gpu, on, out, &halves, &word, &rows, &pairs, Null)
    });
    assert_eq!(null, [1.5, 9., 3., 4., -1.]);

    let both = Aliased::new(&mut row);
    // SAFETY: each of two threads reads and then writes its own element.
    unsafe { kernels.doubled(gpu, Launch::new(1, 2), &both, &both) }.unwrap();
    assert_eq!(gpu.stream().clone_dtoh(&row).unwrap(), [6., 16.]);
}

#[test]
#[ignore = "needs a GPU"]
fn structs_have_the_layout_of_the_device() {
    let gpu = &Gpu::open(0).unwrap();
    let (kernels, on) = (Structs::load(gpu).unwrap(), one_thread());
    let data = upload(gpu, &[0.0_f32, 3.0]);
    let range = structs::Range {
        low: 11.,
        steps: [0, 0, 2],
    };
    let params = structs::Params {
        tag: 1,
        range,
        data: address(&data),
        flag: true,
        matrix: [[0.; 3], [0., 0., 5.]],
        scale: HALF_1_5,
        colour: F32x4::new(0., 0., 0., 7.),
        count: 8,
    };
    let spaced = structs::Spaced {
        second: 9,
        ..Default::default()
    };
    let packed = structs::Packed {
        second: 10,
        ..Default::default()
    };
    let derived = structs::Derived {
        base: range,
        extra: 12,
    };
    let (empty, array) = (
        structs::Empty::default(),
        structs::Array_f32_3 {
            items: [0., 0., 13.],
        },
    );
    // SAFETY: it reads two elements of `data`, and writes 13 values.
    let seen: [f64; _] = output(gpu, |out| unsafe {
        kernels.by_value(gpu, on, out, params, spaced, packed, empty, derived, array)
    });
    assert_eq!(
        seen,
        [1., 2., 3., 1., 5., 1.5, 7., 8., 9., 10., 11., 12., 13.]
    );

    let mut particles = upload(gpu, &[structs::Particle::default(); 2]);
    // SAFETY: there is a particle for each thread.
    unsafe { kernels.melt(gpu, Launch::new(1, 2), &mut particles) }.unwrap();
    let melted = structs::Particle {
        position: F32x3::new(0., 0., 1.),
        phase: structs::Phase::Liquid,
        next: address(&particles),
    };
    assert_eq!(gpu.stream().clone_dtoh(&particles).unwrap(), [melted; 2]);
}

#[test]
#[ignore = "needs a GPU"]
fn empty_members_wide_integers_and_packing_move_no_field() {
    use layouts::{Activation, Header, Realigned, Rng};

    let gpu = &Gpu::open(0).unwrap();
    let activation = Activation {
        op: layouts::Relu::default(),
        negate: true,
        scale: 6.,
    };
    let second = Rng {
        state: 2 << 64,
        counter: 3,
    };
    let rng = upload(gpu, &[Rng::default(), second]);
    let second = Realigned {
        b: 4,
        ..Default::default()
    };
    let realigned = upload(gpu, &[Realigned::default(), second]);
    let header = Header {
        pixel: [0, 0, 5],
        width: 7,
    };
    let kernels = Layouts::load(gpu).unwrap();
    // SAFETY: it reads two elements of each buffer, and writes six values.
    let seen: [f64; _] = output(gpu, |out| unsafe {
        kernels.read_fields(gpu, one_thread(), out, activation, &rng, &realigned, header)
    });
    assert_eq!(seen, [-6., 2., 3., 4., 5., 7.]);
}

#[test]
#[ignore = "needs a GPU"]
fn an_unmapped_parameter_takes_any_argument_of_its_size() {
    let gpu = &Gpu::open(0).unwrap();
    let (kernels, on) = (Structs::load(gpu).unwrap(), one_thread());
    let tagged = structs::Tagged {
        tag: 0,
        anonymous4: [3],
    };
    let (hidden, huge) = (upload(gpu, &[4_i32]), upload(gpu, &[5_i128 << 64]));
    // SAFETY: each buffer holds what is read, and it writes five values.
    let seen: [f64; _] = output(gpu, |out| unsafe {
        kernels.fallbacks(gpu, on, out, 1.0_f32, 2_u32 << 3, tagged, &hidden, &huge)
    });
    assert_eq!(seen, [1., 2., 3., 4., 5.]);

    // SAFETY: the launch is refused.
    let refused = unsafe { kernels.fallbacks(gpu, on, Null, 1.0_f64, 0_u32, tagged, Null, Null) };
    let error = refused.unwrap_err();
    assert!(
        matches!(error.kind(), KernelErrorKind::ArgumentType { .. }),
        "{error}"
    );
}

#[test]
#[ignore = "needs a GPU"]
fn variables_are_read_and_written_by_type() -> Result<(), KernelError> {
    let gpu = &Gpu::open(0).unwrap();
    let kernels = Variables::load(gpu).unwrap();
    let at = |z| structs::Particle {
        position: F32x3::new(0., 0., z),
        ..Default::default()
    };
    let (scratch, particles) = (upload(gpu, &[0.0_f32]), upload(gpu, &[at(0.), at(300.)]));
    kernels.weights()?.write(gpu, &[0., 0., 0., 1.])?;
    kernels.origin()?.write(gpu, &at(20.))?;
    kernels.scratch()?.write(gpu, &address(&scratch))?;
    kernels.shared_with_host()?.write(gpu, &4)?;
    for _ in 0..2 {
        // SAFETY: it reads two particles, and writes the one element of `scratch`.
        unsafe { kernels.use_variables(gpu, one_thread(), &particles) }?;
    }
    assert_eq!(kernels.launches()?.read(gpu)?, 2);
    assert_eq!(kernels.answer()?.read(gpu)?, 42);
    assert_eq!(kernels.tables_grid()?.read(gpu)?, [[0; 3], [0, 0, 8]]);
    assert_eq!(gpu.stream().clone_dtoh(&scratch).unwrap(), [321.]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn each_method_launches_the_kernel_that_it_is_named_for() {
    let gpu = &Gpu::open(0).unwrap();
    for tier in ["80", "90"] {
        let policy = Policy::new().max_tier(tier.parse().unwrap());
        let request = ModuleRequest::select(Area::Naming, gpu.attributes(), &policy).unwrap();
        let kernels = Naming::try_from(load_artifact(gpu, request).unwrap()).unwrap();
        assert_eq!(kernels.artifact().tier(), tier.parse().unwrap());
        assert_eq!(kernels.kernel("anonymous").unwrap().name(), "anonymous");
        kernels.anonymous_value().unwrap().write(gpu, &8).unwrap();
        assert_each_kernel_writes_its_number(gpu, &kernels);
    }
}

fn assert_each_kernel_writes_its_number(gpu: &Gpu, kernels: &Naming) {
    let on = one_thread();
    // SAFETY: each kernel writes one value.
    let written: [i32; _] = output(gpu, |out| unsafe {
        kernels.made_by_macro(gpu, on, out.slice_mut(0..))?;
        kernels.mangled(gpu, on, out.slice_mut(1..))?;
        kernels.outer_inner_nested(gpu, on, out.slice_mut(2..))?;
        kernels.overloaded_mut_i32_i32(gpu, on, out.slice_mut(3..), 0)?;
        kernels.overloaded_mut_i32_f32(gpu, on, out.slice_mut(4..), 0.)?;
        kernels.tiled_i32_6_true(gpu, on, out.slice_mut(5..))?;
        kernels.variadic_i32_i16(gpu, on, out.slice_mut(6..), 3, 4)?;
        kernels.anonymous(gpu, on, out.slice_mut(7..))?;
        kernels.r#fn(gpu, on, out.slice_mut(8..), 1, 1, 1, 1, 1, 1, 3)?;
        kernels.self_(gpu, on, out.slice_mut(9..))?;
        kernels.gpu(gpu, on, out.slice_mut(10..))?;
        kernels.load_(gpu, on, out.slice_mut(11..))?;
        kernels.camelCase(gpu, on, out.slice_mut(12..))
    });
    assert_eq!(written, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_of_another_tier_is_a_typed_error() {
    let gpu = &Gpu::open(0).unwrap();
    let (kernels, on) = (Values::load(gpu).unwrap(), one_thread());
    let mut out = upload(gpu, &[0.0]);
    // SAFETY: each kernel writes one value.
    let (new, old) = unsafe {
        (
            kernels.only_from_90(gpu, on, &mut out),
            kernels.only_below_90(gpu, on, &mut out),
        )
    };
    let (present, absent, written) = match kernels.artifact().tier().arch().capability().major() {
        9.. => (new, old, 90.),
        _ => (old, new, 80.),
    };
    present.unwrap();
    assert!(matches!(
        absent.unwrap_err().kind(),
        KernelErrorKind::NotInTier { .. }
    ));
    assert_eq!(gpu.stream().clone_dtoh(&out).unwrap(), [written]);
}
