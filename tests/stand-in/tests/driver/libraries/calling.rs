//! What cuBLAS and cuDNN are asked to do.

use cudakit::{
    Conv2d, DeviceTensor, Error, Gpu, Libraries, Library, LibraryErrorKind as Kind, Math, Null,
    Sgemm,
    dnn::{Plan, PlanOptions},
    symbols,
};
use cudakit_stand_in::Machine;
use tempfile::tempdir;

use super::{
    fake::{Fake, Spy},
    only_in, refusal,
};
use crate::{assert_matches, assert_says};

const PRODUCT: Sgemm = Sgemm::new(2, 3, 4);
const CONV: Conv2d = Conv2d::new([1, 2, 3, 3], [4, 2, 2, 2]);
const NOT_SUPPORTED: i32 = 3000;
const EXECUTION_FAILED: i32 = 5000;

pub fn with(library: Library) -> (Gpu, Libraries) {
    let (gpu, folder) = (Gpu::open(0).unwrap(), tempdir().unwrap());
    Fake::new(library).install(folder.path());
    let libraries = Libraries::new(&gpu, only_in(&folder));
    libraries.load(library).unwrap();
    (gpu, libraries)
}

fn tensors<const N: usize>(gpu: &Gpu, lengths: [usize; N]) -> [DeviceTensor<f32>; N] {
    lengths.map(|length| DeviceTensor::zeros(gpu, [length]).unwrap())
}

#[test]
fn a_repeated_product_is_one_call_and_a_change_of_math_one_more() {
    Machine::new().run(|driver| {
        let (gpu, libraries) = with(Library::Cublas);
        let (spy, [a, b, mut c]) = (Spy(&libraries, Library::Cublas), tensors(&gpu, [8, 12, 6]));
        let mut multiply = |product| libraries.sgemm(&gpu, &product, &a, &b, &mut c).unwrap();
        multiply(PRODUCT);
        spy.calls();
        assert_eq!(driver.calls_of(|| multiply(PRODUCT)).1, ["cuCtxGetCurrent"]);
        assert_eq!(spy.names(), ["cublasSgemm_v2"]);

        // cuBLAS gets the operands the other way round.
        multiply(PRODUCT.math(Math::Tf32).transpose_b(true));
        assert_eq!(
            spy.calls(),
            [
                ("cublasSetMathMode".into(), 3),
                ("cublasSgemm_v2".into(), 1)
            ]
        );
    });
}

#[test]
fn tf32_is_not_asked_for_where_it_would_read_past_a_buffer() {
    Machine::new().run(|_| {
        let (gpu, libraries) = with(Library::Cublas);
        let spy = Spy(&libraries, Library::Cublas);
        // `B` is four rows of 3, which take 15 elements, or 16 with the padding.
        let product = PRODUCT.ldb(4).math(Math::Tf32);
        for (len, mode) in [(16, 3), (15, 2)] {
            let [a, b, mut c] = tensors(&gpu, [8, len, 6]);
            libraries.sgemm(&gpu, &product, &a, &b, &mut c).unwrap();
            assert!(spy.calls().contains(&("cublasSetMathMode".into(), mode)));
        }
    });
}

#[test]
fn a_short_buffer_or_another_contexts_never_reaches_cublas() {
    Machine::new().devices([90, 90]).run(|_| {
        let ((gpu, libraries), other) = (with(Library::Cublas), Gpu::open(1).unwrap());
        let ([a, b, mut c], [foreign]) = (tensors(&gpu, [8, 12, 6]), tensors(&other, [8]));
        assert_matches!(
            libraries.sgemm(&gpu, &PRODUCT.ldc(4), &a, &b, &mut c),
            Err(Error::Length {
                what: "the matrix C",
                expected: 7,
                actual: 6,
                ..
            })
        );
        assert_matches!(
            libraries.sgemm(&other, &PRODUCT, &a, &b, &mut c),
            Err(Error::ForeignStream)
        );
        assert_matches!(
            libraries.sgemm(&gpu, &PRODUCT, &foreign, &b, &mut c),
            Err(Error::ForeignBuffer)
        );
        assert!(
            !Spy(&libraries, Library::Cublas)
                .names()
                .contains(&"cublasSgemm_v2".into())
        );
    });
}

#[test]
fn a_lent_handle_blocks_no_product_and_is_reset_before_its_next() {
    Machine::new().run(|_| {
        let (gpu, libraries) = with(Library::Cublas);
        let (spy, [a, b, mut c]) = (Spy(&libraries, Library::Cublas), tensors(&gpu, [8, 12, 6]));
        let objects = spy.objects();
        let guard = libraries.blas(&gpu).unwrap();
        libraries.sgemm(&gpu, &PRODUCT, &a, &b, &mut c).unwrap();
        assert_eq!(objects(), 2);
        drop(guard);

        spy.calls();
        libraries.sgemm(&gpu, &PRODUCT, &a, &b, &mut c).unwrap();
        let reset = [
            "SetStream_v2",
            "SetPointerMode_v2",
            "SetAtomicsMode",
            "SetSmCountTarget",
        ];
        let expected = reset.into_iter().chain(["SetMathMode", "Sgemm_v2"]);
        assert_eq!(
            spy.calls(),
            Vec::from_iter(expected.map(|it| (format!("cublas{it}"), 0)))
        );
        drop(libraries);
        assert_eq!(objects(), 0);
    });
}

#[test]
fn a_graph_keeps_the_handle_and_one_workspace_which_no_later_product_gets() {
    Machine::new().run(|driver| {
        let (gpu, libraries) = with(Library::Cublas);
        let (spy, [a, b, mut c]) = (Spy(&libraries, Library::Cublas), tensors(&gpu, [8, 12, 6]));
        let (graph, calls) = driver.calls_of(|| {
            gpu.capture(|it| (0..2).try_for_each(|_| libraries.sgemm(it, &PRODUCT, &a, &b, &mut c)))
        });
        assert_eq!(calls.iter().filter(|it| it.contains("Alloc")).count(), 1);
        let lent = spy
            .names()
            .into_iter()
            .filter(|it| it == "cublasSetWorkspace_v2");
        assert_eq!(lent.count(), 2);

        libraries.sgemm(&gpu, &PRODUCT, &a, &b, &mut c).unwrap();
        assert_eq!(spy.names(), ["cublasSetStream_v2", "cublasSgemm_v2"]);

        let objects = spy.objects();
        drop(libraries);
        assert_eq!(objects(), 1);
        drop(graph.unwrap());
        assert_eq!(objects(), 0);
    });
}

#[test]
fn a_plan_takes_the_first_algorithm_that_its_options_allow() {
    Machine::new().run(|_| {
        let ((_, libraries), options) = (with(Library::Cudnn), PlanOptions::new());
        for (conv, options, algorithm, is_fused) in [
            (CONV, options, "GEMM", false),
            (CONV, options.deterministic(false), "WINOGRAD", false),
            (
                CONV,
                options.workspace_limit(1000),
                "IMPLICIT_PRECOMP_GEMM",
                false,
            ),
            (CONV.relu(true), options, "GEMM", true),
            (CONV.bias(true), options, "IMPLICIT_PRECOMP_GEMM", true),
        ] {
            let plan = Plan::new(&libraries, &conv, &options).unwrap();
            assert_eq!(
                (plan.algorithm(), plan.is_fused()),
                (Some(algorithm), is_fused)
            );
        }
        let (kind, text) = refusal(Plan::new(&libraries, &CONV, &options.workspace_limit(999)));
        assert_matches!(kind, Kind::NoAlgorithm { .. });
        assert_says(
            text,
            &[
                "WINOGRAD: it is not deterministic",
                "a workspace of 1000 bytes",
            ],
        );
    });
}

#[test]
fn where_cudnn_will_not_fuse_the_rest_follows_in_calls_of_its_own() {
    Machine::new().run(|_| {
        let (gpu, libraries) = with(Library::Cudnn);
        let spy = Spy(&libraries, Library::Cudnn);
        spy.fail("cudnnConvolutionBias", NOT_SUPPORTED);
        let conv = CONV.bias(true).relu(true);
        let plan = Plan::new(&libraries, &conv, &PlanOptions::new()).unwrap();
        assert!(!plan.is_fused());

        let [x, w, bias, mut y] = tensors(&gpu, [18, 32, 4, 16]);
        spy.calls();
        assert_matches!(
            plan.run(&gpu, &x, &w, Null, Null, &mut y),
            Err(Error::Length {
                what: "the bias",
                ..
            })
        );
        plan.run(&gpu, &x, &w, &bias, Null, &mut y).unwrap();
        assert_eq!(
            spy.names(),
            [
                "cudnnConvolutionForward",
                "cudnnAddTensor",
                "cudnnActivationForward"
            ]
        );
    });
}

#[test]
fn a_failure_of_any_call_in_planning_is_reported_and_leaks_nothing() {
    Machine::new().run(|_| {
        let (_, libraries) = with(Library::Cudnn);
        let (spy, mut failures) = (Spy(&libraries, Library::Cudnn), 0);
        for name in symbols::required(Library::Cudnn) {
            spy.fail(name, EXECUTION_FAILED);
            if let failure @ Err(_) = Plan::new(&libraries, &CONV.relu(true), &PlanOptions::new()) {
                assert_says(
                    refusal(failure).1,
                    &[name, "5000", "THE_STATUS (the detail)"],
                );
                failures += 1;
            }
        }
        assert_eq!(failures, 15);
        let objects = spy.objects();
        drop(libraries);
        assert_eq!(objects(), 0);
    });
}
