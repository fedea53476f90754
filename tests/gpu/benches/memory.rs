//! Allocations and transfers, each beside cudarc or the driver. Each time includes the wait for the
//! stream.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use cudakit::{
    DeviceTensor, Gpu, PinnedBuffer,
    cudarc::driver::result::{self, memcpy_dtoh_async, memcpy_htod_async},
};
use cudakit_gpu_tests::{Dice, another_stream, gpu, medians};

const MIB: usize = 1 << 20;

fn main() {
    let gpu = gpu();
    println!("{}", gpu.attributes());
    let data = Dice::new(1).bytes(256 * MIB);
    run("the default stream", &gpu, &data);
    run("a created stream", &another_stream(&gpu), &data);
}

fn run(title: &str, gpu: &Gpu, data: &[u8]) {
    println!("on {title}:{:>32}{:>12}", "baseline", "cudakit");
    allocations(gpu);
    let sizes = [
        4,
        16,
        64,
        256,
        1 << 10,
        2 << 10,
        4 << 10,
        8 << 10,
        16 << 10,
        64 << 10,
        256 << 10,
    ];
    for kib in sizes {
        pageable(gpu, &data[..kib << 10]);
    }
    for kib in [4, 64, 4 << 10, 256 << 10] {
        pinned(gpu, &data[..kib << 10]);
    }
    scattered(gpu, data);
}

fn allocations(gpu: &Gpu) {
    let (stream, bytes) = (gpu.stream(), 4 * MIB);
    // SAFETY: neither buffer is read.
    let theirs = || drop(unsafe { stream.alloc::<u8>(bytes) }.unwrap());
    // SAFETY: the same.
    let ours = || drop(unsafe { DeviceTensor::<u8>::uninit(gpu, [bytes]) }.unwrap());
    compare(gpu, "allocate and free", bytes, theirs, ours);

    let theirs = || drop(stream.alloc_zeros::<u8>(bytes).unwrap());
    let ours = || drop(DeviceTensor::<u8>::zeros(gpu, [bytes]).unwrap());
    compare(gpu, "the same with zeroing", bytes, theirs, ours);

    // SAFETY: the memory is freed once, unused.
    let theirs = || unsafe { result::free_host(result::malloc_host(bytes, 0).unwrap()) }.unwrap();
    let ours = || drop(PinnedBuffer::<u8>::with_capacity(gpu, bytes).unwrap());
    compare(gpu, "a pinned block", bytes, theirs, ours);
}

fn pageable(gpu: &Gpu, data: &[u8]) {
    let (stream, bytes) = (gpu.stream(), data.len());
    let mut slice = stream.alloc_zeros::<u8>(bytes).unwrap();
    let mut tensor = DeviceTensor::<u8>::zeros(gpu, [bytes]).unwrap();
    let theirs = || stream.memcpy_htod(data, &mut slice).unwrap();
    compare(gpu, "pageable upload", bytes, theirs, || {
        tensor.upload(gpu, data).unwrap()
    });

    let host = RefCell::new(vec![1; bytes]);
    // Ours waits in the call.
    let theirs = || {
        stream
            .memcpy_dtoh(&slice, &mut host.borrow_mut()[..])
            .unwrap();
        gpu.synchronize().unwrap();
    };
    let ours = || tensor.download(gpu, &mut host.borrow_mut()).unwrap();
    report("pageable download", bytes, theirs, ours);
    assert!(tensor.to_vec(gpu).unwrap() == data);
}

fn pinned(gpu: &Gpu, data: &[u8]) {
    let (stream, bytes) = (gpu.stream().cu_stream(), data.len());
    let host = RefCell::new(PinnedBuffer::from_slice(gpu, data).unwrap());
    let mut tensor = DeviceTensor::<u8>::zeros(gpu, [bytes]).unwrap();
    let address = tensor.address().get();
    // Ours waits in the call, so the wait is part of each contender.
    let theirs = || {
        // SAFETY: both ends have as many bytes, and outlive the wait.
        unsafe { memcpy_htod_async(address, host.borrow().as_slice(), stream) }.unwrap();
        gpu.synchronize().unwrap();
    };
    let ours = || tensor.upload_pinned(gpu, &host.borrow()).unwrap();
    report("pinned upload", bytes, theirs, ours);

    let theirs = || {
        // SAFETY: the same.
        unsafe { memcpy_dtoh_async(host.borrow_mut().as_mut_slice(), address, stream) }.unwrap();
        gpu.synchronize().unwrap();
    };
    let ours = || tensor.download_pinned(gpu, &mut host.borrow_mut()).unwrap();
    report("pinned download", bytes, theirs, ours);
    assert!(host.borrow().to_vec() == data);
}

/// 1,000 ranges of 4 KiB, one from each 64 KiB of both ends, in a random order.
fn scattered(gpu: &Gpu, data: &[u8]) {
    let (stream, mut dice) = (gpu.stream().cu_stream(), Dice::new(2));
    let mut starts = Vec::from_iter((0..1000).map(|at| (at << 16) + dice.below(60 << 10)));
    starts.sort_by_cached_key(|_| dice.below(usize::MAX));
    let writes = Vec::from_iter(starts.iter().map(|&at| (at, &data[at..][..4096])));
    let [theirs, mut tensor] =
        [(); 2].map(|()| DeviceTensor::<u8>::zeros(gpu, [64 * MIB]).unwrap());
    let address = |at| theirs.address().get() + at as u64;
    let copies = || {
        for &(at, values) in &writes {
            // SAFETY: the range is inside the tensor, and `data` outlives the wait.
            unsafe { memcpy_htod_async(address(at), values, stream) }.unwrap();
        }
    };
    let ours = || tensor.write_ranges(gpu, &writes).unwrap();
    compare(gpu, "1,000 scattered writes", 4096 * 1000, copies, ours);
    assert!(tensor.to_vec(gpu).unwrap() == theirs.to_vec(gpu).unwrap());

    let [mut first, mut second] = [(); 2].map(|()| vec![0_u8; 4096 * 1000]);
    let copies = || {
        for (&at, values) in starts.iter().zip(first.chunks_mut(4096)) {
            // SAFETY: the range is inside the tensor, and `first` outlives the wait.
            unsafe { memcpy_dtoh_async(values, address(at), stream) }.unwrap();
        }
    };
    let mut reads = Vec::from_iter(starts.iter().copied().zip(second.chunks_mut(4096)));
    let ours = || tensor.read_ranges(gpu, &mut reads).unwrap();
    compare(gpu, "1,000 scattered reads", 4096 * 1000, copies, ours);
    assert!(first == second);
}

/// As [`report`], with a wait after each contender.
fn compare(gpu: &Gpu, title: &str, bytes: usize, mut theirs: impl FnMut(), mut ours: impl FnMut()) {
    let waited = |work: &mut dyn FnMut()| {
        work();
        gpu.synchronize().unwrap();
    };
    report(title, bytes, || waited(&mut theirs), || waited(&mut ours));
}

fn report(title: &str, bytes: usize, mut theirs: impl FnMut(), mut ours: impl FnMut()) {
    // Short calls are timed several together.
    let (rounds, count) = match bytes {
        ..MIB => (201, 5),
        _ if bytes <= 16 * MIB => (31, 3),
        _ => (9, 1),
    };
    let time = |work: &mut dyn FnMut()| -> Duration {
        let start = Instant::now();
        (0..count).for_each(|_| work());
        start.elapsed() / count
    };
    let times = medians(rounds, [&mut || time(&mut theirs), &mut || time(&mut ours)]);
    let [theirs, ours] = times.map(|it| it.as_secs_f64() * 1e6);
    let (kib, speed) = (bytes >> 10, theirs / ours);
    println!("  {title:<24}{kib:>7} KiB{theirs:>10.1} us{ours:>9.1} us{speed:>9.3}x as fast");
}
