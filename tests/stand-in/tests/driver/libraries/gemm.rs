//! What cuBLASLt is asked to do, and what never reaches it.

use cudakit::{
    DeviceTensor, Element, Error, Gemm, GemmExtras, Gpu, Libraries, Library,
    LibraryErrorKind as Kind,
    cudarc::driver::{result, sys::CUstreamCaptureMode},
    types::{Bf16, F8E4M3, F8E5M2, F16},
};
use cudakit_stand_in::Machine;

use super::{
    calling::with,
    fake::{Fake, Spy},
    only_in, refusal,
};
use crate::{another_stream, assert_matches, assert_says};

const PRODUCT: Gemm = Gemm::new(2, 4, 8);
const HEURISTIC: &str = "cublasLtMatmulAlgoGetHeuristic";

fn zeros<T: Element>(gpu: &Gpu, len: usize) -> DeviceTensor<T> {
    DeviceTensor::zeros(gpu, [len]).unwrap()
}

/// An input that serves as both `A` and `B` of [`PRODUCT`], and its output.
fn operands(gpu: &Gpu) -> [DeviceTensor<f32>; 2] {
    [32, 8].map(|len| zeros(gpu, len))
}

#[test]
fn an_algorithm_is_chosen_once_for_each_shape_and_alignment() {
    Machine::new().run(|driver| {
        let (gpu, libraries) = with(Library::CublasLt);
        let spy = Spy(&libraries, Library::CublasLt);
        let [x, mut y] = [99, 8].map(|len| zeros::<F16>(&gpu, len));
        let objects = spy.objects();
        let mut multiply = |product, from| {
            libraries
                .gemm(&gpu, &product, x.slice(from..).unwrap(), &x, &mut y)
                .unwrap()
        };
        for (product, from, is_new) in [
            (PRODUCT, 0, true),
            (PRODUCT.alpha(2.0).beta(1.0), 0, false),
            (PRODUCT.transpose_b(true), 0, true),
            (PRODUCT, 1, true),
            (PRODUCT, 3, false),
            (PRODUCT, 8, true),
            (PRODUCT, 32, false),
        ] {
            multiply(product, from);
            assert_eq!(
                spy.names().contains(&HEURISTIC.into()),
                is_new,
                "{product:?} at {from}"
            );
        }
        assert_eq!(
            driver.calls_of(|| multiply(PRODUCT, 0)).1,
            ["cuCtxGetCurrent"]
        );
        assert_eq!(spy.names(), ["cublasLtMatmul"]);

        drop(libraries);
        assert_eq!(objects(), 0);
    });
}

#[test]
fn a_buffer_that_lacks_the_padding_of_its_last_row_gets_another_algorithm() {
    Machine::new().run(|_| {
        let (gpu, libraries) = with(Library::CublasLt);
        let spy = Spy(&libraries, Library::CublasLt);
        let (x, mut y) = (zeros::<F16>(&gpu, 99), zeros::<F16>(&gpu, 8));
        // `A` is two rows of 7, which take 15 elements, or 16 with the padding.
        let product = Gemm::new(2, 4, 7).lda(8);
        for (len, is_new) in [(99, true), (16, false), (15, true)] {
            let a = x.slice(..len).unwrap();
            libraries.gemm(&gpu, &product, a, &x, &mut y).unwrap();
            assert_eq!(spy.names().contains(&HEURISTIC.into()), is_new, "{len}");
        }
    });
}

#[test]
fn each_stream_and_each_graph_has_a_workspace_of_its_own() {
    Machine::new().run(|_| {
        let (gpu, libraries) = with(Library::CublasLt);
        let (spy, [x, mut y]) = (Spy(&libraries, Library::CublasLt), operands(&gpu));
        let last = *libraries.gemm_algorithms().unwrap().last().unwrap();
        assert_eq!(last.to_string(), "cuBLASLt 13.1.0 #8");
        let product = PRODUCT.algorithm(last);

        let [first, second, again] = [&gpu, &another_stream(&gpu), &gpu].map(|queue| {
            libraries.gemm(queue, &product, &x, &x, &mut y).unwrap();
            assert_eq!(spy.calls().pop(), Some(("cublasLtMatmul".into(), 2)));
            spy.workspace()
        });
        assert!(first == again && first != second);

        let mut recorded = Vec::new();
        let _graph = gpu.capture(|recorder| {
            for _ in 0..2 {
                libraries.gemm(recorder, &product, &x, &x, &mut y)?;
                recorded.push(spy.workspace());
            }
            Ok(())
        });
        assert!(recorded[0] == recorded[1] && ![0, first, second].contains(&recorded[0]));
    });
}

#[test]
fn wrong_lengths_and_types_never_reach_the_library() {
    Machine::new().run(|_| {
        let (gpu, libraries) = with(Library::CublasLt);
        let (x, mut y) = (zeros::<F16>(&gpu, 32), zeros::<f32>(&gpu, 8));
        let (one, four) = (zeros::<f32>(&gpu, 1), zeros::<f32>(&gpu, 4));
        let (e4m3, e5m2) = (zeros::<F8E4M3>(&gpu, 32), zeros::<F8E5M2>(&gpu, 32));
        let (extras, mut half) = (GemmExtras::new, zeros::<F16>(&gpu, 8));
        for (refused, words) in [
            (
                libraries.gemm(&gpu, &PRODUCT.batch(2), &x, &x, &mut y),
                "the matrix B must have 64",
            ),
            (
                libraries.gemm(&gpu, &PRODUCT, &x, &e4m3, &mut y),
                "f16 times fp8 E4M3 cannot give f32",
            ),
            (
                libraries.gemm(&gpu, &PRODUCT, &e5m2, &e5m2, &mut y),
                "E5M2 times fp8 E5M2",
            ),
            (
                libraries.gemm_with(&gpu, &PRODUCT, &x, &x, &mut y, extras().bias(&one)),
                "the bias must have 4",
            ),
            (
                libraries.gemm_with(
                    &gpu,
                    &PRODUCT,
                    &x,
                    &x,
                    &mut y,
                    extras().bias(x.slice(..4).unwrap()),
                ),
                "it is of f16, and this product takes one of f32",
            ),
            (
                libraries.gemm_with(&gpu, &PRODUCT, &x, &x, &mut y, extras().scales(&one, &one)),
                "scales are for fp8",
            ),
            (
                libraries.gemm_with(
                    &gpu,
                    &PRODUCT,
                    &e4m3,
                    &e4m3,
                    &mut y,
                    extras().scales(&one, &four),
                ),
                "the scale of B must have 1",
            ),
            (
                libraries.gemm_with(
                    &gpu,
                    &PRODUCT,
                    &e4m3,
                    &e4m3,
                    &mut y,
                    extras().scales(four.slice(1..2).unwrap(), &one),
                ),
                "the scale of A is invalid: it is aligned to 4 bytes, and needs 16",
            ),
            (
                libraries.gemm_with(
                    &gpu,
                    &PRODUCT,
                    &x,
                    &x,
                    &mut half,
                    extras().bias(x.slice(1..5).unwrap()),
                ),
                "the bias is invalid: it is aligned to 2 bytes",
            ),
        ] {
            assert_says(refused.unwrap_err(), &[words]);
        }
        libraries
            .gemm(&gpu, &Gemm::new(0, 4, 8), &x, &x, &mut y)
            .unwrap();
        assert_eq!(
            Spy(&libraries, Library::CublasLt).names(),
            ["cublasLtCreate"]
        );
    });
}

#[test]
fn a_type_that_the_device_lacks_is_an_error_of_its_own() {
    Machine::new().devices([75]).run(|_| {
        let (gpu, libraries) = with(Library::CublasLt);
        let mut y = zeros::<f32>(&gpu, 8);
        let (half, brain, fp8) = (
            zeros::<F16>(&gpu, 32),
            zeros::<Bf16>(&gpu, 32),
            zeros::<F8E4M3>(&gpu, 32),
        );
        libraries
            .gemm(&gpu, &PRODUCT, &half, &half, &mut y)
            .unwrap();
        let (kind, text) = refusal(libraries.gemm(&gpu, &PRODUCT, &brain, &brain, &mut y));
        assert_matches!(
            kind,
            Kind::UnsupportedType {
                element: "bf16",
                ..
            }
        );
        assert_says(text, &["compute capability 8.0", "has 7.5"]);
        assert_says(
            refusal(libraries.gemm(&gpu, &PRODUCT, &fp8, &fp8, &mut y)).1,
            &["8.9"],
        );
    });
}

#[test]
fn a_failure_of_the_library_is_reported_and_leaks_nothing() {
    Machine::new().devices([90, 90]).run(|_| {
        let ((gpu, libraries), other) = (with(Library::CublasLt), Gpu::open(1).unwrap());
        let (spy, [x, mut y]) = (Spy(&libraries, Library::CublasLt), operands(&gpu));
        assert_matches!(
            libraries.gemm(&other, &PRODUCT, &x, &x, &mut y),
            Err(Error::ForeignStream)
        );
        let foreign = zeros::<f32>(&other, 32);
        assert_matches!(
            libraries.gemm(&gpu, &PRODUCT, &x, &foreign, &mut y),
            Err(Error::ForeignBuffer)
        );

        spy.fail(HEURISTIC, 15);
        let (kind, text) = refusal(libraries.gemm(&gpu, &PRODUCT, &x, &x, &mut y));
        assert_matches!(kind, Kind::NoAlgorithm { .. });
        assert_says(
            text,
            &[
                "no algorithm for this product",
                "B is stored as 8 by 4 of f32",
            ],
        );
        spy.fail("cublasLtMatrixLayoutSet", 7);
        assert_matches!(
            refusal(libraries.gemm(&gpu, &PRODUCT, &x, &x, &mut y)).0,
            Kind::Call { code: 7, .. }
        );
        // The handle stays.
        assert_eq!(spy.objects()(), 1);
    });
}

#[test]
fn no_workspace_is_made_inside_the_applications_capture() {
    Machine::new().run(|_| {
        let (gpu, folder) = (
            another_stream(&Gpu::open(0).unwrap()),
            tempfile::tempdir().unwrap(),
        );
        Fake::new(Library::CublasLt).install(folder.path());
        let libraries = Libraries::new(&gpu, only_in(&folder));
        let [x, mut y] = operands(&gpu);
        let product = PRODUCT.algorithm(libraries.gemm_algorithms().unwrap()[1]);
        gpu.stream()
            .begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)
            .unwrap();
        assert_says(
            libraries.gemm(&gpu, &product, &x, &x, &mut y).unwrap_err(),
            &["run it once before"],
        );
        unsafe { result::stream::end_capture(gpu.stream().cu_stream()) }.unwrap();
        libraries.gemm(&gpu, &product, &x, &x, &mut y).unwrap();
    });
}
