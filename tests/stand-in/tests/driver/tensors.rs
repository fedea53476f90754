//! Tensors: their checks, and the order of their uses among streams.

use std::{sync::Arc, thread};

use cudakit::{
    DeviceTensor, Error, Gpu, KernelErrorKind, Launch, Null, Queue,
    cudarc::driver::{CudaStream, DevicePtrMut, DeviceSlice},
};
use cudakit_stand_in::{Driver, Machine};

use crate::{
    another_stream,
    areas::{self, Math},
    assert_matches, assert_says,
};

fn read(math: &Math, queue: &impl Queue, x: &DeviceTensor<f32>) {
    unsafe { math.axpy(queue, Launch::linear(4), 1.0, x, Null, 4) }.unwrap();
}

fn write(math: &Math, queue: &impl Queue, y: &mut DeviceTensor<f32>) {
    unsafe { math.axpy(queue, Launch::linear(4), 1.0, Null, y, 4) }.unwrap();
}

/// The position of the last launch, copy or fill.
fn last(driver: &Driver) -> usize {
    driver.state().work.len() - 1
}

fn follows(driver: &Driver, later: usize, earlier: usize) -> bool {
    driver.state().work[later].after.contains(&earlier)
}

#[test]
fn views_reach_their_own_elements_and_no_others() {
    Machine::new().run(|_| {
        let gpu = Gpu::open(0).unwrap();
        let mut x = DeviceTensor::from_slice(&gpu, [3, 2], &[1, 2, 3, 4, 5, 6]).unwrap();
        let mut y = DeviceTensor::<i32>::zeros(&gpu, [4]).unwrap();
        y.copy_from(&gpu, x.rows(1..).unwrap()).unwrap();
        x.rows_mut(1..2).unwrap().zero(&gpu).unwrap();
        x.slice_mut(5..).unwrap().upload(&gpu, &[9]).unwrap();
        assert_eq!(x.to_vec(&gpu).unwrap(), [1, 2, 0, 0, 5, 9]);

        let square = y.view().reshape([2, 2]).unwrap();
        assert_eq!(square.rows(1..).unwrap().to_vec(&gpu).unwrap(), [5, 6]);
        x.reshape([2, 3]).unwrap();
        assert_eq!(x.rows(..1).unwrap().shape(), [1, 3]);
    });
}

#[test]
fn a_wrong_length_or_range_is_refused_before_the_driver_is_called() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let mut x = DeviceTensor::<u16>::zeros(&gpu, [2, 3]).unwrap();
        let y = DeviceTensor::<u16>::zeros(&gpu, [5]).unwrap();
        let ((), calls) = driver.calls_of(|| {
            assert_says(
                x.upload(&gpu, &[0; 7]).unwrap_err(),
                &["6 elements", "has 7"],
            );
            assert_matches!(x.download(&gpu, &mut [0; 5]), Err(Error::Length { .. }));
            assert_matches!(x.copy_from(&gpu, &y), Err(Error::Length { .. }));
            assert_matches!(x.reshape([4, 2]), Err(Error::Length { .. }));
            assert_matches!(x.slice(3..=6), Err(Error::OutOfRange { end: 7, .. }));
            assert_matches!(x.rows_mut(..3), Err(Error::OutOfRange { len: 2, .. }));
            let short = DeviceTensor::from_slice(&gpu, [1 << 30], &[0_u8]);
            assert_matches!(short, Err(Error::Length { .. }));
            for shape in [[1 << 62, 1], [1 << 32, 1 << 32]] {
                let huge = DeviceTensor::<f32>::zeros(&gpu, shape);
                assert_matches!(huge, Err(Error::TooLarge { .. }));
            }
        });
        assert_eq!((calls, x.shape()), (vec![], &[2, 3][..]));
    });
}

#[test]
fn an_empty_tensor_takes_no_memory_and_no_work() {
    Machine::new().run(|driver| {
        let gpu = Gpu::open(0).unwrap();
        let objects = driver.state().objects.len();
        let mut x = DeviceTensor::<f32>::zeros(&gpu, [0, 3]).unwrap();
        let y = DeviceTensor::from_slice(&gpu, [3, 0], &[]).unwrap();
        x.copy_from(&gpu, &y).unwrap();
        assert_eq!(x.to_vec(&gpu).unwrap(), []);
        let state = driver.state();
        assert_eq!((state.objects.len(), state.work.len()), (objects, 0));
    });
}

#[test]
fn a_tensor_of_another_device_is_refused() {
    Machine::new().devices([90, 90]).run(|driver| {
        let (gpu, math) = areas::open(driver);
        let mut far = DeviceTensor::<f32>::zeros(&Gpu::open(1).unwrap(), [4]).unwrap();
        assert_matches!(far.zero(&gpu), Err(Error::ForeignBuffer));
        assert_matches!(gpu.capture(|it| far.zero(it)), Err(Error::ForeignBuffer));
        let error = unsafe { math.axpy(&gpu, Launch::linear(4), 1.0, &far, Null, 4) };
        assert_eq!(error.unwrap_err().kind(), &KernelErrorKind::ForeignBuffer);
    });
}

#[test]
fn launches_cost_no_event_on_one_stream_nor_soon_after_a_move() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let (first, second) = (another_stream(&gpu), another_stream(&gpu));
        let mut y = DeviceTensor::zeros(&first, [4]).unwrap();
        write(&math, &first, &mut y);
        let quiet = ["cuCtxGetCurrent", "cuLaunchKernel"];
        assert_eq!(driver.calls_of(|| write(&math, &first, &mut y)).1, quiet);
        (0..8).for_each(|_| write(&math, &second, &mut y));
        assert_eq!(driver.calls_of(|| write(&math, &second, &mut y)).1, quiet);
    });
}

#[test]
fn each_use_follows_those_that_it_conflicts_with_on_any_mix_of_streams() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let mut streams = Vec::from_iter((0..20).map(|_| gpu.context().new_stream().unwrap()));
        streams[1] = Arc::clone(gpu.stream());
        streams[2] = gpu.context().per_thread_stream();
        let mut x = DeviceTensor::<f32>::zeros(&gpu, [4]).unwrap();
        let mut host = [0.0; 4];
        // The last write, and the reads since.
        let mut uses = vec![last(driver)];
        let (mut seed, mut stream) = (1_u32, &streams[0]);
        for step in 0..600 {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let [_, kind, choice, moves] = seed.to_le_bytes().map(usize::from);
            // First a few streams with long stays, then many readers.
            let (count, stay, writes) = if step < 400 { (4, 200, 3) } else { (20, 0, 50) };
            if moves >= stay {
                stream = &streams[choice % count];
            }
            let is_write = kind / 4 % writes == 0;
            match (is_write, kind % 4) {
                (true, 0) => stream.memset_zeros(&mut x).unwrap(),
                (true, 1) => write(&math, &**stream as &CudaStream, &mut x),
                (true, _) => write(&math, stream, &mut x),
                (false, 0) if step < 400 => stream.memcpy_dtoh(&x, &mut host).unwrap(),
                (false, 1) => read(&math, &**stream as &CudaStream, &x),
                (false, _) => read(&math, stream, &x),
            }
            let conflicts = if is_write { &uses[..] } else { &uses[..1] };
            let is_ordered = conflicts
                .iter()
                .all(|&it| follows(driver, last(driver), it));
            assert!(is_ordered, "step {step}");
            if is_write {
                uses.clear();
            }
            uses.push(last(driver));
        }
    });
}

#[test]
fn reads_on_different_streams_do_not_wait_for_each_other() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let weights = DeviceTensor::zeros(&gpu, [4]).unwrap();
        let streams = [another_stream(&gpu), another_stream(&gpu)];
        for stream in streams.iter().cycle().take(30) {
            read(&math, stream, &weights);
            let now = last(driver);
            assert!(follows(driver, now, 0) && (now == 1 || !follows(driver, now, now - 1)));
        }
    });
}

#[test]
fn with_two_buffers_filling_one_overlaps_the_kernel_on_the_other() {
    Machine::new().run(|driver| {
        let (compute, math) = areas::open(driver);
        let copies = another_stream(&compute);
        let mut buffers = [(); 2].map(|()| DeviceTensor::zeros(&copies, [4]).unwrap());
        for turn in 0..30 {
            buffers[turn % 2].zero(&copies).unwrap();
            let fill = last(driver);
            read(&math, &compute, &buffers[turn % 2]);
            assert!(follows(driver, fill + 1, fill));
            assert!(
                turn < 2 || (follows(driver, fill, fill - 3) && !follows(driver, fill, fill - 1))
            );
        }
    });
}

#[test]
fn memory_is_freed_after_its_uses_on_streams_that_are_gone_from_any_thread() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let x = DeviceTensor::zeros(&gpu, [4]).unwrap();
        read(&math, &another_stream(&gpu), &x);
        read(&math, &**another_stream(&gpu).stream(), &x);
        let ((), calls) = driver.calls_of(|| thread::spawn(|| drop(x)).join().unwrap());
        // The stand-in has checked the order.
        assert!(calls.contains(&"cuMemFreeAsync") && !driver.state().is_idle());
    });
}

#[test]
fn cudarc_takes_a_tensor_and_a_tensor_takes_its_slices() {
    Machine::new().run(|driver| {
        let gpu = another_stream(&Gpu::open(0).unwrap());
        let mut x = DeviceTensor::<u8>::zeros(&gpu, [2, 2]).unwrap();
        let stream = Arc::clone(DeviceSlice::stream(&x));
        let (copied, calls) = driver.calls_of(|| stream.memcpy_htod(&[1, 2, 3, 4], &mut x));
        copied.unwrap();
        assert_eq!(calls, ["cuCtxGetCurrent", "cuMemcpyHtoDAsync_v2"]);

        let slice = stream.clone_htod(&[7, 8]).unwrap();
        x.rows_mut(1..).unwrap().copy_from(&gpu, &slice).unwrap();
        assert_eq!(
            stream.clone_dtoh(&x.slice(1..).unwrap()).unwrap(),
            [2, 7, 8]
        );
    });
}

#[test]
fn a_cast_keeps_the_bytes_and_checks_their_number_and_alignment() {
    Machine::new().run(|_| {
        let gpu = Gpu::open(0).unwrap();
        let mut blob = DeviceTensor::<u8>::zeros(&gpu, [3, 4]).unwrap();
        let mut words = blob.rows_mut(1..).unwrap().cast::<u16>().unwrap();
        assert_eq!(words.shape(), [2, 2]);
        words
            .upload(&gpu, &[0x0101, 0x0202, 0x0303, 0x0404])
            .unwrap();
        let (_, last) = blob.view().split_at(2).unwrap();
        assert_eq!(last.to_vec(&gpu).unwrap(), [3, 3, 4, 4]);

        let cast = |range| blob.slice(range).unwrap().cast::<f32>().unwrap_err();
        assert_says(
            cast(0..6),
            &["6 bytes are not a whole number of elements of 4"],
        );
        assert_says(cast(2..6), &["`f32` needs a multiple of 4"]);
        assert_matches!(
            blob.view_mut().split_at_mut(4),
            Err(Error::OutOfRange { .. })
        );
    });
}

#[test]
fn a_part_that_one_stream_writes_late_is_still_awaited_after_another_wrote_the_rest() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let (other, launch) = (another_stream(&gpu), Launch::linear(4));
        let mut x = DeviceTensor::<f32>::zeros(&gpu, [8]).unwrap();
        let (mut first, mut second) = x.view_mut().split_at_mut(4).unwrap();

        // As if a thread on the tensor's own stream were overtaken between its check and its launch.
        let address = first.address();
        let in_use = first.device_ptr_mut(gpu.stream());
        for _ in 0..20 {
            unsafe { math.axpy(&other, launch, 1.0, Null, &mut second, 4) }.unwrap();
        }
        unsafe { math.axpy(&gpu, launch, 1.0, Null, address, 4) }.unwrap();
        drop(in_use);
        let late = last(driver);

        read(&math, &other, &x);
        assert!(follows(driver, last(driver), late));
    });
}
