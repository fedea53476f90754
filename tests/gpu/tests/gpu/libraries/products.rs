//! Matrix products.

use std::{ffi::c_void, mem::transmute, thread};

use cudakit::{DeviceTensor, Gpu, Library, Math, Sgemm, SgemmBatched};
use network_example::Random;

use super::{distance, libraries, upload};
use crate::Result;

/// A batch of products, with its operands and the CPU's result.
struct Case {
    batch: SgemmBatched,
    operands: [Vec<f32>; 3],
    expected: Vec<f32>,
}

impl Case {
    /// Every setting is random, and each size is zero one time in ten.
    fn random(random: &mut Random) -> Result<Self> {
        let sizes = [70, 70, 70, 4].map(|most| random.below(10).min(1) * (1 + random.below(most)));
        Self::new(random, sizes, Math::Fp32)
    }

    fn new(random: &mut Random, [m, n, k, count]: [usize; 4], math: Math) -> Result<Self> {
        let [transpose_a, transpose_b] = [(); 2].map(|()| random.below(2) == 1);
        let (alpha, beta) = (
            [1.0, -0.5][random.below(2)],
            [0.0, 1.0, -2.0][random.below(3)],
        );
        let stored = [(m, k, transpose_a), (k, n, transpose_b), (m, n, false)].map(
            |(rows, columns, flip)| {
                if flip {
                    (columns, rows)
                } else {
                    (rows, columns)
                }
            },
        );
        let unit = 1 << random.below(3);
        let ld = stored.map(|(_, columns)| columns.next_multiple_of(unit) + random.below(3) * unit);
        let mut strides = [0, 1, 2].map(|it| stored[it].0 * ld[it] + random.below(3) * unit);
        if let shared @ 0..2 = random.below(4) {
            strides[shared] = 0;
        }
        let each = Sgemm::new(m, n, k)
            .transpose_a(transpose_a)
            .transpose_b(transpose_b);
        let each = each
            .alpha(alpha)
            .beta(beta)
            .lda(ld[0])
            .ldb(ld[1])
            .ldc(ld[2])
            .math(math);
        let batch = SgemmBatched::new(each, count);
        let batch = batch
            .stride_a(strides[0])
            .stride_b(strides[1])
            .stride_c(strides[2]);

        let [a, b, mut c] = batch.lengths()?.map(|length| random.floats(length, 1.0));
        if beta == 0.0 {
            c.fill(f32::NAN);
        }
        let mut expected = c.clone();
        for (index, i, j) in (0..count * m * n).map(|at| (at / (m * n), at / n % m, at % n)) {
            let place = |operand: usize, row, column, flip| {
                let (row, column): (usize, usize) =
                    if flip { (column, row) } else { (row, column) };
                index * strides[operand] + row * ld[operand] + column
            };
            let term = |l| {
                f64::from(a[place(0, i, l, transpose_a)])
                    * f64::from(b[place(1, l, j, transpose_b)])
            };
            let result = &mut expected[place(2, i, j, false)];
            let kept = if beta == 0.0 { 0.0 } else { beta * *result };
            *result = alpha * (0..k).map(term).sum::<f64>() as f32 + kept;
        }
        Ok(Self {
            batch,
            operands: [a, b, c],
            expected,
        })
    }

    fn upload(&self, gpu: &Gpu) -> Result<[DeviceTensor<f32>; 3]> {
        let [a, b, c] = self.operands.each_ref().map(|it| upload(gpu, it));
        Ok([a?, b?, c?])
    }

    #[track_caller]
    fn check(&self, found: &[f32]) {
        let distance = distance(found, &self.expected);
        assert!(distance < 5e-5, "off by {distance}: {:?}", self.batch);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn products_of_random_shapes_match_the_cpu_and_leave_the_gaps_alone() -> Result {
    let ((gpu, libraries), mut random) = (libraries()?, Random(1));
    for _ in 0..400 {
        let case = Case::random(&mut random)?;
        let [a, b, mut c] = case.upload(&gpu)?;
        libraries.sgemm_batched(&gpu, &case.batch, &a, &b, &mut c)?;
        case.check(&c.to_vec(&gpu)?);
    }
    Ok(())
}

/// With TF32's kernels, compute-sanitizer reports reads past the end of `A` here.
#[test]
#[ignore = "needs a GPU"]
fn tf32_stays_inside_buffers_that_lack_the_padding_of_their_last_rows() -> Result {
    let ((gpu, libraries), mut random) = (libraries()?, Random(4));
    for _ in 0..600 {
        let sizes = [170, 170, 170, 2].map(|most| 1 + random.below(most));
        let case = Case::new(&mut random, sizes, Math::Tf32)?;
        let [a, b, mut c] = case.upload(&gpu)?;
        libraries.sgemm_batched(&gpu, &case.batch, &a, &b, &mut c)?;
        let error = distance(&c.to_vec(&gpu)?, &case.expected);
        assert!(error < 5e-2, "off by {error}: {:?}", case.batch);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_product_takes_unaligned_views_of_cudarcs_slices() -> Result {
    let ((gpu, libraries), mut random) = (libraries()?, Random(2));
    let case = Case::new(&mut random, [64, 64, 64, 1], Math::Fp32)?;
    let shifted = case
        .operands
        .each_ref()
        .map(|it| [&[0.0], &it[..]].concat());
    let [a, b, mut c] = shifted.map(|it| gpu.stream().clone_htod(&it).unwrap());
    libraries.sgemm_batched(
        &gpu,
        &case.batch,
        a.slice(1..),
        b.slice(1..),
        c.slice_mut(1..),
    )?;
    case.check(&gpu.stream().clone_dtoh(&c)?[1..]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn tf32_rounds_and_the_next_strict_product_does_not() -> Result {
    let (gpu, libraries) = libraries()?;
    for (math, errors) in [(Math::Tf32, 5e-4..5e-2), (Math::Fp32, 0.0..5e-5)] {
        let case = Case::new(&mut Random(3), [128, 128, 128, 1], math)?;
        let [a, b, mut c] = case.upload(&gpu)?;
        libraries.sgemm_batched(&gpu, &case.batch, &a, &b, &mut c)?;
        let error = distance(&c.to_vec(&gpu)?, &case.expected);
        assert!(errors.contains(&error), "{math:?} is off by {error}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_of_products_outlives_its_libraries_and_can_be_updated() -> Result {
    let (gpu, libraries) = libraries()?;
    // A long sum of few results, which cuBLAS splits through its workspace.
    let (product, k) = (Sgemm::new(16, 16, 1 << 16), 1 << 16);
    let ones = upload(&gpu, &vec![1.0; 16 * k])?;
    let mut c = DeviceTensor::zeros(&gpu, [16, 16])?;

    let mut graph = gpu.capture(|it| libraries.sgemm(it, &product, &ones, &ones, &mut c))?;
    assert!(!graph.to_dot()?.contains("MEM_ALLOC"));
    graph.launch(&gpu)?;
    assert_eq!(c.to_vec(&gpu)?, [k as f32; 256]);

    let allocations = |it: cudakit::Telemetry| it.device_pool_hits() + it.device_pool_misses();
    let before = allocations(gpu.telemetry());
    graph.update(|it| libraries.sgemm(it, &product.alpha(2.0), &ones, &ones, &mut c))?;
    assert_eq!(allocations(gpu.telemetry()), before);
    drop((libraries, ones));
    graph.launch(&gpu)?;
    assert_eq!(c.to_vec(&gpu)?, [2.0 * k as f32; 256]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn threads_multiply_at_once_on_their_own_streams() -> Result {
    let (gpu, libraries) = libraries()?;
    let work = |seed| -> Result {
        let (stream, mut random) = (gpu.context().new_stream()?, Random(seed));
        for _ in 0..20 {
            let case = Case::random(&mut random)?;
            let [a, b, mut c] = case.upload(&gpu)?;
            libraries.sgemm_batched(&stream, &case.batch, &a, &b, &mut c)?;
            case.check(&c.to_vec(&gpu)?);
        }
        Ok(())
    };
    thread::scope(|scope| {
        for seed in 10..14 {
            scope.spawn(move || work(seed).unwrap());
        }
    });
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_borrowers_modes_do_not_reach_the_next_product() -> Result {
    type Set = unsafe extern "system" fn(*mut c_void, u32) -> u32;
    const DEVICE_POINTERS: u32 = 1;
    const TF32: u32 = 3;

    let (gpu, libraries) = libraries()?;
    let blas = libraries.blas(&gpu)?;
    for (name, mode) in [
        ("cublasSetPointerMode_v2", DEVICE_POINTERS),
        ("cublasSetMathMode", TF32),
    ] {
        let set = libraries.symbol(Library::Cublas, name)?.as_ptr();
        // SAFETY: both take a handle and a mode.
        let status = unsafe { transmute::<*mut c_void, Set>(set)(blas.handle(), mode) };
        assert_eq!(status, 0);
    }
    drop(blas);

    let case = Case::new(&mut Random(3), [128, 128, 128, 1], Math::Fp32)?;
    let [a, b, mut c] = case.upload(&gpu)?;
    libraries.sgemm_batched(&gpu, &case.batch, &a, &b, &mut c)?;
    case.check(&c.to_vec(&gpu)?);
    Ok(())
}
