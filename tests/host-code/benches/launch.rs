//! The time to enqueue a `<<<>>>` launch, through cudakit's layer and through static cudart.

use host_code_tests::{cases::ffi, with_cudart};

const ROUNDS: usize = 501;
/// Few enough for the driver's queue, so that no launch waits for the device.
const LAUNCHES: i32 = 200;

fn main() {
    let gpu = cudakit::Gpu::open(0).expect("this benchmark needs a GPU");
    // SAFETY: the function is built from the same source as ours.
    let cudart = unsafe { with_cudart("time_launches") };
    let ways: [unsafe extern "C" fn(i32) -> f64; 2] = [ffi::time_launches, cudart];
    let mut times = [const { Vec::new() }; 2];
    for round in 0..ROUNDS {
        for way in [round % 2, 1 - round % 2] {
            // SAFETY: it launches an empty kernel.
            let nanoseconds = unsafe { ways[way](LAUNCHES) };
            assert!(nanoseconds > 0.0, "error {}", -nanoseconds);
            times[way].push(nanoseconds);
        }
    }
    println!("{}", gpu.attributes());
    println!("ns for each launch, over {ROUNDS} alternating rounds of {LAUNCHES}");
    for (name, mut times) in ["cudakit", "static cudart"].into_iter().zip(times) {
        times.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarter| times[ROUNDS * quarter / 4]);
        println!("{name:14} median {median:.0}, quartiles {low:.0} and {high:.0}");
    }
}
