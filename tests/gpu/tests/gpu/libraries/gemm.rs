//! Products through cuBLASLt, in each element type.

use std::thread;

use cudakit::{
    Activation, DeviceTensor, Error, Gemm, GemmElement, GemmExtras, Gpu, Libraries,
    LibraryErrorKind, Math, Queue,
    types::{Bf16, F8E4M3},
};
use cudakit_gpu_tests::{Dice, another_stream};
use half::{bf16, f16};

use super::libraries;
use crate::Result;

/// An element type, on the host.
trait Float: GemmElement {
    /// The relative error of rounding to it.
    const EPSILON: f32;

    fn round(value: f32) -> Self;
    fn widen(self) -> f32;
}

macro_rules! floats {
    ($($type:ty: $bits:literal, $round:expr;)*) => {$(
        impl Float for $type {
            const EPSILON: f32 = 1.0 / (1 << $bits) as f32;

            fn round(value: f32) -> Self {
                $round(value)
            }

            fn widen(self) -> f32 {
                self.into()
            }
        }
    )*};
}
floats! {
    f32: 23, f32::from;
    f16: 10, f16::from_f32;
    bf16: 7, bf16::from_f32;
    float8::F8E4M3: 3, float8::F8E4M3::from_f32;
    float8::F8E5M2: 2, float8::F8E5M2::from_f32;
}

/// A batch of products with every setting random, and the CPU's result.
///
/// Its numbers are quarters from -1 to 1, which every type holds, so its sums are exact in any order.
struct Case {
    gemm: Gemm,
    /// `A`, `B`, `C` and the bias, which is empty if there is none.
    operands: [Vec<f32>; 4],
    scales: Option<[f32; 2]>,
    /// The elements before each operand in its buffer, which spoil its alignment.
    offsets: [usize; 4],
    expected: Vec<f32>,
    /// The error that is allowed besides the result's rounding. The device's `tanh` is approximate.
    slack: f32,
    /// Its rows do not end at multiples of 16 bytes, so fp8 may have no algorithm for it.
    may_be_refused: bool,
}

impl Case {
    /// Each size is zero one time in ten. With `is_fp8`, it keeps to the transposes that fp8 has.
    fn random(dice: &mut Dice, is_fp8: bool) -> Result<Self> {
        let unit = if is_fp8 {
            [4, 16, 16][dice.below(3)]
        } else {
            [1, 8][dice.below(2)]
        };
        let may_be_refused = is_fp8 && unit < 16;
        let mut size = |most, unit| dice.below(10).min(1) * (1 + dice.below(most / unit)) * unit;
        let (mut m, mut n, mut k, count) =
            (size(70, 1), size(70, unit), size(200, unit), size(3, 1));
        // Narrow products have kernels of their own, and long sums are split.
        match dice.below(6) {
            0 => m = m.min(1),
            1 => n = n.min(unit),
            2 => (m, n, k) = (m.min(16), n.min(16), k * 64),
            _ => {}
        }
        let flips = [false, true].map(|fixed| if is_fp8 { fixed } else { dice.below(2) == 1 });
        let (alpha, beta) = (
            [1.0, 1.0, -0.5, 0.0][dice.below(4)],
            [0.0, 1.0, -2.0][dice.below(3)],
        );
        let activation = [Activation::None, Activation::Relu, Activation::Gelu][dice.below(3)];
        let flip = |(rows, columns), flipped| {
            if flipped {
                (columns, rows)
            } else {
                (rows, columns)
            }
        };
        let stored = [flip((m, k), flips[0]), flip((k, n), flips[1]), (m, n)];
        // From here on, rows of any length may be padded, which lets cuBLASLt load whole vectors.
        let unit = unit.max(if is_fp8 { 16 } else { 1 << dice.below(4) });
        let mut ld =
            stored.map(|(_, columns)| columns.next_multiple_of(unit) + dice.below(3) * unit);
        let mut strides = [0, 1, 2].map(|it| stored[it].0 * ld[it] + dice.below(3) * unit);
        if let shared @ 0..2 = dice.below(4) {
            strides[shared] = 0;
        }
        // The results lie side by side.
        if dice.below(3) == 0 {
            (ld[2], strides[2]) = (n * count.max(1), n);
        }
        let gemm = Gemm::new(m, n, k)
            .transpose_a(flips[0])
            .transpose_b(flips[1]);
        let gemm = gemm.alpha(alpha).beta(beta).activation(activation);
        let gemm = gemm.math([Math::Fp32, Math::Tf32][dice.below(2)]);
        let gemm = gemm.lda(ld[0]).ldb(ld[1]).ldc(ld[2]).batch(count);
        let gemm = gemm
            .stride_a(strides[0])
            .stride_b(strides[1])
            .stride_c(strides[2]);

        let [a, b, c] = gemm.lengths()?;
        // Half of the buffers have elements to spare.
        let lengths = [a, b, c, n * dice.below(2)]
            .map(|len| len + len.min(1) * dice.below(2) * dice.below(12));
        let mut quarters = |len| Vec::from_iter((0..len).map(|_| dice.below(9) as f32 / 4.0 - 1.0));
        let [a, b, mut c, bias] = lengths.map(&mut quarters);
        let scales = is_fp8.then_some([0.5, 4.0]);
        if beta == 0.0 {
            c.fill(f32::NAN);
        }
        let mut expected = c.clone();
        for (index, i, j) in (0..count * m * n).map(|at| (at / (m * n), at / n % m, at % n)) {
            let place = |operand: usize, (row, column): (usize, usize)| {
                index * strides[operand] + row * ld[operand] + column
            };
            let term =
                |l| a[place(0, flip((i, l), flips[0]))] * b[place(1, flip((l, j), flips[1]))];
            let scale = alpha * scales.map_or(1.0, |[a, b]| a * b);
            let result = &mut expected[place(2, (i, j))];
            let kept = if beta == 0.0 { 0.0 } else { beta * *result };
            let x = scale * (0..k).map(term).sum::<f32>() + kept + bias.get(j).unwrap_or(&0.0);
            *result = match activation {
                Activation::Relu => x.max(0.0),
                Activation::Gelu => {
                    0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh())
                }
                _ => x,
            };
        }
        Ok(Self {
            gemm,
            operands: [a, b, c, bias],
            scales,
            offsets: [unit, unit, unit, 8].map(|unit| dice.below(3) * unit),
            expected,
            may_be_refused,
            slack: if activation == Activation::Gelu {
                2e-3
            } else {
                0.0
            },
        })
    }

    /// A buffer that ends where the operand's elements do, so that the sanitizer sees any access past it.
    fn upload<T: Float>(
        &self,
        gpu: &Gpu,
        operand: usize,
    ) -> std::result::Result<DeviceTensor<T>, Error> {
        let before = std::iter::repeat_n(&0.0, self.offsets[operand]);
        let values = Vec::from_iter(
            before
                .chain(&self.operands[operand])
                .map(|&it| T::round(it)),
        );
        DeviceTensor::from_slice(gpu, [values.len()], &values)
    }

    fn enqueue<A: Float, B: Float, C: Float, Bias: Float>(
        &self,
        (gpu, libraries): &(Gpu, Libraries),
        queue: &impl Queue,
        c: &mut DeviceTensor<C>,
    ) -> std::result::Result<(), Error> {
        let (a, b, bias) = (
            self.upload::<A>(gpu, 0)?,
            self.upload::<B>(gpu, 1)?,
            self.upload::<Bias>(gpu, 3)?,
        );
        let [from_a, from_b, from_c, from_bias] = self.offsets;
        let (a, b, c, bias) = (
            a.slice(from_a..)?,
            b.slice(from_b..)?,
            c.slice_mut(from_c..)?,
            bias.slice(from_bias..)?,
        );
        let scale = |value| DeviceTensor::from_slice(gpu, [1], &[value]);
        let (gemm, extras) = (&self.gemm, GemmExtras::new());
        match (bias.is_empty(), self.scales) {
            (true, None) => libraries.gemm(queue, gemm, a, b, c),
            (false, None) => libraries.gemm_with(queue, gemm, a, b, c, extras.bias(bias)),
            (true, Some([x, y])) => {
                libraries.gemm_with(queue, gemm, a, b, c, extras.scales(&scale(x)?, &scale(y)?))
            }
            (false, Some([x, y])) => libraries.gemm_with(
                queue,
                gemm,
                a,
                b,
                c,
                extras.bias(bias).scales(&scale(x)?, &scale(y)?),
            ),
        }
    }

    fn check<C: Float>(&self, found: &[C]) -> Result {
        let (before, found) = found.split_at(self.offsets[2]);
        assert!(before.iter().all(|it| it.widen() == 0.0));
        for (found, &expected) in found.iter().map(|it| it.widen()).zip(&self.expected) {
            let is_near = (found - expected).abs() <= expected.abs() * C::EPSILON + self.slack;
            if !(is_near || (found.is_nan() && expected.is_nan())) {
                return Err(format!("{found} is not {expected}").into());
            }
        }
        Ok(())
    }
}

/// Runs seeded cases: every third in a graph, and each with the next of the algorithms.
fn matches_the_cpu<A: Float, B: Float, C: Float, Bias: Float>(seed: u64) -> Result {
    let (both, mut dice) = (libraries()?, Dice::new(seed));
    let (gpu, algorithms) = (&both.0, both.1.gemm_algorithms()?);
    let mut failures = Vec::new();
    for (index, &algorithm) in algorithms.iter().cycle().take(1000).enumerate() {
        let mut case = Case::random(&mut dice, size_of::<A>() == 1)?;
        case.gemm = case.gemm.algorithm(algorithm);
        let mut c = case.upload::<C>(gpu, 2)?;
        let ran = match index % 3 {
            0 => gpu
                .capture(|recorder| case.enqueue::<A, B, C, Bias>(&both, recorder, &mut c))
                .and_then(|graph| graph.launch(gpu)),
            _ => case.enqueue::<A, B, C, Bias>(&both, gpu, &mut c),
        };
        if let Err(Error::Library(error)) = &ran
            && matches!(error.kind(), LibraryErrorKind::NoAlgorithm { .. })
            && case.may_be_refused
        {
            continue;
        }
        if let Err(error) = ran
            .map_err(Into::into)
            .and_then(|()| case.check(&c.to_vec(gpu)?))
        {
            let (bias, offsets) = (case.operands[3].len(), case.offsets);
            failures.push(format!(
                "{error}\n  {:?}, bias of {bias}, at {offsets:?}",
                case.gemm
            ));
        }
    }
    assert!(
        failures.is_empty(),
        "{} failed:\n{}",
        failures.len(),
        failures.join("\n")
    );
    Ok(())
}

macro_rules! types {
    ($($name:ident: $a:ty, $b:ty => $c:ty, bias $bias:ty;)*) => {$(
        #[test]
        #[ignore = "needs a GPU"]
        fn $name() -> Result {
            matches_the_cpu::<$a, $b, $c, $bias>(stringify!($name).bytes().map(u64::from).sum())
        }
    )*};
}
types! {
    f32_matches_the_cpu: f32, f32 => f32, bias f32;
    f16_matches_the_cpu: f16, f16 => f16, bias f16;
    f16_to_f32_matches_the_cpu: f16, f16 => f32, bias f32;
    bf16_matches_the_cpu: bf16, bf16 => bf16, bias bf16;
    bf16_to_f32_matches_the_cpu: bf16, bf16 => f32, bias f32;
    e4m3_to_bf16_matches_the_cpu: float8::F8E4M3, float8::F8E4M3 => bf16, bias bf16;
    e4m3_e5m2_to_f16_matches_the_cpu: float8::F8E4M3, float8::F8E5M2 => f16, bias f16;
    e5m2_e4m3_to_f32_matches_the_cpu: float8::F8E5M2, float8::F8E4M3 => f32, bias bf16;
}

#[test]
#[ignore = "needs a GPU"]
fn a_long_sum_is_never_rounded_to_the_type_of_the_result() -> Result {
    const K: usize = 1 << 16;

    // The halves of each sum are far too large for f16, and cancel but for 1.
    let (gpu, libraries) = libraries()?;
    let mut row =
        Vec::from_iter((0..K).map(|at| f16::from_f32(if at < K / 2 { 128.0 } else { -128.0 })));
    row[0] = f16::from_f32(129.0);
    let a = DeviceTensor::from_slice(&gpu, [16, K], &row.repeat(16))?;
    let b = DeviceTensor::from_slice(&gpu, [16, K], &vec![f16::ONE; 16 * K])?;
    for algorithm in libraries.gemm_algorithms()? {
        let mut c = DeviceTensor::<f16>::zeros(&gpu, [16, 16])?;
        let product = Gemm::new(16, 16, K).transpose_b(true).algorithm(algorithm);
        libraries.gemm(&gpu, &product, &a, &b, &mut c)?;
        assert_eq!(c.to_vec(&gpu)?, [f16::ONE; 256], "{algorithm}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_of_products_has_no_allocation_and_outlives_its_libraries() -> Result {
    let (gpu, libraries) = libraries()?;
    // So narrow a product is split along `k`, which takes the workspace.
    let x = DeviceTensor::from_slice(&gpu, [8, 1 << 15], &vec![bf16::ONE; 8 << 15])?;
    let mut y = DeviceTensor::<f32>::zeros(&gpu, [8, 8])?;
    let product = Gemm::new(8, 8, 1 << 15).transpose_b(true).beta(1.0);
    let graph = gpu.capture(|recorder| libraries.gemm(recorder, &product, &x, &x, &mut y))?;
    assert!(!graph.to_dot()?.contains("MEM_ALLOC"));
    drop((libraries, x));
    graph.launch(&gpu)?;
    graph.launch(&gpu)?;
    assert_eq!(y.to_vec(&gpu)?, [65536.0; 64]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn threads_multiply_at_once_on_streams_of_their_own_and_on_cudarcs_slices() -> Result {
    let (gpu, libraries) = libraries()?;
    let multiply = |value: f32| {
        let gpu = another_stream(&gpu);
        let x = gpu
            .stream()
            .clone_htod(&vec![bf16::from_f32(value); 8 << 14])?;
        let bias = gpu.stream().clone_htod(&[value; 8])?;
        let mut y = gpu.stream().alloc_zeros::<f32>(64)?;
        let product = Gemm::new(8, 8, 1 << 14).transpose_b(true).beta(1.0);
        for _ in 0..20 {
            libraries.gemm_with(
                &gpu,
                &product,
                &x,
                &x,
                &mut y,
                GemmExtras::new().bias(&bias),
            )?;
        }
        assert_eq!(
            gpu.stream().clone_dtoh(&y)?,
            [20.0 * (value * value * 16384.0 + value); 64]
        );
        Ok::<_, Error>(())
    };
    thread::scope(|scope| {
        let threads = [1.0, 2.0, 3.0, 4.0].map(|value| scope.spawn(move || multiply(value)));
        Ok(threads.into_iter().try_for_each(|it| it.join().unwrap())?)
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_layout_that_fp8_lacks_is_refused_with_the_way_out() -> Result {
    let (gpu, libraries) = libraries()?;
    let x = DeviceTensor::<F8E4M3>::zeros(&gpu, [17, 17])?;
    let mut y = DeviceTensor::<Bf16>::zeros(&gpu, [17, 17])?;
    let Err(Error::Library(error)) = libraries.gemm(&gpu, &Gemm::new(17, 17, 17), &x, &x, &mut y)
    else {
        panic!("it was not refused");
    };
    assert!(
        matches!(error.kind(), LibraryErrorKind::NoAlgorithm { .. }),
        "{error}"
    );
    assert!(error.to_string().contains("transpose_b(true)"), "{error}");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn results_side_by_side_get_their_bias_after_a_long_sum() -> Result {
    const K: usize = 1 << 14;

    let (gpu, libraries) = libraries()?;
    let filled =
        |len, value| DeviceTensor::from_slice(&gpu, [len], &vec![bf16::from_f32(value); len]);
    let (x, bias) = (filled(3 * 16 * K, 1.0)?, filled(16, 4096.0)?);
    let product = Gemm::new(16, 16, K)
        .transpose_b(true)
        .beta(1.0)
        .batch(3)
        .ldc(48)
        .stride_c(16);
    for algorithm in libraries.gemm_algorithms()? {
        let (mut y, extras) = (filled(16 * 48, -128.0)?, GemmExtras::new().bias(&bias));
        libraries.gemm_with(&gpu, &product.algorithm(algorithm), &x, &x, &mut y, extras)?;
        assert_eq!(
            y.to_vec(&gpu)?,
            [bf16::from_f32(20352.0); 16 * 48],
            "{algorithm}"
        );
    }
    Ok(())
}
