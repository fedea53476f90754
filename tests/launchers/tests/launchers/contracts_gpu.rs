//! What safe and generic launchers compute, in buffers of exactly their contracts' lengths.

use cudakit::{DeviceTensor, Element, Gpu, Null, types::U32x3};
use launcher_tests::kernels::{
    Contracts,
    contracts::{BlendRef, RowSumsDyn, Span_f32Ref, Span_i32Ref, Step, Twice},
};

fn open() -> (Gpu, Contracts) {
    let gpu = Gpu::open(0).unwrap();
    let kernels = Contracts::load(&gpu).unwrap();
    (gpu, kernels)
}

fn upload<T: Element>(gpu: &Gpu, values: &[T]) -> DeviceTensor<T> {
    DeviceTensor::from_slice(gpu, [values.len()], values).unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_runs_in_the_shape_of_its_contract() {
    let (gpu, kernels) = &open();
    let (mut out, size) = (upload(gpu, &[0; 4]), U32x3 { x: 20, y: 5, z: 0 });
    kernels.shape(gpu, &mut out, Null, size, Step::Up).unwrap();
    let lanes = kernels.tuning_LANES().unwrap().into();
    assert_eq!(out.to_vec(gpu).unwrap(), [3, lanes, 160, 1]);
    kernels
        .shape(gpu, &mut out, &upload(gpu, &[6]), size, Step::Up)
        .unwrap();
    assert_eq!(out.to_vec(gpu).unwrap()[3], 7);

    let mut image = upload(gpu, &[0_u8; 33 * 17]);
    kernels.paint(gpu, &mut image, 33, 17).unwrap();
    let expected = Vec::from_iter((0..33 * 17).map(|it| (it % 33 + it / 33) as u8));
    assert_eq!(image.to_vec(gpu).unwrap(), expected);
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_replays_a_struct_whose_buffers_were_dropped() {
    let (gpu, kernels) = &open();
    let (a, b) = (
        upload(gpu, &[2.0_f32, 4.0, 6.0]),
        upload(gpu, &[10.0_f32, 20.0]),
    );
    let mut out = upload(gpu, &[0.0_f32; 4]);
    let graph = gpu.capture(|recorder| {
        let blend = BlendRef {
            weights: [0.5, 2.0],
            inputs: [
                Span_f32Ref { data: &a, len: 3 },
                Span_f32Ref { data: &b, len: 2 },
            ],
            out: &mut out,
            first: 1,
        };
        Ok(kernels.mix(recorder, blend)?)
    });
    drop((a, b));
    let _others = [3, 2].map(|len| upload(gpu, &vec![-1.0_f32; len]));
    graph.unwrap().launch(gpu).unwrap();
    assert_eq!(out.to_vec(gpu).unwrap(), [0.0, 21.0, 42.0, 23.0]);
}

#[test]
#[ignore = "needs a GPU"]
fn one_generic_function_serves_every_instance() {
    fn sums<T: RowSumsDyn>(one: T, columns: i32) -> Vec<T> {
        let (gpu, kernels) = &open();
        let (x, mut sums) = (
            upload(gpu, &vec![one; 2 * columns as usize]),
            upload(gpu, &[one; 2]),
        );
        kernels
            .row_sums_dyn::<T>(gpu, columns, &x, &mut sums, 0.5, 2)
            .unwrap();
        sums.to_vec(gpu).unwrap()
    }

    assert_eq!(sums(1.0_f32, 128), [64.0; 2]);
    assert_eq!(sums(1.0_f64, 3), [1.5; 2]);
    assert_eq!(sums(half::f16::ONE, 64), [half::f16::from_f32(32.0); 2]);
    assert_eq!(sums(half::bf16::ONE, 128), [half::bf16::from_f32(64.0); 2]);

    let (gpu, kernels) = &open();
    let (x, mut out) = (upload(gpu, &[1, 2]), upload(gpu, &[0, 0]));
    let span = Span_i32Ref { data: &x, len: 2 };
    kernels
        .apply::<Twice, i32, true>(gpu, span, 10, &mut out)
        .unwrap();
    assert_eq!(out.to_vec(gpu).unwrap(), [8, 6]);
    kernels
        .apply_dyn::<Twice, i32>(gpu, false, span, 10, &mut out)
        .unwrap();
    assert_eq!(out.to_vec(gpu).unwrap(), [12, 14]);
}
