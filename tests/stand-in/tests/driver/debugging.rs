//! Launches and replays under `CUDAKIT_DEBUG`.

use cudakit::{
    Aliased, CallCache, DeviceTensor, Error, Gpu, KernelError, KernelErrorKind, Launch, Null, Ptr,
    PtrMut, Queue,
    cudarc::driver::{result, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL},
};
use cudakit_stand_in::{Driver, Machine, State, start_watchdog};

use crate::{
    another_stream,
    areas::{self, Math},
    assert_matches, assert_says,
};

const ILLEGAL_ADDRESS: u32 = 700;

fn debugging() -> Machine {
    Machine::new().variable("CUDAKIT_DEBUG", "1")
}

fn number(bytes: &[u8]) -> usize {
    let bytes = bytes.iter().rev();
    bytes.fold(0, |number, &byte| number << 8 | usize::from(byte))
}

/// Opens the device. There `axpy` copies `n` floats from `x` to `y`, and faults if either is null.
fn open(driver: &Driver) -> (Gpu, Math) {
    let effect = |state: &mut State, launch: &cudakit_stand_in::Launch| {
        let [x, y, n] = [1, 2, 3].map(|at| number(&launch.args[at]));
        if x == 0 || y == 0 {
            return state.fail("cuStreamSynchronize", ILLEGAL_ADDRESS);
        }
        let values = state.device(x, 4 * n).unwrap().to_vec();
        state.device(y, 4 * n).unwrap().copy_from_slice(&values);
    };
    driver.state().effects.insert("axpy".into(), effect);
    areas::open(driver)
}

fn copy<Q: Queue>(
    math: &Math,
    queue: &Q,
    x: impl Ptr<f32, Q>,
    y: impl PtrMut<f32, Q>,
    n: i32,
) -> Result<(), KernelError> {
    unsafe { math.axpy(queue, Launch::linear(n), 1.0, x, y, n) }
}

fn tensors<const N: usize>(gpu: &Gpu, lengths: [usize; N]) -> [DeviceTensor<f32>; N] {
    lengths.map(|len| DeviceTensor::from_slice(gpu, [len], &vec![1.0; len]).unwrap())
}

/// The argument's index, the tensor's size and the offset of the overrun that `result` must be.
#[track_caller]
fn overrun(result: Result<(), KernelError>) -> [usize; 3] {
    match *result.unwrap_err().kind() {
        KernelErrorKind::Overrun {
            index,
            bytes,
            offset,
            ..
        } => [index, bytes, offset],
        ref other => panic!("{other} is no overrun"),
    }
}

fn adds_no_call_and_no_byte(driver: &Driver, (gpu, math): (Gpu, Math)) {
    let [x, mut y] = tensors(&gpu, [4, 4]);
    assert_eq!(gpu.pools().device_reserved().unwrap(), 32);
    let graph = gpu.capture(|recorder| Ok(copy(&math, recorder, &x, &mut y, 4)?));
    let graph = graph.unwrap();
    let (_, calls) = driver.calls_of(|| copy(&math, &gpu, &x, &mut y, 4).unwrap());
    assert_eq!(calls, ["cuCtxGetCurrent", "cuLaunchKernel"]);
    graph.launch(&gpu).unwrap();
    let (_, calls) = driver.calls_of(|| graph.launch(&gpu).unwrap());
    assert_eq!(calls, ["cuCtxGetCurrent", "cuGraphLaunch"]);
}

#[test]
fn zero_means_off() {
    let machine = Machine::new().variable("CUDAKIT_DEBUG", "0");
    machine.run(|driver| adds_no_call_and_no_byte(driver, open(driver)));
}

#[test]
fn an_empty_value_means_off() {
    let machine = Machine::new().variable("CUDAKIT_DEBUG", "");
    machine.run(|driver| adds_no_call_and_no_byte(driver, open(driver)));
}

#[test]
fn each_launch_is_waited_for_and_tensors_keep_their_sizes() {
    debugging().run(|driver| {
        let (gpu, math) = open(driver);
        let x = DeviceTensor::from_slice(&gpu, [3], &[1.0, 2.0, 3.0]).unwrap();
        let mut y = DeviceTensor::zeros(&gpu, [3]).unwrap();
        for queue in [&gpu, &gpu, &another_stream(&gpu)] {
            copy(&math, queue, &x, &mut y, 3).unwrap();
            assert!(driver.state().is_idle());
        }
        assert_eq!(y.to_vec(&gpu).unwrap(), [1.0, 2.0, 3.0]);
        assert_eq!(gpu.telemetry().live_bytes(), 24);
        drop((x, y));
        assert_eq!(gpu.telemetry().live_bytes(), 0);
    });
}

#[test]
fn a_fault_names_its_kernel() {
    debugging().run(|driver| {
        let (gpu, math) = open(driver);
        let typed = copy(&math, &gpu, Null, Null, 1);
        let (kernel, args) = (math.kernel("axpy").unwrap(), (1.0_f32, Null, Null, 1));
        let by_name = unsafe { kernel.launch(&gpu, Launch::linear(1), args) };
        // As under CUDA_LAUNCH_BLOCKING=1.
        driver.state().fail("cuLaunchKernel", ILLEGAL_ADDRESS);
        let blocking = copy(&math, &gpu, Null, Null, 1);
        for error in [typed, by_name, blocking].map(Result::unwrap_err) {
            assert_matches!(error.kind(), KernelErrorKind::Fault { code: 700, .. });
            assert_says(&error, &["`axpy` in the area `math`", "it faulted", "700"]);
        }
    });
}

#[test]
fn neither_an_earlier_fault_nor_a_refusal_is_blamed_on_the_kernel() {
    debugging().run(|driver| {
        let (gpu, math) = open(driver);
        for (call, code) in [("cuStreamSynchronize", 700), ("cuLaunchKernel", 701)] {
            driver.state().fail(call, code);
            let error = copy(&math, &gpu, Null, Null, 1).unwrap_err();
            assert_matches!(error.kind(), KernelErrorKind::Driver(it) if it.code() == Some(code));
        }
        assert_eq!(driver.state().launches(), []);
    });
}

#[test]
fn an_overrun_names_the_kernel_and_the_argument_and_is_not_blamed_on_the_next_launch() {
    debugging().run(|driver| {
        let (gpu, math) = open(driver);
        let [x, mut y] = tensors(&gpu, [8, 3]);
        let error = copy(&math, &gpu, &x, &mut y, 4).unwrap_err();
        assert_says(error, &["`axpy`", "argument 2", "at byte 12 of 12"]);
        copy(&math, &gpu, &x, &mut y, 3).unwrap();

        let (kernel, args) = (math.kernel("axpy").unwrap(), (1.0_f32, &x, &mut y, 4));
        let by_name = unsafe { kernel.launch(&another_stream(&gpu), Launch::linear(4), args) };
        assert_eq!(overrun(by_name), [2, 12, 12]);
    });
}

#[test]
fn copying_one_guard_to_another_is_an_overrun() {
    debugging().run(|driver| {
        let (gpu, math) = open(driver);
        let [x] = tensors(&gpu, [3]);
        for mut y in tensors(&gpu, [3; 70]) {
            assert_matches!(overrun(copy(&math, &gpu, &x, &mut y, 4)), [2, 12, 12..16]);
        }
    });
}

#[test]
fn views_aliases_and_addresses_are_checked_at_the_end_of_their_tensor() {
    debugging().run(|driver| {
        let (gpu, math) = open(driver);
        let [x, mut y] = tensors(&gpu, [8, 4]);
        copy(&math, &gpu, &x, y.slice_mut(..2).unwrap(), 3).unwrap();
        let tail = copy(&math, &gpu, &x, y.slice_mut(2..).unwrap(), 3);
        let empty = copy(&math, &gpu, &x, y.slice_mut(4..).unwrap(), 1);
        let address = copy(&math, &gpu, &x, y.address(), 5);
        let start = y.address();
        let aliased = Aliased::new(y.slice_mut(2..).unwrap());
        let aliased = copy(&math, &gpu, &x, &aliased, 3);
        let same = copy(&math, &gpu, &y, y.slice(2..).unwrap().address(), 3);
        for result in [tail, empty, address, aliased, same] {
            assert_eq!(overrun(result), [2, 16, 16]);
        }

        let effect = |state: &mut State, launch: &cudakit_stand_in::Launch| {
            state
                .device(number(&launch.args[0][7..15]) + 21, 1)
                .unwrap()[0] = 0;
        };
        driver.state().effects.insert("wide".into(), effect);
        let mut packed = [0_u8; 23];
        packed[7..15].copy_from_slice(&start.get().to_ne_bytes());
        let wide = math.kernel("wide").unwrap();
        let in_struct = unsafe { wide.launch(&gpu, Launch::linear(1), (packed,)) };
        assert_eq!(overrun(in_struct), [0, 16, 21]);
    });
}

#[test]
fn a_recording_never_waits_and_its_replay_lists_the_launches_that_can_be_at_fault() {
    debugging().run(|driver| {
        let (gpu, math) = open(driver);
        let [x, mut y, mut z] = tensors(&gpu, [8, 3, 3]);
        let fill = math.kernel("_Z4fillPf").unwrap();
        let mut record = |recorder: &_, n| {
            unsafe { fill.launch(recorder, Launch::linear(1), (&mut y,)) }?;
            copy(&math, recorder, &x, &mut z, 3)?;
            Ok(copy(&math, recorder, &x, &mut y, n)?)
        };
        let (graph, calls) = driver.calls_of(|| gpu.capture(|recorder| record(recorder, 4)));
        assert!(!calls.iter().any(|it| it.contains("Synchronize")));
        let mut graph = graph.unwrap();
        let expected = [("axpy".to_owned(), 2), ("fill".to_owned(), 0)];
        let error = graph.launch(&another_stream(&gpu)).unwrap_err();
        assert_says(&error, &["argument 2 (from 0) of `axpy`", "byte 12 of 12"]);
        assert_matches!(&error, Error::GraphOverrun { arguments, .. } if *arguments == expected);

        graph.update(|recorder| record(recorder, 3)).unwrap();
        graph.launch(&gpu).unwrap();
        assert!(driver.state().is_idle());

        let faulting = graph.update(|recorder| {
            record(recorder, 3)?;
            Ok(copy(&math, recorder, Null, Null, 1)?)
        });
        faulting.unwrap();
        let error = graph.launch(&gpu).unwrap_err();
        assert_says(&error, &["It launches `axpy`, `fill`;", "700"]);
        assert_matches!(error, Error::GraphFault { code: 700, .. });
        drop((graph, x, y, z));
        assert_eq!(gpu.telemetry().live_bytes(), 0);
    });
}

#[test]
fn a_call_on_host_data_is_checked_directly_and_as_a_graph() {
    debugging().run(|driver| {
        let (gpu, math) = open(driver);
        let (axpy, cache) = (math.kernel("axpy").unwrap(), CallCache::new(&gpu, 1));
        let (x, [mut y, mut z]) = ([1.0_f32; 2], [[0.0_f32]; 2]);
        let call = || axpy.call(Launch::linear(2)).value(1.0_f32).input(&x);
        let direct = unsafe { call().output(&mut y).value(2).run(&gpu) };
        let replayed = unsafe { call().output(&mut z).value(2).replay(&cache) };
        for result in [direct, replayed] {
            assert_says(
                result.unwrap_err(),
                &["`axpy`", "argument 2", "byte 4 of 4"],
            );
        }
    });
}

#[test]
fn the_applications_capture_is_not_waited_for_and_other_streams_are_still_checked() {
    debugging().run(|driver| {
        let (gpu, math) = open(driver);
        let side = another_stream(&gpu);
        let ([x, mut y], [a, mut b]) = (tensors(&side, [3, 3]), tensors(&gpu, [8, 3]));
        let stream = side.stream();
        stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        let (_, calls) = driver.calls_of(|| copy(&math, &side, &x, &mut y, 3).unwrap());
        assert!(
            !calls
                .iter()
                .any(|it| it.contains("Synchronize") || it.contains("Memcpy"))
        );
        assert_eq!(overrun(copy(&math, &gpu, &a, &mut b, 4)), [2, 12, 12]);
        let graph = unsafe { result::stream::end_capture(stream.cu_stream()) }.unwrap();
        unsafe { result::graph::destroy(graph) }.unwrap();
    });
}

#[test]
fn a_host_callback_allocates_launches_and_replays_without_waiting() {
    debugging().run(|driver| {
        start_watchdog();
        let (gpu, math) = open(driver);
        let [x, mut y] = tensors(&gpu, [3, 3]);
        let graph = gpu.capture(|recorder| Ok(copy(&math, recorder, &x, &mut y, 3)?));
        let (graph, inside) = (graph.unwrap(), gpu.clone());
        let callback = gpu.callback(move || {
            let mut z = DeviceTensor::zeros(&inside, [3])?;
            copy(&math, &inside, &x, &mut z, 3)?;
            graph.launch(&inside)
        });
        callback.unwrap().join().unwrap().unwrap().unwrap();
        assert_eq!(driver.state().launches().len(), 2);
    });
}
